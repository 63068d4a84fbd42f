#pragma once

#include <optional>

#include "peaks/prepared.hpp"

namespace imgcache::detail {

/// What the search's spectra are of.
struct Refinement {
  Shape shape;
  std::optional<std::int64_t> max_shift;
  /// For a linear correlation, the shape before the padding. Each image's `extra` then has its running sums.
  std::optional<Shape> box{};
  /// For a phase correlation: `extra` has the spectra to refine by.
  bool has_own_spectra = false;
};

/// Finds the shift below a pixel for those images whose best reference is in this block.
void refine_shifts(Context& context, const Refinement& refinement, const Prepared& images,
                   const Prepared& references);

/// For each pixel of the `box` at the start of each padded image, the sum of the values up to it on all
/// axes, and that of their squares. The values are first multiplied by `factor`.
void write_running_sums(const Executor& executor, const Pixels& padded, Shape box, float factor,
                        std::int64_t count, float* to);

}  // namespace imgcache::detail
