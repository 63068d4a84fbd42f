#include <imgcache/image/arithmetic.hpp>
#include <limits>

#include "image/batches.hpp"
#include "image/image_moments.cuh"
#include "image/image_state.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

struct AllPixels {
  IMGCACHE_INLINE bool operator()(const PixelPosition& /*at*/) const { return true; }
};

struct AddSegments {
  const Moments* parts;
  std::int64_t segments;
  Moments* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Moments* const own = parts + image * segments;
    Moments all{own->pivot};
    for (std::int64_t i = team.rank(); i < segments; i += Team::size) all = all + own[i];
    all = team.reduce(all, Plus());
    if (team.rank() == 0) to[image] = all;
  }
};

IMGCACHE_INLINE Statistics statistics_of(const Moments& moments) {
  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  if (!moments.is_finite()) return {none, none, none, none};
  return {moments.minimum, moments.maximum, moments.mean(), std::sqrt(moments.variance())};
}

struct KeepStatistics {
  Statistics* to;

  IMGCACHE_INLINE void operator()(std::int64_t image, const Moments& moments) const {
    to[image] = statistics_of(moments);
  }
};

struct WriteStatistics {
  const Moments* moments;
  Statistics* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = statistics_of(moments[site.flat]); }
};

}  // namespace

ImageMoments::ImageMoments(Step& step, Shape shape, std::int64_t count)
    : step_(step), shape_(shape), count_(count), segments_(divide_up(shape.size(), segment_pixels)) {
  if (step.executor().queue != nullptr) {
    on_device_ = step.scratch<Moments>(count * (segments_ + 1));
  } else {
    on_host_.resize(count * (segments_ + 1));
  }
}

std::int64_t ImageMoments::bytes_for_each(Shape shape) {
  return bytes_of<Moments>(divide_up(shape.size(), segment_pixels) + 1);
}

Moments* ImageMoments::of_segments() const { return on_host_.empty() ? on_device_.get() : on_host_.data(); }

const Moments* ImageMoments::add_segments() const {
  if (segments_ == 1) return of_segments();
  Moments* const sums = of_segments() + count_ * segments_;
  const AddSegments body{of_segments(), segments_, sums};
  if (segments_ > 256) {
    for_each_team<512>(step_.executor(), count_, segments_, body);
  } else {
    for_each_team<32>(step_.executor(), count_, segments_, body);
  }
  return sums;
}

const Moments* ImageMoments::find(const float* images) const {
  if (step_.executor().kind() == DeviceKind::cuda) return find(images, AllPixels());
  const auto add = [images, size = shape_.size(), segments = segments_, to = of_segments()](
                       std::int64_t first, std::int64_t last) {
    for (std::int64_t item = first; item < last; ++item) {
      const std::span image(images + item / segments * size, size);
      const auto rest = image.subspan(item % segments * segment_pixels);
      to[item] = {image[0]};
      to[item].add(rest.first(std::min<std::size_t>(rest.size(), segment_pixels)), true);
    }
  };
  step_.executor().on_host(count_ * segments_, std::min(shape_.size(), segment_pixels), add);
  return add_segments();
}

}  // namespace detail

using namespace detail;

Statistics statistics(Context& context, const Image& image) {
  require_real("statistics", image);
  const Piece piece = fitting(Internals::state(image)->piece());
  const Place place = preferred_place(*piece.entry);
  Step step(context, place);
  const auto pixels = step.read(piece);
  const ImageMoments moments(step, image.shape(), 1);
  step.begin();
  const Moments* found = moments.find(pixels.get());
  return statistics_of(place == Place::cpu ? *found : step.download(found, 1).front());
}

std::vector<Statistics> statistics(Context& context, const Stack& images) {
  require_real("statistics", images);
  // They stay on the device until all batches are enqueued.
  const Output output{.shape = {sizeof(Statistics) / sizeof(float)},
                      .scratch_bytes = ImageMoments::bytes_for_each(images.shape())};
  return download_as<Statistics>(
      context,
      map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
        const auto pixels = step.read(batch.images);
        // With small images the host is the limit, so they get one launch and no scratch.
        if (step.executor().kind() == DeviceKind::cuda &&
            images.shape().size() <= ImageMoments::segment_pixels) {
          step.begin();
          return measure_segments(step.executor(), pixels.get(), images.shape(), batch.images.count,
                                  AllPixels(), KeepStatistics{reinterpret_cast<Statistics*>(out.get())});
        }
        const ImageMoments moments(step, images.shape(), batch.images.count);
        step.begin();
        for_each(step.executor(), {batch.images.count}, 1,
                 WriteStatistics{moments.find(pixels.get()), reinterpret_cast<Statistics*>(out.get())});
      }));
}

}  // namespace imgcache
