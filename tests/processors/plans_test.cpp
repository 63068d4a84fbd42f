#include <gmock/gmock.h>

#include <chrono>
#include <imgcache/processors.hpp>
#include <thread>

#include "fft/plans.hpp"
#include "support/devices.hpp"

namespace imgcache::test {
namespace {

class PlansTest : public OnEachDevice {};
IMGCACHE_TEST_ON_EACH_DEVICE(PlansTest);

TEST_P(PlansTest, AreReusedAndDoNotPileUp) {
  const auto transform = [&](std::int64_t length) { fft(context(), Image(cache(), {length})); };
  transform(8);
  transform(8);
  const auto& plans = *detail::state_of(context()).plans;
  EXPECT_EQ(plans.size(), 1);
  for (std::int64_t length = 1; length < 60; ++length) transform(length);
  EXPECT_EQ(plans.size(), detail::FftPlans::capacity);
}

/// Work on any other stream would overtake the copy, which is held up behind a host function.
TEST_P(PlansTest, WorkRunsOnTheContextsStream) {
  const Shape shape{32, 32};
  Image ones = Image::on_gpu(context(), shape);
  add(context(), ones, 1);
  const Image late = Image::on_gpu(context(), shape);
  ccf(context(), late);  // makes the plans, which may wait for the device
  detail::Queue& queue = *detail::state_of(context()).executor.queue;
  queue.enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  {
    auto [from, to] = context().acquire(read_gpu(ones), overwrite_gpu(late));
    queue.copy(to.data(), from.data(), shape.size() * sizeof(float));
  }
  EXPECT_THAT(ccf(context(), late).to_vector(), testing::Each(testing::FloatEq(1024)));
}

}  // namespace
}  // namespace imgcache::test
