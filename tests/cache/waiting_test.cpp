#include <chrono>
#include <thread>

#include "cache/cache_fixture.hpp"
#include "cache/store.hpp"
#include "image/image_state.hpp"

namespace imgcache::test {
namespace {

class WaitingTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(WaitingTest);

void wait_for_a_writer_to_wait(const Image& image) {
  const auto entry = detail::Internals::state(image)->piece().entry;
  while (entry->store->observe([&] { return entry->waiting_writers == 0; })) std::this_thread::yield();
}

TEST_P(WaitingTest, OverlappingReadersDoNotStarveAWriter) {
  Image image(cache(), tile, ramp(1));
  const auto read_until_written = [&] {
    while (true) {
      const auto guard = image.read_cpu();
      if (guard[0] < 0) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  };
  std::vector<std::jthread> readers;
  readers.reserve(8);
  for (int i = 0; i < 8; ++i) readers.emplace_back(read_until_written);
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  image.modify_cpu()[0] = -1;
  readers.clear();
  EXPECT_EQ(image.read_cpu()[0], -1);
}

TEST_P(WaitingTest, AReaderThatAnotherWaitsForIsNotHeldUpByAWriter) {
  Image image(cache(), tile, ramp(1));
  auto held = image.read_cpu();
  const std::jthread writer([&] { image.modify_cpu()[0] = -1; });
  wait_for_a_writer_to_wait(image);
  std::jthread([&] { EXPECT_EQ(image.read_cpu()[0], 1); }).join();
  held.release();
}

TEST_P(WaitingTest, ACloneWaitsForRoomInTheOtherCache) {
  Cache other({.device = device(), .host_memory = tile_bytes});
  const Image image(cache(), tile, ramp(1));
  const Image occupant(other, tile, ramp(2));
  auto held = occupant.read_cpu();
  const std::jthread cloner([&] { EXPECT_EQ(image.clone(other).to_vector(), ramp(1)); });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  held.release();
}

}  // namespace
}  // namespace imgcache::test
