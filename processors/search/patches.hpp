#pragma once

#include <array>
#include <span>

#include "search/search_plan.hpp"

namespace imgcache::detail {

/// The molecule at one place. Positions are in the image's fine pixels.
struct MapPose {
  ViewAxes view;
  float x;
  float y;
  float defocus;
};

struct Lead {
  MapPose pose;
  float score;
};

struct Trial {
  MapPose pose;
  int patch;
};

/// At the trial's position and at those about it, row by row.
using TrialScores = std::array<float, 9>;

/// The spectra of boxes about some peaks, on the device, for as long as it lives. They give the scores of any
/// poses near those, for templates with this gain.
class Patches {
 public:
  /// `most_trials` bounds one call, for each patch.
  Patches(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> centres,
          int most_trials);

  std::vector<TrialScores> scores(const std::vector<Trial>& trials, float spacing);
  /// Takes from each trial's patch the molecule that fits it best there. A patch has at most one.
  void subtract(const std::vector<Trial>& trials);

 private:
  template <bool Subtracts>
  void run(std::vector<Trial> trials, float spacing);

  const WhitenedImage& image_;
  const SearchModel& model_;
  Shape box_;
  float band_;
  std::vector<Int3> centres_;
  Step step_;
  Step::Ref<const float> map_;
  Step::Ref<const float> whitening_;
  Step::Ref<Complex> spectra_;
  Step::Ref<Trial> trials_;
  Step::Ref<TrialScores> scores_;
};

/// Holds the molecule, and what the CTF spreads of it.
Shape patch_box(const SearchInputs& inputs);

/// Calls `work` for some of the leads at a time, with a patch for each.
void with_patches(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> leads,
                  int most_trials, const std::function<void(Patches&, std::span<const Lead>)>& work);

}  // namespace imgcache::detail
