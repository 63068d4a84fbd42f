#include <imgcache/image/select.hpp>

#include "device/launch.cuh"
#include "drift/lapse_frames.hpp"
#include "drift/separable.hpp"

namespace imgcache::detail {
namespace {

constexpr int most_sampled = 11;

/// The lowest few of each pixel's values so far, in order. One that is not finite counts as the highest.
struct KeepLowest {
  const FrameSlot* slots;
  Int3 shape;
  int first;
  int count;
  int samples;
  int kept;
  float* lowest;  ///< the highest of those that are kept comes first

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const std::int64_t plane = std::int64_t{shape.x} * shape.y;
    const int planes = shape.z > 1 ? 2 : 1;
    for (int i = 0; i < kept && first == 0; ++i) lowest[i * plane + site.flat] = INFINITY;
    for (int sample = first * planes; sample < (first + count) * planes; ++sample) {
      const std::int64_t z = (2 * sample + 1) * std::int64_t{shape.z} / (2 * samples * planes);
      float value = 0;
      with_pixels(slots[sample / planes - first],
                  [&](const auto* pixels) { value = pixels[z * plane + site.flat]; });
      for (int i = kept - 1; i >= 0; --i) {
        float& held = lowest[i * plane + site.flat];
        if (!(value < held)) continue;
        const float higher = held;
        held = value;
        value = higher;
      }
    }
  }
};

/// A hot pixel takes a neighbour's value, so that a blank frame stays blank.
struct ReplaceHotPixels {
  const FrameSlot* slots;
  HotMap is_hot;
  Int3 shape;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    std::int64_t from = site.within;
    for (int around = 0; around < 9 && is_hot(site.x, site.y); ++around) {
      const int dx = (around + 1) % 3 - 1;
      const int dy = around / 3 - 1;
      if (!shape.contains(site.x + dx, site.y + dy, 0) || is_hot(site.x + dx, site.y + dy)) continue;
      from += dy * shape.x + dx;
      break;
    }
    const FrameSlot slot = slots[site.image];
    with_pixels(slot, [&](const auto* pixels) { static_cast<float*>(slot.to)[site.within] = pixels[from]; });
  }
};

}  // namespace

LapseReducer::LapseReducer(Context& context, const Stack& series) : context_(context) {
  // A hot pixel is high in two thirds of the frames, whatever the rest are like. A bright point that moves is
  // not.
  const std::int64_t count = std::min<std::int64_t>(series.size(), most_sampled);
  std::vector<Stack> sample;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t position = (2 * i + 1) * series.size() / (2 * count);
    sample.push_back(series.slice(position, position + 1));
  }
  const Shape shape = series.shape();
  const Shape plane{shape.nx, shape.ny};
  const auto kept = static_cast<int>(divide_up(count * (shape.nz > 1 ? 2 : 1), 3));
  const Piece lowest = new_piece(state_of(context).store, plane, Domain::real, kept);
  for_each_group(context, concatenated_view(sample), 0, [&](FrameGroup& group) {
    const auto to = group.first == 0 ? group.step.overwrite(lowest) : group.step.modify(lowest);
    group.begin();
    for_each(group.executor(), plane, 1,
             KeepLowest{group.slots(), to_int3(shape), static_cast<int>(group.first),
                        static_cast<int>(group.count), static_cast<int>(count), kept, to.get()});
  });
  hot_ = find_hot_pixels(context, {{lowest.entry, 0, 1}}, HotPixels::Of::lapse);
}

Stack LapseReducer::operator()(const Stack& frames, int halvings) const {
  if (!hot_.any) return reduced_frames(context_, frames, halvings);
  const Shape shape = frames.shape();
  return in_parts(context_, frames, [&](const Stack& part) {
    const Stack mended = map_groups(context_, part, shape, PixelType::float32, 0, [&](FrameGroup& group) {
      const auto map = group.step.read(hot_.map);
      group.begin();
      const HotMap is_hot{reinterpret_cast<const std::uint32_t*>(map.get()), static_cast<int>(shape.nx)};
      for_each(group.executor(), shape, group.count, ReplaceHotPixels{group.slots(), is_hot, to_int3(shape)});
    });
    return halvings == 0 ? mended : reduced_frames(context_, mended, halvings);
  });
}

}  // namespace imgcache::detail
