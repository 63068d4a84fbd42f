#include "align/scaled_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "align/rescale.hpp"

namespace imgcache::detail {
namespace {

/// Rounding to it moves a point 100 pixels from the centre by a quarter of a pixel at most.
constexpr double ratio_of_a_step = 1.005;

std::int64_t step_of(const ParticleTerms& terms) {
  return terms.pixel_ratio == 1 ? 0 : std::lround(std::log(terms.pixel_ratio) / std::log(ratio_of_a_step));
}

}  // namespace

ScaledSearch::ScaledSearch(Context& context, const Preprocessor& preprocessor, NoiseModel noise,
                           Stack references, std::vector<double> magnifications, AlignOptions options)
    : context_(context),
      preprocessor_(preprocessor),
      noise_(std::move(noise)),
      references_(std::move(references)),
      magnifications_(std::move(magnifications)),
      options_(std::move(options)) {
  search_for(0);
}

PoseSearch& ScaledSearch::search_for(std::int64_t step) {
  if (const auto found = searches_.find(step); found != searches_.end()) return found->second;
  const double ratio = std::pow(ratio_of_a_step, static_cast<double>(step));
  std::vector<double> magnifications = magnifications_;
  for (double& magnification : magnifications) magnification /= ratio;
  return searches_
      .try_emplace(step, context_, preprocessor_.for_pixel_ratio(ratio), noise_,
                   rescale(context_, references_, preprocessor_.shape, magnifications), options_)
      .first->second;
}

void ScaledSearch::run(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
                       const Progress& progress,
                       const std::function<void(std::span<const Alignment>)>& take) {
  if (std::ranges::all_of(terms, [](const ParticleTerms& own) { return step_of(own) == 0; }))
    return search_for(0).run(particles, terms, top, progress, take);
  particles.for_each_batch([&](const Stack& batch, std::int64_t position) {
    const Progress report = [&](std::int64_t done) {
      if (progress) progress(position + done);
    };
    for (const auto& ranking : rank_mixed(batch, terms.subspan(position, batch.size()), top, report))
      take(ranking);
    report(batch.size());
  });
}

/// Each search runs from the first to the last of its own particles, and the others' results are discarded.
std::vector<std::vector<Alignment>> ScaledSearch::rank_mixed(const Stack& batch,
                                                             std::span<const ParticleTerms> terms,
                                                             std::int64_t top, const Progress& progress) {
  std::map<std::int64_t, std::vector<std::int64_t>> groups;
  for (std::int64_t position = 0; const ParticleTerms& own : terms)
    groups[step_of(own)].push_back(position++);

  std::vector<std::vector<Alignment>> rankings(batch.size());
  std::int64_t done = 0;
  for (const auto& [step, members] : groups) {
    std::int64_t position = members.front();
    const Stack range = batch.slice(position, members.back() + 1);
    auto wanted = members.begin();
    search_for(step).run(
        range, terms.subspan(position, range.size()), top, [&](std::int64_t /*in_range*/) { progress(done); },
        [&](std::span<const Alignment> ranking) {
          if (position++ != *wanted) return;
          rankings[*wanted++].assign(ranking.begin(), ranking.end());
          ++done;
        });
  }
  return rankings;
}

}  // namespace imgcache::detail
