#include "ctf/thon_fit.hpp"

#include <algorithm>
#include <cmath>

#include "ctf/even_ripple.hpp"
#include "ctf/normal_equations.hpp"

namespace imgcache::detail {
namespace {

// In standard errors.
constexpr double most_of_half_ring = 5;
constexpr double least_of_half_ring = 0.7;  ///< on average, for the rings to follow the fit
constexpr double cost_of_contradiction = 3;

constexpr double fewest_half_rings = 4;  ///< in every direction
constexpr double usual_shading = 0.2;    ///< the rms around a ring, as a share of its power

// In deviance, by which a CTF fits better than an even ripple. A tie is in doubt only over a few half rings.
constexpr double least_lead = 10;  ///< less 1 for each
constexpr double clear_lead = 16;

// In radians of the wave, as a mean over the rings that count.
constexpr double longest_step = 0.6;
constexpr double shortest_step = 0.001;

/// One crest or trough of the wave. Its sums are weighted.
struct HalfRing {
  long number = 0;
  std::size_t end = 0;  ///< in the model's rings
  bool has_ice = false;
  bool in_corners = false;
  double agreement = 0;
  double waves = 1e-9;
  double plain_waves = 0;  ///< as they would weigh with no misfit
  double misfit = 0;
  double pull = 0;
  double slopes = 1e-9;
  double significance = 0;
  double round_significance = 0;  ///< as far as a pattern cannot explain it

  // These sums are plain.
  double frequencies = 0;
  double freedom = 1e-9;    ///< the sectors, less one a ring
  double left_around = 0;   ///< the squares of what the model leaves of their excess
  double noise_around = 0;  ///< what noise would leave

  /// The rms of a pattern around the ring that is not the fit's, nor noise, nor the shading of drift.
  double pattern() const {
    const double surplus = left_around - noise_around * (1 + 3 * std::sqrt(2 / freedom));
    return std::sqrt(std::max(surplus / frequencies - usual_shading * usual_shading, 0.0));
  }

