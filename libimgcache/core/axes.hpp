#pragma once

#include <imgcache/core/axes.hpp>

namespace imgcache::detail {

/// Throws InvalidArgument unless they have distinct letters and positive lengths, whose product is countable.
void check_axes(std::span<const Axis> axes);

/// How many images they arrange, or 0 if there is no axis.
std::int64_t images_along(std::span<const Axis> axes);

/// Those of `count` images from `first` on. None unless these are whole steps of the slowest axis.
std::vector<Axis> axes_of_range(std::vector<Axis> axes, std::int64_t first, std::int64_t count);

/// Whether there is more to them than a plain stack has.
inline bool are_named(std::span<const Axis> axes) {
  return axes.size() > 1 || (axes.size() == 1 && axes[0].name != Axis().name);
}

}  // namespace imgcache::detail
