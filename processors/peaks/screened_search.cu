#include "peaks/screened_search.hpp"

#include "common/highest.cuh"
#include "device/launch.cuh"
#include "peaks/shift_search.hpp"

namespace imgcache::detail {
namespace {

/// Lists each image's references that may be its best, in their order.
struct Shortlist {
  const float* estimates;
  int parts;
  const Best* images;
  const Best* references;
  int reference_count;
  int* chosen;  ///< a row of reference_count for each image
  int* counts;

  __device__ float estimate(std::int64_t image, int reference) const {
    float highest = -INFINITY;
    if (reference >= reference_count || references[reference].status != Status::ok) return highest;
    for (int part = 0; part < parts; ++part)
      highest = fmaxf(highest, estimates[(image * reference_count + reference) * parts + part]);
    return highest;
  }

  __device__ void operator()(BlockTeam<32> team, std::int64_t image) const {
    Highest highest{images[image].maximum.value, 0};  // of the references before these
    for (int i = team.rank(); i < reference_count; i += 32) highest.offer(estimate(image, i), i);
    const float cut_off = Screen::cut_off(team.reduce(highest, Highest::Combine()).value);
    int count = 0;
    for (int first = 0; first < reference_count && images[image].status == Status::ok; first += 32) {
      const bool stays = estimate(image, first + team.rank()) > cut_off;
      const unsigned staying = __ballot_sync(~0U, stays);
      const int place = count + __popc(staying & ((1U << team.rank()) - 1));
      if (stays) chosen[image * reference_count + place] = first + team.rank();
      count += __popc(staying);
    }
    if (team.rank() == 0) counts[image] = count;
  }
};

/// Turns each count into the sum of those before it, and adds the sum of all.
struct Accumulate {
  static constexpr int threads = 256;
  int* counts;
  int size;

  __device__ void operator()(BlockTeam<threads> team, std::int64_t /*block*/) const {
    __shared__ int sums[threads];
    const int run = (size + threads - 1) / threads;
    const int first = min(team.rank() * run, size);
    const int last = min(first + run, size);
    int sum = 0;
    for (int i = first; i < last; ++i) sum += counts[i];
    sums[team.rank()] = sum;
    team.synchronize();
    int before = 0;
    for (int i = 0; i < team.rank(); ++i) before += sums[i];
    for (int i = first; i < last; ++i) {
      const int count = counts[i];
      counts[i] = before;
      before += count;
    }
    if (team.rank() == threads - 1) counts[size] = before;
  }
};

/// Joins the shortlists, so that one long list does not cost every image as many searches.
struct ListPairs {
  const int* chosen;
  const int* starts;
  int reference_count;
  int* pairs;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto row = static_cast<int>(site.flat) * reference_count;
    for (int i = starts[site.flat]; i < starts[site.flat + 1]; ++i)
      pairs[i] = row + chosen[row + i - starts[site.flat]];
  }
};

struct KeepChosen {
  ListPairs list;
  int first;  ///< of the pairs that were searched
  int last;
  const Maximum* maxima;
  std::int64_t first_reference;
  Best* images;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Best& best = images[site.flat];
    const int end = std::min(list.starts[site.flat + 1], last);
    for (int i = std::max(list.starts[site.flat], first); i < end; ++i) {
      if (maxima[i - first].is_better_than(best.maximum))
        best = {Status::ok, first_reference + list.pairs[i] % list.reference_count, maxima[i - first]};
    }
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
  const auto counts = step.scratch<int>(images.count + 1);
  const ShiftSearch shifts(step, {screen.shape.x, screen.shape.y}, max_shift, images.count);
  step.begin();

  const Executor& executor = step.executor();
  const auto own = images.block.at(image_memory.get(), images.first);
  const auto others = references.block.at(reference_memory.get(), references.first);
  screen.estimate(executor, own.packed, image_count, others.packed, reference_count, tables.get(),
                  estimates.get());
  const Shortlist shortlist{estimates.get(), screen.parts(), own.best,    others.best,
                            reference_count, chosen.get(),   counts.get()};
  launch(executor, for_each_team_kernel<32, Shortlist>, image_count, 32, 0, shortlist);
  launch(executor, for_each_team_kernel<Accumulate::threads, Accumulate>, 1, Accumulate::threads, 0,
         Accumulate{counts.get(), image_count});
  // The estimates have served, and have the room.
  const ListPairs list{chosen.get(), counts.get(), reference_count, reinterpret_cast<int*>(estimates.get())};
  for_each(executor, {images.count}, 1, list);
  const int total = step.download(counts.get() + image_count, 1)[0];
  for (int first = 0; first < total; first += image_count) {
    const int count = std::min(image_count, total - first);
    const Maximum* maxima =
        shifts.run({own.spectra, others.spectra, reference_count, list.pairs + first}, count);
    for_each(executor, {images.count}, 1,
             KeepChosen{list, first, first + count, maxima, references.block.position + references.first,
                        own.best});
  }
}

}  // namespace imgcache::detail
