#include "ctf/ring_fit.hpp"

#include <algorithm>
#include <cmath>

#include "ctf/normal_equations.hpp"

namespace imgcache::detail {
namespace {

// In standard errors.
constexpr double most_of_half_ring = 3.5;
constexpr double least_of_half_ring = 0.7;  ///< on average, for the rings to follow the fit

// In radians of the wave, as a mean over the rings that count.
constexpr double longest_step = 0.6;
constexpr double shortest_step = 0.001;

/// One crest or trough of the wave.
struct HalfRing {
  long number = 0;
  std::size_t end = 0;  ///< in the model's rings
  double agreement = 0;
  double waves = 0;
  double pull = 0;
  double slopes = 0;
};

std::vector<HalfRing> half_rings(const RingModel& model, const CtfTerms& ctf,
                                 std::span<const RingProducts> products) {
  std::vector<HalfRing> halves;
  for (std::size_t end = 0; const RingModel::Ring& ring : model.rings()) {
    const long number =
        std::lround(4 * (((ctf.xx + ctf.yy) / 2 + ctf.quartic * ring.square) * ring.square + ctf.constant));
    if (halves.empty() || halves.back().number != number) halves.push_back({number});
    const RingProducts& sums = products[ring.index];
    HalfRing& half = halves.back();
    half.end = ++end;
    half.agreement += ring.weight * ring.agreement(sums);
    half.waves += ring.weight * sums.wave_wave;
    half.pull += ring.weight * ring.pull(sums, 0);
    half.slopes += ring.weight * sums.slope_slope[0][0];
  }
  return halves;
}

/// A quarter period out of phase there should be only noise, so what is there shows the true standard error.
double significance_of(const std::vector<HalfRing>& halves, int at) {
  const int first = std::max(at - 2, 0), end = std::min(at + 3, static_cast<int>(halves.size()));
  double variance = 0;
  for (int i = first; i < end; ++i) variance += halves[i].pull * halves[i].pull / (halves[i].slopes + 1e-9);
  variance = std::max(variance / (end - first) / 1.5, 1.0);
  return std::clamp(halves[at].agreement / std::sqrt(variance * halves[at].waves + 1e-9), -most_of_half_ring,
                    most_of_half_ring);
}

}  // namespace

void RingFit::judge(std::span<const RingProducts> products) {
  const std::vector<HalfRing> halves = half_rings(model_, ctf_, products);
  evidence_ = {};
  std::size_t followed = 0;
  double sum = 0, most_gained = 0;
  for (int count = 1; count <= std::ssize(halves); ++count) {
    sum += significance_of(halves, count - 1);
    evidence_.significance = std::max(evidence_.significance, sum / std::sqrt(count));
    if (sum - least_of_half_ring * count <= most_gained) continue;
    most_gained = sum - least_of_half_ring * count;
    followed = halves[count - 1].end;
  }

  double agreement = 0, waves = 0, squares = 0;
  for (const RingModel::Ring& ring : std::span(model_.rings()).first(followed)) {
    const RingProducts& sums = products[ring.index];
    agreement += ring.weight * ring.agreement(sums);
    waves += ring.weight * sums.wave_wave;
    squares += ring.weight * (ring.count * ring.offset() * ring.offset() + sums.excess_excess);
    evidence_.highest_frequency = std::sqrt(ring.square);
  }
  if (waves * squares > 0) evidence_.correlation = agreement / std::sqrt(waves * squares);
}

/// The envelope, shrunk to 0 where it is no more than its error. The rest would only add noise to a step.
std::vector<double> RingFit::trusted_envelope(std::span<const RingProducts> products) const {
  std::vector<double> precisions;  // between two knots
  for (const RingModel::Ring& ring : model_.rings()) {
    precisions.resize(ring.of_envelope.first + 1);
    precisions.back() += ring.weight * products[ring.index].wave_wave;
  }
  std::vector<double> trusted;
  for (const RingModel::Ring& ring : model_.rings()) {
    if (std::sqrt(ring.square) > 1.25 * evidence_.highest_frequency) break;
    const double variance = 1 / precisions[ring.of_envelope.first];
    trusted.push_back(ring.envelope > 0 ? std::max(ring.envelope - variance / ring.envelope, 0.0) : 0);
  }
  return trusted;
}

bool RingFit::improve(std::span<const RingProducts> products) {
  model_.fit(products);
  judge(products);

  // The unknowns are the mean defocus, its terms in cos 2a and sin 2a, and the phase shift.
  constexpr int term_of[] = {0, 1, 2, 0};
  constexpr double radians = 2 * two_pi;  // of the wave, in a turn of the CTF
  const int unknowns = phase_shift_ ? 4 : 3;
  NormalEquations equations(unknowns);
  double precision = 0;  // of the wave's phase
  const std::vector<double> trusted = trusted_envelope(products);
  for (std::size_t at = 0; at < trusted.size(); ++at) {
    const RingModel::Ring& ring = model_.rings()[at];
    const RingProducts& sums = products[ring.index];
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
    equations.matrix(i, i) += 1 / (astigmatism_ * astigmatism_);
    equations.right(i) -= astigmatism[i - 1] / (astigmatism_ * astigmatism_);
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
  if (phase_shift_) ctf_.constant += static_cast<float>(share * step[3]);
  return true;
}

}  // namespace imgcache::detail
