#include "report/result_statistics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

#include "align/pose_search.hpp"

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

ResultStatistics::ResultStatistics(const AlignOptions& search, Shape box)
    : max_shift(std::min(detail::shift_limit(search, box), std::max(box.nx, box.ny) / 2)),
      x_shifts(shift_histogram(max_shift)),
      y_shifts(x_shifts) {}

std::string ResultStatistics::describe_pile(std::string_view adjective) const {
  return fmt::format(
      "pile up at the limit: {} of {} {}particles ({:.0f}%) stopped at --max-shift {}. Their true offsets "
      "may be "
      "larger, so try a higher limit.",
      at_limit, scores.size(), adjective,
      100 * static_cast<double>(at_limit) / static_cast<double>(scores.size()), max_shift);
}

void ResultStatistics::add(const Alignment& found, std::complex<double> known_offset) {
  const Particle particle{particles++, found};
  if (found.status != Status::ok) {
    ++(found.status == Status::rejected ? rejected : failures[found.status]);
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
