#include "correlation/tuned_maps.hpp"

#include <algorithm>

namespace imgcache::detail {

std::optional<MapProblem> tuned_problem(const Executor& executor, Shape shape, std::int64_t count) {
  if (executor.kind() == DeviceKind::cpu || shape.rank() != 2) return std::nullopt;
  const int largest = executor.kind() == DeviceKind::cuda ? largest_radix : largest_simulated_radix;
  const std::optional<Split> x = find_split(shape.nx, largest);
  const std::optional<Split> y = find_split(shape.ny, largest);
  if (!x || !y) return std::nullopt;
  return MapProblem{.x = *x, .y = *y, .image_shape = to_int3(shape), .count = static_cast<int>(count)};
}

std::optional<std::int64_t> tuned_length(const Executor& executor, std::int64_t least, std::int64_t most) {
  for (std::int64_t length = least; length <= std::min<std::int64_t>(most, largest_radix * largest_radix);
       ++length) {
    if (tuned_problem(executor, {length, length}, 1)) return length;
  }
  return std::nullopt;
}

std::optional<MapProblem> extended_problem(const Executor& executor, Shape shape, std::int64_t count) {
  if (shape.rank() != 2 || shape.nx % 2 == 0 || has_small_factors(shape.nx)) return std::nullopt;
  const auto nx = tuned_length(executor, 2 * shape.nx, 9 * shape.nx / 4);
  const auto ny = tuned_length(executor, 2 * shape.ny, 9 * shape.ny / 4);
  std::optional<MapProblem> problem = nx && ny ? tuned_problem(executor, {*nx, *ny}, count) : std::nullopt;
  if (problem) {
    problem->image_shape = to_int3(shape);
    problem->crops = true;
  }
  return problem;
}

}  // namespace imgcache::detail
