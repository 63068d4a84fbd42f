// A kernel of one's own on an image's device memory.

#include <cstdio>
#include <imgcache/imgcache.hpp>

__global__ void square(const float* in, float* out, std::int64_t size) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) out[i] = in[i] * in[i];
}

int main() try {
  imgcache::Cache cache({.device = imgcache::Device::cuda()});
  imgcache::Context context(cache);
  imgcache::Image image(cache, {100, 100});
  imgcache::Image result(cache, {100, 100});
  fill(context, image, 3);
  {
    // Uploads `image`; `result` is born on the GPU. The guards may end as soon as the kernel is enqueued.
    auto [in, out] = context.acquire(read_gpu(image), overwrite_gpu(result));
    square<<<(in.size() + 255) / 256, 256, 0, context.stream()>>>(in.data(), out.data(), in.size());
  }
  const auto pixels = result.read_cpu();  // waits for the kernel, and downloads once
  std::printf("3 squared is %g\n", pixels(99, 99));
  return pixels(99, 99) == 9 ? 0 : 1;
} catch (const imgcache::DeviceUnavailable& error) {
  std::puts(error.what());
  return 77;
}
