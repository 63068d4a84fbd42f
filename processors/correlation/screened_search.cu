#include "correlation/screened_search.hpp"

#include "correlation/highest.cuh"
#include "correlation/shift_search.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

/// Lists each image's references that may be its best, in their order.
struct Shortlist {
  const float* estimates;
  int parts;
  const Best* images;
  const Best* references;
  int image_count;
  int reference_count;
  int* chosen;  ///< [round][image]
  int* counts;

  __device__ float estimate(std::int64_t image, int reference) const {
    float highest = -INFINITY;
    if (reference >= reference_count || references[reference].status != Status::ok) return highest;
    for (int part = 0; part < parts; ++part)
      highest = fmaxf(highest, estimates[(image * reference_count + reference) * parts + part]);
    return highest;
  }

  __device__ void operator()(BlockTeam<32> team, std::int64_t image) const {
    Highest highest{images[image].summit.value, 0};  // of the references before these
    for (int i = team.rank(); i < reference_count; i += 32) highest.offer(estimate(image, i), i);
    const float cut_off = Screen::cut_off(team.reduce(highest, Highest::Combine()).value);
    int count = 0;
    for (int first = 0; first < reference_count && images[image].status == Status::ok; first += 32) {
      const bool stays = estimate(image, first + team.rank()) > cut_off;
      const unsigned staying = __ballot_sync(~0U, stays);
      if (stays)
        chosen[std::int64_t{count + __popc(staying & ((1U << team.rank()) - 1))} * image_count + image] =
            first + team.rank();
      count += __popc(staying);
    }
    for (int i = count + team.rank(); i < reference_count; i += 32)
      chosen[std::int64_t{i} * image_count + image] = -1;
    if (team.rank() == 0) counts[image] = count;
  }
};

struct KeepChosen {
  const int* chosen;
  const Summit* summits;
  std::int64_t first_reference;
  Best* images;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Best& best = images[site.flat];
    if (chosen[site.flat] >= 0 && summits[site.flat].is_better_than(best.summit))
      best = {Status::ok, first_reference + chosen[site.flat], summits[site.flat]};
  }
};

}  // namespace

void compare_screened(Context& context, const Screen& screen, std::optional<std::int64_t> max_shift,
                      const PreparedRange& images, const PreparedRange& references) {
  const auto image_count = static_cast<int>(images.count);
  const auto reference_count = static_cast<int>(references.count);
  Step step(context);
  const auto image_memory = step.modify(images.block.memory);
  const auto reference_memory = step.read(references.block.memory);
  const auto tables = step.scratch<char>(screen.table_bytes());
  const auto estimates = step.scratch<float>(images.count * references.count * screen.parts());
  const auto chosen = step.scratch<int>(images.count * references.count);
  const auto counts = step.scratch<int>(images.count);
  const ShiftSearch shifts(step, {screen.shape.x, screen.shape.y}, max_shift, images.count);
  step.begin();

  const Executor& executor = step.executor();
  const auto own = images.block.at(image_memory.get(), images.first);
  const auto others = references.block.at(reference_memory.get(), references.first);
  screen.estimate(executor, own.extra, image_count, others.extra, reference_count, tables.get(),
                  estimates.get());
  const Shortlist shortlist{estimates.get(), screen.parts(),  own.best,     others.best,
                            image_count,     reference_count, chosen.get(), counts.get()};
  launch(executor, for_each_team_kernel<32, Shortlist>, image_count, 32, 0, shortlist);
  const std::vector<int> lengths = step.download(counts.get(), images.count);
  const int rounds = *std::max_element(lengths.begin(), lengths.end());
  for (std::int64_t round = 0; round < rounds; ++round) {
    const int* const partners = chosen.get() + round * image_count;
    const Summit* summits = shifts.run({own.spectra, others.spectra, 1, partners});
    for_each(executor, {images.count}, 1,
             KeepChosen{partners, summits, references.block.position + references.first, own.best});
  }
}

}  // namespace imgcache::detail
