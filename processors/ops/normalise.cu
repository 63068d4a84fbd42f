#include <imgcache/core/error.hpp>
#include <imgcache/processors/normalise.hpp>

#include "common/pixels.hpp"
#include "image/batches.hpp"
#include "image/image_moments.cuh"
#include "image/pixel_kernel.hpp"
#include "image/require.hpp"
#include "ops/levels.hpp"

namespace imgcache {
namespace detail {
namespace {

/// `Square` holds the square of any distance in the image.
template <class Square>
struct Background {
  Int3 centre;
  Square limit;  ///< the largest square of a distance within the circle

  IMGCACHE_INLINE bool operator()(const PixelPosition& at) const {
    const auto square = [](Square distance) { return distance * distance; };
    return square(at.x - centre.x) + square(at.y - centre.y) + square(at.z - centre.z) > limit;
  }
};

struct UnitVariance {
  const Moments* moments;
  Levels* levels;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Moments& own = moments[site.flat];
    Levels found = levels_of(own, own.mean(), own.weight);
    if (found.status == Status::blank) found.status = Status::ok;  // there may be more than the background
    levels[site.flat] = found;
  }
};

struct Normalised {
  const Levels* levels;
  float not_finite;

  IMGCACHE_INLINE float operator()(float pixel, const PixelPosition& at) const {
    const Levels own = levels[at.image];
    const float value = own.normalised(pixel);
    return own.status == Status::not_finite ? not_finite : value;
  }
};

std::optional<Background<std::int64_t>> background_of(Shape shape, std::optional<double> diameter) {
  if (!diameter) return std::nullopt;
  require_positive("normalise", "the diameter", diameter);
  const Background<std::int64_t> background{
      centre_of(shape), static_cast<std::int64_t>(std::min(*diameter * *diameter / 4, 0x1p62))};
  if (!background({}))
    throw InvalidArgument("normalise: the diameter leaves no background in images of " + to_string(shape));
  return background;
}

const Moments* measure(const ImageMoments& moments, const float* images, Shape shape,
                       const std::optional<Background<std::int64_t>>& background) {
  if (!background) return moments.find(images);
  constexpr std::int64_t longest_for_int = 32768;  // which a GPU multiplies much faster
  if (longest_side(shape) > longest_for_int) return moments.find(images, *background);
  return moments.find(images, Background<int>{background->centre, static_cast<int>(background->limit)});
}

}  // namespace

void write_normalised(const Executor& executor, const float* images, Shape shape, std::int64_t count,
                      const Levels* levels, float not_finite, float* to) {
  run_kernel(executor, pixel_kernel<1>(Normalised{levels, not_finite}),
             {.shape = shape, .count = count, .results = to, .images = images, .image_stride = shape.size()});
}

}  // namespace detail

using namespace detail;

Stack normalise(Context& context, const Stack& images, const NormaliseOptions& options) {
  require_real("normalise", images);
  const Shape shape = images.shape();
  const auto background = background_of(shape, options.diameter);
  const Output output{.shape = shape,
                      .keeps = Output::Keeps::header,
                      .scratch_bytes = ImageMoments::bytes_for_each(shape) + bytes_of<Levels>(1)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const auto pixels = step.read(batch.images);
    const ImageMoments moments(step, shape, count);
    const auto levels = step.scratch<Levels>(count);
    step.begin();
    const Moments* found = measure(moments, pixels.get(), shape, background);
    for_each(step.executor(), {count}, 1, UnitVariance{found, levels.get()});
    write_normalised(step.executor(), pixels.get(), shape, count, levels.get(), NAN, out.get());
  });
}

Image normalise(Context& context, const Image& image, const NormaliseOptions& options) {
  return detail::only_image(normalise(context, Stack(image), options));
}

}  // namespace imgcache
