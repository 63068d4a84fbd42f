#include "correlation/kernel_choice.hpp"

#include <algorithm>

namespace imgcache::detail {
namespace {

int largest_radix_of(const Executor& executor) {
  return executor.kind() == DeviceKind::cuda ? largest_radix : largest_simulated_radix;
}

/// The splits of a 2D shape, if this device's kernels of two rounds take it.
template <MapForm Form = MapForm::even>
std::optional<MapProblem> tuned_problem(const Executor& executor, Shape shape, std::int64_t count) {
  if (executor.kind() == DeviceKind::cpu || shape.rank() != 2) return std::nullopt;
  const std::optional<Split> x = find_split<RadicesOf<Form>>(shape.nx, largest_radix_of(executor));
  const std::optional<Split> y =
      shape.ny == shape.nx ? x : find_split<RadicesOf<Form>>(shape.ny, largest_radix_of(executor));
  if (!x || !y) return std::nullopt;
  // Such a box needs tiles, and would leave most of their threads idle.
  if (x->a > largest_block_radix && x->b < 5) return std::nullopt;
  // With tiles of fewer than 8 lines, and one more for the phases, cuFFT is quicker.
  if (bytes_of<Complex>(9 * (std::max(shape.nx, shape.ny) + 1)) > executor.device().block_shared_bytes)
    return std::nullopt;
  return MapProblem{
      .x = *x, .y = *y, .form = Form, .image_shape = to_int3(shape), .count = static_cast<int>(count)};
}

std::optional<MapProblem> long_problem(const Executor& executor, Shape shape, std::int64_t count) {
  if (executor.kind() == DeviceKind::cpu || shape.rank() != 2) return std::nullopt;
  const std::optional<Split> x = find_long_split(shape.nx, largest_radix_of(executor));
  const std::optional<Split> y = find_long_split(shape.ny, largest_radix_of(executor));
  if (!x || !y) return std::nullopt;
  const MapProblem problem{.x = *x, .y = *y, .image_shape = to_int3(shape), .count = static_cast<int>(count)};
  return fits_long_lines(executor, problem) ? std::optional(problem) : std::nullopt;
}

/// The first length within these bounds that they take, and are quick at.
template <MapForm Form = MapForm::even>
std::optional<std::int64_t> tuned_length(const Executor& executor, std::int64_t least, std::int64_t most) {
  for (std::int64_t length = least; length <= std::min<std::int64_t>(most, largest_radix * largest_radix);
       ++length) {
    if (has_small_factors(length) && tuned_problem<Form>(executor, {length, length}, 1)) return length;
  }
  return std::nullopt;
}

/// For other images of odd width: a problem so large that no shifts overlap, whose cropped maps
/// are the circular ones if the reference is repeated to fill it.
std::optional<MapProblem> extended_problem(const Executor& executor, Shape shape, std::int64_t count) {
  if (shape.rank() != 2 || shape.nx % 2 == 0) return std::nullopt;
  constexpr MapForm form = MapForm::extended;
  const auto nx = tuned_length<form>(executor, 2 * shape.nx, 5 * shape.nx / 2);
  const auto ny = tuned_length<form>(executor, 2 * shape.ny, 5 * shape.ny / 2);
  std::optional<MapProblem> problem =
      nx && ny ? tuned_problem<form>(executor, {*nx, *ny}, count) : std::nullopt;
  if (!problem) return std::nullopt;
  // cuFFT is not so slow at small factors, and is beaten only by one pass through memory.
  if (has_small_factors(shape.nx) && !fits_one_block(executor, *problem)) return std::nullopt;
  problem->image_shape = to_int3(shape);
  return problem;
}

/// The padded size if the tuned kernels take it, or else the first that they do in which no lags overlap.
std::optional<MapProblem> padded_problem(const Executor& executor, Shape image, Shape padded,
                                         std::int64_t count) {
  if (image.rank() != 2) return std::nullopt;
  const auto choose = [&](std::int64_t length, std::int64_t inner) {
    // Other factors rule out the kernel of one block, which takes no longer side anyway.
    constexpr std::int64_t longest_in_block = 240;
    if ((has_small_factors(length) || length > longest_in_block) &&
        tuned_problem(executor, {length, length}, 1))
      return length;
    return tuned_length(executor, std::max(length, 2 * inner - 1), 4 * length / 3).value_or(length);
  };
  return tuned_problem(executor, {choose(padded.nx, image.nx), choose(padded.ny, image.ny)}, count);
}

/// A few images would leave most multiprocessors idle.
bool fills_blocks(const Executor& executor, const MapProblem& problem) {
  return 2 * problem.count > executor.device().multiprocessors;
}

bool fits_clusters([[maybe_unused]] const Executor& executor, [[maybe_unused]] const MapProblem& problem,
                   [[maybe_unused]] bool partners) {
#if IMGCACHE_HAS_CUDA
  return fits_one_cluster(executor, problem, partners);
#else
  return false;
#endif
}

KernelChoice::Kind kind_for_batch(const Executor& executor, const MapProblem& problem) {
  using enum KernelChoice::Kind;
  if (!fills_blocks(executor, problem)) return tiles;
  if (fits_one_block(executor, problem)) return blocks;
  return fits_clusters(executor, problem, false) ? clusters : tiles;
}

KernelChoice choose_for_volumes(const Executor& executor, const MapTask& task) {
  const Shape shape = task.shape;
  const auto planes = tuned_problem(executor, {shape.nx, shape.ny}, task.count * shape.nz);
  const auto z = find_split(
      shape.nz, executor.kind() == DeviceKind::cuda ? largest_block_radix : largest_simulated_radix);
  if (!planes || !z || task.unpadded) return {};
  const bool in_blocks = fills_blocks(executor, *planes) && fits_one_block(executor, *planes);
  return {in_blocks ? KernelChoice::Kind::blocks : KernelChoice::Kind::tiles, *planes, false, *z};
}

}  // namespace

KernelChoice choose_kernels(const Executor& executor, const MapTask& task, std::int64_t budget) {
  using Kind = KernelChoice::Kind;
  if (task.domain != Domain::real) return {};
  if (task.shape.rank() == 3) return choose_for_volumes(executor, task);
  if (task.unpadded) {
    const auto problem = padded_problem(executor, *task.unpadded, task.shape, task.count);
    if (!problem) return {};
    return {task.ends_in_block && fits_one_block(executor, *problem) ? Kind::blocks : Kind::tiles, *problem};
  }
  std::optional<MapProblem> problem = task.shape.nx % 2 == 0
                                          ? tuned_problem(executor, task.shape, task.count)
                                          : tuned_problem<MapForm::odd>(executor, task.shape, task.count);
  if (problem && task.references == task.count && task.reference_form == ReferenceForm::pixels)
    return {task.count == 1 && fits_clusters(executor, *problem, true) ? Kind::clusters : Kind::tiles,
            *problem, true};
  const auto has_room_for = [&](std::int64_t spectra) {
    return task.reference_form == ReferenceForm::factors ||
           spectra * bytes_of<Complex>(spectrum_shape(task.shape).size()) <= budget;
  };
  if (!problem && task.references == 1 && task.reference_form != ReferenceForm::spectra && has_room_for(32))
    problem = extended_problem(executor, task.shape, task.count);
  if (problem) return {kind_for_batch(executor, *problem), *problem};
  if (has_room_for(10)) problem = long_problem(executor, task.shape, task.count);
  return problem ? KernelChoice{Kind::long_lines, *problem} : KernelChoice();
}

}  // namespace imgcache::detail
