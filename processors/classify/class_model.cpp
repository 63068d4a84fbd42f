#include "classify/class_model.hpp"

#include <algorithm>
#include <cmath>

#include "classify/knob.hpp"

namespace imgcache::detail {

double weighted_quantile(std::vector<std::pair<double, double>> values, double share) {
  std::ranges::sort(values);
  double rest = 0;
  for (const auto& [value, weight] : values) rest += share * weight;
  for (const auto& [value, weight] : values) {
    rest -= weight;
    if (rest <= 0 && weight > 0) return value;
  }
  return 0;
}

WeightedSums::WeightedSums(const DiscBasis& basis, std::int64_t classes)
    : basis_(&basis), layout_{basis.size(), basis.shells} {
  values.resize(classes * layout_.size());
}

WeightedSums::WeightedSums(const DiscBasis& basis, std::span<const std::int64_t> whole)
    : values(whole.size()), basis_(&basis), layout_{basis.size(), basis.shells} {
  std::ranges::transform(whole, values.begin(), [](std::int64_t sum) { return static_cast<float>(sum) / sum_unit; });
}

void WeightedSums::set_term(std::int64_t c, int function, Complex value) {
  of(c)[layout_.at(SumLayout::cosine, function)] = value.re;
  of(c)[layout_.at(SumLayout::sine, function)] = value.im;
}

void WeightedSums::add(const WeightedSums& other) {
  std::ranges::transform(values, other.values, values.begin(), std::plus());
}

WeightedSums::Powers WeightedSums::powers(std::int64_t c, int shell) const {
  Powers sums;
  for (int function = basis_->shell_starts[shell]; function < basis_->shell_starts[shell + 1]; ++function) {
    const double chance = at(c, SumLayout::term_power, function);
    if (chance <= 0) continue;  // it was not in the band
    sums.common += squared(term(c, function)) - chance;
    sums.chance += chance;
    sums.particles += at(c, SumLayout::power, function);
    sums.numbers += basis_->functions[function].order == 0 ? 1 : 2;
  }
  return sums;
}

double WeightedSums::mean_weight(int shell) const {
  double weight = 0;
  double particles = 0;
  for (std::int64_t c = 0; c < classes(); ++c) {
    weight += at(c, SumLayout::weight, shell);
    particles += count(c);
  }
  return particles > 0 ? weight / particles : 0;
}

std::vector<Complex> WeightedSums::references() const {
  std::vector<Complex> all(classes() * basis_->size());
  // Some detail always passes, or classes that begin alike could never grow apart.
  const double least_snr = knob("FLOOR", 0.5), tau = knob("TAU", 2), own_share = knob("OWN", 0);
  for (int shell = 0; shell < basis_->shells; ++shell) {
    double signal = 0;
    double weight = 0;
    double filled = 0;
    std::vector<double> own(classes());
    for (std::int64_t c = 0; c < classes(); ++c) {
      const double own_weight = at(c, SumLayout::weight, shell);
      const Powers sums = powers(c, shell);
      if (own_weight <= 0 || sums.numbers == 0) continue;
      own[c] = sums.common / sums.numbers / own_weight / own_weight;
      signal += sums.common / sums.numbers / own_weight;
      weight += own_weight;
      ++filled;
    }
    if (filled == 0) continue;
    for (std::int64_t c = 0; c < classes(); ++c) {
      const double prior = tau * std::max((1 - own_share) * signal / weight + own_share * own[c], least_snr * filled / weight);
      const auto factor = static_cast<float>(1 / (at(c, SumLayout::weight, shell) + 1 / prior));
      for (int function = basis_->shell_starts[shell]; function < basis_->shell_starts[shell + 1]; ++function)
        all[c * basis_->size() + function] = term(c, function) * factor;
    }
  }
  return all;
}

ClassModel::ClassModel(const DiscBasis& basis, std::vector<float> filter, float first_variance)
    : noise(basis.shells, 1), shift_variance(first_variance), basis_(basis), filter_(std::move(filter)) {}

void ClassModel::add(MiniBatch batch, WeightedSums sums) {
  if (std::ssize(batches) == batches_an_iteration) batches.erase(batches.begin());
  batches.push_back({batch, std::move(sums)});
}

WeightedSums ClassModel::total() const {
  WeightedSums all(basis_, batches.front().sums.classes());
  for (const Remembered& each : batches) all.add(each.sums);
  return all;
}

WeightedSums ClassModel::without(MiniBatch batch, std::int64_t runs) const {
  WeightedSums others(basis_, batches.front().sums.classes());
  for (const auto& [own, sums] : batches) {
    const std::int64_t ahead = ((own.first - batch.first) % runs + runs) % runs;
    const bool is_apart = ahead >= batch.last - batch.first && ahead + own.last - own.first <= runs;
    if (is_apart || own.first == own.last) others.add(sums);
  }
  std::optional<WeightedSums> all;
  for (std::int64_t c = 0; c < others.classes(); ++c) {
    if (others.count(c) >= 0.5) continue;
    if (!all) all = total();
    std::ranges::copy(all->of(c), others.of(c).begin());
  }
  return others;
}

std::vector<float> ClassModel::noise_in(const WeightedSums& sums, int shells, const std::vector<float>& gains) const {
  // Molecules differ from their class in view and contrast, so a part of its power counts as noise.
  const double explained_share = 1 - knob("ALPHA", 0.1);
  std::vector<double> found(sums.classes() * shells);
  std::vector<double> expected(found.size());
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    for (int shell = 0; shell < shells; ++shell) {
      const double weight = sums.at(c, SumLayout::weight, shell);
      constexpr float least_filter = 0.05F;
      if (weight <= 0 || gains[shell] * noise[shell] < least_filter) continue;
      const WeightedSums::Powers powers = sums.powers(c, shell);
      const double explained = powers.common * sums.at(c, SumLayout::squared_weight, shell) / (weight * weight);
      found[c * shells + shell] = powers.particles - explained_share * explained;
      expected[c * shells + shell] = weight * powers.numbers * gains[shell] * noise[shell];
    }
  }

