// The other tests trust the simulated device to object. These show that it does.

#include <cmath>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

class SimulatorTest : public testing::Test {
 protected:
  void TearDown() override { first->free(memory); }

  Device device = Device::simulated();
  std::shared_ptr<detail::Queue> first = simulator_of(device).make_queue();
  std::shared_ptr<detail::Queue> second = simulator_of(device).make_queue();
  float* memory = static_cast<float*>(first->allocate(sizeof(float)));
  float value = 1;
};

TEST_F(SimulatorTest, DefersWorkAndStartsMemoryAsNan) {
  first->copy(&value, memory, sizeof value);
  EXPECT_EQ(value, 1);
  first->synchronize();
  EXPECT_TRUE(std::isnan(value));
  EXPECT_EQ(simulator_of(device).tally().downloads, 1);
}

TEST_F(SimulatorTest, RejectsAReadThatNothingOrders) {
  first->clear(memory, sizeof value);
  EXPECT_THROW(second->copy(&value, memory, sizeof value), DeviceLost);
}

TEST_F(SimulatorTest, RejectsAWriteBeforeAReadEnds) {
  second->wait(first->fence());
  second->declare_use(memory, false);
  EXPECT_THROW(first->clear(memory, sizeof value), DeviceLost);
}

TEST_F(SimulatorTest, AFenceOrdersQueues) {
  first->clear(memory, sizeof value);
  second->wait(first->fence());
  second->copy(&value, memory, sizeof value);
  second->synchronize();
  EXPECT_EQ(value, 0);
}

TEST_F(SimulatorTest, AMarkedFenceDoesNotWaitForLaterWork) {
  const detail::Fence fence = first->fence();
  first->mark();
  first->enqueue([&] { value = 2; });
  fence.synchronize();
  EXPECT_EQ(value, 1);
  first->synchronize();
}

TEST_F(SimulatorTest, FailsTheNthCall) {
  simulator_of(device).fail_call(2);
  first->clear(memory, sizeof value);
  EXPECT_THROW(first->allocate(8), OutOfMemory);
  first->clear(memory, sizeof value);
}

}  // namespace
}  // namespace imgcache::test