  /// Whether the spectrum has something else here, and that is not small beside the fit's rings.
  bool contradicts(double amplitude) const {
    const bool has_more = plain_waves > 2 * waves && std::sqrt(misfit / waves) > 0.3 * amplitude;
    return !has_ice && significance < (has_more ? 1.5 : -3);
  }
};

std::vector<HalfRing> half_rings(const ThonModel& model, const CtfTerms& ctf,
                                 std::span<const ThonSums> products, const ThonFitOptions& options) {
  std::vector<HalfRing> halves;
  for (std::size_t end = 0; const ThonModel::Ring& ring : model.rings()) {
    const long number =
        std::lround(4 * (((ctf.xx + ctf.yy) / 2 + ctf.quartic * ring.square) * ring.square + ctf.constant));
    if (halves.empty() || halves.back().number != number) halves.push_back({number});
    const ThonSums& sums = products[ring.index];
    const double frequency = std::sqrt(ring.square);
    HalfRing& half = halves.back();
    half.end = ++end;
    half.has_ice = half.has_ice || options.ice.holds(frequency);
    half.in_corners = frequency > nyquist_frequency;
    half.agreement += ring.weight * ring.agreement(sums);
    half.waves += ring.weight * sums.wave_wave;
    half.plain_waves += sums.wave_wave / ring.noise;
    half.misfit += ring.weight * sums.wave_wave * ring.misfit;
    half.pull += ring.weight * ring.pull(sums, 0);
    half.slopes += ring.weight * sums.slope_slope[0][0];
    half.frequencies += ring.count;
    half.freedom += sums.sectors - 1;
    half.left_around += sums.excess_excess - ring.explained_around(sums);
    half.noise_around += ring.random_noise * (sums.sectors - 1);
  }

  const auto count = static_cast<int>(halves.size());
  double pattern = 0;
  for (int at = 0; at < count; ++at) {
    // A quarter period out of phase there should be only noise, so what is there shows how much it is.
    const int first = std::max(at - 2, 0), end = std::min(at + 3, count);
    double pulls = 0;
    for (int i = first; i < end; ++i) pulls += halves[i].pull * halves[i].pull / halves[i].slopes;
    HalfRing& half = halves[at];
    // A misfit is not averaged away within a half ring, as noise is.
    const double variance = half.waves * (std::max(pulls / (end - first) / 1.5, 1.0) + half.misfit);
    half.significance =
        std::clamp(half.agreement / std::sqrt(variance), -most_of_half_ring, most_of_half_ring);
    // Thon rings go all the way round. The mean of any other pattern ripples too, by about its own size. The
    // corners show too little of a ring to clear it.
    pattern = half.in_corners ? std::max(pattern, half.pattern()) : half.pattern();
    half.round_significance = pattern > 0 && half.significance > 0
                                  ? std::min(half.significance, half.agreement / half.waves / pattern)
                                  : half.significance;
  }
  return halves;
}

/// Of the best run from the first half ring on. Any other ripple, such as that of round objects, keeps step
/// with some CTF for a while, so what contradicts the fit counts up to twice as far.
ThonEvidence best_run(const std::vector<HalfRing>& halves, const CtfTerms& ctf) {
  const double least_share =
      1 - std::hypot(ctf.xx - ctf.yy, ctf.xy) / (ctf.xx + ctf.yy);  // of the mean defocus
  ThonEvidence best;
  double plain_sum = 0, round_sum = 0, agreement = 0, waves = 0;
  for (std::size_t count = 1; count <= halves.size(); ++count) {
    plain_sum += halves[count - 1].significance;
    round_sum += halves[count - 1].round_significance;
    const double sum = count < many_half_rings ? round_sum : plain_sum;
    agreement += halves[count - 1].agreement;
    waves += halves[count - 1].waves;
    const double root = std::sqrt(static_cast<double>(count));
    if (std::round(least_share * static_cast<double>(count)) < fewest_half_rings ||
        sum / root <= best.significance)
      continue;
    const auto contradictions =
        std::ranges::count_if(std::span(halves).first(std::min(2 * count, halves.size())),
                              [&](const HalfRing& half) { return half.contradicts(agreement / waves); });
    const double significance = (sum - cost_of_contradiction * static_cast<double>(contradictions)) / root;
    if (significance > best.significance) best = {significance, count};
  }
  return best;
}

}  // namespace

void ThonFit::judge(std::span<const ThonSums> products) {
  const std::vector<HalfRing> halves = half_rings(model_, ctf_, products, options_);
  evidence_ = best_run(halves, ctf_);
  std::size_t followed = 0;
  for (double gained = 0, most = 0; const HalfRing& half : halves) {
    gained += half.significance - least_of_half_ring;
    if (gained <= most) continue;
    most = gained;
    followed = half.end;
  }

  double agreement = 0, waves = 0, squares = 0;
  for (const ThonModel::Ring& ring : std::span(model_.rings()).first(followed)) {
    const ThonSums& sums = products[ring.index];
    evidence_.highest_frequency = std::sqrt(ring.square);
    if (evidence_.highest_frequency > nyquist_frequency) continue;
    agreement += ring.weight * ring.agreement(sums);
    waves += ring.weight * sums.wave_wave;
    const double offset = ring.level - ring.background_alone;
    squares += ring.weight * (ring.count * offset * offset + sums.excess_excess);
  }
  if (waves * squares > 0) evidence_.correlation = agreement / std::sqrt(waves * squares);
}

bool ThonFit::is_mimicked(const RingProfile& profile, const ThonComparer& comparer) const {
  if (evidence_.half_rings == 0 || evidence_.half_rings >= many_half_rings) return false;
  const std::vector<ThonSums> products = comparer.compare({ctf_});
  const std::vector<HalfRing> halves = half_rings(model_, ctf_, products, options_);
  if (halves.empty()) return false;
  const auto lead_within = [&](std::size_t half_count) {
    const std::size_t count = std::min(half_count, halves.size());
    ThonModel near(profile, ctf_,
                   std::sqrt(model_.rings()[halves[count - 1].end - 1].square) + profile.ring_width / 2);
    if (near.rings().empty()) return clear_lead;
    for (int round = 0; round < 3; ++round) near.fit(products);
    return -gain_of_even_ripple(near, products, static_cast<double>(count) / 2);
  };
  // The two part beyond the rings where they keep step. But a micrograph may have a ripple of its own there.
  return lead_within(2 * evidence_.half_rings) < least_lead - static_cast<double>(evidence_.half_rings) &&
         lead_within(evidence_.half_rings) < clear_lead;
}

/// The envelope, shrunk to 0 where it is no more than its error. The rest would only add noise to a step.
std::vector<double> ThonFit::trusted_envelope(std::span<const ThonSums> products) const {
  std::vector<double> precisions;  // between two knots
  for (const ThonModel::Ring& ring : model_.rings()) {
    precisions.resize(ring.of_envelope.first + 1);
    precisions.back() += ring.weight * products[ring.index].wave_wave;
  }
  std::vector<double> trusted;
  for (const ThonModel::Ring& ring : model_.rings()) {
    if (std::sqrt(ring.square) > 1.25 * evidence_.highest_frequency) break;
    const double variance = 1 / precisions[ring.of_envelope.first];
    trusted.push_back(ring.envelope > 0 ? std::max(ring.envelope - variance / ring.envelope, 0.0) : 0);
  }
  return trusted;
}

bool ThonFit::improve(std::span<const ThonSums> products) {
  model_.fit(products);
  judge(products);

  // The unknowns are the mean defocus, its terms in cos 2a and sin 2a, and the phase shift.
  constexpr int term_of[] = {0, 1, 2, 0};
  constexpr double radians = 2 * two_pi;  // of the wave, in a turn of the CTF
  const int unknowns = options_.phase_shift ? 4 : 3;
  NormalEquations equations(unknowns);
  double precision = 0;  // of the wave's phase
  const std::vector<double> trusted = trusted_envelope(products);
  for (std::size_t at = 0; at < trusted.size(); ++at) {
    const ThonModel::Ring& ring = model_.rings()[at];
    const ThonSums& sums = products[ring.index];
    const double rates[] = {radians * ring.square, radians * ring.square, radians * ring.square, radians};
    const double weight = ring.weight * trusted[at];
    precision += weight * ring.envelope * sums.slope_slope[0][0];
    for (int i = 0; i < unknowns; ++i) {
      equations.right(i) += weight * rates[i] * ring.pull(sums, term_of[i]);
      for (int j = 0; j <= i; ++j) {
        equations.matrix(i, j) +=
            weight * ring.envelope * rates[i] * rates[j] * sums.slope_slope[term_of[i]][term_of[j]];
      }
    }
  }
  if (!(precision > 0)) return false;
  const double astigmatism[] = {(ctf_.xx - ctf_.yy) / 2, ctf_.xy / 2};
  for (const int i : {1, 2}) {
    equations.matrix(i, i) += 1 / (options_.astigmatism * options_.astigmatism);
    equations.right(i) -= astigmatism[i - 1] / (options_.astigmatism * options_.astigmatism);
  }

  const std::vector<double> step = NormalEquations(equations).solve();
  double gain = 0;
  for (int i = 0; i < unknowns; ++i) gain += step[i] * equations.right(i);
  const double length = std::sqrt(gain / precision);
  if (!(length > shortest_step)) return false;
  const double share = std::min(longest_step / length, 1.0);
  ctf_.xx += static_cast<float>(share * (step[0] + step[1]));
  ctf_.yy += static_cast<float>(share * (step[0] - step[1]));
  ctf_.xy += static_cast<float>(share * 2 * step[2]);
  if (options_.phase_shift) ctf_.constant += static_cast<float>(share * step[3]);
  return true;
}

}  // namespace imgcache::detail