  std::vector<float> updated = noise;
  for (int shell = 0; shell < shells; ++shell) {
    // The median over the classes, as junk can be far louder than the rest.
    std::vector<std::pair<double, double>> estimates;
    for (std::int64_t c = 0; c < sums.classes(); ++c) {
      double logs = 0;
      double total = 0;
      for (int near = std::max(shell - 1, 0); near <= std::min(shell + 1, shells - 1); ++near) {
        const std::int64_t at = c * shells + near;
        if (expected[at] <= 0) continue;
        const double weight = near == shell ? 2 : 1;
        logs += weight * std::log(noise[near] * std::clamp(found[at] / expected[at], 0.01, 100.0));
        total += weight;
      }
      if (total > 0) estimates.emplace_back(std::exp(logs / total), sums.count(c));
    }
    if (!estimates.empty()) updated[shell] = static_cast<float>(weighted_quantile(estimates, 0.5));
  }
  // Where a filter has left nothing, rounding errors must not be raised to the level of the rest.
  const float floor = std::max(0.002F * std::ranges::max(updated), 0.001F);
  for (float& power : updated) power = std::max(power, floor);
  return updated;
}

void ClassModel::calibrate(const WeightedSums& sums) { ceiling_ = noise = noise_in(sums, basis_.shells, whitening()); }

void ClassModel::update_noise(const WeightedSums& sums, int shells) {
  // Where a filter is steep, its neighbours leak into a shell, whose noise would rise without end.
  std::ranges::transform(noise_in(sums, shells, gains()), ceiling_, noise.begin(), std::ranges::min);
}

void ClassModel::update_shifts(const WeightedSums& sums) {
  double squares = 0;
  double count = 0;
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    squares += sums.at(c, SumLayout::squared_shift);
    count += sums.count(c);
  }
  if (count > 0) shift_variance = static_cast<float>(std::max(squares / (2 * count), 0.5));
}

std::vector<float> ClassModel::whitening() const {
  std::vector<float> all = noise;
  for (float& power : all) power = 1 / power;
  return all;
}

std::vector<float> ClassModel::gains() const {
  std::vector<float> all(noise.size());
  std::ranges::transform(filter_, noise, all.begin(), std::divides());
  const double low = knob("LOW", 0), from = knob("LOWFROM", 12);
  for (std::size_t s = 0; s < all.size() && low != 0; ++s) all[s] *= static_cast<float>(std::pow(std::min(1.0, (s + 1.0) / from), low));
  return all;
}

void ClassModel::save(Packer& to) const {
  to.put(noise);
  to.put(ceiling_);
  to.put(shift_variance);
  to.put(std::int64_t{std::ssize(batches)});
  for (const auto& [batch, sums] : batches) {
    to.put(batch);
    to.put(sums.values);
  }
}

void ClassModel::restore(Unpacker& from) {
  noise = from.take<std::vector<float>>();
  ceiling_ = from.take<std::vector<float>>();
  shift_variance = from.take<float>();
  for (auto count = from.take<std::int64_t>(); count > 0; --count) {
    batches.push_back({from.take<MiniBatch>(), WeightedSums(basis_, 0)});
    batches.back().sums.values = from.take<std::vector<float>>();
  }
}

}  // namespace imgcache::detail
