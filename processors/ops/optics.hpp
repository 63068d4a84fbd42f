#pragma once

#include <functional>
#include <imgcache/image/stack.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "common/pixels.hpp"

namespace imgcache::detail {

/// What an image's header says of how it was taken.
struct Optics {
  std::optional<double> pixel_size;
  std::optional<Ctf> ctf;
  /// The particle's known offset from the centre of its box. It is in whole pixels, as RELION takes it, so
  /// that nothing is interpolated. One that leaves the box is about no particle in it, and counts as none.
  Int3 offset;
  bool square_pixels = true;  ///< to 1%
};

/// A CTF that is not wanted may be malformed.
enum class WithCtf { no, yes };

/// Calls `visit(position, optics)` for each image in turn. A `pixel_size` converts offsets in angstroms.
void for_each_optics(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size,
                     const std::function<void(std::int64_t, const Optics&)>& visit);

/// The same on all threads, in any order: a GPU is done with an image sooner than one thread with its header.
void for_each_optics_at_once(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size,
                             const std::function<void(std::int64_t, const Optics&)>& visit);

/// Throws an InvalidArgument that names the operation and the image if its pixel size is not known, or
/// differs between the axes.
double required_pixel_size(std::string_view operation, const Optics& optics, const Stack& images,
                           std::int64_t position);
/// Likewise: one for each image, or a single one if they are all equal.
std::vector<double> pixel_sizes(std::string_view operation, const Stack& images);

/// Those of the first image that `wanted` accepts.
std::optional<Optics> find_optics(const Stack& images, WithCtf with_ctf,
                                  const std::function<bool(const Optics&)>& wanted);

}  // namespace imgcache::detail
