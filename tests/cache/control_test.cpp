// Hints, flushing, resizing, and a device whose memory another program takes.

#include <thread>

#include "cache/ramps.hpp"

namespace imgcache::test {
namespace {

using testing::HasSubstr;

class ControlTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(ControlTest);

/// Waits for background work. The limit only keeps a failure from hanging.
bool reaches_the_device(const Image& image) {
  for (int tries = 0; tries < 30000 && !image.currency().gpu_rw; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return image.currency().gpu_rw;
}

TEST_P(ControlTest, APrefetchSparesTheNextUseItsUpload) {
  Ramps ramps(cache(), 1);
  const Stack stack(cache(), tile, ramp(0, 5000 * tile.size()));
  ramps[0].hint(Hint::prefetch);
  stack.hint(Hint::prefetch);
  for (const Image& image : {ramps[0], stack[0], stack[2500], stack[4999]}) {
    ASSERT_TRUE(reaches_the_device(image));
    EXPECT_EQ(device_pixels(context(), context().acquire(read_gpu(image))), image.to_vector());
  }
  EXPECT_EQ(cache().counters().bytes_uploaded, page_bytes + 5000 * tile_bytes);
}

TEST_P(ControlTest, WhatIsKeptResidentLeavesLast) {
  for (const char* policy : {"ring", "lru", "scan"}) {
    SCOPED_TRACE(policy);
    Cache cache({.device = device(), .slots = 2, .policy = make_policy(policy), .log = ignore_warning});
    Ramps ramps(cache, 5);
    ramps[1].hint(Hint::keep_resident);
    ramps.sweep(2);
    EXPECT_EQ(ramps.resident(), "14");
    (void)ramps.context.acquire(read_gpu(ramps[2]), read_gpu(ramps[3]));
    EXPECT_EQ(ramps.resident(), "23");
  }
}

TEST_P(ControlTest, WhatWillNotBeNeededLeavesFirstUnlessItIsUsed) {
  Cache cache({.device = device(), .slots = 3, .policy = make_policy("lru")});
  Ramps ramps(cache, 5);
  ramps.use({0, 1, 2});
  ramps[1].hint(Hint::will_not_need);
  ramps.use({3});
  EXPECT_EQ(ramps.resident(), "023");
  ramps[2].hint(Hint::will_not_need);
  ramps.use({2, 4});
  EXPECT_EQ(ramps.resident(), "234");
}

TEST_P(ControlTest, NormalUndoesAHint) {
  Cache cache({.device = device(), .slots = 3, .policy = make_policy("lru")});
  Ramps ramps(cache, 4);
  ramps.use({0, 1, 2});
  ramps[0].hint(Hint::keep_resident);
  ramps[2].hint(Hint::will_not_need);
  for (const int index : {0, 2}) ramps[index].hint(Hint::normal);
  ramps.use({3});
  EXPECT_EQ(ramps.resident(), "123");
}

TEST_P(ControlTest, AHintOnAStackOutlastsASweepAndLosesNoPixels) {
  Cache cache({.device = device(), .gpu_memory = 64 * tile_bytes, .policy = make_policy("ring")});
  Context context(cache);
  const Stack stack(cache, tile, ramp(0, 200 * tile.size()));
  stack.slice(10, 20).hint(Hint::keep_resident);
  for (int i = 0; i < 200; ++i) context.acquire(modify_gpu(stack.slice(i, i + 1))).release();
  for (int i = 9; i <= 20; ++i) EXPECT_EQ(stack[i].currency().gpu_rw, i >= 10 && i < 20) << i;
  stack.hint(Hint::will_not_need);
  Ramps(cache, 20).sweep();
  EXPECT_EQ(stack.to_vector(), ramp(0, 200 * tile.size()));
}

TEST_P(ControlTest, FlushEvictsAllThatIsNotLocked) {
  Ramps ramps(cache(), 4);
  ramps.soil();
  ramps[0].hint(Hint::keep_resident);
  context().acquire(read_texture(ramps[1])).release();
  auto locked = context().acquire(read_gpu(ramps[2]));
  cache().flush();
  EXPECT_EQ(ramps.resident(), "2");
  EXPECT_EQ(cache().counters().used_bytes, page_bytes);
  locked.release();
  cache().flush();
  EXPECT_EQ(cache().counters().used_bytes, 0);
  EXPECT_TRUE(ramps.intact());
}

TEST_P(ControlTest, ResizesWhileInUse) {
  Ramps ramps(cache(), 8);
  ramps.soil();
  cache().set_slots(5);
  EXPECT_EQ(cache().counters().used_slots, 5);
  cache().set_gpu_memory(3 * page_bytes);
  EXPECT_EQ(cache().counters().used_bytes, 3 * page_bytes);
  cache().set_host_memory(2 * page_bytes);
  EXPECT_LE(cache().counters().host_bytes, 2 * page_bytes);
  EXPECT_EQ(std::tuple(cache().slots(), cache().gpu_memory(), cache().host_memory()),
            std::tuple(5, 3 * page_bytes, 2 * page_bytes));

  cache().set_slots(8);
  cache().set_gpu_memory(1_MiB);
  ramps.sweep();
  EXPECT_EQ(ramps.resident(), "01234567");
  EXPECT_TRUE(ramps.intact());

  EXPECT_THROW(cache().set_slots(0), InvalidArgument);
  EXPECT_THROW(cache().set_gpu_memory(0), InvalidArgument);
  EXPECT_THROW(cache().set_host_memory(-1), InvalidArgument);
}

TEST_P(ControlTest, WhatIsLockedOutlastsAResize) {
  Ramps ramps(cache(), 4);
  ramps.soil();
  ramps[1].evict();
  {
    const auto [first, second, host] =
        context().acquire(read_gpu(ramps[2]), modify_gpu(ramps[3]), read_cpu(ramps[1]));
    cache().set_slots(1);
    cache().set_gpu_memory(page_bytes);
    cache().set_host_memory(1);
    EXPECT_EQ(ramps.resident(), "23");
    EXPECT_EQ(device_pixels(context(), second), page_ramp(3));
    EXPECT_EQ(host[0], 1);
  }
  ramps.use({0});
  EXPECT_EQ(ramps.resident(), "0");
  EXPECT_TRUE(ramps.intact());
}

class ShrunkStackTest : public CacheFixture {
 protected:
  /// One chunk, made under a budget far above today's.
  Stack shrunk_stack() {
    Stack stack(cache(), page, pixels);
    context().acquire(modify_gpu(stack)).release();
    cache().set_gpu_memory(8 * page_bytes);
    return stack;
  }

  void expect_each_batch(const auto& request) {
    const Stack stack = shrunk_stack();
    stack.for_each_batch([&](const Stack& batch, std::int64_t position) {
      EXPECT_EQ(device_pixels(context(), context().acquire(request(batch))),
                page_ramp(position * page.size(), batch.size()));
      EXPECT_LE(cache().counters().used_bytes, cache().gpu_memory());
    });
    EXPECT_EQ(statistics(context(), stack[7]).minimum, 7 * page.size());
    EXPECT_TRUE(stack.to_vector() == pixels);
  }

  const std::vector<float> pixels = page_ramp(0, 300);
};
IMGCACHE_TEST_ON_EACH_DEVICE(ShrunkStackTest);

TEST_P(ShrunkStackTest, IsReadBatchByBatch) { expect_each_batch(read_gpu); }

TEST_P(ShrunkStackTest, IsWrittenBatchByBatch) { expect_each_batch(modify_gpu); }

TEST_P(ShrunkStackTest, ItsViewsAreOperands) {
  const Stack stack = shrunk_stack();
  const std::vector<float> expected = page_ramp(7 * page.size());
  Image sum = Image::on_gpu(context(), page);
  EXPECT_NO_THROW(add(context(), sum, stack[7]));
  EXPECT_TRUE(sum.to_vector() == expected);
  Image target(cache(), page);
  EXPECT_NO_THROW(copy(context(), stack[7], target, {.from = Location::gpu}));
  EXPECT_TRUE(target.to_vector() == expected);
  EXPECT_NO_THROW(context().acquire(read_texture(stack[7])).release());
  EXPECT_TRUE(stack[7].clone().to_vector() == expected);
}

TEST_P(ShrunkStackTest, TakesAnImageUnderASmallHostBudgetToo) {
  Stack stack = shrunk_stack();
  cache().set_host_memory(8 * page_bytes);
  stack.set(7, dirty_image(cache(), context(), 1, page));
  EXPECT_EQ(stack[7].to_vector(), page_ramp(1));
  EXPECT_EQ(stack[8].to_vector(), page_ramp(8 * page.size()));
}

class TakenMemoryTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(simulator.tally().fault, ""); }

