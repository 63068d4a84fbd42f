#pragma once

#include <cmath>
#include <numbers>

namespace imgcache::detail {

/// The same angle in [0, 360).
inline double wrap_degrees(double degrees) {
  const double wrapped = degrees - 360 * std::floor(degrees / 360);
  return wrapped < 360 ? wrapped : 0;
}

struct CosSin {
  double cos = 1;
  double sin = 0;
};

/// Exact at quarter turns, where a rounding error would push a border pixel out of the image.
inline CosSin cos_sin_degrees(double degrees) {
  int quarters = 0;
  const double rest = std::remquo(degrees, 90.0, &quarters) * std::numbers::pi / 180;
  CosSin turn{std::cos(rest), std::sin(rest)};
  for (int i = 0; i < (quarters % 4 + 4) % 4; ++i) turn = {-turn.sin, turn.cos};
  return turn;
}

}  // namespace imgcache::detail
