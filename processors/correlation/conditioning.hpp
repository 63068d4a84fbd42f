#pragma once

#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/peaks.hpp>
#include <optional>

#include "common/operand.hpp"
#include "fft/plans.hpp"
#include "image/image_moments.hpp"
#include "ops/levels.hpp"

// Normalised, phase and linear correlation are the plain one, of operands that are conditioned first.

namespace imgcache::detail {

/// What is done to both operands.
struct Conditioning {
  static Conditioning for_maps(Shape images, const CcfOptions& options);
  static Conditioning for_search(Shape images, const MatchOptions& options);

  Shape box;     ///< an operand is clipped to this,
  Shape padded;  ///< and then padded to this
  /// Removes the baseline, and scales to `norm`.
  bool normalises = true;
  /// Gives all frequencies one amplitude, but for the zeroth and those that hold only rounding errors.
  bool whitens = false;
  double norm = 1;
  /// What an image with a NaN or an infinity is filled with when it is normalised.
  float not_finite = 0;
};

/// A step's input, real or Fourier and of any shape, conditioned. A blank image becomes zeros.
class ConditionedOperand {
 public:
  ConditionedOperand(Step& step, const Piece& piece, const Conditioning& conditioning, Domain result,
                     bool texture);

  /// The scratch for each of these images, at most.
  static std::int64_t bytes_per_image(const Stack& images, const Conditioning& conditioning);

  /// Call once, after Step::begin(). Only a Fourier result is whitened. `faded` is for keep_phases().
  void write(float* to, Complex* faded = nullptr) const;
  /// After write(), if it normalises.
  const Levels* levels() const { return levels_.get(); }
  /// After write() of a Fourier result: the pixels that were transformed.
  Pixels padded() const { return {padded_.get(), to_int3(conditioning_.padded)}; }

 private:
  Pixels real_pixels() const;
  /// The part of each image that a centred clip keeps, in linear memory.
  const float* kept_pixels() const;

  const Step& step_;
  Conditioning conditioning_;
  Shape shape_;
  Shape kept_;
  std::int64_t count_;
  bool copies_;
  Step::Ref<float> copy_;
  ImageMoments moments_;
  std::optional<ImageMoments> edge_moments_;
  Step::Ref<Levels> levels_;

  std::optional<Operand> real_;
  std::optional<LinearOperand> fourier_;
  std::optional<InverseFft> inverse_;
  Step::Ref<Complex> spectra_;
  Step::Ref<float> restored_;

  std::optional<ForwardFft> forward_;
  Step::Ref<float> padded_;
};

}  // namespace imgcache::detail
