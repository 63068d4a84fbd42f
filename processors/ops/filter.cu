#include <imgcache/core/error.hpp>
#include <imgcache/image/map_pixels.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/filter.hpp>
#include <imgcache/processors/normalise.hpp>
#include <imgcache/processors/rings.hpp>

#include "image/require.hpp"
#include "ops/fourier_factors.cuh"
#include "ops/optics.hpp"
#include "ops/passband.hpp"
#include "ops/pivots.hpp"

namespace imgcache {
namespace detail {
namespace {

struct RadialGain {
  Passband band{};
  double decay = 0;  ///< the B factor in square pixels, over 4
  double rings = 0;  ///< in one cycle a pixel
  int points = 0;    ///< of the curve

  IMGCACHE_INLINE Complex operator()(double x, double y, double z, const float* curve) const {
    const double square = x * x + y * y + z * z;
    const double frequency = std::sqrt(square);
    double gain = band(frequency);
    // Sharpening may overflow where the band has ended.
    if (decay != 0 && gain != 0) gain *= std::exp(-decay * square);
    if (points > 0) {
      const double ring = std::min(frequency * rings, points - 1.0);
      const auto below = static_cast<int>(ring);
      gain *= curve[below] + (ring - below) * (double{curve[std::min(below + 1, points - 1)]} - curve[below]);
    }
    return {static_cast<float>(gain), 0};
  }
};

/// From the mean power in a ring of a normalised image.
struct WhiteningGain {
  float pixels;  ///< also the mean power over all rings

  IMGCACHE_INLINE float operator()(float power, const PixelPosition& ring) const {
    constexpr float rounding = 1e-12F;  // errors must not be raised to the level of the rest
    return ring.x > 0 && power > rounding * pixels ? std::sqrt(pixels / power) : 0.0F;
  }
};

RadialGain with_curve(RadialGain gain, Shape shape, const Stack& curves) {
  gain.rings = static_cast<double>(longest_side(shape));
  gain.points = static_cast<int>(curves.shape().nx);
  return gain;
}

/// One for all images, or one for each if their pixel sizes differ.
std::vector<RadialGain> gains_for(const Stack& batch, const FilterOptions& options) {
  const auto gain = [&](double size) {
    const RadialGain radial{Passband::of(options.lowpass, options.highpass, size),
                            options.b_factor / (4 * size * size)};
    const double corner = std::sqrt(batch.shape().rank() / 4.0);
    const double finest =
        options.lowpass ? std::min(corner, radial.band.lowpass * (1 + Passband::fall)) : corner;
    constexpr double largest_exponent = 70;  // which leaves float32 room for the spectrum's own values
    if (-radial.decay * finest * finest > largest_exponent && !batch.empty())
      throw InvalidArgument(
          "filter: this B factor sharpens beyond what float32 holds; add a low-pass filter, or sharpen less");
    return radial;
  };
  if (options.pixel_size || batch.empty() || !(options.lowpass || options.highpass || options.b_factor != 0))
    return {gain(options.pixel_size.value_or(1))};
  std::vector<RadialGain> gains;
  for (const double size : pixel_sizes("filter", batch)) gains.push_back(gain(size));
  return gains;
}

Stack apply_with_curves(Context& context, const Stack& batch, std::vector<RadialGain> gains,
                        const Stack& curves) {
  for (RadialGain& gain : gains) gain = with_curve(gain, batch.shape(), curves);
  return apply_gains(context, batch, gains, &curves);
}

Stack whiten(Context& context, const Stack& batch, const std::vector<RadialGain>& gains) {
  if (batch.domain() == Domain::fourier) return fft(context, whiten(context, ifft(context, batch), gains));
  const Stack spectra = fft(context, normalise(context, batch));
  const Stack curves = map_pixels(context, radial_profile(context, spectra),
                                  WhiteningGain{static_cast<float>(batch.shape().size())});
  return ifft(context, apply_with_curves(context, spectra, gains, curves));
}

}  // namespace

Stack filter_by_curves(Context& context, const Stack& images, const Stack& curves) {
  return map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    return apply_with_curves(context, batch, {RadialGain()}, partners_of(batch, position, curves));
  });
}

}  // namespace detail

using namespace detail;

Stack filter(Context& context, const Stack& images, const FilterOptions& options) {
  require_passband("filter", options.lowpass, options.highpass);
  require_positive("filter", "the pixel size", options.pixel_size);
  if (!std::isfinite(options.b_factor)) throw InvalidArgument("filter: the B factor must be finite");
  if (!std::all_of(options.curve.begin(), options.curve.end(),
                   [](float gain) { return std::isfinite(gain); }))
    throw InvalidArgument("filter: the curve's gains must be finite");

  std::optional<Stack> curve;
  if (!options.curve.empty()) curve = stack_of_rows(context, options.curve, std::ssize(options.curve));
  const bool removes_mean =
      images.domain() == Domain::real && (options.highpass || (curve && options.curve[0] == 0));
  Stack filtered = map_batches(context, images, [&](const Stack& batch, std::int64_t /*position*/) {
    const std::vector<RadialGain> gains = gains_for(batch, options);
    if (options.whiten && !curve) return whiten(context, batch, gains);
    const Stack prepared = options.whiten ? whiten(context, batch, {RadialGain()})
                           : removes_mean ? without_pivots(context, batch)
                                          : batch;
    return curve ? apply_with_curves(context, prepared, gains, *curve)
                 : apply_gains(context, prepared, gains);
  });
  keep_headers(filtered, images);
  return filtered;
}

Image filter(Context& context, const Image& image, const FilterOptions& options) {
  return detail::only_image(filter(context, Stack(image), options));
}

}  // namespace imgcache
