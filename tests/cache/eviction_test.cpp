#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class EvictionTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(EvictionTest);

std::vector<Image> host_images(Cache& cache, int count) {
  std::vector<Image> images;
  images.reserve(count);
  for (int i = 0; i < count; ++i) images.emplace_back(cache, tile, ramp(static_cast<float>(i)));
  return images;
}

std::string residents(const std::vector<Image>& images) {
  std::string marks;
  for (const Image& image : images) marks += image.currency().gpu_rw ? 'x' : '.';
  return marks;
}

TEST(Cache, HasSensibleDefaults) {
  Cache cache;
  Context context(cache);
  EXPECT_EQ(cache.device().id(), best_device().id());
  EXPECT_LT(cache.gpu_memory(), cache.device().memory_bytes());
  EXPECT_EQ(dirty_image(cache, context, 1).to_vector(), ramp(1));
}

TEST(Cache, RefusesACapacityOfZero) {
  EXPECT_THROW(Cache({.slots = 0}), InvalidArgument);
  EXPECT_THROW(Cache({.gpu_memory = 0}), InvalidArgument);
}

TEST_P(EvictionTest, GoesRoundTheRingAndUsesFreeSlotsFirst) {
  Cache cache({.device = device(), .slots = 3});
  Context context(cache);
  const auto images = host_images(cache, 6);
  for (int i = 0; i < 3; ++i) touch(context, images[i]);
  EXPECT_EQ(cache.counters().evictions, 0);
  touch(context, images[3]);
  EXPECT_EQ(residents(images), ".xxx..");
  images[2].evict();
  touch(context, images[4]);
  EXPECT_EQ(residents(images), ".x.xx.");
  touch(context, images[5]);
  EXPECT_EQ(residents(images), "...xxx");
  EXPECT_EQ(cache.counters().bytes_downloaded, 0);
}

TEST_P(EvictionTest, OneSlotIsEnough) {
  Cache cache({.device = device(), .slots = 1});
  Context context(cache);
  const Image first = dirty_image(cache, context, 1);
  const Image second = dirty_image(cache, context, 2);
  EXPECT_EQ(second.clone().to_vector(), ramp(2));
  EXPECT_EQ(device_pixels(context, context.acquire(read_gpu(first))), ramp(1));
}

TEST_P(EvictionTest, SpillsDirtyImagesAndTellsTheCallback) {
  std::vector<std::uint64_t> spilled;
  std::vector<Image> images;
  const auto on_spill = [&](const Spill& spill) {
    spilled.push_back(spill.id);
    EXPECT_EQ(spill.bytes, tile_bytes);
    EXPECT_EQ(images[spilled.size() - 1].currency(), only_cpu);  // no lock is held
  };
  Cache cache({.device = device(), .gpu_memory = 2 * tile_bytes + 1, .on_spill = on_spill});
  Context context(cache);
  for (int i = 0; i < 4; ++i) images.push_back(dirty_image(cache, context, static_cast<float>(i)));
  EXPECT_THAT(spilled, ElementsAre(images[0].id(), images[1].id()));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(images[i].to_vector(), ramp(static_cast<float>(i)));
  EXPECT_EQ(cache.counters().peak_bytes, 2 * tile_bytes);
  EXPECT_EQ(cache.counters().spills, 2);
}

TEST_P(EvictionTest, ThrowsCacheFullWhenEverySlotIsLocked) {
  Cache cache({.device = device(), .slots = 2});
  Context context(cache);
  const auto images = host_images(cache, 3);
  auto [first, second] = context.acquire(read_gpu(images[0]), read_gpu(images[1]));
  EXPECT_THAT(
      [&] { touch(context, images[2]); },
      ThrowsMessage<CacheFull>(AllOf(HasSubstr("2 of 2 slots"), HasSubstr("#1, #2"), HasSubstr("1 KiB"))));
  EXPECT_THROW(images[0].evict(), Busy);
  second.release();
  touch(context, images[2]);
  EXPECT_EQ(residents(images), "x.x");
}

TEST_P(EvictionTest, LocksAreCounted) {
  Cache cache({.device = device(), .slots = 1});
  Context context(cache);
  const auto images = host_images(cache, 2);
  auto first = context.acquire(read_gpu(images[0]));
  auto second = context.acquire(read_gpu(images[0]));
  first.release();
  EXPECT_THROW(touch(context, images[1]), CacheFull);
  second.release();
  touch(context, images[1]);
  EXPECT_EQ(residents(images), ".x");
}

