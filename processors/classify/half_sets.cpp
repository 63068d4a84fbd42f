#include "classify/half_sets.hpp"

#include <algorithm>

namespace imgcache::detail {

HalfSets::HalfSets(Context& context, const ClassSums& sums, const Preprocessor& preprocessor)
    : averages{sums.averages(0), sums.averages(1)},
      sizes{sums.counts(0), sums.counts(1)},
      rings_(ring_count(preprocessor.shape)),
      ring_width_(ring_width(preprocessor.shape)),
      agreement_(compare_rings(context, averages[0], averages[1], preprocessor.mask)) {
  pool(preprocessor);
}

void HalfSets::pool(const Preprocessor& preprocessor) {
  std::vector<double> signal(rings_);
  std::vector<double> noise(rings_);
  double particles = 0;
  double classes = 0;
  for (std::size_t c = 0; c < sizes[0].size(); ++c) {
    const auto first = static_cast<double>(sizes[0][c]);
    const auto second = static_cast<double>(sizes[1][c]);
    if (first == 0 || second == 0) continue;
    particles += first + second;
    classes += 1;
    for (std::int64_t ring = 0; ring < rings_; ++ring) {
      const RingAgreement& sums = agreement_[c * rings_ + ring];
      signal[ring] += (first + second) * sums.cross;
      noise[ring] += (sums.first + sums.second - 2.0 * sums.cross) / (1 / first + 1 / second);
    }
  }

  // Some detail always passes, or classes that begin alike could never grow apart.
  constexpr double cycles_that_always_pass = 5;
  const double always = cycles_that_always_pass / (2 * preprocessor.mask.radius * ring_width_);
  const double least = std::max(classes, 1.0) / std::max(particles, 1.0);
  constexpr double most = 1e6;
  snr_.assign(rings_, 0);
  for (std::int64_t ring = 0; ring < rings_; ++ring) {
    const double snr = noise[ring] > 0 ? signal[ring] / particles / (noise[ring] / classes) : most;
    if (static_cast<double>(ring) > always && snr < least) break;
    snr_[ring] = std::clamp(snr, least, most);
  }
}

std::vector<float> HalfSets::filter(std::int64_t particles) const {
  std::vector<float> gains;
  gains.reserve(snr_.size());
  for (const double snr : snr_)
    gains.push_back(static_cast<float>(1 - 1 / (1 + static_cast<double>(particles) * snr)));
  return gains;
}

std::optional<double> HalfSets::resolution(std::int64_t of_class) const {
  if (sizes[0][of_class] == 0 || sizes[1][of_class] == 0) return std::nullopt;
  constexpr double threshold = 0.143;
  const std::int64_t last = rings_ - 2;
  // With its neighbours, as one ring of a small image holds few values.
  const auto correlation = [&](std::int64_t ring) {
    double sum = 0;
    for (const std::int64_t near : {std::max<std::int64_t>(ring - 1, 1), ring, std::min(ring + 1, last)}) {
      const RingAgreement& sums = agreement_[of_class * rings_ + near];
      const double norm = std::sqrt(static_cast<double>(sums.first) * sums.second);
      sum += norm > 0 ? sums.cross / norm : 0;
    }
    return sum / 3;
  };
  double before = 1;
  for (std::int64_t ring = 2; ring <= last; ++ring) {
    const double here = correlation(ring);
    if (here < threshold)
      return 1 / ((static_cast<double>(ring) - (threshold - here) / (before - here)) * ring_width_);
    before = here;
  }
  return 1 / (static_cast<double>(last) * ring_width_);
}

}  // namespace imgcache::detail
