#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/pixel_walk.hpp>
#include <imgcache/image/context.hpp>
#include <type_traits>

// A function of your own for each pixel. Mark it IMGCACHE_PORTABLE. Where nvcc compiles the call, it runs on
// the context's device. Other compilers make no GPU code, so there it runs on the CPU's threads, and pixels
// that are on a GPU are downloaded.
//
// InvalidArgument is thrown for Fourier images, and for operands that differ in shape. Threads may call these
// at once, each with its own context.

namespace imgcache {

namespace detail {

/// Images in the memory of the device that works on them. The results may be the images themselves.
struct PixelBatch {
  Shape shape;
  std::int64_t count = 0;
  float* results = nullptr;
  const float* images = nullptr;
  const float* others = nullptr;
  /// From one image to the next; 0 for one that serves all.
  std::int64_t image_stride = 0;
  std::int64_t other_stride = 0;
  std::int64_t position = 0;
};

/// A functor, compiled for each device that the compiler knows.
struct PixelKernel {
  std::function<void(const PixelBatch&, std::int64_t first_row, std::int64_t last_row)> on_host;
  /// Returns a cudaError_t.
  std::function<int(const PixelBatch&, CUstream_st*)> on_gpu{};
};

Stack map_pixels(Context& context, const Stack& images, const Stack* others, const PixelKernel& kernel);

template <class Functor, class... Values>
IMGCACHE_INLINE float call_functor(const Functor& functor, const PixelPosition& at, Values... values) {
  if constexpr (std::is_invocable_v<Functor, Values..., PixelPosition>) {
    return static_cast<float>(functor(values..., at));
  } else {
    return static_cast<float>(functor(values...));
  }
}

template <int Operands, class Functor>
IMGCACHE_INLINE float map_pixel(const Functor& functor, const PixelBatch& batch, std::int64_t pixel,
                                const PixelPosition& at) {
  const std::int64_t image = at.image - batch.position;
  const float value = batch.images[image * batch.image_stride + pixel];
  if constexpr (Operands == 1) {
    return call_functor(functor, at, value);
  } else {
    return call_functor(functor, at, value, batch.others[image * batch.other_stride + pixel]);
  }
}

}  // namespace detail

// One program may use one functor with both compilers, so their templates have different names.
#ifdef __CUDACC__
#define IMGCACHE_COMPILER with_cuda
#else
#define IMGCACHE_COMPILER without_cuda
#endif

namespace detail {
inline namespace IMGCACHE_COMPILER {

#ifdef __CUDACC__
constexpr int tile_threads = 128;
constexpr int thread_pixels = 8;

template <int Operands, class Functor>
__global__ void __launch_bounds__(tile_threads)
    map_tile(Functor functor, PixelBatch batch, PixelWalk walk, std::int64_t size, unsigned tiles) {
  const unsigned image = blockIdx.x / tiles;
  const std::int64_t first =
      std::int64_t{blockIdx.x - image * tiles} * (tile_threads * thread_pixels) + threadIdx.x;
  PixelPosition at = walk.start(first, batch.position + image);
  const auto map_first = [&](int count) {
    // All are read before any is written, so that the loads overlap.
    float results[thread_pixels];
#pragma unroll
    for (int i = 0; i < thread_pixels; ++i, walk.advance(at)) {
      if (i < count) results[i] = map_pixel<Operands>(functor, batch, first + i * tile_threads, at);
    }
#pragma unroll
    for (int i = 0; i < thread_pixels; ++i) {
      if (i < count) batch.results[image * size + first + i * tile_threads] = results[i];
    }
  };
  // Without the tests of a last tile, what the functor computes for each image is computed once.
  if (first + (thread_pixels - 1) * tile_threads < size) {
    map_first(thread_pixels);
  } else if (first < size) {
    map_first(static_cast<int>(size - first - 1) / tile_threads + 1);
  }
}
#endif

template <int Operands, class Functor>
PixelKernel pixel_kernel(const Functor& functor) {
  PixelKernel kernel{[functor](const PixelBatch& given, std::int64_t first, std::int64_t last) {
    // Stores cannot alias local copies, so the inner loop can vectorise.
    const Functor local = functor;
    const PixelBatch batch = given;
    const Shape shape = batch.shape;
    for (std::int64_t row = first; row < last; ++row) {
      const std::int64_t line = row % (shape.ny * shape.nz);
      PixelPosition at{0, static_cast<int>(line % shape.ny), static_cast<int>(line / shape.ny),
                       batch.position + row / (shape.ny * shape.nz)};
      for (const auto width = static_cast<int>(shape.nx); at.x < width; ++at.x)
        batch.results[row * width + at.x] = map_pixel<Operands>(local, batch, line * width + at.x, at);
    }
  }};
#ifdef __CUDACC__
  kernel.on_gpu = [functor](PixelBatch batch, CUstream_st* stream) {
    Functor copy = functor;
    PixelWalk walk(static_cast<int>(batch.shape.nx), static_cast<int>(batch.shape.ny), tile_threads);
    std::int64_t size = batch.shape.size();
    auto tiles = static_cast<unsigned>((size - 1) / (tile_threads * thread_pixels) + 1);
    void* arguments[] = {&copy, &batch, &walk, &size, &tiles};
    const auto entry = &map_tile<Operands, Functor>;  // CUDA 12 takes it only as a plain address
    return static_cast<int>(cudaLaunchKernel(reinterpret_cast<const void*>(entry),
                                             static_cast<unsigned>(tiles * batch.count), tile_threads,
                                             arguments, 0, stream));
  };
#endif
  return kernel;
}

}  // namespace IMGCACHE_COMPILER
}  // namespace detail

inline namespace IMGCACHE_COMPILER {

/// Each pixel is `functor(value)` or `functor(value, PixelPosition)`. The headers are kept.
template <class Functor>
Stack map_pixels(Context& context, const Stack& images, Functor functor) {
  return detail::map_pixels(context, images, nullptr, detail::pixel_kernel<1>(functor));
}

template <class Functor>
Image map_pixels(Context& context, const Image& image, Functor functor) {
  return detail::only_image(map_pixels(context, Stack(image), functor));
}

/// Each pixel is `functor(value, other)` or `functor(value, other, PixelPosition)`, with one of `others` for
/// all images or one for each.
template <class Functor>
Stack map_pixels(Context& context, const Stack& images, const Stack& others, Functor functor) {
  return detail::map_pixels(context, images, &others, detail::pixel_kernel<2>(functor));
}

template <class Functor>
Image map_pixels(Context& context, const Image& image, const Image& other, Functor functor) {
  return detail::only_image(map_pixels(context, Stack(image), Stack(other), functor));
}

}  // namespace IMGCACHE_COMPILER
}  // namespace imgcache
