#pragma once

#include <optional>
#include <vector>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "fft/plans.hpp"
#include "image/image_moments.hpp"

// Frequencies are in cycles a pixel throughout this folder.

namespace imgcache::detail {

/// In half a turn, which is all that a spectrum has.
constexpr int ctf_sectors = 64;

/// exp(i angle) of a place among the sectors, which count from the negative y axis.
IMGCACHE_INLINE Complex sector_direction(float sector) {
  return unit_turn(sector / (2 * ctf_sectors) - 0.25F);
}

/// The frequencies in one sector of one ring.
struct alignas(16) PolarBin {
  float count = 0;
  float excess = 0;  ///< their power over the ring's, less 1
  float x = 0;       ///< their middle
  float y = 0;
};

struct PolarRing {
  float count = 0;   ///< 0 if it has no power
  float level = 0;   ///< the logarithm of its mean power
  float square = 0;  ///< the mean of the squared frequency
  float noise = 0;  ///< the variance of one frequency's excess, as the sectors show it; 0 if they are too few
};

/// A spectrum's rings. Level and excess add up to the logarithm of the power, as far as that is linear.
struct RingProfile {
  std::vector<PolarRing> rings;
  double ring_width = 0;
  double sampling = 0;  ///< the width of a ring or the distance between frequencies, whichever is more
  double noise = 0;     ///< the rings' median
};

/// A step's power spectrum in rings and sectors, without its axes and with its spots clipped.
class PolarSpectrum {
 public:
  /// The image is a micrograph, or else `stored` amplitudes about its centre.
  PolarSpectrum(Step& step, const Piece& image, bool stored, double highest_frequency);

  // After Step::begin(), in this order.

  /// Of the image.
  Moments moments() const;
  /// `scale` is the size of the image's values.
  RingProfile measure(double scale) const;

  int rings() const { return rings_; }
  /// Ring after ring.
  const PolarBin* bins() const { return bins_.get(); }

 private:
  const Step& step_;
  Shape shape_;
  int rings_;
  double ring_width_;
  LinearOperand image_;
  ImageMoments moments_;
  std::optional<ForwardFft> transform_;
  Step::Ref<Complex> spectrum_;
  Step::Ref<PolarBin> bins_;
  Step::Ref<PolarRing> profile_;
  mutable const float* pixels_ = nullptr;
};

}  // namespace imgcache::detail
