#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <imgcache/imgcache.hpp>
#include <optional>
#include <string>

namespace imgcache::test {

/// Runs a test on each device. CUDA cases skip without a GPU, and fail then under IMGCACHE_REQUIRE_GPU=1.
class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device_ = Device::parse(GetParam());
    } catch (const DeviceUnavailable& error) {
      const char* required = std::getenv("IMGCACHE_REQUIRE_GPU");
      if (required != nullptr && std::string(required) == "1") FAIL() << error.what();
      GTEST_SKIP() << error.what();
    }
    cache_.emplace(CacheOptions{.device = device_, .gpu_memory = 1_GiB});
    context_.emplace(*cache_);
  }

  const Device& device() const { return *device_; }
  /// An ample cache on the device, and a context for it.
  Cache& cache() { return *cache_; }
  Context& context() { return *context_; }

 private:
  std::optional<Device> device_;
  std::optional<Cache> cache_;
  std::optional<Context> context_;
};

}  // namespace imgcache::test

#define IMGCACHE_TEST_ON(Suite, ...)                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& run) { return std::string(run.param); })
#define IMGCACHE_TEST_ON_EACH_DEVICE(Suite) IMGCACHE_TEST_ON(Suite, "cpu", "simulated", "cuda")
