// A peak search needs only the shifts within its window, and a Fourier sum for a few shifts is a matrix
// product. One warp takes one pair, from the product of the spectra to the window's maximum, without leaving
// registers.
//
// Frequencies and shifts of either sign share their cosines and sines. With P the product, S = P(ky) + P(-ky)
// and D = P(ky) - P(-ky), the four sums
//   cc = cos y . S.re . cos x    cs = cos y . S.im . sin x    sc = sin y . D.im . cos x    ss = sin y . D.re
//   . sin x
// give the four shifts (+-x, +-y) as cc -+ cs -+ sc -+ ss. The sums along y come out of the tensor cores in
// just the registers from which those along x go in.

#include <cuda_pipeline_primitives.h>

#include <array>

#include "common/tensor_cores.cuh"
#include "common/turns.hpp"
#include "device/launch.cuh"
#include "peaks/screen.hpp"

namespace imgcache::detail {
namespace {

/// A normalised correlation is at most 1, and this times itself keeps it well within float16.
constexpr float packed_scale = 64;
/// A block's warps take this many images and a few references, which it fetches to shared memory a stage
/// ahead.
constexpr int block_side = 4;

/// Two frequencies along y, at ky and -ky.
struct alignas(16) Packed {
  __half2 up_re, up_im, down_re, down_im;
};

/// The first frequency of a strip or a step. They run from the highest down, as a sum in float16 that began
/// with the strong low frequencies would round the rest away.
constexpr int first_frequency(int index, int length) { return 8 * (length / 16 - index); }

/// Writes [strip][step][lane].
struct Pack {
  const Complex* spectra;
  Int3 shape;
  Packed* to;

  __host__ __device__ void operator()(Site site) const {
    const int columns = shape.x / 2 + 1;
    const int kx = first_frequency(site.z, shape.x) + site.x / 4;
    const auto read = [&](int ky, bool down) {
      const bool exists = kx < columns && (down ? ky > 0 && 2 * ky < shape.y : 2 * ky <= shape.y);
      return exists
                 ? spectra[(site.image * shape.y + (down ? shape.y - ky : ky)) * columns + kx] * packed_scale
                 : Complex{0, 0};
    };
    const int ky = first_frequency(site.y, shape.y) + site.x % 4 * 2;
    const Complex values[4] = {read(ky, false), read(ky + 1, false), read(ky, true), read(ky + 1, true)};
    to[site.flat] = {
        __floats2half2_rn(values[0].re, values[1].re), __floats2half2_rn(values[0].im, values[1].im),
        __floats2half2_rn(values[2].re, values[3].re), __floats2half2_rn(values[2].im, values[3].im)};
  }
};

/// Writes [part][step][tile][lane]: cosines and sines for two frequencies, and for the shifts s and s + 8.
struct FillPhases {
  int length;
  int shifts_in_tile;
  bool along_x;  ///< then each column stands for its mirror image too
  uint4* to;
  int tiles;

