#include "classify/disc_grid.hpp"

#include <algorithm>
#include <cmath>

#include "fft/split.hpp"

namespace imgcache::detail {
namespace {

/// Shifts are whole steps, so these are a little finer than the functions need.
constexpr double steps_a_cycle = 2.3;

bool needs_no_interpolation(Shape box, std::array<double, 2> ratios) {
  return box.nx == box.ny && ratios == std::array{1.0, 1.0};
}

Shape samples_of(Shape box, double spacing, std::array<double, 2> ratios) {
  constexpr double for_interpolation = 3;
  const double density = needs_no_interpolation(box, ratios)
                             ? 1 / spacing
                             : for_interpolation * std::min(ratios[1] / spacing, 1.0);
  const auto along = [&](std::int64_t side) {
    return fast_length(std::llround(std::ceil(static_cast<double>(side) * density)));
  };
  return {along(box.nx), along(box.ny)};
}

}  // namespace

DiscGrid::DiscGrid(Shape box, double mask_diameter, double finest, double max_shift,
                   std::array<double, 2> ratios)
    : diameter(mask_diameter),
      samples(samples_of(box, diameter / (steps_a_cycle * finest), ratios)),
      spacing(needs_no_interpolation(box, ratios)
                  ? static_cast<double>(box.nx) / static_cast<double>(samples.nx)
                  : diameter / (steps_a_cycle * finest)),
      reach(static_cast<int>(std::ceil(max_shift / spacing - 1e-6))),
      basis(diameter / 2 / spacing, static_cast<int>(shells_a_cycle * finest)) {}

double finest_cycles(const Preprocessor& preprocessor, double diameter) {
  // Finer detail is too faint in one particle to help, and the cost grows with the fourth power of the
  // cycles.
  constexpr double angstroms = 10;
  constexpr double fewest = 14;
  constexpr double most = 22;
  const double wanted = preprocessor.pixel_size ? diameter * *preprocessor.pixel_size / angstroms : most;
  return std::max(std::min(std::clamp(wanted, fewest, most), diameter * preprocessor.highest_frequency()),
                  2.0);
}

}  // namespace imgcache::detail
