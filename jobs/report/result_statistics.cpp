#include "report/result_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

namespace imgcache::jobs {
namespace {

Histogram shift_histogram(std::int64_t limit) {
  const auto reach = static_cast<double>(std::max<std::int64_t>(limit, 1));
  return {-reach, reach, 33};  // odd, so that zero is in the middle of a bin
}

/// Of equal scores, the earlier particle stays ahead.
template <class Order>
void keep_extreme(std::vector<ResultStatistics::Particle>& kept, const ResultStatistics::Particle& particle,
                  Order order) {
  constexpr std::size_t most = 12;
  const auto score = [](const ResultStatistics::Particle& other) { return other.found.score; };
  kept.insert(std::ranges::upper_bound(kept, score(particle), order, score), particle);
  if (kept.size() > most) kept.pop_back();
}

}  // namespace

ResultStatistics::ResultStatistics(std::int64_t shift_limit)
    : max_shift(shift_limit), x_shifts(shift_histogram(shift_limit)), y_shifts(x_shifts) {}

void ResultStatistics::add(const Alignment& found, std::complex<double> known_offset) {
  const Particle particle{particles++, found};
  if (found.status != Status::ok) {
    ++failures[found.status];
    return;
  }
  const Pose& pose = found.pose;
  scores.push_back(static_cast<float>(found.score));
  if (pose.mirror) ++mirrored;
  angles.add(pose.alpha);

  const auto offset =
      -std::complex(pose.tx, pose.ty) * std::polar(1.0, pose.alpha * std::numbers::pi / 180) - known_offset;
  if (known_offset != 0.0) ++with_known_offset;
  x_shifts.add(offset.real());
  y_shifts.add(offset.imag());
  constexpr double rounding = 0.01;  // refinement stops a shift right on the limit
  const double furthest = std::max(std::abs(offset.real()), std::abs(offset.imag()));
  if (max_shift > 0 && furthest >= static_cast<double>(max_shift) - rounding) ++at_limit;

  keep_extreme(best, particle, std::greater());
  keep_extreme(worst, particle, std::less());
}

}  // namespace imgcache::jobs
