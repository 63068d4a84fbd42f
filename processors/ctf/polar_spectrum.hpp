#pragma once

#include <optional>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "ctf/ring_profile.hpp"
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

/// A step's power spectrum in rings and sectors, without its axes and with its spots clipped.
class PolarSpectrum {
 public:
  /// The image is a micrograph, or else `stored` amplitudes about its centre.
  PolarSpectrum(Step& step, const Piece& image, bool stored, double highest_frequency);

  // After Step::begin(), in this order.

  /// Of the image.
  Moments moments() const;
  /// `scale` is the size of the image's values.
  RingProfile measure(double scale, IceBand ice) const;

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
  Step::Ref<PolarBin> uneven_;
  Step::Ref<PolarBin> bins_;
  Step::Ref<PolarRing> profile_;
  mutable const float* pixels_ = nullptr;
};

}  // namespace imgcache::detail
