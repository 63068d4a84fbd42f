#include <imgcache/core/error.hpp>

#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "drift/correction.hpp"
#include "drift/groups.hpp"

namespace imgcache::detail {
namespace {

struct AddFrames {
  const FrameSlot* slots;
  int count;
  bool starts;
  float* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr int together = 8;  // loads in flight
    float sum = starts ? 0 : sums[site.flat];
    for (int first = 0; first < count; first += together) {
      float values[together]{};
      IMGCACHE_UNROLL
      for (int i = 0; i < together; ++i) {
        if (first + i < count)
          with_pixels(slots[first + i], [&](const auto* pixels) { values[i] = pixels[site.flat]; });
      }
      for (const float value : values) sum += value;
    }
    sums[site.flat] = sum;
  }
};

struct WriteCorrection {
  Exposure exposure;
  HotMap is_hot;
  float frames;
  float overall;  ///< the mean pixel of the sum
  float base;
  float* factors;

  IMGCACHE_INLINE bool is_good(int x, int y) const { return exposure.works(x, y) && !is_hot(x, y); }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    if (is_good(site.x, site.y)) {
      factors[site.flat] = exposure.factor(site.x, site.y);
      return;
    }
    // Ever sparser grids of 5 by 5 reach out of a large defect.
    PixelLevel around;
    for (int step = 1; around.count < 8 && step <= 256; step *= 2) {
      for (int y = site.y - 2 * step; y <= site.y + 2 * step; y += step) {
        for (int x = site.x - 2 * step; x <= site.x + 2 * step; x += step) {
          if (is_good(x, y)) around = around + PixelLevel{exposure(x, y), 1};
        }
      }
    }
    factors[site.flat] = std::min(base - (around.count > 0 ? around.mean() : overall) / frames, 0.0F);
  }
};

Piece unaligned_sum(Context& context, const Stack& frames) {
  const Shape shape = frames.shape();
  Piece sums = new_piece(state_of(context).store, shape, Domain::real, 1);
  for_each_group(context, frames, 0, [&](FrameGroup& group) {
    const auto to = group.first == 0 ? group.step.overwrite(sums) : group.step.modify(sums);
    group.begin();
    for_each(group.executor(), shape, 1,
             AddFrames{group.slots(), static_cast<int>(group.count), group.first == 0, to.get()});
  });

  return sums;
}

}  // namespace

Detector examine_detector(Context& context, const Stack& frames, const std::optional<Image>& gain,
                          const std::optional<Image>& defects) {
  const ExposureImages exposure{unaligned_sum(context, frames), gain, defects};
  Detector detector{{new_piece(state_of(context).store, frames.shape(), Domain::real, 1)},
                    find_hot_pixels(context, exposure, HotPixels::Of::movie)};
  double sum = 0;
  double count = 0;
  float largest = 0;
  for (const PixelLevel& level : detector.hot.levels) {
    sum += level.sum;
    count += level.count;
    largest = std::max(largest, std::abs(level.mean()));
  }
  if (!std::isfinite(sum)) throw InvalidArgument("the movie has pixels that are not finite");
  if (count == 0) throw InvalidArgument("the gain and the defects leave no pixel of the movie");
  const auto exposures = static_cast<float>(frames.size());
  detector.correction.base = -2 * largest / exposures;

  Step step(context);
  const auto pixels = exposure.read(step);
  const auto map = step.read(detector.hot.map);
  const auto factors = step.overwrite(detector.correction.factors);
  step.begin();
  const HotMap is_hot{reinterpret_cast<const std::uint32_t*>(map.get()), static_cast<int>(frames.shape().nx)};
  for_each(step.executor(), frames.shape(), 1,
           WriteCorrection{pixels(), is_hot, exposures, static_cast<float>(sum / count),
                           detector.correction.base, factors.get()});
  return detector;
}

}  // namespace imgcache::detail
