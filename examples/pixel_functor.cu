// A function of your own for each pixel, written once for the GPU and the CPU.

#include <cmath>
#include <cstdio>
#include <imgcache/imgcache.hpp>

/// Limits each pixel, and takes off a ramp along x.
struct Flatten {
  float limit;

  IMGCACHE_PORTABLE float operator()(float value, imgcache::PixelPosition at) const {
    return fminf(value, limit) - 0.25F * static_cast<float>(at.x);
  }
};

int main() try {
  for (const imgcache::Device& device : {imgcache::Device::cpu(), imgcache::Device::cuda()}) {
    imgcache::Cache cache({.device = device});
    imgcache::Context context(cache);
    const imgcache::Stack images(cache, {33, 70}, std::vector<float>(5 * 33 * 70, 100));
    const imgcache::Statistics last = statistics(context, map_pixels(context, images, Flatten{10})).back();
    std::printf("on %s, the pixels now lie from %g to %g\n", device.name().c_str(), last.minimum,
                last.maximum);
    if (last.minimum != 2 || last.maximum != 10 || cache.counters().bytes_downloaded != 0) return 1;
  }
} catch (const imgcache::DeviceUnavailable& error) {
  std::puts(error.what());
  return 77;
}
