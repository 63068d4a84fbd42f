#include "support/preprocessing_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace imgcache::app {
namespace {

constexpr double shortest_length = 1e-3;
constexpr double longest_length = 1e9;

/// Returns whether there was one.
bool remove_angstrom_suffix(std::string_view& text) {
  for (const std::string_view suffix : {"A", "a", "\xC3\x85", "\xE2\x84\xAB"}) {
    if (text.size() <= suffix.size() || !text.ends_with(suffix)) continue;
    text.remove_suffix(suffix.size());
    return true;
  }
  return false;
}

Setter set_angstroms(std::optional<double>& length) {
  return [&length](std::string_view text) {
    remove_angstrom_suffix(text);
    length = parse_number(text, shortest_length, longest_length);
  };
}

CtfMode parse_ctf_mode(const std::string& name) {
  if (name == "auto") return CtfMode::automatic;
  if (name == "weight") return CtfMode::weight;
  if (name == "flip") return CtfMode::flip;
  if (name == "none") return CtfMode::none;
  throw InvalidArgument("'" + name + "' is not a mode; there are: auto, weight, flip, none");
}

}  // namespace

void PreprocessingFlags::add_to(std::vector<Flag>& flags) {
  const auto set_diameter = [this](std::string_view text) {
    diameter_in_angstroms_ = remove_angstrom_suffix(text);
    given_.diameter = parse_number(text, 1, longest_length);
  };
  flags.insert(
      flags.end(),
      {{"--diameter", "D", "Of the soft circular mask, in pixels, or in angstroms as 180A; default: the box",
        set_diameter},
       {"--lowpass", "ANGSTROMS", "Compare no detail finer than this", set_angstroms(given_.lowpass)},
       {"--highpass", "ANGSTROMS", "Compare no detail coarser than this", set_angstroms(given_.highpass)},
       {"--bin", "N", "Compare in a box N times smaller; poses stay in the input's pixels",
        set_integer(given_.bin, 1)},
       toggle("--invert", "Invert the particles' contrast", given_.invert),
       {"--pixel-size", "ANGSTROMS", "The particles' pixel size, if their files lack it or have it wrong",
        set_angstroms(given_.pixel_size)},
       offering("auto weight flip none",
                {"--ctf", "MODE", "auto (default: weight if the particles have a CTF), weight, flip or none",
                 [this](const std::string& name) { given_.ctf = parse_ctf_mode(name); }}),
       toggle("--phase-flipped", "The particles' phases are flipped already, although they do not say so",
              given_.phase_flipped)});
}

void PreprocessingFlags::check_usage() const {
  if (given_.lowpass && given_.highpass && given_.highpass <= given_.lowpass) {
    throw UsageError("--highpass must be more angstroms than --lowpass, or nothing passes");
  }
}

Preprocessing PreprocessingFlags::resolve(const Input& particles) const {
  const auto pixel_size = given_.pixel_size ? given_.pixel_size : particles.file.reader().info().pixel_size;
  for (const auto& [needs_it, flag] : {std::pair{diameter_in_angstroms_, "--diameter in angstroms"},
                                       {given_.lowpass.has_value(), "--lowpass"},
                                       {given_.highpass.has_value(), "--highpass"}}) {
    if (!needs_it || pixel_size) continue;
    throw FileError(particles.path,
                    fmt::format("has no pixel size, which {} needs; give --pixel-size", flag));
  }

  Preprocessing resolved = given_;
  if (diameter_in_angstroms_) *resolved.diameter /= *pixel_size;
  const auto box = static_cast<double>(std::min(particles.images.shape().nx, particles.images.shape().ny));
  if (resolved.diameter > box * (1 + 1e-6)) {
    throw FileError(
        particles.path,
        diameter_in_angstroms_
            ? fmt::format("--diameter {:g}A is more than its box of {:g} angstroms", *given_.diameter,
                          box * *pixel_size)
            : fmt::format("--diameter {0:g} is more than its box of {1} pixels; for angstroms, write {0:g}A",
                          *given_.diameter, box));
  }
  if (resolved.diameter) resolved.diameter = std::min(*resolved.diameter, box);
  return resolved;
}

}  // namespace imgcache::app
