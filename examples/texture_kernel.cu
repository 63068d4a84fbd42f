// Reads 1D, 2D and 3D images through their cached textures, with point and with linear filtering.

#include <cstdio>
#include <imgcache/imgcache.hpp>
#include <numeric>

/// Samples a quarter of a pixel to the right of pixel (2, 1, 1), whose centre is at (2.5, 1.5, 1.5).
__global__ void sample(cudaTextureObject_t texture, int rank, float* out) {
  if (rank == 1) *out = tex1D<float>(texture, 2.75F);
  if (rank == 2) *out = tex2D<float>(texture, 2.75F, 1.5F);
  if (rank == 3) *out = tex3D<float>(texture, 2.75F, 1.5F, 1.5F);
}

int main() try {
  using imgcache::Filter;
  using imgcache::Shape;
  imgcache::Cache cache({.device = imgcache::Device::cuda()});
  imgcache::Context context(cache);
  imgcache::Image result(cache, {1});
  bool right = true;
  for (const auto& [shape, pixel] :
       {std::pair{Shape{8}, 2.0F}, std::pair{Shape{8, 4}, 10.0F}, std::pair{Shape{8, 4, 3}, 42.0F}}) {
    std::vector<float> ramp(shape.size());
    std::iota(ramp.begin(), ramp.end(), 0.0F);
    const imgcache::Image image(cache, shape, ramp);
    for (const Filter filter : {Filter::point, Filter::linear}) {
      {
        // The array is filled once, and serves both filters until the image changes.
        auto [in, out] = context.acquire(read_texture(image, filter), overwrite_gpu(result));
        sample<<<1, 1, 0, context.stream()>>>(in.texture(), shape.rank(), out.data());
      }
      const float value = result.read_cpu()[0];
      std::printf("%dD, %s: %g\n", shape.rank(), filter == Filter::point ? "point" : "linear", value);
      right = right && value == pixel + (filter == Filter::point ? 0 : 0.25F);
    }
  }
  return right ? 0 : 1;
} catch (const imgcache::DeviceUnavailable& error) {
  std::puts(error.what());
  return 77;
}
