#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/project.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

// InvalidArgument is thrown for volumes, Fourier images, pixels that are not finite, and options that do not
// fit the images. A Picker is for its context's thread.

namespace imgcache {

/// How objects look against their background. Templates show them bright.
enum class Contrast { dark, bright };

enum class MatchMethod {
  likelihood,  ///< whitened, with the CTF, and summed over all templates and angles
  ncc,         ///< plain local normalised correlation
};

/// Something that was found in an image.
struct Pick {
  double x = 0;  ///< of the template's centre pixel, in the image's pixels from 0
  double y = 0;
  std::int64_t reference = 0;  ///< the position of the best template
  double alpha = 0;            ///< degrees; as in a Pose, it turns the object onto that template
  double score = 0;
  // With a 3D map:
  std::optional<Orientation> orientation{};
  double peak = 0;     ///< the plain maximum, in standard deviations of the image's noise
  double defocus = 0;  ///< angstroms to add to the image's

  bool operator==(const Pick&) const = default;
};

/// Lengths are in the pixels of the first image of the sample. Its header's pixel size, if any, converts
/// them for other images and for the templates. The likelihood of templates uses an image's CTF, if it has
/// one.
struct PickOptions {
  MatchMethod method = MatchMethod::likelihood;
  double diameter = 0;                   ///< of the objects; with templates, 0 measures it from them
  std::optional<Contrast> contrast{};    ///< default: found from the sample
  bool rotate = true;                    ///< tries the templates at all angles
  std::optional<double> step{};          ///< degrees between those; default: as their detail needs
  std::optional<double> threshold{};     ///< the least score; default: chosen from the sample
  std::optional<double> min_distance{};  ///< between picks; default: 0.6 diameters
  bool map = false;                      ///< see Matches
};

/// What is found in one image.
struct Matches {
  std::vector<Pick> picks;           ///< the best first
  std::vector<float> passed_over{};  ///< the scores of the peaks below the threshold, for a histogram
  double threshold = 0;
  std::optional<Image> map{};  ///< if it was asked for: each pixel's best score
};

/// Finds objects in one image after another, with the same contrast and threshold. It uses the context, which
/// must outlive it.
class Picker {
 public:
  /// `sample` is a few of the images. Without templates it finds blobs of the diameter.
  Picker(Context& context, std::span<const Image> sample, const std::optional<Stack>& templates,
         const PickOptions& options = {});
  Picker(Picker&&) noexcept;
  Picker& operator=(Picker&&) noexcept;
  ~Picker();

  Contrast contrast() const;
  /// Whether the contrast was neither given nor shown by the sample.
  bool contrast_is_assumed() const;
  double threshold() const;
  /// What was done about the templates, or assumed, a line each.
  const std::vector<std::string>& notes() const;

  /// The result does not depend on the images that came before.
  Matches pick(const Image& image);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The positions of the images that stand for so many: all of a few, or else some at even distances.
std::vector<std::int64_t> match_sample(std::int64_t count);

/// A Picker's result for each image.
std::vector<Matches> match(Context& context, const Stack& images, const std::optional<Stack>& templates,
                           const PickOptions& options = {});

}  // namespace imgcache
