#include "peaks/shift_search.hpp"

#include "device/launch.cuh"
#include "peaks/window_rows.hpp"

namespace imgcache::detail {
namespace {

/// On a GPU a narrow window's rows are cheaper than the whole map. The simulated device chooses as a GPU
/// does.
Shape map_shape(DeviceKind kind, Shape shape, std::optional<std::int64_t> max_shift) {
  constexpr std::int64_t widest = 70;  // beyond this, the direct sums cost more than an FFT at any size
  if (kind == DeviceKind::cpu || shape.rank() != 2 || shape.ny > tallest_for_window_rows) return shape;
  if (!max_shift || *max_shift > widest) return shape;
  const std::int64_t rows = 2 * (*max_shift + 1) + 1;  // the parabola needs a row beyond the limit
  return 3 * rows <= 2 * shape.ny ? Shape{shape.nx, rows} : shape;
}

struct PairProducts {
  Pairs pairs;
  std::int64_t bins;
  Complex* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const std::int64_t parts = divide_up(bins, part_bins);
    const std::int64_t index = item / parts;
    const std::int64_t first = item % parts * part_bins;
    const std::int64_t last = std::min(first + part_bins, bins);
    const Pairs::Pair pair = pairs.at(index, bins);
    for (std::int64_t bin = first + team.rank(); bin < last; bin += Team::size)
      to[index * bins + bin] = pair.product(bin);
  }

  static constexpr std::int64_t part_bins = 16384;
};

}  // namespace

ShiftSearch::ShiftSearch(Step& step, Shape shape, std::optional<std::int64_t> max_shift, std::int64_t pairs)
    : step_(step),
      shape_(shape),
      map_shape_(map_shape(step.executor().kind(), shape, max_shift)),
      max_shift_(max_shift),
      count_(pairs),
      spectra_(step.scratch<Complex>(pairs * spectrum_shape(map_shape_).size())),
      maps_(step.scratch<float>(pairs * map_shape_.size())),
      phases_(step.scratch<Complex>(map_shape_ == shape ? 0 : window_phase_count(shape, map_shape_.ny))),
      maxima_(step.scratch<Maximum>(pairs)),
      inverse_(step, map_shape_ == shape ? shape : Shape{shape.nx},
               map_shape_ == shape ? pairs : pairs * map_shape_.ny) {}

std::int64_t ShiftSearch::bytes_per_pair(Context& context, Shape shape,
                                         std::optional<std::int64_t> max_shift) {
  return 2 * spectrum_bytes(map_shape(context.device().kind(), shape, max_shift));
}

const Maximum* ShiftSearch::run(const Pairs& pairs, std::int64_t count) const {
  const Executor& executor = step_.executor();
  if (map_shape_ == shape_) {
    const std::int64_t bins = spectrum_shape(shape_).size();
    for_each_team(executor, count * divide_up(bins, PairProducts::part_bins),
                  std::min(bins, PairProducts::part_bins), PairProducts{pairs, bins, spectra_.get()});
  } else {
    window_rows(executor, pairs, count, shape_, map_shape_.ny, phases_.get(), spectra_.get());
  }
  inverse_(spectra_.get(), maps_.get());
  // In a weaker match, noise outweighs what a peak loses between its pixels.
  constexpr float good_score = 0.5F;
  find_maxima(executor, maps_.get(), map_shape_, count, {max_shift_, {}, good_score}, maxima_.get());
  return maxima_.get();
}

}  // namespace imgcache::detail
