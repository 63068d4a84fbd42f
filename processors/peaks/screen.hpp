#pragma once

#include <optional>

#include "common/pixels.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// Estimates the correlation peaks of all pairs of normalised 2D spectra, in float16 on tensor cores.
class Screen {
 public:
  /// Nothing where the device has no tensor cores, or the window is so wide that whole maps are quicker.
  static std::optional<Screen> create(const DeviceInfo& device, Shape shape,
                                      std::optional<std::int64_t> max_shift);

  /// A pair whose estimate is below this cannot be better than one with the estimate `best`.
  static constexpr float cut_off(float best) { return best - 4e-3F * (best < 0 ? -best : best) - 2e-4F; }

  std::int64_t packed_bytes() const { return std::int64_t{512} * strips * steps; }
  void pack(const Executor& executor, const Complex* spectra, std::int64_t count, void* to) const;

  std::int64_t table_bytes() const;
  /// The estimates for each pair, whose largest counts.
  int parts() const { return row_parts * column_parts; }
  /// Writes [image][reference][part]. `tables` is scratch.
  void estimate(const Executor& executor, const void* images, int image_count, const void* references,
                int reference_count, void* tables, float* estimates) const;

  Int3 shape;
  Int3 reach;  ///< the largest shift along x and y
  int strips;  ///< of 8 frequencies along x
  int steps;   ///< of 8 along y
  int kernel;
  int row_parts;
  int column_parts;
};

}  // namespace imgcache::detail
