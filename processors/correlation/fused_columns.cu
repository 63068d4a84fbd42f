// cuFFT passes through memory once for each axis, so a correlation takes five passes. Here the three along y,
// the transform, the product and the inverse, are one. A column of A * B values is transformed in two rounds
// of small transforms in registers, with an exchange through shared memory between them. The second round
// leaves each thread with the frequencies that the first round of the inverse needs, so the product costs no
// exchange.

#include "correlation/fused_columns.hpp"

#include <cmath>
#include <vector>

#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "fft/small_dft.cuh"

namespace imgcache::detail {
namespace {

struct Problem {
  Complex* images;
  Factor factor;
  int width;
  std::int64_t columns;  ///< of all images
  float scale;
};

/// The three rounds for one column. `exchange` holds its values, `Pitch` apart; `phases` are those of its
/// length.
template <int A, int B, int Pitch>
struct Column {
  IMGCACHE_INLINE Column(const Problem& of, std::int64_t index, Complex* its_exchange,
                         const Complex* its_phases)
      : problem(of),
        x(static_cast<int>(index % of.width)),
        start((index - x) * (A * B) + x),
        exchange(its_exchange),
        phases(its_phases) {}

  /// For `lane` below B.
  IMGCACHE_INLINE void load(int lane) const {
    Complex values[A];
    unrolled<A>([&](auto j) { values[j] = problem.images[start + (lane + B * j) * problem.width]; });
    small_dft<-1>(values);
    unrolled<A>([&](auto k) { exchange[(k * B + lane) * Pitch] = values[k] * conj(phases[k * lane]); });
  }

  /// For `lane` below A.
  IMGCACHE_INLINE void multiply(int lane) const {
    const Factor& factor = problem.factor;
    Complex values[B];
    unrolled<B>([&](auto j) { values[j] = exchange[(lane * B + j) * Pitch]; });
    small_dft<-1>(values);
    unrolled<B>([&](auto k) {
      const int ky = lane + A * k;
      const Complex reference =
          factor.references == nullptr
              ? values[k]
              : factor.references[(factor.one_reference ? x : start) + ky * problem.width];
      values[k] = values[k] *
                  conj(reference * (factor.centred && (x + ky) % 2 != 0 ? -problem.scale : problem.scale));
    });
    small_dft<1>(values);
    unrolled<B>([&](auto j) { exchange[(lane * B + j) * Pitch] = values[j] * phases[j * lane]; });
  }

  /// For `lane` below B.
  IMGCACHE_INLINE void store(int lane) const {
    Complex values[A];
    unrolled<A>([&](auto k) { values[k] = exchange[(k * B + lane) * Pitch]; });
    small_dft<1>(values);
    unrolled<A>([&](auto j) { problem.images[start + (lane + B * j) * problem.width] = values[j]; });
  }

  const Problem& problem;
  int x;
  std::int64_t start;
  Complex* exchange;
  const Complex* phases;
};

/// The columns of one block, which stay within the 48 KiB of shared memory that every GPU has.
constexpr int block_columns(int length) { return length <= 128 ? 32 : length <= 360 ? 16 : 8; }

#ifdef __CUDACC__
template <int A, int B>
__global__ void __launch_bounds__(block_columns(A* B) * A)
    fused_columns_kernel(const __grid_constant__ Problem problem) {
  static_assert(A >= B);
  constexpr int pitch = block_columns(A * B);
  __shared__ Complex exchange[A * B * pitch];
  __shared__ Complex phases[A * B];
  const int lane = threadIdx.y;
  for (int i = lane * pitch + threadIdx.x; i < A * B; i += A * pitch) {
    sincospif(2.0F * i / (A * B), &phases[i].im, &phases[i].re);
  }
  const unsigned index = blockIdx.x * pitch + threadIdx.x;
  const bool exists = index < problem.columns;
  const Column<A, B, pitch> column(problem, index, exchange + threadIdx.x, phases);
  __syncthreads();
  if (exists && lane < B) column.load(lane);
  __syncthreads();
  if (exists) column.multiply(lane);
  __syncthreads();
  if (exists && lane < B) column.store(lane);
}
#endif

/// The simulated device runs the short lengths, which have every kind of factor, so tests need no GPU.
constexpr int longest_simulated = 112;

template <int A, int B>
void run(const Executor& executor, const Problem& problem) {
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    constexpr int pitch = block_columns(A * B);
    return launch(executor, fused_columns_kernel<A, B>,
                  static_cast<unsigned>(divide_up(problem.columns, pitch)), dim3(pitch, A), 0, problem);
  }
#endif
  if constexpr (A * B <= longest_simulated) {
    executor.on_host(problem.columns, A * B, [problem](std::int64_t begin, std::int64_t end) {
      Complex exchange[A * B];
      Complex phases[A * B];
      for (int i = 0; i < A * B; ++i) phases[i] = unit_phase(i, A * B);
      for (std::int64_t index = begin; index < end; ++index) {
        const Column<A, B, 1> column(problem, index, exchange, phases);
        for (int lane = 0; lane < B; ++lane) column.load(lane);
        for (int lane = 0; lane < A; ++lane) column.multiply(lane);
        for (int lane = 0; lane < B; ++lane) column.store(lane);
      }
    });
  }
}

using Run = void (*)(const Executor&, const Problem&);

/// Common boxes, and the padded footprints of 64, 128 and 256.
Run find_run(std::int64_t length) {
  constexpr std::pair<int, Run> runs[] = {
      {48, run<8, 6>},    {64, run<8, 8>},    {80, run<10, 8>},   {96, run<12, 8>},   {100, run<10, 10>},
      {112, run<14, 8>},  {128, run<16, 8>},  {160, run<16, 10>}, {192, run<16, 12>}, {200, run<20, 10>},
      {224, run<16, 14>}, {256, run<16, 16>}, {300, run<20, 15>}, {360, run<20, 18>}, {448, run<28, 16>}};
  for (const auto& [its_length, function] : runs) {
    if (its_length == length) return function;
  }
  return nullptr;
}

}  // namespace

bool can_fuse_columns(DeviceKind kind, Shape shape) {
  constexpr std::int64_t widest = 1 << 20;  // offsets within an image are ints
  const bool runs_here =
      kind == DeviceKind::cuda || (kind == DeviceKind::simulated && shape.ny <= longest_simulated);
  return runs_here && shape.rank() == 2 && shape.nx <= widest && find_run(shape.ny) != nullptr;
}

void correlate_columns(const Executor& executor, Complex* images, const Factor& factor, Shape shape,
                       std::int64_t count) {
  const std::int64_t width = spectrum_shape(shape).nx;
  find_run(shape.ny)(executor, {images, factor, static_cast<int>(width), width * count,
                                1.0F / static_cast<float>(shape.size())});
}

}  // namespace imgcache::detail
