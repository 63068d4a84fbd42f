#include "classify/misfits.hpp"

#include <algorithm>
#include <array>

#include "common/turns.hpp"

namespace imgcache::detail {
namespace {

/// So few that two classes of one view agree although they are centred only to a step of the grid.
constexpr int compared_shells = 16;
constexpr int compared_orders = 20;
constexpr int compared_angles = 96;

/// Finds the least squared distance between two references over all turns of one of them.
class TurnedDistance {
 public:
  TurnedDistance(const WeightedSums& sums, int shells)
      : basis_(sums.basis()), size_(basis_.shell_starts[shells]), references_(sums.references()) {
    for (int shell = 0; shell < shells; ++shell) {
      const auto factor = static_cast<float>(std::sqrt(sums.mean_weight(shell)));
      for (std::int64_t c = 0; c < sums.classes(); ++c) {
        for (int function = basis_.shell_starts[shell]; function < basis_.shell_starts[shell + 1]; ++function)
          references_[c * basis_.size() + function] = references_[c * basis_.size() + function] * factor;
      }
    }
    for (int order = 0; order < compared_orders; ++order) {
      for (int angle = 0; angle < compared_angles; ++angle) {
        const Complex turn = unit_turn(static_cast<float>(order * angle) / compared_angles);
        cosines_[order][angle] = turn.re;
        sines_[order][angle] = turn.im;
      }
    }
  }

  double operator()(std::int64_t first, std::int64_t second, bool mirrors) const {
    std::array<Complex, compared_orders> series{};
    float powers = 0;
    for (int function = 0; function < size_; ++function) {
      const int order = basis_.functions[function].order;
      if (order >= compared_orders) continue;
      const Complex own = references_[first * basis_.size() + function];
      const Complex other = references_[second * basis_.size() + function];
      series[order] = series[order] + own * (mirrors ? other : conj(other));
      powers += squared(own) + squared(other);
    }
    std::array<float, compared_angles> products{};
    for (int order = 0; order < compared_orders; ++order) {
      for (int angle = 0; angle < compared_angles; ++angle)
        products[angle] +=
            series[order].re * cosines_[order][angle] + series[order].im * sines_[order][angle];
    }
    return powers - 2 * std::ranges::max(products);
  }

 private:
  const DiscBasis& basis_;
  int size_;
  std::vector<Complex> references_;
  std::array<std::array<float, compared_angles>, compared_orders> cosines_{}, sines_{};
};

}  // namespace

std::vector<Misfit> misfits_of(const WeightedSums& sums, const std::vector<std::int64_t>& chosen,
                               bool mirror) {
  const int shells = std::min(compared_shells, sums.basis().shells);
  const TurnedDistance distance(sums, shells);
  std::vector<Misfit> misfits(sums.classes());
  std::vector<std::pair<double, double>> residuals;
  for (auto first = chosen.begin(); first != chosen.end(); ++first) {
    for (auto second = chosen.begin(); second != first; ++second) {
      const double plain = distance(*first, *second, false);
      const double cost = (mirror ? std::min(plain, distance(*first, *second, true)) : plain) /
                          (1 / sums.count(*first) + 1 / sums.count(*second));
      for (const auto& [own, other] : {std::pair(*first, *second), std::pair(*second, *first)}) {
        if (misfits[own].twin < 0 || cost < misfits[own].of_merger) misfits[own] = {other, cost};
      }
    }
    double residual = 0;
    for (int shell = 0; shell < shells; ++shell) residual += sums.unexplained(*first, shell, 1);
    residuals.emplace_back(residual, sums.count(*first));
  }
  const double tight = weighted_quantile(residuals, 0.25);
  for (std::size_t i = 0; i < chosen.size(); ++i)
    misfits[chosen[i]].excess = std::max(residuals[i].first - tight, 0.0) * residuals[i].second;
  return misfits;
}

}  // namespace imgcache::detail
