#include "classify/learner.hpp"

#include <algorithm>
#include <cmath>

#include "classify/class_images.hpp"
#include "classify/moves.hpp"
#include "core/keyed_random.hpp"

namespace imgcache::detail {
namespace {

constexpr std::int64_t founders_of_a_class = 12;
/// The founders are blurred, and with their true weights they would all become one round blob.
constexpr float founding_sharpness = 8;

std::vector<float> squared_filter(const Preprocessor& preprocessor, const DiscGrid& grid) {
  std::vector<float> squares(grid.basis.shells);
  for (int shell = 0; shell < grid.basis.shells; ++shell)
    squares[shell] = static_cast<float>(std::pow(preprocessor.filter(grid.frequency(shell + 0.5)), 2));
  return squares;
}

/// Gives each reference the median power of all.
void equalise(std::vector<Complex>& references, const WeightedSums& sums) {
  const DiscBasis& basis = sums.basis();
  std::vector<std::pair<double, double>> powers(sums.classes(), {0, 1});
  for (int shell = 0; shell < basis.shells; ++shell) {
    const double weight = sums.mean_weight(shell);
    for (std::int64_t c = 0; c < sums.classes(); ++c) {
      for (int function = basis.shell_starts[shell]; function < basis.shell_starts[shell + 1]; ++function)
        powers[c].first += weight * squared(references[c * basis.size() + function]);
    }
  }
  const double usual = weighted_quantile(powers, 0.5);
  for (std::int64_t i = 0; i < std::ssize(references); ++i) {
    const double own = powers[i / basis.size()].first;
    if (own > 0 && usual > 0) references[i] = references[i] * static_cast<float>(std::sqrt(usual / own));
  }
}

}  // namespace

Learner::Learner(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                 const DiscGrid& grid, Plan plan)
    : context_(context),
      cohort_(cohort),
      grid_(grid),
      ctf_mode_(preprocessor.ctf_mode),
      plan_(std::move(plan)),
      schedule_(cohort.size(), plan_.classes, plan_.iterations, plan_.seed),
      model_(grid.basis, squared_filter(preprocessor, grid),
             static_cast<float>(std::pow(std::max(0.3 * grid.reach, 1.0), 2))),
      poses_(cohort.own.size(), {.of_class = -1}) {}

void Learner::compare_with(int shells) {
  if (!weights_ || weights_->band().sizes().shells != shells)
    weights_.emplace(context_, grid_, shells, ctf_mode_);
}

Mixture Learner::blank_mixture(std::int64_t classes) const {
  return {std::vector<Complex>(classes * grid_.basis.size()),
          std::vector<float>(classes),
          std::vector<int>(classes),
          model_.gains(),
          model_.trust,
          model_.shift_variance};
}

WeightedSums Learner::combined(std::vector<std::int64_t> sums) const {
  cohort_.share.ranks().sum(sums);
  return {grid_.basis, sums};
}

WeightedSums Learner::sum_as_they_lie(const std::vector<std::int64_t>& positions,
                                      const Mixture& blank) const {
  const std::int64_t classes = std::ssize(blank.log_priors);
  std::vector<std::pair<std::int64_t, int>> own;
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    if (cohort_.share.holds(positions[i]))
      own.emplace_back(positions[i] - cohort_.share.first(), i % classes);
  }
  std::ranges::sort(own);
  Visit visit;
  for (const auto& [position, c] : own) {
    visit.positions.push_back(position);
    visit.classes.push_back(c);
  }
  return combined(weights_->weigh(cohort_.own, visit, blank).sums);
}

std::vector<std::int64_t> Learner::first_usable(std::int64_t least) const {
  std::vector<std::int64_t> sample;
  for (std::int64_t run = 0; run < schedule_.runs() && std::ssize(sample) < least; ++run) {
    std::ranges::copy_if(schedule_.positions({run, run + 1}, 0, cohort_.size()), std::back_inserter(sample),
                         [&](std::int64_t position) { return cohort_.statuses[position] == Status::ok; });
  }
  return sample;
}

