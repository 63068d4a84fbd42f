#pragma once

#include "support/flags.hpp"

// Lengths, and the flags that put a header right.

namespace imgcache::app {

struct Diameter {
  double length = 0;
  bool angstroms = false;
};

/// "120" is in pixels, and "180A" in angstroms.
Diameter parse_diameter(std::string_view text);
double parse_angstroms(std::string_view text);
Setter set_angstroms(std::optional<double>& length);

Flag pixel_size_flag(std::optional<double>& pixel_size);
Flag phase_flipped_flag(bool& flipped);

}  // namespace imgcache::app
