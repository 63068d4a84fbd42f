// Stacks whose chunks are computed from other images in the cache, as boxes are from micrographs.

#include "cache/computed_source.hpp"

#include <future>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/image/select.hpp>

#include "cache/cache_fixture.hpp"
#include "image/stack_state.hpp"

namespace imgcache::test {
namespace {

constexpr std::int64_t field_tiles = 144;
constexpr std::int64_t tile_side = 8;
constexpr std::int64_t tile_count = 1200;

/// Tiles whose pixels count up, made from fewer that compete with them for the cache.
class Tiles : public detail::StackSource, public detail::ComputedSource {
 public:
  explicit Tiles(Cache& cache)
      : cache_(cache), field_(cache, {tile_side, tile_side}, ramp(0, field_tiles * tile_side * tile_side)) {}

  std::shared_ptr<detail::Entry> compute(std::span<const std::int64_t> positions) const override {
    if (fails.exchange(false)) throw Error("no tiles today");
    computed += std::ssize(positions);
    Context context(cache_);
    const Shape shape{tile_side, tile_side};
    const detail::Piece all =
        detail::new_piece(detail::Internals::store(cache_), shape, Domain::real, std::ssize(positions));
    for (std::int64_t place = 0; const std::int64_t position : positions) {
      const std::int64_t own = position % field_tiles;
      const Stack one = plus(context, field_.slice(own, own + 1), (position - own) * shape.size());
      detail::copy_piece({all.entry, place++, 1}, detail::piece_of(one, 0));
    }
    if (before_returning) std::exchange(before_returning, {})();
    return all.entry;
  }

  void read(std::int64_t, std::int64_t, std::byte*) const override { ADD_FAILURE() << "it was read"; }
  Header header(std::int64_t) const override { return {}; }
  std::int64_t index(std::int64_t position) const override { return position; }

  mutable std::atomic<std::int64_t> computed = 0;
  mutable std::atomic<bool> fails = false;
  mutable std::function<void()> before_returning;  ///< called once

 private:
  Cache& cache_;
  Stack field_;
};

class ComputedStack : public CacheFixture {
 protected:
  Stack open(std::int64_t budget, std::int64_t slots = 1000) {
    own_.emplace(CacheOptions{.device = device(), .gpu_memory = budget, .slots = slots, .log = [](auto&) {}});
    tiles_ = std::make_shared<Tiles>(*own_);
    return detail::Internals::make<Stack>(std::make_shared<detail::StackState>(
        detail::Internals::store(*own_), Shape{tile_side, tile_side}, Domain::real, tile_count, tiles_));
  }

  static void expect_tiles(const std::vector<float>& pixels, const std::vector<std::int64_t>& tiles) {
    std::vector<float> expected;
    for (const std::int64_t position : tiles) {
      for (std::int64_t i = 0; i < tile_side * tile_side; ++i)
        expected.push_back(static_cast<float>(position * tile_side * tile_side + i));
    }
    EXPECT_TRUE(pixels == expected);
  }

  static void expect_tiles(const std::vector<float>& pixels, std::int64_t first, std::int64_t last) {
    std::vector<std::int64_t> tiles(last - first);
    std::iota(tiles.begin(), tiles.end(), first);
    expect_tiles(pixels, tiles);
  }

  std::optional<Cache> own_;
  std::shared_ptr<Tiles> tiles_;
};

TEST_P(ComputedStack, IsComputedOnceWhereItFits) {
  const Stack tiles = open(4_MiB);
  EXPECT_EQ(tiles_->computed, 0);
  Context context(*own_);
  for (int pass = 0; pass < 2; ++pass) expect_tiles(times(context, tiles, 1).to_vector(), 0, tile_count);
  EXPECT_EQ(tiles_->computed, tile_count);
}

TEST_P(ComputedStack, IsDroppedAndComputedAgainWhereItDoesNot) {
  const Stack tiles = open(128_KiB);
  for (int pass = 0; pass < 2; ++pass) expect_tiles(tiles.to_vector(), 0, tile_count);
  EXPECT_GT(tiles_->computed, tile_count);
  EXPECT_LE(own_->counters().peak_bytes, 128_KiB);
}

TEST_P(ComputedStack, ASelectionComputesOnlyItsOwn) {
  const Stack tiles = open(128_KiB);
  Context context(*own_);
  const std::vector<std::int64_t> chosen = {1100, 3, 4, 600, 3};
  expect_tiles(select(context, tiles, chosen).to_vector(), chosen);
  EXPECT_EQ(tiles_->computed, 5);
}

TEST_P(ComputedStack, OneGuardMayCoverChunksThatPushEachOtherOut) {
  const Stack tiles = open(80_KiB, 6);
  Context context(*own_);
  const auto guard = context.acquire(read_cpu(tiles.slice(0, 200)));
  expect_tiles({guard.data(), guard.data() + 200 * tile_side * tile_side}, 0, 200);
  EXPECT_EQ(tiles_->computed, 200);
}

TEST_P(ComputedStack, SurvivesAFailureAndASmallerBudget) {
  const Stack tiles = open(64_MiB);
  tiles_->fails = true;
  EXPECT_THROW(tiles.to_vector(), Error);
  own_->set_gpu_memory(128_KiB);
  Context context(*own_);
  expect_tiles(times(context, tiles.slice(500, 700), 1).to_vector(), 500, 700);
  EXPECT_LT(tiles_->computed, 300);
}

TEST_P(ComputedStack, TheSlowerOfTwoComputationsIsDroppedAndNotSpilled) {
  const Stack first = open(4_MiB, 5).slice(0, 1);
  Context context(*own_);
  tiles_->before_returning = [&] { touch(context, first); };  // as a quicker thread would
  const Image a(*own_, tile);
  const Image b(*own_, tile);
  const Image c(*own_, tile);
  const Image d(*own_, tile);
  const auto guards = context.acquire(read_gpu(first), read_gpu(a), read_gpu(b), read_gpu(c), read_gpu(d));
  expect_tiles(device_pixels(context, std::get<0>(guards)), 0, 1);
  EXPECT_EQ(own_->counters().spills, 0);
}

TEST_P(ComputedStack, ThreadsShareATightCache) {
  const Stack tiles = open(96_KiB, 8);
  std::vector<std::future<void>> threads;
  for (std::int64_t first = 0; first < 300; first += 50) {
    threads.push_back(std::async(std::launch::async, [&, first] {
      Context context(*own_);
      expect_tiles(times(context, tiles.slice(first, first + 150), 1).to_vector(), first, first + 150);
    }));
  }
  for (auto& thread : threads) thread.get();
}

IMGCACHE_TEST_ON_EACH_DEVICE(ComputedStack);

}  // namespace
}  // namespace imgcache::test