/// Takes all of the particles' power for noise, and returns those that it has looked at, in random order.
std::vector<std::int64_t> Learner::calibrate(std::int64_t least) {
  constexpr std::int64_t enough = 500;
  std::vector<std::int64_t> sample = first_usable(std::max(enough, least));
  std::ranges::sort(sample, {}, [&](std::int64_t position) { return KeyedRandom(plan_.seed, position)(); });
  compare_with(grid_.basis.shells);
  constexpr std::int64_t group = 25;  // so small that most have no junk
  const std::int64_t groups = divide_up(std::min(std::ssize(sample), enough), group);
  const auto without_pass_band = [&] {
    Mixture blank = blank_mixture(groups);
    blank.gains = model_.whitening;
    return sum_as_they_lie(sample, blank);
  };
  // Twice, as strong shells leak into their neighbours until they are weighted down.
  model_.choose_whitening(without_pass_band());
  model_.choose_whitening(without_pass_band());
  model_.flatten(without_pass_band());
  model_.update_trust(sum_as_they_lie(sample, blank_mixture(groups)));
  return sample;
}

void Learner::found() {
  const std::int64_t classes =
      plan_.classes + (schedule_.has_time_for_spares() ? spare_classes(plan_.classes) : 0);
  std::vector<std::int64_t> founders = calibrate(founders_of_a_class * classes);
  const std::int64_t each =
      std::clamp<std::int64_t>(std::ssize(founders) / classes / 2, 1, founders_of_a_class);
  founders.resize(std::min(std::ssize(founders), each * classes));
  model_.add({}, sum_as_they_lie(founders, blank_mixture(classes)));
}

void Learner::found(const PreparedParticles& references) {
  calibrate(0);
  Visit visit;
  for (int c = 0; c < references.size(); ++c) {
    visit.positions.push_back(c);
    visit.classes.push_back(c);
  }
  const PoseWeights plain(context_, grid_, grid_.basis.shells, CtfMode::none);
  WeightedSums sums(grid_.basis, plain.weigh(references, visit, blank_mixture(plan_.classes)).sums);
  // Each stands for a class's share of the particles.
  const auto members = static_cast<float>(divide_up(cohort_.size(), plan_.classes));
  for (float& value : sums.values) value *= members;
  model_.add({}, std::move(sums));
  has_given_references_ = true;
}

Mixture Learner::mixture_for(MiniBatch batch, std::int64_t iteration) const {
  const WeightedSums sums = model_.without(batch, schedule_.runs());
  Mixture mixture = blank_mixture(sums.classes());
  mixture.references = fade_solvent(context_, grid_.basis, weights_->band(), sums.references());
  mixture.mirror = plan_.mirror;
  if (!favoured_.empty()) mixture.favoured = favoured_;
  for (std::int64_t c = 0; c < sums.classes(); ++c) mixture.log_priors[c] = sums.count(c) > 0 ? 0 : -1e30F;
  if (schedule_.is_founding(iteration) || has_given_references_) {
    equalise(mixture.references, sums);
    // Empty ice needs a class from the start, or it would stay with the faintest molecules.
    if (sums.classes() > plan_.classes)
      std::fill(mixture.references.end() - grid_.basis.size(), mixture.references.end(), Complex{0, 0});
    mixture.sharpness = founding_sharpness;
    mixture.shift_variance /= 4;
    return mixture;
  }
  // A class that shrinks for a while must be able to win its particles back, so each has a part of all.
  double all = 0;
  for (std::int64_t c = 0; c < sums.classes(); ++c) all += sums.count(c);
  const double common = all / static_cast<double>(sums.classes()) * 5 + 1;
  for (std::int64_t c = 0; c < sums.classes(); ++c)
    mixture.log_priors[c] += static_cast<float>(std::log(sums.count(c) + common));
  return mixture;
}

Visit Learner::visit_of(MiniBatch batch, std::int64_t occasion) const {
  const std::uint64_t key = KeyedRandom(plan_.seed, ~occasion)();
  Visit visit;
  for (const std::int64_t position :
       schedule_.positions(batch, cohort_.share.first(), cohort_.share.last())) {
    if (cohort_.statuses[position] != Status::ok) continue;
    visit.positions.push_back(position - cohort_.share.first());
    visit.draws.push_back(static_cast<float>(KeyedRandom(key, position).uniform(0, 1)));
  }
  return visit;
}

std::int64_t Learner::size_of(MiniBatch batch) const {
  return std::ssize(schedule_.positions(batch, 0, cohort_.size()));
}

std::int64_t Learner::work_before(std::int64_t iteration) const {
  std::int64_t work = 0;
  for (std::int64_t earlier = 0; earlier < (iteration < 0 ? plan_.iterations : iteration); ++earlier) {
    for (const MiniBatch batch : schedule_.batches(earlier)) {
      work += size_of(batch);
      if (earlier + 1 == plan_.iterations) work += folds * size_of(schedule_.sample_of(batch));
    }
  }
  return work;
}

