#pragma once

#include <gmock/gmock.h>

#include <numeric>
#include <vector>

#include "core/internals.hpp"
#include "device/queue.hpp"
#include "device/simulator.hpp"
#include "support/devices.hpp"

namespace imgcache::test {

constexpr Shape tile{16, 16};
constexpr std::int64_t tile_bytes = 1024;

/// start, start + 1, ...
inline std::vector<float> ramp(float start, std::int64_t size = tile.size()) {
  std::vector<float> pixels(size);
  std::iota(pixels.begin(), pixels.end(), start);
  return pixels;
}

inline detail::Queue& queue_of(const Context& context) { return *detail::Internals::queue(context.stream()); }

inline detail::Simulator& simulator_of(const Device& device) {
  return dynamic_cast<detail::Simulator&>(*detail::Internals::backend(device));
}

/// What a guard's device memory holds, in the order of the context's stream.
template <class G>
std::vector<float> device_pixels(const Context& context, const G& guard) {
  std::vector<float> pixels(guard.size());
  queue_of(context).copy(pixels.data(), guard.data(), guard.size() * sizeof(float));
  context.synchronize();
  return pixels;
}

inline void touch(Context& context, const Stack& images) { context.acquire(read_gpu(images)).release(); }

/// A ramp whose only copy is on the device.
inline Image dirty_image(Cache& cache, Context& context, float start, Shape shape = tile) {
  Image image(cache, shape, ramp(start, shape.size()));
  context.acquire(modify_gpu(image)).release();
  return image;
}

constexpr Currency only_cpu{.cpu = true};
constexpr Currency only_gpu{.gpu_rw = true};
constexpr Currency cpu_and_gpu{.cpu = true, .gpu_rw = true};

class CacheFixture : public OnEachDevice {
 protected:
  void TearDown() override {
    if (std::string(GetParam()) == "simulated") {
      EXPECT_EQ(simulator_of(device()).tally().fault, "");
    }
  }
};

}  // namespace imgcache::test
