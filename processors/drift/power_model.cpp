#include "drift/power_model.hpp"

#include <algorithm>
#include <numbers>
#include <span>

namespace imgcache::detail {

PowerModel::PowerModel(Context& context, const FrequencyBand& band, const PlacedBands& frames,
                       const BandSum& sum, float pattern)
    : members_(static_cast<double>(std::ranges::count(frames.members, true))),
      windows_(frames.cut_by),
      pattern_(pattern) {
  const bool wears = !frames.survival.empty();
  std::vector<float> squares(sum.rings, wears ? 1e-20F : static_cast<float>(members_));
  for (std::size_t i = 0; i < frames.survival.size(); ++i) {
    const std::size_t ring = i % band.rings();
    if (ring < squares.size() && frames.members[i / band.rings()])
      squares[ring] += frames.survival[i] * frames.survival[i];
  }
  const auto moments = ring_moments(context, band, sum, std::llround(members_), squares);
  for (int ring = 0; ring < sum.rings; ++ring) {
    rings_.push_back({static_cast<double>(frames.windows() * (band.starts[ring + 1] - band.starts[ring])),
                      band.frequencies[ring], band.edges[ring] - (ring > 0 ? band.edges[ring - 1] : 0),
                      squares[ring], moments[ring]});
  }

  // Only the outer rings are asked: in the inner ones, a specimen that changes slowly passes for a pattern.
  // So does one that wears otherwise than was assumed.
  double shown = 0;
  double per_unit = 0;
  for (const Ring& ring : rings_) {
    if (wears || ring.frequency < band.limit / 2 || !has_moved(ring, 0.15)) continue;
    const auto [own, unit] = pattern_terms(ring);
    shown += own;
    per_unit += unit;
  }
  knows_pattern_ = per_unit > 0;
  if (knows_pattern_) pattern_ = static_cast<float>(std::max(shown / per_unit, 0.0));

  for (Ring& ring : rings_) {
    const double freedom = ring.count * std::max(members_ - 1, 1.0);
    ring.noise = std::max(ring.sums.residual / freedom, 0.0);
    const double own_noise = std::max(ring.noise - pattern_ * ring.sums.spread / freedom, 0.0);
    const double excess =
        (ring.sums.aligned - pattern_ * ring.sums.still) / ring.count - ring.squares * own_noise;
    // Chance gives some excess to a ring of noise, which would then count.
    const double doubt = 2 * ring.squares * ring.noise / std::sqrt(ring.count);
    ring.signal = excess > doubt ? (excess - doubt * doubt / excess) / (ring.squares * ring.squares) : 0;
  }
}

std::vector<double> PowerModel::signals_without_edges(double margin) const {
  std::vector<double> rest(rings_.size());
  std::ranges::transform(rings_, rest.begin(), &Ring::signal);
  for (std::size_t i = 0; i < rings_.size(); ++i) {
    const Ring& ring = rings_[i];
    for (std::size_t inner = 0; rings_[inner].frequency < 0.6 * ring.frequency; ++inner) {
      const double share = windows_.spread_to(ring.frequency - rings_[inner].frequency / 2) * ring.width;
      rest[i] -= margin * share * rings_[inner].signal * rings_[inner].count / ring.count;
    }
    rest[i] = std::max(rest[i], 0.0);
  }
  return rest;
}

bool PowerModel::has_moved(const Ring& ring, double least) const {
  return members_ >= 4 && ring.sums.spread > least * members_ * ring.count;
}

std::pair<double, double> PowerModel::pattern_terms(const Ring& ring) const {
  const double noise_share = ring.sums.spread / (ring.count * (members_ - 1));
  return {ring.sums.fixed - noise_share * ring.sums.residual,
          ring.sums.spread_squared - noise_share * ring.sums.spread};
}

RingWeights PowerModel::weights(double clearest, double margin) const {
  RingWeights weights{{}, pattern_};
  // In an image without noise, rings that hold nothing but rounding errors must not count.
  const double floor = 1e-7 * std::ranges::max(rings_, {}, &Ring::signal).signal;
  for (auto ring = rings_.begin(); const double signal : signals_without_edges(margin)) {
    const double noise = ring->noise + ring->signal / clearest + floor;
    weights.of_ring.push_back(
        signal > 0 ? static_cast<float>(2 * signal / (noise * (noise + ring->squares * ring->signal))) : 0);
    ++ring;
  }
  return weights;
}

RingWeights PowerModel::search_weights() const {
  constexpr double ample = 40 * 40;  // the square of a peak's significance
  RingWeights all = weights(2, 0);
  std::vector<double> evidence{0};
  for (std::size_t ring = 0; ring < rings_.size(); ++ring)
    evidence.push_back(evidence.back() +
                       rings_[ring].count * all.of_ring[ring] * rings_[ring].signal * (members_ - 1));
  const auto enough =
      std::ranges::lower_bound(evidence, std::min(0.9 * evidence.back(), ample)) - evidence.begin();
  all.of_ring.resize(std::max<std::size_t>(enough, all.of_ring.size() * 5 / 8));
  return all;
}

RingWeights PowerModel::blind_weights(float pattern) const {
  std::vector<double> powers;
  for (const Ring& ring : rings_) powers.push_back(ring.sums.power / (ring.count * members_));
  const auto [floor, highest] = std::ranges::minmax(powers);
  RingWeights weights{{}, pattern};
  // They whiten, but stop short of the faintest rings of a smooth image.
  for (const double power : powers)
    weights.of_ring.push_back(
        highest > 0 ? static_cast<float>((power - 0.95 * floor) / std::pow(power + 3e-3 * highest, 2)) : 0);
  return weights;
}

std::optional<float> PowerModel::shared_white_power() const {
  double count = 0;
  double shared = 0;
  double power = 0;
  for (const Ring& ring : std::span(rings_).last(std::min<std::size_t>(rings_.size(), 6))) {
    count += ring.count;
    shared += (ring.sums.aligned - ring.sums.power) / (members_ * (members_ - 1));
    power += ring.sums.power / members_;
  }
  const bool is_significant = shared > 6 * power / (members_ * std::sqrt(count));
  return is_significant ? std::optional(static_cast<float>(shared / count)) : std::nullopt;
}

double PowerModel::misfit() const {
  double sum = 0;
  for (const Ring& ring : rings_) {
    const auto [shown, per_unit] = pattern_terms(ring);
    const double pattern = has_moved(ring, 0.05) && per_unit > 0 ? std::max(shown / per_unit, 0.0) : 0;
    const double unexplained = std::max(ring.sums.residual - pattern * ring.sums.spread, 0.0);
    sum += ring.count * std::log(unexplained + 1e-3 * ring.sums.power + 1e-30);
  }
  return sum * (members_ - 1);
}

double PowerModel::expected_curvature(const RingWeights& weights, const float* survival) const {
  double sum = 0;
  for (std::size_t i = 0; i < weights.of_ring.size(); ++i) {
    const Ring& ring = rings_[i];
    const double own = survival != nullptr ? survival[i] * survival[i] : 1;
    sum += ring.count * weights.of_ring[i] * ring.signal * own * (ring.squares - own) *
           std::pow(2 * std::numbers::pi * ring.frequency, 2) / 2;
  }
  return sum / static_cast<double>(windows_.count());
}

}  // namespace imgcache::detail