void Learner::iterate(std::int64_t iteration) {
  compare_with(schedule_.shells(iteration, grid_.basis.shells));
  const bool is_last = iteration + 1 == plan_.iterations;
  if (iteration > 0 && !has_given_references_) {
    const std::vector<ClassShape> now = shapes();
    centre(now);
    if (schedule_.has_moves(iteration)) move(now);
    if (is_last) std::ranges::transform(now, std::back_inserter(favoured_), &ClassShape::is_typical);
  }
  std::optional<WeightedSums> latest;
  for (const MiniBatch batch : schedule_.batches(iteration)) {
    const Visit visit = visit_of(batch, iteration);
    Weighted weighted = weights_->weigh(cohort_.own, visit, mixture_for(batch, iteration));
    for (std::size_t i = 0; i < visit.positions.size(); ++i) poses_[visit.positions[i]] = weighted.poses[i];
    model_.add(batch, combined(std::move(weighted.sums)));
    const WeightedSums& added = model_.batches.back().sums;
    if (!latest) latest.emplace(grid_.basis, added.classes());
    latest->add(added);
    plan_.advance(size_of(batch));
  }
  has_given_references_ = false;
  if (!latest || schedule_.is_founding(iteration) || is_last) return;
  model_.update_trust(*latest);
  model_.update_shifts(*latest);
}

std::vector<ClassShape> Learner::shapes() const {
  const WeightedSums sums = model_.total();
  const DiscBand& band = weights_->band();
  const std::vector<float> pixels =
      to_pixels(context_, grid_.basis, band, fade_solvent(context_, grid_.basis, band, sums.references()));
  // Cards of two kinds might round differently, and the ranks would then choose differently.
  return cohort_.share.broadcast(shapes_of(sums, pixels));
}

void Learner::move(const std::vector<ClassShape>& shapes) {
  const auto misfits = [&](const std::vector<std::int64_t>& chosen) {
    return misfits_of(model_.total(), chosen, plan_.mirror);
  };
  for (const auto [freed, split] : cohort_.share.broadcast(choose_moves(shapes, misfits, plan_.classes))) {
    // The mini-batches take turns, so the two halves differ by their noise.
    for (std::size_t turn = 0; ClassModel::Remembered & each : model_.batches) {
      std::ranges::fill(each.sums.of(freed), 0.0F);
      if (split >= 0 && turn++ % 2 == 1) std::ranges::swap_ranges(each.sums.of(freed), each.sums.of(split));
    }
  }
}

/// By whole steps of the grid, which blurs nothing. Junk is left, as an edge of carbon would come to look
/// like a molecule.
void Learner::centre(const std::vector<ClassShape>& shapes) {
  const DiscBasis& basis = grid_.basis;
  const auto steps = [&](float diameters) {
    // A little more than half a step, so that a class does not go to and fro.
    const double offset = diameters * 2 * basis.radius;
    return std::clamp(static_cast<int>(offset + std::copysign(0.4, offset)), -grid_.reach, grid_.reach);
  };
  std::vector<std::pair<std::int64_t, GridPoint>> moved;
  std::vector<Complex> terms;
  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) {
    const GridPoint by{steps(shapes[c].centre.re), steps(shapes[c].centre.im)};
    if ((by.x == 0 && by.y == 0) || shapes[c].centred_distance >= farthest_typical) continue;
    moved.emplace_back(c, by);
    for (const ClassModel::Remembered& each : model_.batches) {
      for (int function = 0; function < basis.size(); ++function)
        terms.push_back(each.sums.term(c, function));
    }
  }
  if (moved.empty()) return;

  const std::vector<float> before = to_pixels(context_, basis, weights_->band(), terms);
  std::vector<float> after(before.size());
  const Pixels images{before.data(), {basis.side(), basis.side(), 1}};
  for (std::int64_t i = 0; i < std::ssize(after); ++i) {
    const std::int64_t image = i / images.shape.size();
    const GridPoint by = moved[image / model_.batches.size()].second;
    const auto within = static_cast<int>(i % images.shape.size());
    after[i] = pixel_or_zero(images, image, within % basis.side() + by.x, within / basis.side() + by.y);
  }
  terms = cohort_.share.broadcast(to_coefficients(context_, basis, weights_->band(), after));
  auto next = terms.begin();
  for (const auto& [c, by] : moved) {
    for (ClassModel::Remembered& each : model_.batches) {
      for (int function = 0; function < basis.size(); ++function, ++next) {
        if (each.sums.at(c, SumLayout::term_power, function) > 0) each.sums.set_term(c, function, *next);
      }
    }
  }
}

}  // namespace imgcache::detail