  __host__ __device__ void operator()(Site site) const {
    const int shift = (static_cast<int>(site.image) * tiles + site.y) * shifts_in_tile + site.x / 4;
    const auto phase = [&](int k, int by) {
      const float weight = along_x && k > 0 && 2 * k < length ? 2.0F : 1.0F;
      return unit_turn(static_cast<float>(k * by % length) / static_cast<float>(length)) * weight;
    };
    const int k = first_frequency(site.z, length) + site.x % 4 * 2;
    const Complex values[4] = {phase(k, shift), phase(k + 1, shift), phase(k, shift + 8),
                               phase(k + 1, shift + 8)};
    const __half2 halves[4] = {
        __floats2half2_rn(values[0].re, values[1].re), __floats2half2_rn(values[2].re, values[3].re),
        __floats2half2_rn(values[0].im, values[1].im), __floats2half2_rn(values[2].im, values[3].im)};
    memcpy(to + site.flat, halves, sizeof halves);
  }
};

struct Problem {
  Screen screen;
  const Packed* images;
  const Packed* references;
  int image_count;
  int reference_count;
  int stage_steps;
  const uint4* along_y;
  const uint4* along_x;
  float* estimates;
};

__device__ __forceinline__ unsigned bits(__half2 value) { return reinterpret_cast<const unsigned&>(value); }
__device__ __forceinline__ __half2 halves(unsigned value) { return reinterpret_cast<const __half2&>(value); }

/// A warp has `Rows` tiles of 16 shifts along y and `Columns` of 8 along x, for `Pairs` references.
template <int Rows, int Columns, int Pairs, int Warps>
__global__ void __launch_bounds__(32 * Warps) screen_kernel(const __grid_constant__ Problem problem) {
  constexpr int references = Warps / block_side * Pairs;
  constexpr int operands = block_side + references;
  extern __shared__ Packed staged[];  // [stage][operand][step][lane]
  const Screen& screen = problem.screen;
  const int lane = threadIdx.x;
  const int warp = threadIdx.z * block_side + threadIdx.y;
  const int image = blockIdx.y * block_side + threadIdx.y;
  const int first_reference = blockIdx.x * references + threadIdx.z * Pairs;
  const int row_part = blockIdx.z / screen.column_parts;
  const int column_part = blockIdx.z % screen.column_parts;
  const int all_steps = screen.strips * screen.steps;
  const int pitch = 32 * problem.stage_steps;
  const uint4* const along_y = problem.along_y + row_part * screen.steps * Rows * 32 + lane;
  const uint4* along_x = problem.along_x + column_part * screen.strips * Columns * 32 + lane;

  // A warp fetches one operand.
  static_assert(operands <= Warps);
  const Packed* const source =
      warp < block_side
          ? problem.images +
                std::int64_t{min(static_cast<int>(blockIdx.y) * block_side + warp, problem.image_count - 1)} *
                    all_steps * 32
          : problem.references +
                std::int64_t{min(static_cast<int>(blockIdx.x) * references + warp - block_side,
                                 problem.reference_count - 1)} *
                    all_steps * 32;
  const auto fetch = [&](int stage, int first) {
    const int count = warp < operands ? min(problem.stage_steps, all_steps - first) : 0;
    const Packed* const from = source + first * 32 + lane;
    Packed* const to = staged + (stage * operands + warp) * pitch + lane;
#pragma unroll 4
    for (int step = 0; step < count; ++step)
      __pipeline_memcpy_async(to + 32 * step, from + 32 * step, sizeof(Packed));
    __pipeline_commit();
  };

  fetch(0, 0);
  int stage = 1;
  unsigned window[Pairs][4][Rows][Columns][2] = {};
  for (int strip = 0; strip < screen.strips; ++strip, along_x += Columns * 32) {
    unsigned sums[Pairs][4][Rows][2] = {};
    for (int first = 0; first < screen.steps; first += problem.stage_steps) {
      const int last = min(first + problem.stage_steps, screen.steps);
      __pipeline_wait_prior(0);
      __syncthreads();
      fetch(stage, strip * screen.steps + last);
      stage ^= 1;
      const Packed* const own = staged + (stage * operands + threadIdx.y) * pitch + lane;
      const Packed* const others =
          staged + (stage * operands + block_side + threadIdx.z * Pairs) * pitch + lane;
#pragma unroll(Warps > 8 ? 1 : 2)  // more warps leave each fewer registers
      for (int step = first; step < last; ++step) {
        const int at = (step - first) * 32;
        const Packed a = own[at];
        uint4 phases[Rows];
#pragma unroll
        for (int r = 0; r < Rows; ++r) phases[r] = along_y[(step * Rows + r) * 32];
#pragma unroll
        for (int p = 0; p < Pairs; ++p) {
          const Packed b = others[p * pitch + at];
          const __half2 up_re = __hfma2(a.up_re, b.up_re, __hmul2(a.up_im, b.up_im));
          const __half2 up_im = __hfma2(a.up_im, b.up_re, __hneg2(__hmul2(a.up_re, b.up_im)));
          const __half2 down_re = __hfma2(a.down_re, b.down_re, __hmul2(a.down_im, b.down_im));
          const __half2 down_im = __hfma2(a.down_im, b.down_re, __hneg2(__hmul2(a.down_re, b.down_im)));
#pragma unroll
          for (int r = 0; r < Rows; ++r) {
            multiply_add_halves(sums[p][0][r], phases[r].x, phases[r].y, bits(__hadd2(up_re, down_re)));
            multiply_add_halves(sums[p][1][r], phases[r].x, phases[r].y, bits(__hadd2(up_im, down_im)));
            multiply_add_halves(sums[p][2][r], phases[r].z, phases[r].w, bits(__hsub2(up_im, down_im)));
            multiply_add_halves(sums[p][3][r], phases[r].z, phases[r].w, bits(__hsub2(up_re, down_re)));
          }
        }
      }
    }
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      const uint4 phases = along_x[c * 32];
#pragma unroll
      for (int i = 0; i < Pairs * 4 * Rows; ++i) {
        const int p = i / (4 * Rows), sum = i / Rows % 4, r = i % Rows;
        multiply_add_halves(window[p][sum][r][c], sums[p][sum][r][0], sums[p][sum][r][1],
                            sum % 2 == 0 ? phases.x : phases.z);
      }
    }
  }

#pragma unroll
  for (int p = 0; p < Pairs; ++p) {
    float highest = -INFINITY;
#pragma unroll
    for (int i = 0; i < Rows * Columns * 2; ++i) {
      const int r = i / (2 * Columns), c = i / 2 % Columns, lower = i % 2;
      const __half2 cc = halves(window[p][0][r][c][lower]), cs = halves(window[p][1][r][c][lower]);
      const __half2 sc = halves(window[p][2][r][c][lower]), ss = halves(window[p][3][r][c][lower]);
      const float2 right = __half22float2(__hadd2(__hsub2(cc, cs), __habs2(__hadd2(sc, ss))));
      const float2 left = __half22float2(__hadd2(__hadd2(cc, cs), __habs2(__hsub2(sc, ss))));
      const int y = (row_part * Rows + r) * 16 + lower * 8 + lane / 4;
      const int x = (column_part * Columns + c) * 8 + lane % 4 * 2;
      if (y <= screen.reach.y && x <= screen.reach.x) highest = fmaxf(highest, fmaxf(right.x, left.x));
      if (y <= screen.reach.y && x < screen.reach.x) highest = fmaxf(highest, fmaxf(right.y, left.y));
    }
    for (int distance = 16; distance > 0; distance /= 2)
      highest = fmaxf(highest, __shfl_xor_sync(~0U, highest, distance));
    if (lane == 0 && image < problem.image_count && first_reference + p < problem.reference_count) {
      problem.estimates[(std::int64_t{image} * problem.reference_count + first_reference + p) * gridDim.z +
                        blockIdx.z] = highest / (packed_scale * packed_scale);
    }
  }
}

struct Kernel {
  int rows;
  int columns;
  int pairs;
  int warps;
  void (*function)(Problem);
};

template <int Rows, int Columns, int Pairs, int Warps>
constexpr Kernel kernel_of = {Rows, Columns, Pairs, Warps, screen_kernel<Rows, Columns, Pairs, Warps>};

/// A window's sums take 8 * rows * columns * pairs registers.
constexpr std::array kernels = {kernel_of<1, 2, 2, 8>, kernel_of<2, 3, 2, 12>, kernel_of<2, 4, 2, 8>,
                                kernel_of<3, 5, 1, 8>, kernel_of<3, 6, 1, 8>,  kernel_of<2, 8, 1, 8>};

}  // namespace

