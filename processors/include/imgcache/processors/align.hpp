#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/status.hpp>
#include <optional>
#include <vector>

namespace imgcache {

enum class AlignMethod {
  footprint,  ///< EMAN2's: the angle from rotational footprints, then the shift for both half turns
};

struct AlignOptions {
  AlignMethod method = AlignMethod::footprint;
  /// Bounds the particle's offset from the box centre on each axis. Default: a quarter of the box.
  std::optional<std::int64_t> max_shift{};
  bool mirror = true;  ///< searches mirror images too
  Progress progress{};
};

struct Alignment {
  std::int64_t reference = -1;  ///< position in the references; -1 unless the status is ok
  Pose pose;                    ///< 0 <= alpha < 360
  double score = 0;             ///< the normalised correlation, -1 to 1, within a soft circular mask
  Status status = Status::ok;
};

/// Each 2D particle's best reference, and the pose that maps it there. References have the particles' shape.
/// Blank and non-finite ones are passed over; InvalidArgument is thrown if that leaves none.
Alignment align(Context& context, const Image& particle, const Stack& references,
                const AlignOptions& options = {});
std::vector<Alignment> align(Context& context, const Stack& particles, const Stack& references,
                             const AlignOptions& options = {});

}  // namespace imgcache
