#include "classify/class_model.hpp"

#include <algorithm>
#include <cmath>

namespace imgcache::detail {

namespace {

/// Of the gains.
constexpr float widest_range = 500;

/// For each shell, what the classes leave unexplained, over what the weights expect; 0 where there are none.
std::vector<float> excess_noise(const WeightedSums& sums) {
  // Molecules differ from their class in view and contrast, so a part of its power counts as noise.
  constexpr double explained_share = 0.9;
  const int shells = sums.basis().shells;
  std::vector<std::vector<std::pair<double, double>>> estimates(shells);
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    for (int shell = 0; shell < shells; ++shell) {
      const double numbers = sums.powers(c, shell).numbers;
      if (numbers == 0 || sums.at(c, SumLayout::weight, shell) <= 0) continue;
      const double excess = sums.unexplained(c, shell, explained_share) / numbers;
      estimates[shell].emplace_back(std::max(excess, 1e-6), sums.count(c));
    }
  }
  // The median over the classes, as junk can be far louder than the rest.
  std::vector<float> medians(shells);
  std::ranges::transform(estimates, medians.begin(),
                         [](const auto& own) { return static_cast<float>(weighted_quantile(own, 0.5)); });
  // No function lies in the first shell.
  medians[0] = medians[1];
  std::vector<float> smooth = medians;
  for (int shell = 1; shell + 1 < shells; ++shell) {
    if (const float beside = medians[shell - 1] * medians[shell + 1]; beside > 0)
      smooth[shell] = std::sqrt(medians[shell] * std::sqrt(beside));
  }
  return smooth;
}

}  // namespace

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
  std::ranges::transform(whole, values.begin(),
                         [](std::int64_t sum) { return static_cast<float>(sum) / sum_unit; });
}

void WeightedSums::set_term(std::int64_t c, int function, Complex value) {
  of(c)[layout_.at(SumLayout::cosine, function)] = value.re;
  of(c)[layout_.at(SumLayout::sine, function)] = value.im;
}

void WeightedSums::add(const WeightedSums& other) {
  std::ranges::transform(values, other.values, values.begin(), std::plus());
}

