#include "run/particle_options.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace imgcache::jobs {

void ParticleOptions::check_usage() const {
  if (given.lowpass && given.highpass && given.highpass <= given.lowpass)
    throw UsageError("--highpass must be more angstroms than --lowpass, or nothing passes");
  if (given.diameter && diameter_angstroms)
    throw UsageError("--diameter is given both in pixels and in angstroms");
}

Preprocessing ParticleOptions::resolve(const Input& particles) const {
  const auto pixel_size = given.pixel_size ? given.pixel_size : particles.file.reader().info().pixel_size;
  for (const auto& [needs_it, flag] : {std::pair{diameter_angstroms.has_value(), "--diameter in angstroms"},
                                       {given.lowpass.has_value(), "--lowpass"},
                                       {given.highpass.has_value(), "--highpass"}}) {
    if (!needs_it || pixel_size) continue;
    throw FileError(particles.path,
                    fmt::format("has no pixel size, which {} needs; give --pixel-size", flag));
  }

  Preprocessing resolved = given;
  if (diameter_angstroms) resolved.diameter = *diameter_angstroms / *pixel_size;
  const auto box = static_cast<double>(std::min(particles.images.shape().nx, particles.images.shape().ny));
  if (resolved.diameter > box * (1 + 1e-6)) {
    throw FileError(
        particles.path,
        diameter_angstroms
            ? fmt::format("--diameter {:g}A is more than its box of {:g} angstroms", *diameter_angstroms,
                          box * *pixel_size)
            : fmt::format("--diameter {0:g} is more than its box of {1} pixels; for angstroms, write {0:g}A",
                          *given.diameter, box));
  }
  if (resolved.diameter) resolved.diameter = std::min(*resolved.diameter, box);
  return resolved;
}

void ParticleOptions::add_to(Settings& settings) const {
  if (diameter_angstroms) settings.add("--diameter", fmt::format("{}A", *diameter_angstroms));
  settings.add_number("--diameter", given.diameter);
  settings.add_number("--lowpass", given.lowpass);
  settings.add_number("--highpass", given.highpass);
  settings.add("--bin", std::to_string(given.bin));
  settings.add_switch("--invert", given.invert);
  settings.add_number("--pixel-size", given.pixel_size);
  using enum CtfMode;
  settings.add("--ctf", given.ctf == weight ? "weight"
                        : given.ctf == flip ? "flip"
                        : given.ctf == none ? "none"
                                            : "auto");
  settings.add_switch("--phase-flipped", given.phase_flipped);
}

}  // namespace imgcache::jobs