TEST_P(EvictionTest, FetchingOneOperandNeverEvictsAnother) {
  Cache cache({.device = device(), .slots = 2});
  Context context(cache);
  const auto images = host_images(cache, 3);
  touch(context, images[0]);  // the ring's next victim
  touch(context, images[1]);
  auto [last, first] = context.acquire(read_gpu(images[2]), read_gpu(images[0]));
  EXPECT_EQ(device_pixels(context, first), ramp(0));
  EXPECT_EQ(device_pixels(context, last), ramp(2));
  EXPECT_EQ(cache.counters().bytes_uploaded, 3 * tile_bytes);
}

TEST_P(EvictionTest, AcquiresAllOrNothing) {
  Cache cache({.device = device(), .slots = 2});
  Context context(cache);
  const auto images = host_images(cache, 3);
  EXPECT_THROW((void)context.acquire(overwrite_gpu(images[0]), read_gpu(images[1]), read_gpu(images[2])),
               CacheFull);
  EXPECT_EQ(cache.counters().used_slots, 0);
  EXPECT_EQ(images[0].to_vector(), ramp(0));
}

TEST_P(EvictionTest, ALockedCopyIsNeitherRefreshedNorWritten) {
  Image image = dirty_image(cache(), context(), 1);
  const auto guard = context().acquire(read_gpu(image));
  context().acquire(read_texture(image)).release();
  EXPECT_EQ(image.read_cpu()[0], 1);
  EXPECT_THROW((void)image.modify_cpu(), Busy);
  EXPECT_THROW(fill(context(), image, 0), Busy);
  EXPECT_EQ(device_pixels(context(), guard), ramp(1));
}

TEST_P(EvictionTest, AWriterExcludesReaders) {
  const Image image = dirty_image(cache(), context(), 1);
  EXPECT_THROW((void)context().acquire(read_texture(image), modify_gpu(image)), Busy);
  const auto guard = context().acquire(modify_gpu(image));
  EXPECT_THROW((void)image.read_cpu(), Busy);
}

TEST_P(EvictionTest, TexturesCountAndGiveWay) {
  Cache cache({.device = device(), .gpu_memory = 2 * tile_bytes});
  Context context(cache);
  const auto images = host_images(cache, 4);
  for (const Image& image : images) (void)context.acquire(read_texture(image), read_gpu(image));
  EXPECT_EQ(residents(images), "...x");
  (void)context.acquire(read_gpu(images[0]), read_gpu(images[1]));
  EXPECT_EQ(cache.counters().peak_bytes, 2 * tile_bytes);
}

TEST_P(EvictionTest, ContextsAreOrderedAfterEachOther) {
  Context other(cache());
  Image sum = Image::on_gpu(context(), {512, 512});
  Image step = Image::on_gpu(other, {512, 512});
  for (int i = 1; i <= 20; ++i) {
    fill(i % 3 == 0 ? context() : other, step, static_cast<float>(i));
    add(i % 2 == 0 ? context() : other, sum, step);
  }
  EXPECT_THAT(sum.to_vector(), testing::Each(210));
}

TEST_P(EvictionTest, DumpsItsSlotsAndTracesItsEvents) {
  Cache cache({.device = device(), .gpu_memory = 1_MiB, .slots = 1, .trace_length = 5});
  Context context(cache);
  const Image first = dirty_image(cache, context, 1);
  EXPECT_THAT(cache.dump(), AllOf(HasSubstr("1 of 1 slots, 1 KiB of 1 MiB"), HasSubstr("16x16"),
                                  HasSubstr("gpu_rw (dirty)")));
  const Image second = dirty_image(cache, context, 2);
  std::vector<std::string> lines;
  for (const TraceEvent& event : cache.trace()) lines.push_back(to_string(event));
  EXPECT_THAT(lines, ElementsAre("download #1, 1 KiB", "spill #1, 1 KiB", "evict #1, 1 KiB", "miss #2, 1 KiB",
                                 "upload #2, 1 KiB"));
}

TEST_P(EvictionTest, ImagesOutliveTheirCache) {
  std::optional<Cache> cache(
      std::in_place, CacheOptions{.device = device(), .slots = 1, .on_spill = [](const Spill&) { FAIL(); }});
  Context context(*cache);
  Image first = dirty_image(*cache, context, 1);
  const Image second(*cache, tile, ramp(2));
  cache.reset();
  touch(context, second);
  EXPECT_EQ(first.to_vector(), ramp(1));
}

TEST(Arrays, AreRecycledByShape) {
  Cache cache({.device = Device::simulated()});
  Context context(cache);
  for (int i = 0; i < 5; ++i) context.acquire(read_texture(dirty_image(cache, context, 1))).release();
  EXPECT_EQ(simulator_of(cache.device()).tally().arrays_made, 1);
}

}  // namespace
}  // namespace imgcache::test