void WeightedSums::scale(const std::vector<float>& factors) {
  std::vector<float> of_each(layout_.size(), 1);
  for (int function = 0; function < basis_->size(); ++function) {
    const float factor = factors[basis_->functions[function].shell];
    for (const auto sum : {SumLayout::cosine, SumLayout::sine}) of_each[layout_.at(sum, function)] = factor;
    for (const auto sum : {SumLayout::power, SumLayout::term_power})
      of_each[layout_.at(sum, function)] = factor * factor;
  }
  for (int shell = 0; shell < basis_->shells; ++shell) {
    of_each[layout_.at(SumLayout::weight, shell)] = factors[shell];
    of_each[layout_.at(SumLayout::squared_weight, shell)] = factors[shell] * factors[shell];
  }
  for (std::int64_t c = 0; c < classes(); ++c)
    std::ranges::transform(of(c), of_each, of(c).begin(), std::multiplies());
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

double WeightedSums::snr(std::int64_t c, int shell) const {
  const double weight = at(c, SumLayout::weight, shell);
  return weight > 0 ? powers(c, shell).common / weight / count(c) : 0;
}

double WeightedSums::unexplained(std::int64_t c, int shell, double share) const {
  const double weight = at(c, SumLayout::weight, shell);
  if (weight <= 0) return 0;
  const Powers sums = powers(c, shell);
  const double explained = sums.common * at(c, SumLayout::squared_weight, shell) / (weight * weight);
  return (sums.particles - share * explained) / weight;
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
  constexpr double least_snr = 0.5;
  constexpr double boldness = 2;  // RELION's T
  for (int shell = 0; shell < basis_->shells; ++shell) {
    double signal = 0;
    double weight = 0;
    double filled = 0;
    for (std::int64_t c = 0; c < classes(); ++c) {
      const double own_weight = at(c, SumLayout::weight, shell);
      const Powers sums = powers(c, shell);
      if (own_weight <= 0 || sums.numbers == 0) continue;
      signal += sums.common / sums.numbers / own_weight;
      weight += own_weight;
      ++filled;
    }
    if (filled == 0) continue;
    const double prior = boldness * std::max(signal, least_snr * filled) / weight;
    for (std::int64_t c = 0; c < classes(); ++c) {
      const auto factor = static_cast<float>(1 / (at(c, SumLayout::weight, shell) + 1 / prior));
      for (int function = basis_->shell_starts[shell]; function < basis_->shell_starts[shell + 1]; ++function)
        all[c * basis_->size() + function] = term(c, function) * factor;
    }
  }
  return all;
}

ClassModel::ClassModel(const DiscBasis& basis, std::vector<float> filter, float first_variance)
    : whitening(basis.shells, 1),
      trust(whitening),
      shift_variance(first_variance),
      basis_(basis),
      filter_(std::move(filter)) {}

void ClassModel::add(MiniBatch batch, WeightedSums sums) {
  if (std::ssize(batches) == batches_an_iteration) batches.erase(batches.begin());
  batches.push_back({batch, std::move(sums)});
}

WeightedSums ClassModel::total() const {
  WeightedSums all(basis_, batches.front().sums.classes());
  for (const Remembered& each : batches) all.add(each.sums);
  all.scale(trust);
  return all;
}

WeightedSums ClassModel::without(MiniBatch batch, std::int64_t runs) const {
  WeightedSums others(basis_, batches.front().sums.classes());
  for (const auto& [own, sums] : batches) {
    const std::int64_t ahead = ((own.first - batch.first) % runs + runs) % runs;
    const bool is_apart = ahead >= batch.last - batch.first && ahead + own.last - own.first <= runs;
    if (is_apart || own.first == own.last) others.add(sums);
  }
  others.scale(trust);
  std::optional<WeightedSums> all;
  for (std::int64_t c = 0; c < others.classes(); ++c) {
    const auto has_some = [&](const Remembered& each) { return each.sums.count(c) > 0; };
    if (others.count(c) >= 0.5 || std::ranges::none_of(batches, has_some)) continue;
    if (!all) all = total();
    std::ranges::copy(all->of(c), others.of(c).begin());
  }
  return others;
}

void ClassModel::choose_whitening(const WeightedSums& sums) {
  std::ranges::transform(whitening, excess_noise(sums), whitening.begin(),
                         [](float gain, float excess) { return gain / std::max(excess, 1e-6F); });
  // Where a filter has left nothing, rounding errors must not be raised to the level of the rest.
  most_gain_ = std::min(widest_range * std::ranges::min(whitening), 1000.0F);
  for (float& gain : whitening) gain = std::min(gain, most_gain_);
}

void ClassModel::flatten(const WeightedSums& sums) {
  std::vector<double> weights(basis_.shells);
  for (int shell = 0; shell < basis_.shells; ++shell) weights[shell] = sums.mean_weight(shell);
  const double level = std::ranges::max(weights) / 2;
  for (int shell = 0; weights[shell] < level; ++shell)
    whitening[shell] *= static_cast<float>(std::sqrt(level / std::max(weights[shell], level / widest_range)));
}

void ClassModel::update_trust(const WeightedSums& sums) {
  const std::vector<float> excess = excess_noise(sums);
  for (int shell = 0; shell < basis_.shells; ++shell) {
    if (excess[shell] > 0)
      trust[shell] = std::min(filter_[shell] / excess[shell], most_gain_ / whitening[shell]);
  }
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

std::vector<float> ClassModel::gains() const {
  std::vector<float> all(whitening.size());
  std::ranges::transform(filter_, whitening, all.begin(), std::multiplies());
  return all;
}

std::vector<float> ClassModel::noise() const {
  std::vector<float> all(whitening.size());
  for (std::size_t shell = 0; shell < all.size(); ++shell)
    all[shell] = 1 / (whitening[shell] * (filter_[shell] == 1 ? trust[shell] : 1));
  return all;
}

void ClassModel::save(Packer& to) const {
  to.put(whitening);
  to.put(trust);
  to.put(most_gain_);
  to.put(shift_variance);
  to.put(std::int64_t{std::ssize(batches)});
  for (const auto& [batch, sums] : batches) {
    to.put(batch);
    to.put(sums.values);
  }
}

void ClassModel::restore(Unpacker& from) {
  whitening = from.take<std::vector<float>>();
  trust = from.take<std::vector<float>>();
  most_gain_ = from.take<float>();
  shift_variance = from.take<float>();
  for (auto count = from.take<std::int64_t>(); count > 0; --count) {
    batches.push_back({from.take<MiniBatch>(), WeightedSums(basis_, 0)});
    batches.back().sums.values = from.take<std::vector<float>>();
  }
}

}  // namespace imgcache::detail
