#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

/// Each step is tried again after a failure, which is right only if the failure changed nothing.
TEST(Failures, OfEachDeviceCallInTurnLoseNothing) {
  for (std::int64_t failing = 1, calls = 1; failing <= calls; ++failing) {
    SCOPED_TRACE(failing);
    const Device device = Device::simulated();
    detail::Simulator& simulator = simulator_of(device);
    {
      Cache cache({.device = device, .bytes = 3 * tile_bytes, .slots = 2});
      Context context(cache);
      std::vector<Image> images(4, Image(cache, tile));
      const auto attempt = [&](const auto& step) {
        try {
          step();
        } catch (const DeviceError& error) {
          EXPECT_THAT(error.what(), testing::StartsWith("simulated"));
          EXPECT_EQ(cache.counters().used_bytes, simulator.tally().live_bytes);
          step();
        }
      };
      simulator.fail_call(failing);
      for (int i = 0; i < 3; ++i)
        attempt([&] { images[i] = dirty_image(cache, context, static_cast<float>(i)); });
      attempt([&] { context.acquire(read_texture(images[0])).release(); });
      attempt([&] { add(context, images[1], images[0]); });
      attempt([&] { images[3] = images[2].clone(); });
      attempt([&] { subtract(context, images[1], images[0]); });
      attempt([&] { images[1].evict(); });
      calls = std::max(calls, simulator.tally().calls);
      simulator.fail_call(0);

      for (int i = 0; i < 4; ++i) EXPECT_EQ(images[i].to_vector(), ramp(static_cast<float>(std::min(i, 2))));
      images.clear();
      EXPECT_EQ(cache.counters().used_slots, 0);
      EXPECT_EQ(cache.counters().used_bytes, simulator.tally().live_bytes);
    }
    EXPECT_EQ(simulator.tally().live_bytes, 0);
    EXPECT_EQ(simulator.tally().fault, "");
  }
}

TEST(Failures, CleaningUpKeepsTheFirstError) {
  Cache cache({.device = Device::simulated(), .slots = 1, .on_spill = [](const Spill&) {
                 throw std::logic_error("later");
               }});
  Context context(cache);
  const Image first = dirty_image(cache, context, 1);
  const Image second(cache, tile, ramp(2));
  simulator_of(cache.device()).fail_call(3);  // the spill, the allocation, then the upload
  EXPECT_THROW(touch(context, second), DeviceError);
  EXPECT_EQ(first.to_vector(), ramp(1));
}

}  // namespace
}  // namespace imgcache::test
