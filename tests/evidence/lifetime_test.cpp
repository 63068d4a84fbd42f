// The cache may end before its images, even inside a call of its own. The sanitizers make these tests sharp.

#include "cache/cache_fixture.hpp"
#include "evidence/extensions.hpp"
#include "evidence/lane.hpp"

namespace imgcache::test {
namespace {

class LifetimeTest : public CacheFixture {
 protected:
  /// Makes `doomed`, with three dirty images that fill its slots.
  void start(CacheOptions options) {
    options.device = device();
    options.slots = 3;
    doomed = std::make_unique<Cache>(std::move(options));
    lane.emplace(*doomed);
    for (int i = 0; i < 3; ++i)
      images.push_back(dirty_image(*doomed, lane->context(), static_cast<float>(i)));
    for (int i = 3; i < 8; ++i) images.emplace_back(*doomed, tile, ramp(static_cast<float>(i)));
  }

  void sweep() {
    for (std::size_t i = 0; i < images.size(); ++i)
      lane->expect(lane->acquire(images[i], Place::gpu, Access::modify), ramp(static_cast<float>(i)));
  }

  /// The images must go on working, and free everything when they end.
  void finish() {
    EXPECT_EQ(doomed, nullptr);
    sweep();
    lane.reset();
    images.clear();
    if (device().kind() == DeviceKind::simulated) {
      EXPECT_EQ(simulator_of(device()).tally().live_bytes, 0);
    }
  }

  std::unique_ptr<Cache> doomed;
  std::optional<Lane> lane;
  std::vector<Image> images;
};
IMGCACHE_TEST_ON_EACH_DEVICE(LifetimeTest);

TEST_P(LifetimeTest, TheCacheEndsBeforeGuardsCopiesPrefetchesAndSpilledImages) {
  start({.host_memory = 2 * tile_bytes});
  EXPECT_GT(doomed->counters().bytes_written_to_disk, 0);
  {
    Tripwire reads;
    doomed->set_slots(8);
    const Stack file = open_ramp_file(*doomed, tile, 20, reads);
    Image target(*doomed, tile);
    const AnyGuard guard = lane->acquire(images[0], Place::texture, Access::read);
    const Event copied = copy(lane->context(), images[1], target);
    file.hint(Hint::prefetch);
    doomed.reset();
    lane->expect(guard, ramp(0));
    copied.synchronize();
    expect_pixels(target.clone().to_vector(), ramp(1));
    expect_pixels(file.to_vector(), ramp(0, 20 * tile.size()));
  }
  finish();
}

/// Only its fence then keeps the target from going to the disk too early.
TEST_P(LifetimeTest, ACopyThatStartsAfterTheCacheHasEndedIsNotLostToASpill) {
  start({.host_memory = 2 * tile_bytes});
  {
    Image target(*doomed, tile, ramp(100));
    doomed.reset();
    copy(lane->context(), images[1], target, {.from = Location::gpu, .to = Location::cpu});
    for (int i = 3; i < 8; ++i) images[i].read_cpu().release();
    expect_pixels(target.to_vector(), ramp(1));
  }
  finish();
}

TEST_P(LifetimeTest, OnSpillEndsTheCacheInsideEachCallThatSpills) {
  const std::function<void()> calls[] = {
      [&] { sweep(); },         [&] { images[0].evict(); },    [&] { (void)images[1].clone(); },
      [&] { doomed->flush(); }, [&] { doomed->set_slots(1); }, [&] { doomed->set_gpu_memory(tile_bytes); }};
  for (const auto& call : calls) {
    SCOPED_TRACE(&call - calls);
    int callbacks = 0;
    start({.on_spill = [&](const Spill& /*spill*/) {
      doomed.reset();
      ++callbacks;
    }});
    call();
    finish();
    EXPECT_EQ(callbacks, 1);
  }
}

TEST_P(LifetimeTest, OnSpillEndsEveryOtherOwnerOfTheCache) {
  start({.on_spill = [&](const Spill& /*spill*/) {
    images.clear();
    lane.reset();
    doomed.reset();
  }});
  doomed->flush();
  finish();
}

TEST_P(LifetimeTest, TheLogEndsTheCache) {
  start({.log = [&](const std::string& line) {
    doomed.reset();
    EXPECT_FALSE(line.empty());
  }});
  for (int i = 0; i < 100 && doomed; ++i) sweep();
  finish();
}

TEST_P(LifetimeTest, ADeleterEndsTheCache) {
  start({});
  detail::Queue& queue = queue_of(lane->context());
  const auto deleter = [&](float* memory) {
    queue.free(memory);
    doomed.reset();
  };
  {
    const Image adopted =
        Image::adopt(lane->context(), tile, static_cast<float*>(queue.allocate(tile_bytes)), deleter);
    doomed->flush();
  }
  finish();
}

TEST_P(LifetimeTest, ADeleterOwnsAnImageThatIsSpilledAfterItsMemory) {
  Cache own({.device = device()});
  Context context(own);
  detail::Queue& queue = queue_of(context);
  const Image adopted =
      Image::adopt(context, tile, static_cast<float*>(queue.allocate(tile_bytes)),
                   [&queue, owned = dirty_image(own, context, 0)](float* memory) { queue.free(memory); });
  adopted.hint(Hint::will_not_need);  // so that it goes first
  own.flush();
  EXPECT_EQ(own.counters().used_bytes, 0);
  EXPECT_EQ(own.counters().host_bytes, tile_bytes);
}

TEST_P(LifetimeTest, AViewsOwnerEndsTheCacheWhenItsLastCopyIsSeenToEnd) {
  const std::function<void()> calls[] = {[&] { (void)doomed->counters(); }, [&] { (void)doomed->dump(); },
                                         [&] { doomed->flush(); }, [&] { doomed->set_slots(2); }};
  for (const auto& call : calls) {
    start({});
    Pixels memory = ramp(0);
    const auto end_cache = [&](float* /*memory*/) { doomed.reset(); };
    copy(lane->context(),
         Image::view_cpu(*doomed, tile, memory.data(), std::shared_ptr<float>(memory.data(), end_cache)),
         images[0])
        .synchronize();
    if (doomed) call();
    finish();
  }
}

TEST_P(LifetimeTest, ACallbackMayOwnImagesOfItsCache) {
  auto owned = std::make_shared<std::optional<Image>>();
  start({.on_spill = [owned](const Spill& /*spill*/) {}, .log = [owned](const std::string& /*line*/) {}});
  *std::exchange(owned, nullptr) = images[0];
  doomed.reset();
  finish();
}

}  // namespace
}  // namespace imgcache::test
