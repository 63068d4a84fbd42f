#include "ops/pivots.hpp"

#include "device/launch.cuh"
#include "fft/spectra.hpp"
#include "image/batches.hpp"
#include "image/pixel_kernel.hpp"

namespace imgcache::detail {
namespace {

struct FindPivots {
  const float* images;
  std::int64_t size;
  std::int64_t half_row;
  float* pivots;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto sample = [&](int quarters) {
      return images[site.flat * size + (quarters * size / 4 + half_row * quarters / 2) % size];
    };
    const float a = sample(1);
    const float b = sample(2);
    pivots[site.flat] = std::max(std::min(a, b), std::min(std::max(a, b), sample(3)));
  }
};

struct LessPivot {
  const float* pivots;

  IMGCACHE_INLINE float operator()(float pixel, const PixelPosition& at) const {
    return pixel - pivots[at.image];
  }
};

struct RestorePivots {
  const float* pivots;
  float pixels;
  std::int64_t bins;
  Complex* spectra;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    spectra[site.flat * bins].re += pixels * pivots[site.flat];
  }
};

void subtract_pivots(const Executor& executor, const float* images, Shape shape, std::int64_t count,
                     float* pivots, float* to) {
  for_each(executor, {count}, 1, FindPivots{images, shape.size(), shape.nx / 2, pivots});
  run_kernel(executor, pixel_kernel<1>(LessPivot{pivots}),
             {.shape = shape, .count = count, .results = to, .images = images, .image_stride = shape.size()});
}

}  // namespace

Stack without_pivots(Context& context, const Stack& images) {
  const Output output{images.shape(), Domain::real, Output::Keeps::header, sizeof(float)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const auto pixels = step.read(batch.images);
    const auto pivots = step.scratch<float>(batch.images.count);
    step.begin();
    subtract_pivots(step.executor(), pixels.get(), images.shape(), batch.images.count, pivots.get(),
                    out.get());
  });
}

Stack precise_spectra(Context& context, const Stack& images) {
  const Shape shape = images.shape();
  const Output output{shape, Domain::fourier, Output::Keeps::header, 2 * spectrum_bytes(shape)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const auto pixels = step.read(batch.images);
    const auto pivots = step.scratch<float>(count);
    const auto levelled = step.scratch<float>(count * shape.size());
    const ForwardFft forward(step, shape, count);
    step.begin();
    auto* const spectra = reinterpret_cast<Complex*>(out.get());
    subtract_pivots(step.executor(), pixels.get(), shape, count, pivots.get(), levelled.get());
    forward(levelled.get(), spectra);
    for_each(
        step.executor(), {count}, 1,
        RestorePivots{pivots.get(), static_cast<float>(shape.size()), spectrum_shape(shape).size(), spectra});
  });
}

}  // namespace imgcache::detail
