#include "align/pose_search.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "align/grid.hpp"
#include "align/refine.hpp"
#include "core/angles.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// The pose that undoes a particle's offset from the box centre.
Pose pose_from_offset(double alpha, double x, double y, bool mirror) {
  const auto [cos, sin] = cos_sin_degrees(alpha);
  return {wrap_degrees(alpha), -(cos * x + sin * y), sin * x - cos * y, mirror};
}

/// The best candidate of each of the `top` best references.
void rank(std::span<Candidate> candidates, Status status, Int3 known, std::int64_t top,
          std::vector<Alignment>& ranking) {
  ranking.clear();
  const auto end = std::partition(candidates.begin(), candidates.end(),
                                  [](const Candidate& c) { return c.value > dropped; });
  std::sort(candidates.begin(), end, [](const Candidate& a, const Candidate& b) {
    return std::tuple(-a.value, a.reference, a.mirror, a.angle) <
           std::tuple(-b.value, b.reference, b.mirror, b.angle);
  });
  for (auto next = candidates.begin(); next != end && std::ssize(ranking) < top; ++next) {
    if (std::any_of(ranking.begin(), ranking.end(),
                    [&](const Alignment& a) { return a.reference == next->reference; }))
      continue;
    ranking.push_back({next->reference,
                       pose_from_offset(next->angle * 180.0 / std::numbers::pi, known.x + double{next->x},
                                        known.y + double{next->y}, next->mirror != 0),
                       std::clamp(next->value, -1.0F, 1.0F)});
  }
  if (ranking.empty()) ranking.push_back({.status = status == Status::ok ? Status::blank : status});
}

}  // namespace

std::int64_t shift_limit(const AlignOptions& options, Shape shape) {
  return options.max_shift.value_or(std::min(shape.nx, shape.ny) /
                                    (options.method == AlignMethod::footprint ? 4 : 8));
}

PoseSearch::PoseSearch(Context& context, const Preprocessor& preprocessor, NoiseModel noise, Stack references,
                       const AlignOptions& options)
    : context_(context),
      preprocessor_(preprocessor),
      noise_(std::move(noise)),
      references_(std::move(references)),
      options_(options) {
  budget_plan_.run(
      context_, [this] { prepare(); }, [] {});
}

void PoseSearch::prepare() {
  plan_.reset();
  blocks_.clear();
  footprints_.clear();
  constexpr std::int64_t most = 256;  // enough that the particles' rings, made for each block, cost little
  const std::int64_t limit = std::clamp<std::int64_t>(
      items_within(context_, Share::tables, ReferenceBlock::bytes_for_each(preprocessor_)), 1, most);
  const std::int64_t total = references_.size();
  const std::int64_t size = divide_up(total, divide_up(total, limit));
  for (std::int64_t first = 0; first < total; first += size) {
    const Stack part = references_.slice(first, std::min(first + size, total));
    blocks_.emplace_back(context_, part, first, preprocessor_);
    if (options_.method == AlignMethod::footprint)
      footprints_.push_back(FootprintRings::of_references(context_, part, preprocessor_));
  }
  if (const std::vector<Status> all = statuses(); std::find(all.begin(), all.end(), Status::ok) == all.end())
    throw InvalidArgument("every reference is blank or not finite");
  plan_.emplace(context_, preprocessor_, noise_, blocks_, shift_limit(options_, preprocessor_.shape),
                options_.mirror, options_.exact);
}

std::vector<Status> PoseSearch::statuses() const {
  std::vector<Status> all;
  for (const ReferenceBlock& block : blocks_)
    all.insert(all.end(), block.statuses.begin(), block.statuses.end());
  return all;
}

void PoseSearch::run(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
                     const Progress& progress, const std::function<void(std::span<const Alignment>)>& take) {
  std::int64_t done = 0;
  budget_plan_.run(
      context_, [this] { prepare(); }, [&] { run_batches(particles, terms, top, progress, take, done); });
}

void PoseSearch::run_batches(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
                             const Progress& progress,
                             const std::function<void(std::span<const Alignment>)>& take,
                             std::int64_t& done) {
  const SearchPlan& plan = *plan_;
  const ParticleBlock::Sizes sizes{preprocessor_.shape, plan.bands.back().frequencies, references_.size(),
                                   candidates_for(plan, references_.size(), top)};
  // The CPU needs enough particles in a step to make up for the grid's tables.
  const std::int64_t bytes = sizes.bytes() + 2 * spectrum_bytes(sizes.shape);
  // Not so many that one transform of them all keeps a thread deaf to an Interruption.
  const std::int64_t for_a_thread = std::clamp<std::int64_t>(192_MiB / bytes, 1, 32);
  const std::int64_t for_tables = std::min(for_a_thread * state_of(context_).executor.workers->threads(),
                                           items_within(context_, Share::batch, bytes));
  const std::int64_t limit = std::max(batch_limit(context_, bytes), for_tables);
  const std::int64_t start = done;
  std::vector<Alignment> ranking;
  for_each_batch(context_, particles.slice(start, particles.size()), nullptr, limit, [&](const Batch& batch) {
    const std::int64_t first = start + batch.position;
    const std::int64_t count = batch.images.count;
    if (first + count <= done) return;  // a batch that failed after its results were given
    const ParticleBlock block(context_, batch.images, terms.subspan(first, count), preprocessor_, plan,
                              sizes);
    std::optional<FootprintRings> footprints;
    if (!footprints_.empty()) footprints = FootprintRings::of_particles(context_, block, preprocessor_, plan);
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      if (footprints)
        footprints->find_angles(context_, footprints_[i], blocks_[i].first, plan.mirrors, block);
      search_grid(context_, plan, block, blocks_[i], footprints.has_value());
    }
    Refined refined = refine(context_, plan, preprocessor_.mask, block, blocks_, top);
    for (std::int64_t i = done - first; i < count; ++i, ++done) {
      rank(std::span(refined.candidates).subspan(i * sizes.candidates, sizes.candidates),
           refined.levels[i].status, terms[done].offset, top, ranking);
      take(ranking);
    }
    if (progress) progress(done);
  });
}

}  // namespace imgcache::detail
