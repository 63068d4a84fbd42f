#include "cache/ramps.hpp"

namespace imgcache::test {
namespace {

using testing::Each;
using enum Location;

class CopyTest : public CacheFixture {
 protected:
  /// A ramp that is current at `place`, and elsewhere only as far as that needs.
  Image ramp_at(Location place, Shape shape, float start) {
    if (place == cpu) return {cache(), shape, ramp(start, shape.size())};
    Image image = dirty_image(cache(), context(), start, shape);
    if (place == texture) context().acquire(read_texture(image)).release();
    return image;
  }

  /// Reads each of an image's copies, so that a stale one shows.
  void expect_everywhere(const Image& image, const std::vector<float>& expected) {
    for (const Location place : {texture, gpu, cpu}) {
      Image probe(cache(), image.shape());
      copy(context(), image, probe, {.from = place, .to = gpu});
      EXPECT_TRUE(probe.to_vector() == expected) << "at location " << static_cast<int>(place);
    }
  }
};
IMGCACHE_TEST_ON_EACH_DEVICE(CopyTest);

/// The ramp from -10000 of shape `to`, with a region of the ramp from 0 of shape `from`.
std::vector<float> pasted(Shape from, Shape to, const CopyOptions& options) {
  const auto index = [](Shape shape, Offset corner, std::int64_t i, Shape box) {
    return ((corner.z + i / box.nx / box.ny) * shape.ny + corner.y + i / box.nx % box.ny) * shape.nx +
           corner.x + i % box.nx;
  };
  const Shape box = options.size.value_or(from);
  std::vector<float> pixels = ramp(-10000, to.size());
  for (std::int64_t i = 0; i < box.size(); ++i) {
    pixels[index(to, options.target_corner, i, box)] =
        static_cast<float>(index(from, options.source_corner, i, box));
  }
  return pixels;
}

struct Region {
  Shape from;
  Shape to;
  CopyOptions options;
};

const std::vector<Region> regions = {{page, page, {}},
                                     {{7, 5}, {7, 5}, {}},
                                     {{1500}, {1100}, {{401}, {3}, Shape{1001}}},
                                     {{45, 37}, {39, 41}, {{3, 5}, {7, 2}, Shape{31, 17}}},
                                     {{13, 11, 9}, {10, 15, 8}, {{1, 2, 3}, {3, 4, 1}, Shape{7, 6, 5}}},
                                     {{33, 35}, {33, 35, 3}, {.target_corner = {0, 0, 2}}},
                                     {{33, 35, 3}, {33, 35}, {{0, 0, 1}, {}, Shape{33, 35}}}};

TEST_P(CopyTest, CopiesRegionsBetweenEachPairOfLocations) {
  const std::vector<std::optional<Location>> choices = {{}, cpu, gpu, texture};
  for (auto [from, to, options] : regions) {
    for (int pair = 0; pair < 16; ++pair) {
      options.from = choices[pair / 4];
      options.to = choices[pair % 4];
      for (int held = 0; held < 9; ++held) {
        SCOPED_TRACE(testing::Message() << to_string(from) << ", pair " << pair << ", held " << held);
        const Image source = ramp_at(static_cast<Location>(held / 3), from, 0);
        Image target = ramp_at(static_cast<Location>(held % 3), to, -10000);
        copy(context(), source, target, options);
        if (options.to) {
          ASSERT_EQ(target.currency(),
                    (Currency{options.to == cpu, options.to != cpu, options.to == texture}));
        }
        expect_everywhere(target, pasted(from, to, options));
        ASSERT_EQ(source.to_vector(), ramp(0, from.size()));
        ASSERT_FALSE(HasFailure());
      }
    }
  }
}

TEST_P(CopyTest, TakesTheSourceFromItsCornerOnAndLeavesTheHeader) {
  Image source(cache(), {3, 2}, ramp(0, 6));
  source.header().set_pixel_size(2);
  Image target(cache(), {2, 2});
  copy(context(), source, target, {.source_corner = {1, 1}});
  EXPECT_THAT(target.to_vector(), testing::ElementsAre(4, 5, 0, 0));
  EXPECT_FALSE(target.header().pixel_size());
}

TEST_P(CopyTest, CountsFloatsInAFourierImage) {
  const Image source(cache(), {5, 2}, ramp(0, 12), Domain::fourier);
  Image target(cache(), {2, 1}, Domain::fourier);
  copy(context(), source, target, {.source_corner = {2, 1}});
  EXPECT_THAT(target.to_vector(), testing::ElementsAre(8, 9, 10, 11));
}

TEST_P(CopyTest, AViewOfAStackIsReadInPlaceAndDetachedByAWrite) {
  const Stack stack(cache(), page, page_ramp(0, 3));
  for (const Location place : {cpu, gpu, texture}) {
    Image target = stack[0];
    copy(context(), stack[2], target, {.from = place, .to = place});
    EXPECT_EQ(target.to_vector(), page_ramp(2 * page.size()));
    EXPECT_EQ(stack.to_vector(), page_ramp(0, 3));
  }
}

TEST_P(CopyTest, CopiesWithinOneImageUnlessTheEndsOverlap) {
  for (const Location place : {cpu, gpu, texture}) {
    Image image = ramp_at(place, {4, 2}, 0);
    EXPECT_THROW(copy(context(), image, image), InvalidArgument);
    EXPECT_THROW(copy(context(), image, image, {{0, 0}, {1, 0}, Shape{2, 2}}), InvalidArgument);
    copy(context(), image, image, {{0, 0}, {2, 0}, Shape{2, 2}, place, place});
    expect_everywhere(image, {0, 1, 0, 1, 4, 5, 4, 5});
  }
}

TEST_P(CopyTest, RefusesARegionThatLeavesAnImage) {
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
  Ramps ramps(cache(), 2);
  for (const CopyOptions& options : std::vector<CopyOptions>{{.source_corner = {-1}, .size = Shape{}},
                                                             {.source_corner = {33}},
                                                             {.source_corner = {0, 0, 1}, .size = Shape{}},
                                                             {.source_corner = {huge}, .size = Shape{2}},
                                                             {.target_corner = {0, 1}},
                                                             {.target_corner = {0, -1}, .size = Shape{}},
                                                             {.target_corner = {1}, .size = Shape{huge}},
                                                             {.size = Shape{33}},
                                                             {.size = Shape{-1, -1}}}) {
    EXPECT_THROW(copy(context(), ramps[0], ramps[1], options), InvalidArgument);
  }
  EXPECT_THROW(copy(context(), Image(cache(), {8, 8}, Domain::fourier), ramps[1]), InvalidArgument);
  EXPECT_TRUE(ramps.intact());
}

TEST_P(CopyTest, StartsAfterItsEvents) {
  for (const Location place : {cpu, gpu}) {
    const Stream first(device());
    const Stream second(device());
    std::atomic<int> ran = 0;
    for (const Stream& stream : {first, second}) detail::Internals::queue(stream)->enqueue([&] { ++ran; });
    Ramps ramps(cache(), 2);
    copy(context(), ramps[0], ramps[1],
         {.from = place, .to = place, .after = {first.record(), second.record()}})
        .synchronize();
    EXPECT_EQ(ran, 2);
  }
}

TEST_P(CopyTest, BothEndsOutliveTheirHandles) {
  for (int pair = 0; pair < 4; ++pair) {
    const Location from = pair / 2 == 0 ? cpu : gpu;
    const Location to = pair % 2 == 0 ? cpu : gpu;
    Image target = ramp_at(to, page, -1);
    copy(context(), ramp_at(from, page, 7), target, {.from = from, .to = to});
    std::optional<Image> dropped = ramp_at(to, page, -1);
    const Event end = copy(context(), ramp_at(from, page, 8), *dropped, {.from = from, .to = to});
    dropped.reset();
    const Image in_their_room = ramp_at(to, page, 9);
    end.synchronize();
    EXPECT_EQ(target.to_vector(), page_ramp(7));
    EXPECT_EQ(in_their_room.to_vector(), page_ramp(9));
  }
}

TEST_P(CopyTest, LaterUsesAndEvictionsComeAfterIt) {
  for (int pair = 0; pair < 18; ++pair) {
    SCOPED_TRACE(pair);
    const auto from = static_cast<Location>(pair / 3 % 3);
    const auto to = static_cast<Location>(pair % 3);
    Cache cache({.device = device(), .slots = 2, .log = ignore_warning});
    Context copier(cache);
    Ramps ramps(cache, 4);
    copy(copier, ramps[0], ramps[1], {.from = from, .to = to});
    if (pair >= 9) {
      ramps.use({2, 3});
      cache.set_host_memory(page_bytes);
    }
    fill(ramps.context, ramps[0], -1);
    add(ramps.context, ramps[1], 5);
    EXPECT_EQ(ramps[1].to_vector(), page_ramp(5));
    EXPECT_THAT(ramps[0].to_vector(), Each(-1));
  }
}

TEST_P(CopyTest, RunsWhereBothEndsAreWithoutATransfer) {
  for (const Location place : {cpu, gpu}) {
    const Image source = ramp_at(cpu, {512, 512}, 0);
    touch(context(), source);
    Image target = ramp_at(place, {512, 512}, 1);
    const Counters before = cache().counters();
    copy(context(), source, target, {.size = Shape{256, 256}}).synchronize();
    EXPECT_EQ(target.currency(), place == cpu ? only_cpu : only_gpu);
    EXPECT_LE(cache().counters().bytes_uploaded - before.bytes_uploaded, 256_KiB);
    EXPECT_LE(cache().counters().bytes_downloaded - before.bytes_downloaded, 256_KiB);
  }
}

TEST(Copies, DoNotWaitForTheDevice) {
  for (int pair = 0; pair < 9; ++pair) {
    Cache cache({.device = Device::simulated()});
    Ramps ramps(cache, 2);
    bool ran = false;
    queue_of(ramps.context).enqueue([&] { ran = true; });
    const Event end = copy(ramps.context, ramps[0], ramps[1],
                           {.from = static_cast<Location>(pair / 3), .to = static_cast<Location>(pair % 3)});
    EXPECT_FALSE(ran || end.done()) << "pair " << pair;
    EXPECT_EQ(ramps[1].to_vector(), page_ramp(0));
    end.synchronize();
  }
}

}  // namespace
}  // namespace imgcache::test
