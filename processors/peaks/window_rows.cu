// A peak search needs few rows of each map, so direct sums along y beat an FFT, and the product of the
// spectra never reaches memory. A thread takes one column of one pair and a group of shifts, summed in
// registers. Two symmetries quarter the work: frequencies k and -k share a phase up to the sign of its sine,
// and so do shifts s and -s. With P the product, and c and d the sums over k > 0 of (P(k) + P(-k)) cos and
// (P(k) - P(-k)) sin, the rows are c + i d and c - i d.

#include "peaks/window_rows.hpp"

#include "common/operand.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct Grouping {
  explicit Grouping(std::int64_t rows) {
    constexpr int most = 18;  // four sums a shift: more would spill registers
    const auto shifts = static_cast<int>(rows / 2 + 1);
    groups = static_cast<int>(divide_up(shifts, most));
    size = 6;
    while (size * groups < shifts) size += 4;
  }

  int groups;
  int size;
};

struct alignas(16) TwoPhases {
  Complex first;
  Complex second;
};

struct Problem {
  Pairs pairs;
  int columns;
  int ny;
  int rows;
  int groups;
  const Complex* phases;  ///< [frequency][group][shift]
  Complex* to;
};

/// One column of one pair, for one group of shifts. `phases` are the group's, `stride` apart for each
/// frequency.
template <int Group>
IMGCACHE_PORTABLE void sum_column(const Problem& problem, int pair_index, int x, int group,
                                  const TwoPhases* phases, int stride) {
  const int columns = problem.columns;
  const int ny = problem.ny;
  const Pairs::Pair pair = problem.pairs.at(pair_index, std::int64_t{columns} * ny);
  Complex even[Group];  // plain arrays, as these must become registers
  Complex odd[Group];
  const Complex zero_frequency = pair.product(x);
  IMGCACHE_UNROLL
  for (int i = 0; i < Group; ++i) {
    even[i] = zero_frequency;
    odd[i] = {0, 0};
  }

  // The factors are loaded a round before they are needed, which hides the wait for them.
  std::int64_t up_bin = columns + x;
  std::int64_t down_bin = std::int64_t{ny - 1} * columns + x;
  Pairs::Factors up = pair.factors(up_bin);
  Pairs::Factors down = pair.factors(down_bin);
  for (int ky = 1; 2 * ky <= ny; ++ky) {
    const Complex above = pair.product(up);
    const Complex below = pair.product(down);
    const Complex sum = 2 * ky == ny ? above : above + below;
    const Complex difference = above - below;
    up = pair.factors(up_bin += columns);
    down = pair.factors(down_bin -= columns);
    phases += stride;
    IMGCACHE_UNROLL
    for (int i = 0; i < Group; i += 2) {
      const TwoPhases two = phases[i / 2];
      even[i] = even[i] + sum * two.first.re;
      odd[i] = odd[i] + difference * two.first.im;
      even[i + 1] = even[i + 1] + sum * two.second.re;
      odd[i + 1] = odd[i + 1] + difference * two.second.im;
    }
  }

  const std::int64_t rows = problem.rows;
  Complex* const column = problem.to + pair_index * rows * columns + x;
  IMGCACHE_UNROLL
  for (int i = 0; i < Group; ++i) {
    const std::int64_t shift = group * Group + i;
    const Complex turned{-odd[i].im, odd[i].re};
    if (2 * shift < rows) column[shift * columns] = even[i] + turned;
    if (2 * shift < rows && shift > 0) column[(rows - shift) * columns] = even[i] - turned;
  }
}

#ifdef __CUDACC__
/// A block keeps one group's phases in shared memory, where the streaming spectra cannot push them out.
template <int Group>
__global__ void __launch_bounds__(threads_per_block, 2) window_rows_kernel(Problem problem, int count) {
  extern __shared__ TwoPhases phases[];
  constexpr int stride = Group / 2;
  const int group = blockIdx.x % problem.groups;
  const auto* all_phases = reinterpret_cast<const TwoPhases*>(problem.phases);
  for (int i = threadIdx.x; i < (problem.ny / 2 + 1) * stride; i += threads_per_block) {
    phases[i] = all_phases[(i / stride * problem.groups + group) * stride + i % stride];
  }
  __syncthreads();
  const int column = blockIdx.x / problem.groups * threads_per_block + threadIdx.x;
  const int pair = column / problem.columns;
  if (pair < count) sum_column<Group>(problem, pair, column % problem.columns, group, phases, stride);
}
#endif

template <int Group>
void run(const Executor& executor, const Problem& problem, std::int64_t count) {
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    const auto blocks =
        static_cast<unsigned>(divide_up(count * problem.columns, threads_per_block) * problem.groups);
    return launch(executor, window_rows_kernel<Group>, blocks, threads_per_block,
                  bytes_of<Complex>((problem.ny / 2 + 1) * Group), problem, static_cast<int>(count));
  }
#endif
  executor.on_host(count, std::int64_t{problem.columns} * problem.ny,
                   [=](std::int64_t begin, std::int64_t end) {
                     const auto* phases = reinterpret_cast<const TwoPhases*>(problem.phases);
                     for (auto pair = static_cast<int>(begin); pair < end; ++pair) {
                       for (int group = 0; group < problem.groups; ++group) {
                         for (int x = 0; x < problem.columns; ++x) {
                           sum_column<Group>(problem, pair, x, group, phases + group * Group / 2,
                                             problem.groups * Group / 2);
                         }
                       }
                     }
                   });
}

}  // namespace

std::int64_t window_phase_count(Shape shape, std::int64_t rows) {
  const Grouping grouping(rows);
  return (shape.ny / 2 + 1) * grouping.groups * grouping.size;
}

void window_rows(const Executor& executor, const Pairs& pairs, std::int64_t count, Shape shape,
                 std::int64_t rows, Complex* phases, Complex* to) {
  const Grouping grouping(rows);
  fill_phases(executor, phases, std::int64_t{grouping.groups} * grouping.size, shape.ny / 2 + 1, 0, shape.ny);
  const Int3 bins = to_int3(spectrum_shape(shape));
  const Problem problem{pairs, bins.x, bins.y, static_cast<int>(rows), grouping.groups, phases, to};
  if (grouping.size == 6) run<6>(executor, problem, count);
  if (grouping.size == 10) run<10>(executor, problem, count);
  if (grouping.size == 14) run<14>(executor, problem, count);
  if (grouping.size == 18) run<18>(executor, problem, count);
}

}  // namespace imgcache::detail
