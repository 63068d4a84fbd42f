#include "classify/angle_sums.hpp"

#include <array>
#include <bit>

#include "common/blas.hpp"

namespace imgcache::detail {
namespace {

/// 2^x for x <= 0, to 0.3% or 2^-100, in a form that compilers vectorise.
float rough_exp2(float x) {
  constexpr float one = 1 << 23;
  const float above = x + 100;
  const auto bits = static_cast<std::int32_t>((0.5F * (above + std::abs(above)) + 27) * one);
  const float fraction = static_cast<float>(bits & ((1 << 23) - 1)) * (1 / one);
  return std::bit_cast<float>(bits & -(1 << 23)) * (1 + fraction * (0.6602F + 0.3398F * fraction));
}

/// `even` and `odd` are [angle][template].
void sum_likelihoods(const float* even, const float* odd, std::int64_t angles, std::int64_t templates,
                     float* sums) {
  constexpr int lanes = 8;
  for (std::int64_t first = 0; first < templates; first += lanes) {
    std::array<float, lanes> top{};
    std::array<float, lanes> sum{};
    top.fill(std::numeric_limits<float>::lowest());
    for (std::int64_t at = first; at < angles * templates; at += templates) {
      for (int i = 0; i < lanes; ++i) {
        const float better = even[at + i] + std::abs(odd[at + i]);
        top[i] = better > top[i] ? better : top[i];
      }
    }
    for (std::int64_t at = first; at < angles * templates; at += templates) {
      for (int i = 0; i < lanes; ++i) {
        const float middle = even[at + i] - top[i];
        sum[i] += rough_exp2(middle + odd[at + i]) + rough_exp2(middle - odd[at + i]);
      }
    }
    for (int i = 0; i < lanes; ++i) sums[first + i] = top[i] * std::numbers::ln2_v<float> + std::log(sum[i]);
  }
}

}  // namespace

void sum_angles_on_host(const Executor& executor, const LikelihoodSeries& series, float* sums) {
  prepare_blas();
  const int angles = series.angles / 2;
  const int terms = 2 * series.orders;
  std::vector<float> factors;
  for (int angle = 0; angle < angles; ++angle) {
    for (int place = 0; place < series.orders; ++place) {
      const Complex factor = term_factors(place, series.orders, angle, series.angles) *
                             (series.scale * std::numbers::log2e_v<float>);
      factors.insert(factors.end(), {factor.re, factor.im});
    }
  }
  const std::int64_t size = std::int64_t{angles} * series.templates;
  executor.on_host(series.rows, size, [=](std::int64_t begin, std::int64_t end) {
    const BlasTurn blas;
    std::vector<float> parts(2 * size);
    for (std::int64_t row = begin; row < end; ++row) {
      for (std::int64_t odd = 0; odd < 2; ++odd) {
        blas.sgemm(
            CblasRowMajor, CblasNoTrans, CblasNoTrans, angles, series.templates, series.orders, 1,
            &factors[odd * series.orders], terms,
            static_cast<const float*>(series.terms) + (2 * row + odd) * series.orders * series.templates,
            series.templates, 0, &parts[odd * size], series.templates);
      }
      sum_likelihoods(parts.data(), &parts[size], angles, series.templates, sums + row * series.templates);
    }
  });
}

}  // namespace imgcache::detail
