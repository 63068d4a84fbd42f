// Evidence that alignment has had no hand in, from which the resolution is measured.

#include <algorithm>
#include <cmath>

#include "classify/learner.hpp"

namespace imgcache::detail {
namespace {

/// Irregular, so that no fold has all the orders that a symmetric molecule has.
constexpr int fold_of(int order) { return (order + order / 7 + order / 27) % Learner::folds; }

/// Coarser shapes are never held out: without them, particles would not find their classes again.
constexpr int first_held_out_shell = 5;

/// The noise of a function is independent of other orders', but not of the next in its own order.
bool can_be_measured(const DiscBasis& basis, int function) {
  const DiscFunction own = basis.functions[function];
  for (int before = function - 1; before >= 0; --before) {
    if (basis.functions[before].order == own.order)
      return basis.functions[before].shell >= first_held_out_shell;
  }
  return own.shell >= first_held_out_shell;
}

/// Particles that were aligned together come to share some noise, which would lead each back to its old pose
/// and so into agreement in what is held out. This removes the shells that are no stronger than that.
void drop_faint_shells(std::vector<Complex>& references, const WeightedSums& sums) {
  const DiscBasis& basis = sums.basis();
  // Twice the logarithm of the number of poses, spread over all numbers.
  const double of_noise = 25 / (2.0 * basis.size());
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    for (int shell = 0; shell < basis.shells; ++shell) {
      double snr = 0;
      double numbers = 0;
      for (int near = std::max(shell - 1, 0); near <= std::min(shell + 1, basis.shells - 1); ++near) {
        snr += sums.snr(c, near);
        numbers += sums.powers(c, near).numbers;
      }
      const auto factor = static_cast<float>(snr > of_noise * numbers ? 1 - of_noise * numbers / snr : 0);
      for (int function = basis.shell_starts[shell]; function < basis.shell_starts[shell + 1]; ++function)
        references[c * basis.size() + function] = references[c * basis.size() + function] * factor;
    }
  }
}

}  // namespace

bool Learner::particles_have_a_mean() const {
  constexpr std::int64_t enough = 4000;
  const WeightedSums sums = sum_as_they_lie(first_usable(enough), blank_mixture(1));
  const double count = sums.count(0);
  // Student's t, squared, which noise passes about once in 10,000 times.
  const double least = 22 + 400 / count + 1e5 / std::pow(count, 5);
  for (int function = 0; function < grid_.basis.size(); ++function) {
    if (grid_.basis.functions[function].order != 0) continue;
    const double of_mean = squared(sums.term(0, function)) / count;
    const double of_rest = sums.at(0, SumLayout::power, function) - of_mean;
    if (count > 2 && of_mean * (count - 1) > least * std::max(of_rest, 0.0)) return true;
  }
  return false;
}

WeightedSums Learner::validate() {
  const DiscBasis& basis = grid_.basis;
  const SumLayout layout{basis.size(), basis.shells};
  const std::int64_t last = plan_.iterations - 1;
  const std::int64_t classes = model_.batches.front().sums.classes();
  std::vector<std::int64_t> sums(classes * layout.size());
  for (const MiniBatch batch : schedule_.batches(last)) {
    Mixture whole = mixture_for(batch, last);
    drop_faint_shells(whole.references, model_.without(batch, schedule_.runs()));
    const Visit visit = visit_of(schedule_.sample_of(batch), plan_.iterations);
    for (int fold = 0; fold < folds; ++fold) {
      // What belongs to no function is the mean of the folds'.
      std::vector<std::int64_t> shares(layout.size(), 1);
      Mixture part = whole;
      for (int function = 0; function < basis.size(); ++function) {
        const bool is_held_out = fold_of(basis.functions[function].order) == fold &&
                                 basis.functions[function].shell >= first_held_out_shell;
        for (const auto sum : {SumLayout::cosine, SumLayout::sine, SumLayout::power, SumLayout::term_power})
          shares[layout.at(sum, function)] = is_held_out && can_be_measured(basis, function) ? folds : 0;
        for (std::int64_t c = 0; c < classes && is_held_out; ++c)
          part.references[c * basis.size() + function] = {};
      }
      const std::vector<std::int64_t> found = weights_->weigh(cohort_.own, visit, part).sums;
      for (std::size_t i = 0; i < sums.size(); i += shares.size()) {
        for (std::size_t j = 0; j < shares.size(); ++j) sums[i + j] += found[i + j] * shares[j];
      }
      plan_.advance(size_of(schedule_.sample_of(batch)));
    }
  }
  WeightedSums all = combined(std::move(sums));
  for (float& value : all.values) value /= folds;
  all.scale(model_.trust);
  return all;
}

}  // namespace imgcache::detail
