#include "particles/preprocessor.hpp"

#include <fmt/core.h>

#include <imgcache/core/error.hpp>

#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache::detail {
namespace {

constexpr double smallest_diameter = 4;

/// Whether the pixels still hold something of a known CTF.
bool holds_ctf(const Optics& optics) {
  return optics.ctf && optics.ctf->correction != CtfCorrection::corrected;
}

}  // namespace

Preprocessor::Preprocessor(std::string_view operation, const Stack& particles, const Preprocessing& options)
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
CtfMode Preprocessor::choose_ctf_mode(const Stack& particles) const {
  if (options_.ctf == CtfMode::none) return CtfMode::none;
  const auto first = find_optics(particles, WithCtf::yes, [](const Optics& /*any*/) { return true; });
  if (!first || !first->ctf) return options_.ctf == CtfMode::automatic ? CtfMode::none : options_.ctf;
  if (!find_optics(particles, WithCtf::yes, holds_ctf)) return CtfMode::none;
  return options_.ctf == CtfMode::automatic ? CtfMode::weight : options_.ctf;
}

Mask Preprocessor::fitting_mask() const {
  const double box = widest_mask(shape);
  return soft_mask(std::min(options_.diameter.value_or(box), box));
}

Preprocessor Preprocessor::for_pixel_ratio(double ratio) const {
  Preprocessor scaled = *this;
  if (pixel_size) *scaled.pixel_size *= ratio;
  if (options_.diameter) *scaled.options_.diameter /= ratio;
  scaled.check_options();
  scaled.mask = scaled.fitting_mask();
  return scaled;
}

Preprocessor Preprocessor::without_inversion() const {
  Preprocessor upright = *this;
  upright.options_.invert = false;
  return upright;
}

void Preprocessor::refuse(std::string_view cause) const {
  throw InvalidArgument(fmt::format("{}: {}", operation_, cause));
}

void Preprocessor::check_options() const {
  require_positive(operation_, "the pixel size", options_.pixel_size);
  require_positive(operation_, "the diameter", options_.diameter);
  require_positive(operation_, "the binning", static_cast<double>(options_.bin));
  require_passband(operation_, options_.lowpass, options_.highpass);
  const auto box = static_cast<double>(std::min(shape.nx, shape.ny));
  if (const double diameter = std::min(options_.diameter.value_or(box), box); diameter < smallest_diameter)
    refuse(fmt::format("a circle of {} pixels is too small; the least is {}", diameter, smallest_diameter));
  if ((options_.lowpass || options_.highpass) && !pixel_size)
    refuse("a filter in angstroms needs the pixel size, which the particles' header does not give");
  if (highest_frequency() * box < 2)
    refuse(fmt::format("the lowpass or the binning leaves too little of a box of {}", to_string(shape)));
  if (options_.highpass && *pixel_size / *options_.highpass >= highest_frequency()) {
    refuse(fmt::format("a highpass of {} A leaves nothing, as the finest detail is {:.4g} A",
                       *options_.highpass, *pixel_size / highest_frequency()));
  }
}

void Preprocessor::require_batch(const Stack& batch) const {
  require_real(operation_, batch, 2, 2);
  if (batch.shape() != shape)
    refuse(
        fmt::format("a batch of {} is not from particles of {}", to_string(batch.shape()), to_string(shape)));
}

CtfTerms Preprocessor::ctf_terms(const Optics& optics, const Stack& batch, std::int64_t position) const {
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
  const CtfTerms result = ctf_polynomial<float>(ctf, *size);
  if (!result.is_finite())
    refuse(fmt::format("the CTF parameters of particle {} are not those of a microscope",
                       batch.index(position)));
  return result;
}

double Preprocessor::pixel_ratio(const Optics& optics, const Stack& batch, std::int64_t position) const {
  if (options_.pixel_size || !pixel_size || !optics.pixel_size) return 1;
  constexpr double most = 8;
  const double ratio = *optics.pixel_size / *pixel_size;
  if (ratio <= most && ratio >= 1 / most) return ratio;
  refuse(fmt::format(
      "particle {} has pixels of {:.4g} A and the first of {:.4g} A, which is over {} times apart",
      batch.index(position), *optics.pixel_size, *pixel_size, most));
}

std::vector<ParticleTerms> Preprocessor::terms(const Stack& batch) const {
  std::vector<ParticleTerms> all;
  all.reserve(batch.size());
  for_each_optics(batch, with_ctf(), options_.pixel_size, [&](std::int64_t position, const Optics& optics) {
    all.push_back({ctf_terms(optics, batch, position), optics.offset, pixel_ratio(optics, batch, position)});
  });
  return all;
}

std::vector<CtfTerms> Preprocessor::ctfs(std::span<const ParticleTerms> particles) const {
  std::vector<CtfTerms> all;
  if (ctf_mode == CtfMode::none) return all;
  all.reserve(particles.size());
  for (const ParticleTerms& own : particles) all.push_back(own.ctf);
  return all;
}

double Preprocessor::filter(double frequency) const {
  return frequency < highest_frequency() ? passband()(frequency) : 0;
}

double Preprocessor::highest_frequency() const {
  const double nyquist = 0.5 / static_cast<double>(options_.bin);
  return options_.lowpass ? std::min(nyquist, (1 + Passband::fall) * passband().lowpass) : nyquist;
}

}  // namespace imgcache::detail
