// Pixels that are kept in a narrow type.

#include <imgcache/image/epoch.hpp>
#include <imgcache/image/select.hpp>
#include <set>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

class NarrowTest : public CacheFixture {};

/// Every 16-bit value once, in 256 tiles.
std::vector<std::uint16_t> every_value() {
  std::vector<std::uint16_t> values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::vector<std::uint16_t> stored_on_device(Context& context, const Stack& images) {
  std::vector<std::uint16_t> values(images.size() * tile.size());
  images.for_each_batch([&](const Stack& batch, std::int64_t first) {
    const StoredGuard guard = context.acquire(read_gpu_stored(batch));
    queue_of(context).copy(&values[first * tile.size()], guard.as<std::uint16_t>(), 2 * guard.size());
    context.synchronize();
  });
  return values;
}

TEST_P(NarrowTest, IntegersSurviveEvictionAndSpilling) {
  Cache cache({.device = device(), .gpu_memory = 16 * tile_bytes, .host_memory = 16 * tile_bytes});
  Context context(cache);
  const std::vector<std::uint16_t> values = every_value();
  const Stack images(cache, tile, std::as_bytes(std::span(values)), PixelType::uint16);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(stored_on_device(context, images), values);
    EXPECT_EQ(images.to_vector(), ramp(0, std::ssize(values)));
  }
  EXPECT_EQ(images.stored_type(), PixelType::uint16);
  EXPECT_GT(cache.counters().bytes_read, 0);
  EXPECT_LE(cache.counters().peak_bytes, cache.gpu_memory());
}

TEST_P(NarrowTest, GuardsGiveFloatsAndOnlyAWriteWidens) {
  Cache cache({.device = device()});
  Context context(cache);
  const std::vector<std::uint16_t> values = every_value();
  Stack images(cache, tile, std::as_bytes(std::span(values)), PixelType::uint16);
  EXPECT_EQ(device_pixels(context, context.acquire(read_gpu(images.slice(3, 5)))), ramp(768, 512));
  EXPECT_LE(cache.counters().bytes_uploaded, 2 * std::ssize(values));
  EXPECT_EQ(select(context, images, {9, 1}).stored_type(), PixelType::uint16);
  {
    const StoredGuard guard = context.acquire(read_cpu_stored(images));
    EXPECT_THROW(guard.as<std::int16_t>(), InvalidArgument);
  }
  context.acquire(modify_gpu(images)).release();
  EXPECT_EQ(images.stored_type(), PixelType::float32);
  EXPECT_EQ(images.to_vector(), ramp(0, std::ssize(values)));
}

TEST_P(NarrowTest, AnEpochBeyondTheBudgetGivesEachImageOnce) {
  Cache cache({.device = device(), .gpu_memory = 32 * tile_bytes});
  Context context(cache);
  const std::vector<std::uint16_t> values = every_value();
  Epoch epoch(context, Stack(cache, tile, std::as_bytes(std::span(values)), PixelType::uint16),
              {.batch_size = 5, .shuffle = true});
  std::vector<std::int64_t> order;
  while (const auto batch = epoch.next(context)) {
    for (std::int64_t i = 0; const std::int64_t position : batch->positions) {
      EXPECT_EQ(batch->images[i++].to_vector(), ramp(static_cast<float>(position * tile.size())));
      order.push_back(position);
    }
  }
  EXPECT_FALSE(std::ranges::is_sorted(order));
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), 256U);
  EXPECT_EQ(order.size(), 256U);
}

IMGCACHE_TEST_ON_EACH_DEVICE(NarrowTest);

}  // namespace
}  // namespace imgcache::test
