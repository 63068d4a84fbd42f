// The likelihoods at all angles never reach memory. A warp keeps the series of 32 templates in registers,
// takes the factors of 8 angles at a time from shared memory, and keeps running sums.

#include "classify/angle_sums.hpp"
#include "common/tensor_cores.cuh"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr int summing_warps = 8;
constexpr int templates_a_warp = 32;

__device__ __forceinline__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// A sum of 2^(scale * value), as a multiple of its largest term.
struct RunningSum {
  float top = -1e30F;
  float sum = 0;

  __device__ __forceinline__ void raise(float value, float scale) {
    const float higher = fmaxf(top, value * scale);
    sum *= quick_exp2(top - higher);
    top = higher;
  }
  __device__ __forceinline__ void add(float value, float scale) { sum += quick_exp2(value * scale - top); }
};

/// Each of `Steps` products takes 8 orders of one parity.
template <int Steps>
__global__ void __launch_bounds__(32 * summing_warps)
    sum_angles_kernel(LikelihoodSeries series, float* sums) {
  constexpr BandTables band{0, 0, 16 * Steps, 0, 0};
  constexpr int tiles = band.angles() / 16;
  __shared__ uint2 factors[tiles][2 * Steps][32];
  const int group = threadIdx.x / 4;
  const int member = threadIdx.x % 4;
  for (int i = threadIdx.y; i < tiles * 2 * Steps; i += summing_warps) {
    const int tile = i / (2 * Steps);
    const int step = i % (2 * Steps);
    const Complex low = term_factors(8 * step + member, band.orders, 8 * tile + group, series.angles);
    const Complex high = term_factors(8 * step + member + 4, band.orders, 8 * tile + group, series.angles);
    factors[tile][step][threadIdx.x] = {pack_halves(low.re, low.im), pack_halves(high.re, high.im)};
  }
  __syncthreads();

  const float scale = series.scale * std::numbers::log2e_v<float>;
  const int parts = (series.templates + templates_a_warp - 1) / templates_a_warp;
  const int plane = series.templates / 4;
  const auto items = static_cast<int>(series.rows * parts);
  for (int item = blockIdx.x * summing_warps + threadIdx.y; item < items; item += gridDim.x * summing_warps) {
    // A lane loads four templates at once, so product `u` has templates 2u and 2u + 1 of each four.
    const std::int64_t row = item / parts;
    const int quad = item % parts * (templates_a_warp / 4) + group;
    const uint2* const terms = static_cast<const uint2*>(series.terms) +
                               (row * band.orders + member) * 2 * plane + min(quad, plane - 1);
    unsigned left[2][2 * Steps][4];
#pragma unroll
    for (int i = 0; i < 4 * Steps; ++i) {
      const uint2 cosine = __ldg(terms + 8 * i * plane);
      const uint2 sine = __ldg(terms + (8 * i + 1) * plane);
      left[0][i / 2][i % 2 * 2] = __byte_perm(cosine.x, sine.x, 0x5410);
      left[0][i / 2][i % 2 * 2 + 1] = __byte_perm(cosine.x, sine.x, 0x7632);
      left[1][i / 2][i % 2 * 2] = __byte_perm(cosine.y, sine.y, 0x5410);
      left[1][i / 2][i % 2 * 2 + 1] = __byte_perm(cosine.y, sine.y, 0x7632);
    }

    RunningSum running[4];
#pragma unroll 2
    for (int tile = 0; tile < tiles; ++tile) {
      float parities[2][2][4] = {};
#pragma unroll
      for (int step = 0; step < 2 * Steps; ++step) {
        const uint2 right = factors[tile][step][threadIdx.x];
        multiply_add(parities[0][step / Steps], left[0][step], right.x, right.y);
        multiply_add(parities[1][step / Steps], left[1][step], right.x, right.y);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* const even = &parities[i / 2][0][i % 2 * 2];
        const float* const odd = &parities[i / 2][1][i % 2 * 2];
        const float values[4] = {even[0] + odd[0], even[0] - odd[0], even[1] + odd[1], even[1] - odd[1]};
        running[i].raise(fmaxf(fmaxf(values[0], values[1]), fmaxf(values[2], values[3])), scale);
#pragma unroll
        for (const float value : values) running[i].add(value, scale);
      }
    }

    float own = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float top = fmaxf(running[i].top, __shfl_xor_sync(~0U, running[i].top, 1));
      top = fmaxf(top, __shfl_xor_sync(~0U, top, 2));
      float sum = running[i].sum * quick_exp2(running[i].top - top);
      sum += __shfl_xor_sync(~0U, sum, 1);
      sum += __shfl_xor_sync(~0U, sum, 2);
      if (i == member) own = (top + __log2f(sum)) * std::numbers::ln2_v<float>;
    }
    if (quad < plane) sums[row * series.templates + 4 * quad + member] = own;
  }
}

}  // namespace

void sum_angles_on_tensor_cores(const Executor& executor, const LikelihoodSeries& series, float* sums) {
  static_assert(most_orders == 48);
  // A block takes many rows, as it must first make its factors.
  constexpr std::int64_t items_a_warp = 8;
  const auto kernels = {sum_angles_kernel<1>, sum_angles_kernel<2>, sum_angles_kernel<3>};
  const std::int64_t items = series.rows * divide_up(series.templates, templates_a_warp);
  launch(executor, kernels.begin()[series.orders / 16 - 1], divide_up(items, summing_warps * items_a_warp),
         dim3(32, summing_warps), 0, series, sums);
}

}  // namespace imgcache::detail
