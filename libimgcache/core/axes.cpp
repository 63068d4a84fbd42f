#include "core/axes.hpp"

#include <imgcache/core/error.hpp>

namespace imgcache {

std::vector<std::int64_t> coordinates(std::span<const Axis> axes, std::int64_t position) {
  std::vector<std::int64_t> places(axes.size());
  for (std::size_t i = axes.size(); i-- > 0; position /= axes[i].length)
    places[i] = axes[i].first + position % axes[i].length * axes[i].step;
  return places;
}

namespace detail {

void check_axes(std::span<const Axis> axes) {
  std::string taken;
  std::int64_t count = 1;
  for (const Axis& axis : axes) {
    if (axis.name < 'a' || axis.name >= 'x' || taken.find(axis.name) != std::string::npos)
      throw InvalidArgument("a stack's axes need distinct small letters, other than x, y and z");
    if (axis.length < 1 || __builtin_mul_overflow(count, axis.length, &count))
      throw InvalidArgument("an axis cannot have the length " + std::to_string(axis.length));
    taken += axis.name;
  }
}

std::int64_t images_along(std::span<const Axis> axes) {
  std::int64_t count = axes.empty() ? 0 : 1;
  for (const Axis& axis : axes) count *= axis.length;
  return count;
}

std::vector<Axis> axes_of_range(std::vector<Axis> axes, std::int64_t first, std::int64_t count) {
  if (axes.empty() || count == 0) return {};
  const std::int64_t in_a_step = images_along(axes) / axes[0].length;
  if (first % in_a_step != 0 || count % in_a_step != 0) return {};
  axes[0].first += first / in_a_step * axes[0].step;
  axes[0].length = count / in_a_step;
  return axes;
}

}  // namespace detail
}  // namespace imgcache
