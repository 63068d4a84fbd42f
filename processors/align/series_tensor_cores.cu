// The scores at all angles of all shifts are the bulk of the grid, and here they never reach memory. A warp
// keeps the factors of 32 angles in registers, streams the series of 32 templates through them shift by
// shift, and keeps the running maxima. The shift's index rides in the low bits of each score.

#include "align/grid.hpp"
#include "common/tensor_cores.cuh"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr int tile = 32;
constexpr int most_warps = (3 * most_harmonics_in_half + tile - 1) / tile;

/// Each of `Steps` products takes 8 harmonics. A block's warps share its templates, and differ in their
/// angles.
template <int Steps>
__global__ void __launch_bounds__(32 * most_warps)
    sum_series_kernel(AngularSeries series, int angles, BestShift* best) {
  const int group = threadIdx.x / 4;
  const int member = threadIdx.x % 4;
  const int first_angle = threadIdx.y * tile;
  const int tiles = series.templates / tile;
  const std::int64_t particle = blockIdx.x / tiles;
  const int first_template = blockIdx.x % tiles * tile;

  unsigned factors[2][Steps][4];
#pragma unroll
  for (int i = 0; i < 2 * Steps * 4; ++i) {
    const int rows = i / (4 * Steps);
    const int step = i / 4 % Steps;
    const Complex factor = series_factors(8 * step + member + i % 4 / 2 * 4, 8 * Steps,
                                          first_angle + 16 * rows + group + i % 2 * 8, angles);
    factors[rows][step][i % 4] = pack_halves(factor.re, factor.im);
  }

  // A lane loads four templates at once, so product `u` has templates u, u + 4, u + 8, ...
  float highest[2][4][4];
#pragma unroll
  for (int i = 0; i < 32; ++i) highest[i / 16][i / 4 % 4][i % 4] = dropped;
  const int plane = series.templates / 4;
  const uint2* terms = static_cast<const uint2*>(series.terms) +
                       particle * series.shifts * 16 * Steps * plane + 2 * member * plane +
                       first_template / 4 + group;
  for (int shift = 0; shift < series.shifts; ++shift, terms += 16 * Steps * plane) {
    unsigned right[2 * Steps][4];
#pragma unroll
    for (int i = 0; i < 2 * Steps; ++i) {
      const uint2 real = __ldg(terms + 8 * i * plane);
      const uint2 imaginary = __ldg(terms + (8 * i + 1) * plane);
      right[i][0] = __byte_perm(real.x, imaginary.x, 0x5410);
      right[i][1] = __byte_perm(real.x, imaginary.x, 0x7632);
      right[i][2] = __byte_perm(real.y, imaginary.y, 0x5410);
      right[i][3] = __byte_perm(real.y, imaginary.y, 0x7632);
    }
    const int index = series.first_shift + shift;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      float sums[4] = {};
#pragma unroll
      for (int step = 0; step < Steps; ++step)
        multiply_add(sums, factors[i / 4][step], right[2 * step][i % 4], right[2 * step + 1][i % 4]);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const float marked = __int_as_float((__float_as_int(sums[j]) & -(1 << shift_bits)) | index);
        highest[i / 4][i % 4][j] = fmaxf(highest[i / 4][i % 4][j], marked);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int bits = __float_as_int(highest[i / 16][i / 4 % 4][i % 4]);
    const int angle = first_angle + i / 16 * 16 + group + i % 4 / 2 * 8;
    const int own_template = first_template + 4 * (2 * member + i % 2) + i / 4 % 4;
    const BestShift found{__int_as_float(bits & -(1 << shift_bits)), bits & ((1 << shift_bits) - 1)};
    BestShift& kept = best[(particle * angles + angle) * series.templates + own_template];
    if (series.first_shift == 0 || found.value > kept.value) kept = found;
  }
}

}  // namespace

void sum_series_on_tensor_cores(const Executor& executor, const AngularSeries& series, int angles,
                                BestShift* best) {
  static_assert(most_harmonics_in_half == 48);
  const auto kernels = {sum_series_kernel<2>, sum_series_kernel<3>, sum_series_kernel<4>,
                        sum_series_kernel<5>, sum_series_kernel<6>};
  launch(executor, kernels.begin()[series.harmonics / 8 - 2], series.particles * (series.templates / tile),
         dim3(32, angles / tile), 0, series, angles, best);
}

}  // namespace imgcache::detail
