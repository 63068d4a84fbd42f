#include "ctf/ring_model.hpp"

#include <algorithm>
#include <cmath>

#include "ctf/normal_equations.hpp"

namespace imgcache::detail {
namespace {

/// In periods of the rings. Nearer the origin, a spectrum shows the specimen and not the microscope.
constexpr double first_ring_phase = 0.4;
constexpr double periods_a_knot = 1.5;
constexpr double most_knots = 24;
constexpr double fewest_knots = 3;  ///< over the whole radius, where the period is longer

RingModel::Knots knots_at(double share, int intervals) {
  const int first = std::min(static_cast<int>(share * intervals), intervals - 1);
  const double t = share * intervals - first;
  return {first, {(1 - t) * (1 - t) / 2, 0.5 + t * (1 - t), t * t / 2}};
}

double spline_at(const RingModel::Knots& knots, const double* values) {
  const double* near = values + knots.first;
  return knots.shares[0] * near[0] + knots.shares[1] * near[1] + knots.shares[2] * near[2];
}

}  // namespace

double ring_period(const CtfTerms& ctf, double frequency) {
  return 1 /
         std::max(2 * frequency * std::abs(ctf.xx + ctf.yy + 4 * ctf.quartic * frequency * frequency), 1.0);
}

RingModel::RingModel(const RingProfile& profile, const CtfTerms& ctf) : noise_(profile.noise) {
  const double radius = profile.ring_width * static_cast<double>(profile.rings.size());
  std::vector<double> places;
  double place = 0;
  for (int index = 0; index < std::ssize(profile.rings); ++index) {
    const double frequency = (index + 0.5) * profile.ring_width;
    const double period = ring_period(ctf, frequency);
    if (period < 2 * profile.sampling) break;
    if ((ctf.xx + ctf.yy) * frequency * frequency < first_ring_phase) continue;
    place +=
        profile.ring_width / std::clamp(periods_a_knot * period, radius / most_knots, radius / fewest_knots);
    if (profile.rings[index].count == 0) continue;
    Ring& ring = rings_.emplace_back();
    static_cast<PolarRing&>(ring) = profile.rings[index];
    ring.index = index;
    ring.reach = std::max(static_cast<int>(std::min(period, radius / 8) / 2 / profile.ring_width), 5);
    ring.weight = 1 / noise_;
    places.push_back(place);
  }
  if (rings_.size() < 8) {
    rings_.clear();
    return;
  }

  const double length = places.back() - places.front();
  const int intervals = std::max(static_cast<int>(std::lround(length)), 1);
  background_size_ = intervals + 2;
  envelope_size_ = (intervals + 1) / 2 + 2;
  for (std::size_t i = 0; i < rings_.size(); ++i) {
    rings_[i].of_background = knots_at((places[i] - places.front()) / length, background_size_ - 2);
    rings_[i].of_envelope = knots_at((places[i] - places.front()) / length, envelope_size_ - 2);
  }
}

void RingModel::fit(std::span<const RingProducts> products) {
  if (rings_.empty()) return;
  for (int round = weighed_ ? 1 : 3; round > 0; --round) {
    solve(products);
    weigh(products);
  }
  weighed_ = true;
}

void RingModel::solve(std::span<const RingProducts> products) {
  NormalEquations equations(background_size_ + (products.empty() ? 0 : envelope_size_));
  for (const Ring& ring : rings_) {
    const Knots& b = ring.of_background;
    const Knots& e = ring.of_envelope;
    for (int i = 0; i < 3; ++i) {
      const double weight = ring.weight * ring.count * b.shares[i];
      equations.right(b.first + i) += weight * ring.level;
      for (int j = 0; j <= i; ++j) equations.matrix(b.first + i, b.first + j) += weight * b.shares[j];
    }
    if (products.empty()) continue;
    const RingProducts& sums = products[ring.index];
    const int first = background_size_ + e.first;
    for (int i = 0; i < 3; ++i) {
      const double weight = ring.weight * e.shares[i];
      equations.right(first + i) += weight * (double{ring.level} * sums.wave + sums.wave_excess);
      for (int j = 0; j < 3; ++j)
        equations.matrix(first + i, b.first + j) += weight * sums.wave * b.shares[j];
      for (int j = 0; j <= i; ++j)
        equations.matrix(first + i, first + j) += weight * sums.wave_wave * e.shares[j];
    }
  }
  const std::vector<double> values = equations.solve();
  for (Ring& ring : rings_) {
    ring.background = spline_at(ring.of_background, values.data());
    ring.envelope = products.empty() ? 0 : spline_at(ring.of_envelope, values.data() + background_size_);
  }
}

void RingModel::weigh(std::span<const RingProducts> products) {
  const auto count = static_cast<int>(rings_.size());
  std::vector<double> misfits{0};  // summed from the first ring
  misfits.reserve(count + 1);
  for (const Ring& ring : rings_) {
    const double left =
        ring.offset() - (products.empty() ? 0 : ring.envelope * products[ring.index].wave / ring.count);
    misfits.push_back(misfits.back() + ring.count * left * left);
  }
  for (int i = 0; i < count; ++i) {
    const int first = std::max(i - rings_[i].reach, 0), end = std::min(i + rings_[i].reach + 1, count);
    // The divisors leave nearly all rings of plain noise their full weight.
    rings_[i].weight = 1 / std::max({noise_, (misfits[end] - misfits[first]) / (end - first) / 1.3,
                                     (misfits[i + 1] - misfits[i]) / 5});
  }
}

}  // namespace imgcache::detail
