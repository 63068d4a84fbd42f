#include "correlation/search.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>

#include "common/batches.hpp"
#include "correlation/highest.cuh"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr std::int64_t aligned_floats(std::int64_t bytes) {
  return Step::aligned(bytes) / bytes_of<float>(1);
}

struct KeepBest {
  const Summit* summits;
  Best* images;
  const Best* references;
  int reference_count;
  std::int64_t first_reference;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Summit* const own = summits + image * reference_count;
    Highest highest;
    for (int i = team.rank(); i < reference_count; i += Team::size) {
      if (references[i].status == Status::ok) highest.offer(own[i].value, i);
    }
    highest = team.reduce(highest, Highest::Combine());
    Highest nearest;
    for (int i = team.rank(); i < reference_count; i += Team::size) {
      if (references[i].status == Status::ok && own[i].value >= highest.value - own[i].rounding)
        nearest.offer(-remoteness(own[i].shift()), i);
    }
    const std::int64_t winner = team.reduce(nearest, Highest::Combine()).index;
    Best& best = images[image];
    if (team.rank() == 0 && best.status == Status::ok && winner >= 0 &&
        own[winner].is_better_than(best.summit))
      best = {Status::ok, first_reference + winner, own[winner]};
  }
};

struct WriteScore {
  const Summit* summits;
  const Best* images;
  const Best* references;
  float* scores;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const bool usable = images[site.image].status == Status::ok && references[site.x].status == Status::ok;
    scores[site.flat] = usable ? std::min(std::max(summits[site.flat].value, -1.0F), 1.0F) : NAN;
  }
};

struct WriteMatch {
  const Best* images;
  Match* matches;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Best& best = images[site.flat];
    const float score = std::min(std::max(best.summit.value, -1.0F), 1.0F);
    matches[site.flat] = best.status == Status::ok
                             ? Match{best.reference, best.shift[0], best.shift[1], best.shift[2], score}
                             : Match{-1, 0, 0, 0, 0, best.status};
  }
};

std::vector<Match> read_matches(Context& context, const Prepared& block) {
  Step step(context);
  const auto memory = step.read(block.memory);
  const auto matches = step.scratch<Match>(block.count);
  step.begin();
  for_each(step.executor(), {block.count}, 1, WriteMatch{block.at(memory.get()).best, matches.get()});
  return step.download(matches.get(), block.count);
}

template <class Use>
void prepare_all(Context& context, const Stack& stack, const Comparison& comparison, Use use) {
  const Prepared::Sizes sizes = comparison.sizes();
  const std::int64_t limit = batch_limit(context, std::max(comparison.bytes_to_prepare(), 2 * sizes.bytes()));
  for_each_batch(context, stack, nullptr, limit, [&](const Batch& batch) {
    const Prepared block(context, batch.position, batch.images.count, sizes);
    comparison.prepare(batch.images, block);
    use(block);
  });
}

}  // namespace

Prepared::Prepared(Context& context, std::int64_t first_position, std::int64_t images, Sizes sizes)
    : position(first_position),
      count(images),
      sizes_(sizes),
      spectra_at_(aligned_floats(bytes_of<Best>(images))),
      extra_at_(spectra_at_ + aligned_floats(bytes_of<float>(images * sizes.spectrum))) {
  memory = new_piece(state_of(context).store, {extra_at_ + images * sizes.extra}, Domain::real, 1);
}

namespace {

std::vector<Match> search_once(Context& context, const Stack& images, const Stack& references,
                               const Comparison& comparison, const Progress& progress) {
  std::vector<Prepared> blocks;
  prepare_all(context, references, comparison, [&](const Prepared& block) {
    const std::vector<Match> records = read_matches(context, block);
    if (std::ranges::count(records, Status::ok, &Match::status) > 0) blocks.push_back(block);
  });
  if (blocks.empty()) {
    throw InvalidArgument(references.empty() ? "there are no references"
                                             : "every reference is blank or not finite");
  }

  const std::int64_t pair_limit = batch_limit(context, comparison.bytes_to_compare());
  std::vector<Match> results;
  prepare_all(context, images, comparison, [&](const Prepared& block) {
    for (const Prepared& reference_block : blocks) {
      in_batches(context, reference_block.count, pair_limit,
                 [&](std::int64_t first_reference, std::int64_t reference_count) {
                   in_batches(context, block.count, pair_limit / reference_count,
                              [&](std::int64_t first, std::int64_t count) {
                                comparison.compare({block, first, count},
                                                   {reference_block, first_reference, reference_count});
                                if (progress) progress(block.position);  // a chance to stop
                              });
                 });
      // Now, as a later block may push this one out of the cache.
      in_batches(context, 1, 1,
                 [&](std::int64_t, std::int64_t) { comparison.refine(block, reference_block); });
    }
    results.resize(block.position);
    std::vector<Match> found = read_matches(context, block);
    if (results.empty()) {
      results = std::move(found);
    } else {
      results.insert(results.end(), found.begin(), found.end());
    }
    if (progress) progress(block.position + block.count);
  });
  return results;
}

}  // namespace

std::vector<Match> search(Context& context, const Stack& images, const Stack& references,
                          const Comparison& comparison, const Progress& progress) {
  // References that were prepared before the budget shrank may be in blocks that no longer fit.
  while (true) {
    const std::int64_t budget = usable_budget(context);
    try {
      return search_once(context, images, references, comparison, progress);
    } catch (const CacheFull&) {
      if (usable_budget(context) >= budget) throw;
    } catch (const OutOfMemory&) {
      if (usable_budget(context) >= budget) throw;
    }
  }
}

void keep_best(const Executor& executor, const Summit* summits, Best* images, std::int64_t image_count,
               const Best* references, const PreparedRange& reference_range) {
  for_each_team<128>(executor, image_count, reference_range.count,
                     KeepBest{summits, images, references, static_cast<int>(reference_range.count),
                              reference_range.block.position + reference_range.first});
}

void write_scores(const Executor& executor, const Summit* summits, const Best* images,
                  std::int64_t image_count, const Best* references, std::int64_t reference_count,
                  float* scores) {
  for_each(executor, {reference_count}, image_count, WriteScore{summits, images, references, scores});
}

}  // namespace imgcache::detail
