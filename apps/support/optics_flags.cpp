#include "support/optics_flags.hpp"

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

}  // namespace

Diameter parse_diameter(std::string_view text) {
  const bool angstroms = remove_angstrom_suffix(text);
  return {parse_number(text, 1, longest_length), angstroms};
}

double parse_angstroms(std::string_view text) {
  remove_angstrom_suffix(text);
  return parse_number(text, shortest_length, longest_length);
}

Setter set_angstroms(std::optional<double>& length) {
  return [&length](std::string_view text) { length = parse_angstroms(text); };
}

Flag pixel_size_flag(std::optional<double>& pixel_size) {
  return {"--pixel-size", "ANGSTROMS", "The images' pixel size, if their files lack it or have it wrong",
          set_angstroms(pixel_size)};
}

Flag phase_flipped_flag(bool& flipped) {
  return toggle("--phase-flipped", "The images' phases are flipped already, although they do not say so",
                flipped);
}

}  // namespace imgcache::app
