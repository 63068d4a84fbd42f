#include "peaks/prepared.hpp"

#include <algorithm>

#include "common/highest.cuh"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr std::int64_t aligned_floats(std::int64_t bytes) {
  return Step::aligned(bytes) / bytes_of<float>(1);
}

struct KeepBest {
  const Maximum* maxima;
  Best* images;
  const Best* references;
  int reference_count;
  std::int64_t first_reference;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Maximum* const own = maxima + image * reference_count;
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
        own[winner].is_better_than(best.maximum))
      best = {Status::ok, first_reference + winner, own[winner]};
  }
};

struct WriteScore {
  const Maximum* maxima;
  const Best* images;
  const Best* references;
  float* scores;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const bool usable = images[site.image].status == Status::ok && references[site.x].status == Status::ok;
    scores[site.flat] = usable ? std::min(std::max(maxima[site.flat].value, -1.0F), 1.0F) : NAN;
  }
};

struct WriteMatch {
  const Best* images;
  Match* matches;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Best& best = images[site.flat];
    const float score = std::min(std::max(best.maximum.value, -1.0F), 1.0F);
    matches[site.flat] = best.status == Status::ok
                             ? Match{best.reference, best.shift[0], best.shift[1], best.shift[2], score}
                             : Match{-1, 0, 0, 0, 0, best.status};
  }
};

struct StartBest {
  const Levels* levels;
  Best* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = {levels[site.flat].status, -1, {0, 0, 0, -INFINITY}};
  }
};

}  // namespace

Prepared::Prepared(Context& context, std::int64_t first_position, std::int64_t images, Sizes sizes)
    : position(first_position),
      count(images),
      sizes_(sizes),
      spectra_at_(aligned_floats(bytes_of<Best>(images))),
      extra_at_(spectra_at_ + aligned_floats(bytes_of<float>(images * sizes.spectrum))),
      packed_at_(extra_at_ + divide_up(images * sizes.extra, 64) * 64) {
  memory = new_piece(state_of(context).store, {packed_at_ + images * sizes.packed}, Domain::real, 1);
}

void start_best(const Executor& executor, const Levels* levels, std::int64_t count, Best* to) {
  for_each(executor, {count}, 1, StartBest{levels, to});
}

std::vector<Match> read_matches(Context& context, const Prepared& block) {
  Step step(context);
  const auto memory = step.read(block.memory);
  const auto matches = step.scratch<Match>(block.count);
  step.begin();
  for_each(step.executor(), {block.count}, 1, WriteMatch{block.at(memory.get()).best, matches.get()});
  return step.download(matches.get(), block.count);
}

void keep_best(const Executor& executor, const Maximum* maxima, Best* images, std::int64_t image_count,
               const Best* references, const PreparedRange& reference_range) {
  for_each_team<128>(executor, image_count, reference_range.count,
                     KeepBest{maxima, images, references, static_cast<int>(reference_range.count),
                              reference_range.block.position + reference_range.first});
}

void write_scores(const Executor& executor, const Maximum* maxima, const Best* images,
                  std::int64_t image_count, const Best* references, std::int64_t reference_count,
                  float* scores) {
  for_each(executor, {reference_count}, image_count, WriteScore{maxima, images, references, scores});
}

}  // namespace imgcache::detail