std::optional<Screen> Screen::create(const DeviceInfo& device, Shape shape,
                                     std::optional<std::int64_t> max_shift) {
  constexpr std::int64_t widest = 79;
  constexpr std::int64_t longest = 1024;  // beyond this, sums in float16 lose too much
  if (device.capability < 75 || shape.rank() != 2 || std::max(shape.nx, shape.ny) > longest)
    return std::nullopt;
  const Int3 reach = to_int3({std::min(max_shift.value_or(longest), shape.nx / 2),
                              std::min(max_shift.value_or(longest), shape.ny / 2)});
  if (std::max(reach.x, reach.y) > widest) return std::nullopt;
  std::optional<Screen> best;
  int least = 0;
  for (int index = 0; index < static_cast<int>(kernels.size()); ++index) {
    const Kernel& kernel = kernels[index];
    const Screen screen{to_int3(shape),
                        reach,
                        static_cast<int>(shape.nx / 16 + 1),
                        static_cast<int>(shape.ny / 16 + 1),
                        index,
                        reach.y / (16 * kernel.rows) + 1,
                        reach.x / (8 * kernel.columns) + 1};
    // The loads of each step, in quarters.
    const int cost = screen.parts() * (4 + 4 * (1 + kernel.rows) / kernel.pairs);
    if (!best || cost < least) best = screen, least = cost;
  }
  return best;
}

void Screen::pack(const Executor& executor, const Complex* spectra, std::int64_t count, void* to) const {
  for_each(executor, {32, steps, strips}, count, Pack{spectra, shape, static_cast<Packed*>(to)});
}

std::int64_t Screen::table_bytes() const {
  return bytes_of<uint4>(
      32 * (row_parts * steps * kernels[kernel].rows + column_parts * strips * kernels[kernel].columns));
}

void Screen::estimate(const Executor& executor, const void* images, int image_count, const void* references,
                      int reference_count, void* tables, float* estimates) const {
  const Kernel& chosen = kernels[kernel];
  auto* const along_y = static_cast<uint4*>(tables);
  uint4* const along_x = along_y + 32 * row_parts * steps * chosen.rows;
  for_each(executor, {32, chosen.rows, steps}, row_parts,
           FillPhases{shape.y, 16, false, along_y, chosen.rows});
  for_each(executor, {32, chosen.columns, strips}, column_parts,
           FillPhases{shape.x, 8, true, along_x, chosen.columns});
  const int across = chosen.warps / block_side;
  const std::int64_t step_bytes = bytes_of<Packed>(2 * 32 * (block_side + across * chosen.pairs));
  // Some of a multiprocessor's memory is left as a cache for the phases, and two blocks of the
  // smallest kernel share it.
  const std::int64_t room = std::min(executor.device().block_shared_bytes,
                                     executor.device().shared_bytes * 3 / 4 / (kernel == 0 ? 2 : 1));
  const auto stage_steps = static_cast<int>(divide_up(steps, divide_up(steps, room / step_bytes)));
  const dim3 blocks(divide_up(reference_count, across * chosen.pairs), divide_up(image_count, block_side),
                    parts());
  launch(executor, chosen.function, blocks, dim3(32, block_side, across), stage_steps * step_bytes,
         Problem{*this, static_cast<const Packed*>(images), static_cast<const Packed*>(references),
                 image_count, reference_count, stage_steps, along_y, along_x, estimates});
}

}  // namespace imgcache::detail
