#include "classify/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/keyed_random.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {

std::int64_t Schedule::run_size(std::int64_t particles) {
  return std::clamp<std::int64_t>(particles / 256, 1, 512);
}

Schedule::Schedule(std::int64_t particles, std::int64_t classes, std::int64_t iterations, std::uint64_t seed)
    : particles_(particles),
      classes_(classes),
      order_(divide_up(particles, run_size(particles))),
      starts_(iterations + 1) {
  // By the golden ratio, any few runs in a row are spread over the stack, and so over micrographs and ranks.
  const double start = KeyedRandom(seed, 0).uniform(0, 1);
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](std::int64_t run) {
    return std::fmod(start + static_cast<double>(run) * (std::numbers::phi - 1), 1.0);
  });

  constexpr double first_of_a_class = 200;
  constexpr double last_of_a_class = 500;
  constexpr std::int64_t fewest_classes = 20;  // a small job can afford more for each
  for (std::int64_t iteration = 0; iteration < iterations; ++iteration) {
    const double wanted = first_of_a_class *
                          std::pow(last_of_a_class / first_of_a_class, share_done(iteration)) *
                          static_cast<double>(std::max(classes, fewest_classes));
    const std::int64_t some = std::min(divide_up(std::llround(wanted), run_size(particles)), runs());
    starts_[iteration + 1] = starts_[iteration] + (iteration + 1 == iterations ? runs() : some);
  }
}

std::vector<MiniBatch> Schedule::batches(std::int64_t iteration) const {
  const std::int64_t first = starts_[iteration];
  const std::int64_t size = starts_[iteration + 1] - first;
  const std::int64_t count = std::min(size, batches_an_iteration);
  std::vector<MiniBatch> all(count);
  for (std::int64_t i = 0; i < count; ++i)
    all[i] = {first + size * i / count, first + size * (i + 1) / count};
  return all;
}

MiniBatch Schedule::sample_of(MiniBatch batch) const {
  constexpr std::int64_t enough_of_a_class = 600;
  const std::int64_t most =
      divide_up(enough_of_a_class * classes_, batches_an_iteration * run_size(particles_));
  return {batch.first, std::min(batch.last, batch.first + most)};
}

std::vector<std::int64_t> Schedule::positions(MiniBatch batch, std::int64_t first, std::int64_t last) const {
  const std::int64_t size = run_size(particles_);
  std::vector<std::int64_t> all;
  for (std::int64_t run = batch.first; run < batch.last; ++run) {
    const std::int64_t start = order_[run % runs()] * size;
    for (std::int64_t position = std::max(start, first); position < std::min(start + size, last); ++position)
      all.push_back(position);
  }
  return all;
}

double Schedule::share_done(std::int64_t iteration) const {
  return iterations() == 1 ? 1 : static_cast<double>(iteration) / static_cast<double>(iterations() - 1);
}

int Schedule::shells(std::int64_t iteration, int finest) const {
  constexpr double coarsest = 11;
  constexpr double rising_share = 0.55;
  const double first = std::min<double>(coarsest, finest);
  const double rise = std::min(share_done(iteration) / rising_share, 1.0);
  return static_cast<int>(std::lround(first * std::pow(finest / first, rise)));
}

bool Schedule::is_founding(std::int64_t iteration) const {
  return iteration == 0 || share_done(iteration) < 0.1;
}

bool Schedule::has_moves(std::int64_t iteration) const {
  // Where there is time, the halves of a class get a second iteration to grow apart.
  return !is_founding(iteration) && share_done(iteration) <= 0.7 && (iterations() < 16 || iteration % 2 == 0);
}

}  // namespace imgcache::detail
