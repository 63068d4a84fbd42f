#pragma once

#include "peaks/shift_search.hpp"

namespace imgcache::detail {

/// The phases of a taller image would not fit the shared memory that every GPU has.
constexpr std::int64_t tallest_for_window_rows = 680;

/// The scratch that window_rows() needs.
std::int64_t window_phase_count(Shape shape, std::int64_t rows);

/// Multiplies each pair's 2D spectra and transforms the product back along y, for an odd number of rows about
/// the zero shift alone. They are stored as those of a circular map: 0, 1, ..., then the negative ones.
void window_rows(const Executor& executor, const Pairs& pairs, std::int64_t count, Shape shape,
                 std::int64_t rows, Complex* phases, Complex* to);

}  // namespace imgcache::detail
