// Images over the caller's own memory.

#include "cache/ramps.hpp"

namespace imgcache::test {
namespace {

class ViewTest : public CacheFixture {
 protected:
  /// Device memory that no cache knows of.
  std::shared_ptr<float> device_buffer(const std::vector<float>& pixels) {
    const auto queue = detail::Internals::queue(context().stream());
    std::shared_ptr<float> memory(static_cast<float*>(queue->allocate(page_bytes)),
                                  [queue](float* address) { queue->free(address); });
    transfer(memory.get(), pixels.data());
    return memory;
  }

  void transfer(float* to, const float* from) {
    queue_of(context()).copy(to, from, page_bytes);
    context().synchronize();
  }

  std::vector<float> buffer = page_ramp(0);
};
IMGCACHE_TEST_ON_EACH_DEVICE(ViewTest);

TEST_P(ViewTest, OfTheHostCopiesNothingAndSeesEachWrite) {
  Image view = Image::view_cpu(cache(), page, buffer.data());
  EXPECT_EQ(&view.read_cpu()[0], buffer.data());
  EXPECT_EQ(cache().counters().host_bytes, 0);
  for (const float value : {5.F, 6.F}) {
    buffer[0] = value;
    EXPECT_EQ(device_pixels(context(), context().acquire(read_gpu(view))), buffer);
    EXPECT_EQ(view.currency(), only_cpu);
  }
}

TEST_P(ViewTest, OfTheHostGetsWritesBackWhenTheGuardEnds) {
  Image view = Image::view_cpu(cache(), page, buffer.data());
  {
    const auto guard = context().acquire(modify_gpu(view));
    queue_of(context()).clear(guard.data(), page_bytes);
  }
  EXPECT_THAT(buffer, testing::Each(0));
  EXPECT_EQ(view.currency(), only_cpu);
}

TEST_P(ViewTest, OfTheDeviceCopiesNothingAndSeesEachWrite) {
  const auto memory = device_buffer(buffer);
  Image view = Image::view_gpu(cache(), page, memory.get());
  {
    const auto guard = context().acquire(read_gpu(view));
    EXPECT_EQ(guard.data(), memory.get());
    EXPECT_EQ(cache().counters().used_bytes, 0);
  }
  for (const int start : {5, 6}) {
    transfer(memory.get(), page_ramp(start).data());
    EXPECT_EQ(view.read_cpu()[0], start);
    context().acquire(read_texture(view)).release();
    EXPECT_EQ(view.currency(), only_gpu);
  }
  view.modify_cpu()[0] = -1;
  transfer(buffer.data(), memory.get());
  EXPECT_THAT(std::span(buffer).first(2), testing::ElementsAre(-1, 7));
}

TEST_P(ViewTest, IsNeverEvictedAndCountsAgainstNoBudget) {
  Cache cache({.device = device(), .gpu_memory = page_bytes, .slots = 1, .host_memory = page_bytes});
  const auto memory = device_buffer(buffer);
  const Image on_device = Image::view_gpu(cache, page, memory.get());
  const Image on_host = Image::view_cpu(cache, page, buffer.data());
  Ramps ramps(cache, 3);
  ramps.soil();
  (void)ramps.context.acquire(read_gpu(on_device), read_gpu(ramps[0]));
  cache.flush();
  EXPECT_EQ(on_device.currency(), only_gpu);
  EXPECT_EQ(on_host.currency(), only_cpu);
  EXPECT_EQ(&on_host.read_cpu()[0], buffer.data());
  EXPECT_EQ(on_device.to_vector(), page_ramp(0));
}

TEST_P(ViewTest, KeepsItsOwnerUntilItsWorkEnds) {
  auto memory = device_buffer(buffer);
  const std::weak_ptr<float> watched = memory;
  Context other(cache());
  Image target(cache(), page);
  {
    const Image view = Image::view_gpu(cache(), page, memory.get(), memory);
    memory.reset();
    copy(other, view, target, {.to = Location::gpu});
    EXPECT_FALSE(watched.expired());
  }
  other.synchronize();
  cache().flush();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(target.to_vector(), page_ramp(0));
}

TEST_P(ViewTest, ACloneIsAnImageOfItsOwn) {
  const Image twin = Image::view_cpu(cache(), page, buffer.data()).clone();
  buffer[0] = -1;
  EXPECT_EQ(twin.to_vector(), page_ramp(0));
}

TEST_P(ViewTest, RefusesMemoryThatCannotHoldAnImage) {
  const auto memory = device_buffer(buffer);
  EXPECT_THROW(Image::view_cpu(cache(), page, nullptr), InvalidArgument);
  EXPECT_THROW(Image::view_gpu(cache(), page, nullptr), InvalidArgument);
  EXPECT_THROW(Image::view_gpu(cache(), tile, memory.get() + 1), InvalidArgument);
}

TEST_P(ViewTest, APageLockEndsAfterTheCopiesThatUseIt) {
  const Image source = dirty_image(cache(), context(), 3, page);
  Image view = Image::view_cpu(cache(), page, buffer.data());
  {
    const PageLock lock(device(), buffer);
    const Event end = copy(context(), source, view);
    EXPECT_FALSE(device().kind() == DeviceKind::simulated && end.done());
  }
  EXPECT_EQ(buffer, page_ramp(3));
}

TEST_P(ViewTest, ACopyToABufferEndsWithItsEvent) {
  Image view = Image::view_cpu(cache(), page, buffer.data());
  for (const Location to : {Location::cpu, Location::gpu}) {
    const int start = static_cast<int>(to) + 3;
    copy(context(), dirty_image(cache(), context(), static_cast<float>(start), page), view, {.to = to})
        .synchronize();
    EXPECT_EQ(buffer, page_ramp(start));
  }
}

}  // namespace
}  // namespace imgcache::test
