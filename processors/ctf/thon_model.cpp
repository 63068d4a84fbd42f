#include "ctf/thon_model.hpp"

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

ThonModel::Knots knots_at(double share, int intervals) {
  const int first = std::min(static_cast<int>(share * intervals), intervals - 1);
  const double t = share * intervals - first;
  return {first, {(1 - t) * (1 - t) / 2, 0.5 + t * (1 - t), t * t / 2}};
}

double spline_at(const ThonModel::Knots& knots, const double* values) {
  const double* near = values + knots.first;
  return knots.shares[0] * near[0] + knots.shares[1] * near[1] + knots.shares[2] * near[2];
}

}  // namespace

double ring_period(const CtfTerms& ctf, double frequency) {
  return 1 /
         std::max(2 * frequency * std::abs(ctf.xx + ctf.yy + 4 * ctf.quartic * frequency * frequency), 1.0);
}

ThonModel::ThonModel(const RingProfile& profile, const CtfTerms& ctf, double highest_frequency) {
  const double radius = profile.ring_width * static_cast<double>(profile.rings.size());
  std::vector<double> places;
  double place = 0;
  for (int index = 0; index < std::ssize(profile.rings); ++index) {
    const double frequency = (index + 0.5) * profile.ring_width;
    const double period = ring_period(ctf, frequency);
    if (period < 2 * profile.sampling || frequency > highest_frequency) break;
    if ((ctf.xx + ctf.yy) * frequency * frequency < first_ring_phase) continue;
    place +=
        profile.ring_width / std::clamp(periods_a_knot * period, radius / most_knots, radius / fewest_knots);
    if (profile.rings[index].count == 0) continue;
    Ring& ring = rings_.emplace_back();
    static_cast<PolarRing&>(ring) = profile.rings[index];
    ring.index = index;
    ring.log_frequency = std::log(ring.square) / 2;
    ring.reach = std::max(static_cast<int>(std::min(period, radius / 8) / 2 / profile.ring_width), 5);
    ring.weight = 1 / ring.noise;
    ring.random_noise = std::min(ring.noise, profile.most_random_noise);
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

void ThonModel::fit(std::span<const ThonSums> products) {
  if (rings_.empty()) return;
  for (int round = weighed_ ? 1 : 3; round > 0; --round) {
    solve(products);
    weigh(products);
  }
  weighed_ = true;
}

double ThonModel::deviance(std::span<const ThonSums> products) const {
  double sum = 0;
  for (const Ring& ring : rings_) {
    const ThonSums& sums = products[ring.index];
    const double left = ring.offset() - ring.envelope * sums.wave / ring.count;
    sum += ring.weight * (ring.count * left * left - ring.explained_around(sums)) - std::log(ring.weight);
  }
  return sum;
}

void ThonModel::solve(std::span<const ThonSums> products) {
  // The unknowns are the background's spline, its power, and the envelope's spline.
  const int power = background_size_;
  NormalEquations equations(power + 1 + (products.empty() ? 0 : envelope_size_));
  for (const Ring& ring : rings_) {
    const Knots& b = ring.of_background;
    const Knots& e = ring.of_envelope;
    const int unknowns[] = {b.first, b.first + 1, b.first + 2, power};
    const double terms[] = {b.shares[0], b.shares[1], b.shares[2], ring.log_frequency};
    for (int i = 0; i < 4; ++i) {
      const double weight = ring.weight * ring.count * terms[i];
      equations.right(unknowns[i]) += weight * ring.level;
      for (int j = 0; j <= i; ++j) equations.matrix(unknowns[i], unknowns[j]) += weight * terms[j];
    }
    if (products.empty()) continue;
    const ThonSums& sums = products[ring.index];
    const int first = power + 1 + e.first;
    for (int i = 0; i < 3; ++i) {
      const double weight = ring.weight * e.shares[i];
      equations.right(first + i) += weight * (double{ring.level} * sums.wave + sums.wave_excess);
      for (int j = 0; j < 4; ++j) equations.matrix(first + i, unknowns[j]) += weight * sums.wave * terms[j];
      for (int j = 0; j <= i; ++j)
        equations.matrix(first + i, first + j) += weight * sums.wave_wave * e.shares[j];
    }
  }
  const std::vector<double> alone = equations.leading(power + 1).solve();
  const std::vector<double> values = products.empty() ? alone : equations.solve();
  for (Ring& ring : rings_) {
    ring.background_alone = spline_at(ring.of_background, alone.data()) + alone[power] * ring.log_frequency;
    ring.background = spline_at(ring.of_background, values.data()) + values[power] * ring.log_frequency;
    ring.envelope = products.empty() ? 0 : spline_at(ring.of_envelope, &values[power + 1]);
  }
}

void ThonModel::weigh(std::span<const ThonSums> products) {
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
    Ring& ring = rings_[i];
    // The divisors leave nearly all rings of plain noise their full weight.
    const double nearby = std::max<double>((misfits[end] - misfits[first]) / (end - first) / 1.3, ring.noise);
    ring.misfit = (nearby - ring.noise) / ring.count;
    ring.weight = 1 / std::max(nearby, (misfits[i + 1] - misfits[i]) / 5);
  }
}

}  // namespace imgcache::detail
