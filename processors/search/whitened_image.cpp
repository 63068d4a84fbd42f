#include "search/whitened_image.hpp"

#include <imgcache/core/error.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/rings.hpp>
#include <numeric>

#include "match/scan.hpp"
#include "search/noise_levels.hpp"

namespace imgcache::detail {
namespace {

PixelGrid finest_sampling(Shape field, double voxel) {
  if (voxel < 1.1) return {field, field};
  const auto side = [&](std::int64_t length) {
    return std::min(scan_length(std::lround(static_cast<double>(length) / voxel) + 1), length);
  };
  return {field, {side(field.nx), side(field.ny)}};
}

/// `detail` is a frequency at which the molecule shows.
RadialCurve whitening_of(Context& context, const Image& spectrum, double detail) {
  const std::vector<float> rings = radial_profile(context, spectrum).to_vector();
  const auto side = static_cast<double>(longest_side(spectrum.shape()));
  const auto power_at = [&](double frequency) {
    const double width = std::max({2.0, side * curve_frequency(1), 0.02 * frequency * side});
    double sum = 0;
    double weights = 0;
    for (auto ring = std::max(std::lround(frequency * side - width), 1L); ring < std::ssize(rings); ++ring) {
      const auto radius = static_cast<double>(ring);
      if (radius >= frequency * side + width) break;
      const double weight = radius * std::max(width - std::abs(radius - frequency * side), 0.0);
      sum += weight * rings[ring];
      weights += weight;
    }
    return sum / weights / static_cast<double>(spectrum.shape().size());
  };
  // What a filter has emptied holds no signal either.
  const double empty = power_at(std::min(detail, 0.25)) / 300;
  RadialCurve curve(curve_steps + 1);
  for (int step = 1; step <= curve_steps; ++step) {
    const double power = power_at(curve_frequency(step));
    curve[step] = power > 0 ? static_cast<float>(std::sqrt(power) / (power + empty)) : 0;
  }
  return curve;
}

/// The mean square of a CTF round a ring.
double ring_gain(const DefocusedCtf& ctf, double frequency) {
  constexpr int angles = 16;
  double sum = 0;
  for (int i = 0; i < angles; ++i) {
    const Complex at = unit_turn(0.5 * i / angles) * static_cast<float>(frequency);
    sum += std::pow(ctf(at.re, at.im, 0), 2);
  }
  return sum / angles;
}

}  // namespace

WhitenedImage::WhitenedImage(Context& context, const Image& image, Contrast contrast,
                             const DefocusedCtf& its_ctf, const SearchModel& model, double its_voxel)
    : WhitenedImage(context,
                    prepare_field(context, image,
                                  {.diameter = model.diameter * its_voxel,
                                   .obstacles = {.masks = false},
                                   .is_electron_micrograph = true}),
                    contrast, its_ctf, model, its_voxel) {}

WhitenedImage::WhitenedImage(Context& context, const Field& levelled, Contrast contrast,
                             const DefocusedCtf& its_ctf, const SearchModel& model, double its_voxel)
    : live(levelled.placement),
      field(levelled.spectrum.shape()),
      fine(finest_sampling(field, its_voxel)),
      ctf(its_ctf),
      voxel(its_voxel),
      shares(curve_steps + 1),
      pixels(levelled.spectrum),
      spectrum(levelled.spectrum) {
  const double diameter = model.diameter * voxel;
  whitening = cut_off(whitening_of(context, spectrum, 8 / diameter), std::min(fine.nyquist(), 0.5 / voxel));

  // A filter with a template's power and a norm of 1 shows the noise that the scores will have.
  RadialCurve like_template(curve_steps + 1);
  double total = 0;
  for (int step = 0; step <= curve_steps; ++step) {
    const double frequency = curve_frequency(step);
    const double power =
        model.power(frequency * voxel) * ring_gain(ctf, frequency) * std::pow(whitening[step], 2);
    like_template[step] = static_cast<float>(power);
    total += power * frequency;
  }
  if (!(total > 0)) throw InvalidArgument("the image is blank");
  const double norm = total * 2 * std::numbers::pi * curve_frequency(1) * fine.x * fine.y;
  for (int step = 0; step <= curve_steps; ++step) {
    shares[step] = static_cast<float>(like_template[step] * curve_frequency(step) / total);
    like_template[step] = static_cast<float>(std::sqrt(like_template[step] / norm));
  }

  const RadialCurve sign(curve_steps + 1, contrast == Contrast::dark ? -1 : 1);
  pixels = filtered(context, spectrum, fine, product(whitening, sign));
  const Shape measured{live.shape.nx * fine.shape.nx / field.nx, live.shape.ny * fine.shape.ny / field.ny};
  even_out_noise(context, pixels, filtered(context, spectrum, fine, product(whitening, like_template)),
                 measured, diameter / fine.x);
  spectrum = fft(context, pixels);
}

}  // namespace imgcache::detail