  Cache cache{{.device = Device::simulated(), .gpu_memory = 1_GiB, .log = ignore_warning}};
  detail::Simulator& simulator = simulator_of(cache.device());
  Ramps ramps{cache, 8};
};

TEST_F(TakenMemoryTest, TheCacheEvictsAndGoesOn) {
  ramps.use({0, 1, 2, 3, 4});
  simulator.set_capacity(2 * page_bytes);
  ramps.soil();
  ramps.context.acquire(read_texture(ramps[0])).release();
  EXPECT_LE(cache.counters().used_bytes, 2 * page_bytes);
  EXPECT_EQ(cache.counters().used_bytes, simulator.tally().live_bytes);
  EXPECT_TRUE(ramps.intact());
}

TEST_F(TakenMemoryTest, OnlyWorkThatCannotFitFailsAndSaysWhatItNeeds) {
  simulator.set_capacity(3 * page_bytes - 1);
  ramps.soil();
  EXPECT_THAT(
      [&] { (void)ramps.context.acquire(read_gpu(ramps[0]), read_gpu(ramps[1]), read_gpu(ramps[2])); },
      testing::ThrowsMessage<OutOfMemory>(HasSubstr("12 KiB")));
  (void)ramps.context.acquire(read_gpu(ramps[0]), read_gpu(ramps[1]));
  EXPECT_TRUE(ramps.intact());
}

TEST_F(TakenMemoryTest, MemoryThatReturnsIsUsedAgain) {
  simulator.set_capacity(0);
  EXPECT_THROW(ramps.use({0}), OutOfMemory);
  simulator.set_capacity(page_bytes);
  ramps.soil();
  simulator.set_capacity(1_GiB);
  ramps.sweep(50);
  EXPECT_EQ(ramps.resident(), "01234567");
  EXPECT_EQ(cache.gpu_memory(), 1_GiB);
}

}  // namespace
}  // namespace imgcache::test
