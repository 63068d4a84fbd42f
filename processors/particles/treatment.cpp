#include "particles/treatment.hpp"

#include <fmt/core.h>

#include <imgcache/core/error.hpp>

#include "common/batches.hpp"
#include "common/require.hpp"
#include "core/angles.hpp"

namespace imgcache::detail {
namespace {

constexpr double smallest_diameter = 4;
/// A filter falls over this share of its frequency, on each side.
constexpr double filter_fall = 0.15;

/// Relativistic, in angstroms.
double wavelength(double kilovolts) {
  const double volts = 1000 * kilovolts;
  return 12.2643247 / std::sqrt(volts * (1 + 0.978466e-6 * volts));
}

CtfTerms to_terms(const Ctf& ctf, double pixel_size) {
  const double lambda = wavelength(ctf.voltage);
  const double area = pixel_size * pixel_size;
  const double mean = (ctf.defocus_u + ctf.defocus_v) / 2 * lambda / (2 * area);
  const double astigmatism = (ctf.defocus_u - ctf.defocus_v) / 2 * lambda / (2 * area);
  const auto [cos, sin] = cos_sin_degrees(2 * ctf.defocus_angle);
  constexpr double angstroms_per_mm = 1e7;
  return {
      static_cast<float>(mean + astigmatism * cos),
      static_cast<float>(2 * astigmatism * sin),
      static_cast<float>(mean - astigmatism * cos),
      static_cast<float>(-ctf.spherical_aberration * angstroms_per_mm * std::pow(lambda, 3) /
                         (4 * area * area)),
      static_cast<float>(ctf.phase_shift / 360 + std::asin(ctf.amplitude_contrast) / (2 * std::numbers::pi)),
      ctf.correction};
}

/// Whether the pixels still hold something of a known CTF.
bool holds_ctf(const Optics& optics) {
  return optics.ctf && optics.ctf->correction != CtfCorrection::corrected;
}

/// 1 well below the cut-off, one half at it, and 0 well above.
double below(double frequency, double cut_off) {
  return smooth_step(static_cast<float>(0.5 + (cut_off - frequency) / (2 * filter_fall * cut_off)));
}

}  // namespace

Treatment::Treatment(std::string_view operation, const Stack& particles, const Preprocessing& options)
    : shape(particles.shape()), operation_(operation), options_(options) {
  require_real(operation, particles, 2, 2);
  if (const auto sized =
          find_optics(particles, WithCtf::no, [](const Optics& own) { return own.pixel_size.has_value(); }))
    stored_pixel_size = sized->pixel_size;
  pixel_size = options.pixel_size ? options.pixel_size : stored_pixel_size;
  check_options();
  mask = fitting_mask();
  if (!particles.empty()) derived_header = basic_header(particles.header(0));
  if (pixel_size) derived_header.set_pixel_size(*pixel_size);
  ctf_mode = choose_ctf_mode(particles);
  if (!particles.empty()) terms(particles.slice(0, 1));
}

/// A later particle that does not fit the choice is refused by terms().
CtfMode Treatment::choose_ctf_mode(const Stack& particles) const {
  if (options_.ctf == CtfMode::none) return CtfMode::none;
  const auto first = find_optics(particles, WithCtf::yes, [](const Optics& /*any*/) { return true; });
  if (!first || !first->ctf) return options_.ctf == CtfMode::automatic ? CtfMode::none : options_.ctf;
  if (!find_optics(particles, WithCtf::yes, holds_ctf)) return CtfMode::none;
  return options_.ctf == CtfMode::automatic ? CtfMode::weight : options_.ctf;
}

Mask Treatment::fitting_mask() const {
  const std::int64_t even_side = std::min(shape.nx, shape.ny) / 2 * 2;
  const auto box = static_cast<double>(even_side);
  const double diameter = std::min(options_.diameter.value_or(box), box);
  return {static_cast<float>(diameter / 2),
          static_cast<float>(std::min(std::max(3.0, diameter / 32), diameter / 4))};
}

Treatment Treatment::for_pixel_ratio(double ratio) const {
  Treatment scaled = *this;
  if (pixel_size) *scaled.pixel_size *= ratio;
  if (options_.diameter) *scaled.options_.diameter /= ratio;
  scaled.check_options();
  scaled.mask = scaled.fitting_mask();
  return scaled;
}

Treatment Treatment::for_averages() const {
  Treatment plain = *this;
  plain.ctf_mode = CtfMode::none;
  plain.options_.invert = false;
  return plain;
}

void Treatment::refuse(std::string_view cause) const {
  throw InvalidArgument(fmt::format("{}: {}", operation_, cause));
}

void Treatment::check_options() const {
  const auto require_positive = [&](std::optional<double> value, std::string_view name) {
    if (value && !(*value > 0 && std::isfinite(*value)))
      refuse(fmt::format("the {} must be positive, not {}", name, *value));
  };
  require_positive(options_.pixel_size, "pixel size");
  require_positive(options_.diameter, "diameter");
  require_positive(options_.lowpass, "lowpass resolution");
  require_positive(options_.highpass, "highpass resolution");
  require_positive(static_cast<double>(options_.bin), "binning");
  const auto box = static_cast<double>(std::min(shape.nx, shape.ny));
  if (const double diameter = std::min(options_.diameter.value_or(box), box); diameter < smallest_diameter)
    refuse(fmt::format("a circle of {} pixels is too small; the least is {}", diameter, smallest_diameter));
  if ((options_.lowpass || options_.highpass) && !pixel_size)
    refuse("a filter in angstroms needs the pixel size, which the particles' header does not give");
  if (options_.lowpass && options_.highpass && *options_.highpass <= *options_.lowpass) {
    refuse(
        fmt::format("a highpass of {} A and a lowpass of {} A leave nothing: the highpass must be the larger",
                    *options_.highpass, *options_.lowpass));
  }
  if (highest_frequency() * box < 2)
    refuse(fmt::format("the lowpass or the binning leaves too little of a box of {}", to_string(shape)));
  if (options_.highpass && *pixel_size / *options_.highpass >= highest_frequency()) {
    refuse(fmt::format("a highpass of {} A leaves nothing, as the finest detail is {:.4g} A",
                       *options_.highpass, *pixel_size / highest_frequency()));
  }
}

void Treatment::require_batch(const Stack& batch) const {
  require_real(operation_, batch, 2, 2);
  if (batch.shape() != shape)
    refuse(
        fmt::format("a batch of {} is not from particles of {}", to_string(batch.shape()), to_string(shape)));
}

CtfTerms Treatment::ctf_terms(const Optics& optics, const Stack& batch, std::int64_t position) const {
  constexpr std::string_view to_ignore = "to ignore the CTF of all, set ctf to none (--ctf none)";
  if (ctf_mode == CtfMode::none) {
    if (!holds_ctf(optics)) return {};
    refuse(fmt::format("particle {} has CTF parameters, but the first has none; {}", batch.index(position),
                       to_ignore));
  }
  if (!optics.ctf)
    refuse(fmt::format("particle {} has no CTF parameters; {}", batch.index(position), to_ignore));
  // A phase of a quarter turn at every frequency: a CTF of 1.
  if (!holds_ctf(optics)) return {0, 0, 0, 0, 0.25F, CtfCorrection::corrected};

  const std::optional<double> size = options_.pixel_size ? options_.pixel_size : optics.pixel_size;
  if (!size) {
    refuse(
        fmt::format("the CTF needs the pixel size, which is missing or in doubt for particle {}; set "
                    "pixel_size (--pixel-size)",
                    batch.index(position)));
  }
  Ctf ctf = *optics.ctf;
  if (options_.phase_flipped && ctf.correction == CtfCorrection::none)
    ctf.correction = CtfCorrection::phase_flipped;
  const CtfTerms result = to_terms(ctf, *size);
  if (!std::isfinite(result.xx + result.xy + result.yy + result.quartic + result.constant))
    refuse(fmt::format("the CTF parameters of particle {} are not those of a microscope",
                       batch.index(position)));
  return result;
}

double Treatment::pixel_ratio(const Optics& optics, const Stack& batch, std::int64_t position) const {
  if (options_.pixel_size || !pixel_size || !optics.pixel_size) return 1;
  constexpr double most = 8;
  const double ratio = *optics.pixel_size / *pixel_size;
  if (ratio <= most && ratio >= 1 / most) return ratio;
  refuse(fmt::format(
      "particle {} has pixels of {:.4g} A and the first of {:.4g} A, which is over {} times apart",
      batch.index(position), *optics.pixel_size, *pixel_size, most));
}

std::vector<ParticleTerms> Treatment::terms(const Stack& batch) const {
  std::vector<ParticleTerms> all;
  all.reserve(batch.size());
  for_each_optics(batch, with_ctf(), options_.pixel_size, [&](std::int64_t position, const Optics& optics) {
    all.push_back({ctf_terms(optics, batch, position), optics.offset, pixel_ratio(optics, batch, position)});
  });
  return all;
}

std::vector<CtfTerms> Treatment::ctfs(std::span<const ParticleTerms> particles) const {
  std::vector<CtfTerms> all;
  if (ctf_mode == CtfMode::none) return all;
  all.reserve(particles.size());
  for (const ParticleTerms& own : particles) all.push_back(own.ctf);
  return all;
}

double Treatment::filter(double frequency) const {
  double amplitude = frequency < highest_frequency() ? 1 : 0;
  if (options_.lowpass) amplitude *= below(frequency, *pixel_size / *options_.lowpass);
  if (options_.highpass) amplitude *= 1 - below(frequency, *pixel_size / *options_.highpass);
  return amplitude;
}

double Treatment::highest_frequency() const {
  const double nyquist = 0.5 / static_cast<double>(options_.bin);
  return options_.lowpass ? std::min(nyquist, (1 + filter_fall) * *pixel_size / *options_.lowpass) : nyquist;
}

}  // namespace imgcache::detail
