#include "cache/widen.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

#ifdef __CUDACC__

/// Not cuda_fp16.h's, which is slow to compile.
struct HalfBits {
  unsigned short bits;

  __device__ explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

template <class T, int N>
struct alignas(N * sizeof(T)) Adjacent {
  T of[N];
};

constexpr int runs_per_thread = 4;

/// A thread takes runs of N pixels. Unless they are scaled, all images count as one.
template <class T, int N>
__global__ void __launch_bounds__(threads_per_block)
    widen_kernel(const std::byte* __restrict__ from, float* __restrict__ to, std::int64_t runs,
                 Divisor image_runs, std::int64_t scaled_image_bytes) {
  const std::int64_t first = std::int64_t{blockIdx.x} * (threads_per_block * runs_per_thread) + threadIdx.x;
  Adjacent<T, N> narrow[runs_per_thread];
  float factors[runs_per_thread];
#pragma unroll
  for (int i = 0; i < runs_per_thread; ++i) {
    const std::int64_t run = std::min(first + i * threads_per_block, runs - 1);
    const std::int64_t image = scaled_image_bytes > 0 ? image_runs.divide(run) : 0;
    const std::byte* const start = from + image * scaled_image_bytes;
    narrow[i] = reinterpret_cast<const Adjacent<T, N>*>(start)[run - image * image_runs.value];
    factors[i] = scaled_image_bytes > 0 ? reinterpret_cast<const float*>(start + scaled_image_bytes)[-1] : 1;
  }
#pragma unroll
  for (int i = 0; i < runs_per_thread; ++i) {
    Adjacent<float, N> wide;
#pragma unroll
    for (int k = 0; k < N; ++k) wide.of[k] = static_cast<float>(narrow[i].of[k]) * factors[i];
    if (const std::int64_t run = first + i * threads_per_block; run < runs)
      reinterpret_cast<Adjacent<float, N>*>(to)[run] = wide;
  }
}

template <class T>
void widen_on_gpu(const Executor& executor, Encoding encoding, const std::byte* from,
                  std::int64_t image_pixels, std::int64_t count, float* to) {
  const std::int64_t unit = encoding.scaled ? image_pixels : image_pixels * count;
  const bool in_fours = unit % 4 == 0 &&
                        reinterpret_cast<std::uintptr_t>(from) % sizeof(Adjacent<T, 4>) == 0 &&
                        reinterpret_cast<std::uintptr_t>(to) % sizeof(Adjacent<float, 4>) == 0;
  const int run = in_fours ? 4 : 1;
  const std::int64_t runs = image_pixels * count / run;
  launch(executor, in_fours ? widen_kernel<T, 4> : widen_kernel<T, 1>,
         static_cast<unsigned>(divide_up(runs, threads_per_block * runs_per_thread)), threads_per_block, 0,
         from, to, runs, Divisor(unit / run, runs), encoding.scaled ? encoding.image_bytes(image_pixels) : 0);
}

#endif

}  // namespace

void widen_images(const Executor& executor, Encoding encoding, const std::byte* from,
                  std::int64_t image_pixels, std::int64_t count, float* to) {
  if (!encoding.is_narrow() && executor.queue != nullptr)
    return executor.queue->copy(to, from, bytes_of<float>(image_pixels * count));
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    const auto on_gpu = encoding.type == PixelType::uint8    ? widen_on_gpu<std::uint8_t>
                        : encoding.type == PixelType::int8   ? widen_on_gpu<std::int8_t>
                        : encoding.type == PixelType::uint16 ? widen_on_gpu<std::uint16_t>
                        : encoding.type == PixelType::int16  ? widen_on_gpu<std::int16_t>
                                                             : widen_on_gpu<HalfBits>;
    return on_gpu(executor, encoding, from, image_pixels, count, to);
  }
#endif
  constexpr std::int64_t piece = 8192;
  const std::int64_t pixels = image_pixels * count;
  executor.on_host(divide_up(pixels, piece), piece / 4, [=](std::int64_t begin, std::int64_t end) {
    widen_pixels(encoding, from, image_pixels, begin * piece, std::min(end * piece, pixels), to);
  });
}

}  // namespace imgcache::detail
