#include "ops/pixel_sums.hpp"

#include "common/pixels.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

IMGCACHE_INLINE float total_of(const Moments& all, Total total) {
  return static_cast<float>(total == Total::variance ? all.variance()
                            : total == Total::mean   ? all.mean()
                                                     : all.pivot * all.weight + all.sum);
}

struct AddImages : SumPass {
  IMGCACHE_PORTABLE void operator()(Site site) const {
    const bool has_pivot = to.squares != nullptr || total == Total::variance;
    Moments moments =
        starts ? Moments{has_pivot ? pieces[0][site.within] : 0} : to.load(site.within, site.image);
    int next = wrap(static_cast<int>(site.image) - first_lane, to.lanes);
    IMGCACHE_UNROLL
    for (int piece = 0; piece < most_pieces; ++piece) {
      // Several loads at once, to hide the memory's delay.
      constexpr int run = 8;
      const int count = counts[piece];
      while (next < count) {
        const float* const pixel = pieces[piece] + next * to.size + site.within;
        const std::int64_t step = to.lanes * to.size;
        float values[run];
        IMGCACHE_UNROLL
        for (int i = 0; i < run; ++i) values[i] = next + i * to.lanes < count ? pixel[i * step] : 0;
        IMGCACHE_UNROLL
        for (int i = 0; i < run; ++i) {
          if (next < count) moments.add(values[i]), next += to.lanes;
        }
      }
      next -= count;
    }
    if (result != nullptr) {
      result[site.flat] = total_of(moments, total);
      return;
    }
    to.sums[site.flat] = moments.sum;
    if (to.squares == nullptr) return;
    to.squares[site.flat] = moments.squares;
    if (starts && site.image == 0) to.pivots[site.within] = moments.pivot;
  }
};

struct WriteTotal {
  PixelSums from;
  double count;
  Total total;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Moments all = from.load(site.flat, 0);
    constexpr int run = 8;  // of loads at once
    for (int first = 1; first < from.lanes; first += run) {
      IMGCACHE_UNROLL
      for (int lane = first; lane < first + run; ++lane)
        all = all + (lane < from.lanes ? from.load(site.flat, lane) : Moments());
    }
    all.weight = count;
    to[site.flat] = total_of(all, total);
  }
};

}  // namespace

void add_images(const Executor& executor, Shape floats, const SumPass& pass) {
  for_each(executor, floats, pass.to.lanes, AddImages{pass});
}

void write_total(const Executor& executor, Shape floats, const PixelSums& sums, std::int64_t count,
                 Total total, float* to) {
  for_each(executor, floats, 1, WriteTotal{sums, static_cast<double>(count), total, to});
}

}  // namespace imgcache::detail
