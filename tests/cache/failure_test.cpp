#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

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
