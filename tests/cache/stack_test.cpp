#include <fstream>

#include "cache/cache_fixture.hpp"
#include "support/files.hpp"

namespace imgcache::test {
namespace {

static_assert(!std::is_assignable_v<Image, const Image&>, "stack[i] = image would change nothing");

using testing::Each;

/// Its chunks hold three tiles.
class StackTest : public CacheFixture {
 protected:
  CacheOptions small() const { return {.device = device(), .gpu_memory = 256 * tile_bytes}; }
};
IMGCACHE_TEST_ON_EACH_DEVICE(StackTest);

std::vector<float> tiles(std::int64_t first, std::int64_t count) {
  return ramp(static_cast<float>(first * tile.size()), count * tile.size());
}

Header numbered(std::int64_t number) {
  Header header;
  header.set("number", number);
  return header;
}

TEST_P(StackTest, AViewIsDetachedByItsFirstWrite) {
  Stack stack(cache(), tile, tiles(0, 5));
  Image view = stack[2];
  const Image follower = stack[2];
  add(context(), view, 1);
  EXPECT_EQ(stack.to_vector(), tiles(0, 5));
  view.header() = numbered(7);
  stack.set(2, view);
  EXPECT_EQ(follower.to_vector(), ramp(513));
  EXPECT_EQ(stack.header(2), numbered(7));
  stack.set(0, stack[4]);
  EXPECT_EQ(stack[0].to_vector(), tiles(4, 1));
}

TEST_P(StackTest, IsMadeOnTheDeviceAlone) {
  Stack stack(cache(), tile, 6);
  Image image = Image::on_gpu(context(), tile);
  for (std::int64_t i = 0; i < stack.size(); ++i) {
    add(context(), image, 1);
    stack.set(i, image);
  }
  EXPECT_EQ(stack[3].currency(), only_gpu);
  EXPECT_EQ(cache().counters().bytes_uploaded + cache().counters().bytes_downloaded, 0);
  EXPECT_THAT(stack[3].to_vector(), Each(4));
}

TEST_P(StackTest, ARangeIsOnePointerAlsoAcrossChunks) {
  Cache cache(small());
  Context context(cache);
  Stack stack(cache, tile, tiles(0, 20));
  stack.set_header(6, numbered(6));
  for (const std::int64_t last : {7, 18}) {
    const auto range = context.acquire(read_gpu(stack.slice(5, last)));
    EXPECT_EQ(range.count(), last - 5);
    EXPECT_EQ(range.stride(), tile.size());
    EXPECT_EQ(range.headers().at(1), numbered(6));
    EXPECT_EQ(device_pixels(context, range), tiles(5, last - 5));
  }
}

TEST_P(StackTest, WritesThroughARangeReachItsImagesAlone) {
  Cache cache(small());
  Context context(cache);
  const Stack stack(cache, tile, tiles(0, 20));
  {
    auto [in, out] = context.acquire(read_gpu(stack.slice(1, 7)), overwrite_gpu(stack.slice(7, 13)));
    queue_of(context).copy(out.data(), in.data(), 6 * tile_bytes);
  }
  for (float& pixel : context.acquire(modify_cpu(stack.slice(13, 18)))) pixel += 256;
  EXPECT_EQ(stack.slice(0, 7).to_vector(), tiles(0, 7));
  EXPECT_EQ(stack.slice(7, 13).to_vector(), tiles(1, 6));
  EXPECT_EQ(stack.slice(13, 18).to_vector(), tiles(14, 5));
  EXPECT_EQ(stack.slice(18, 20).to_vector(), tiles(18, 2));
}

TEST_P(StackTest, AViewsTextureFollowsTheStack) {
  Stack stack(cache(), tile, tiles(0, 3));
  const Image view = stack[1];
  context().acquire(read_texture(view)).release();
  EXPECT_TRUE(view.currency().gpu_ro);
  stack.set(1, stack[2]);
  EXPECT_FALSE(view.currency().gpu_ro);
}

TEST_P(StackTest, AFileTenTimesTheBudgetIsUploadedOnceWithinIt) {
  const TemporaryFolder folder;
  constexpr std::int64_t count = 2561;
  write_stack(Stack(cache(), tile, tiles(0, count)), folder / "in.mrcs");
  Cache cache(small());
  Context context(cache);
  const Stack stack = open_stack(cache, folder / "in.mrcs");
  EXPECT_EQ(stack[9].currency(), Currency{});
  std::int64_t seen = 0;
  stack.for_each_batch([&](const Stack& batch, std::int64_t first) {
    EXPECT_EQ(batch.index(0), seen);
    EXPECT_EQ(device_pixels(context, context.acquire(read_gpu(batch))), tiles(first, batch.size()));
    seen += batch.size();
  });
  EXPECT_EQ(seen, count);
  EXPECT_EQ(cache.counters().bytes_uploaded, count * tile_bytes);
  EXPECT_EQ(cache.counters().bytes_downloaded, 0);
  EXPECT_LE(cache.counters().peak_bytes, cache.gpu_memory());
}

TEST_P(StackTest, TheWriterTakesImagesAsTheyWereWhenAppended) {
  const TemporaryFolder folder;
  Image image = dirty_image(cache(), context(), 0);
  StackWriter writer(folder / "out.hdf");
  for (std::int64_t i = 0; i < 12; ++i) {
    image.header() = numbered(i);
    writer.append(image);
    add(context(), image, 256);
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "out.hdf"));
  writer.commit();
  const Stack stack = open_stack(cache(), folder / "out.hdf");
  EXPECT_EQ(stack.to_vector(), tiles(0, 12));
  EXPECT_EQ(stack[11].header().get<std::int64_t>("number"), 11);
  EXPECT_THROW(write_stack(image, folder / "out.hdf"), FileError);
}

TEST_P(StackTest, TheWriterDownloadsMoreThanOneBuffer) {
  const TemporaryFolder folder;
  const Shape shape{1024, 1025};
  const auto pixels = ramp(0, 9 * shape.size());
  Cache roomy({.device = device(), .gpu_memory = 4_GiB});
  Context own(roomy);
  const Stack stack(roomy, shape, pixels);
  own.acquire(modify_gpu(stack)).release();
  write_stack(stack, folder / "out.h5");
  EXPECT_TRUE(device_pixels(own, own.acquire(read_gpu(open_stack(roomy, folder / "out.h5")))) == pixels);
}

TEST_P(StackTest, ThreadsFillMoreBuffersThanTheRingHas) {
  const TemporaryFolder folder;
  const Shape shape{301, 300};
  constexpr std::int64_t count = 270;
  std::vector<float> pixels(count * shape.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i % 1000003);
  Cache roomy({.device = device(), .gpu_memory = 6_GiB, .host_memory = 2_GiB, .threads = 5});
  Context own(roomy);
  const Image whole(roomy, {shape.nx, shape.ny, count}, pixels);
  EXPECT_TRUE(device_pixels(own, own.acquire(read_gpu(whole))) == pixels);
  write_stack(whole, folder / "in.mrc");
  EXPECT_EQ(roomy.counters().bytes_read, 0);
  const Stack stack = open_stack(roomy, folder / "in.mrc");
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_TRUE(device_pixels(own, own.acquire(read_gpu(stack))) == pixels);
    EXPECT_EQ(roomy.counters().bytes_read, 4 * std::ssize(pixels));
  }
}

TEST_P(StackTest, ReadsImagesThatAreLargerThanABuffer) {
  const TemporaryFolder folder;
  const Shape shape{2049, 2051};
  const auto pixels = ramp(0, 2 * shape.size());
  Cache roomy({.device = device(), .gpu_memory = 1_GiB, .threads = 3});
  Context own(roomy);
  for (const char* name : {"in.mrcs", "in.h5", "in.hdf"}) {
    write_stack(Stack(roomy, shape, pixels), folder / name);
    const Stack stack = open_stack(roomy, folder / name);
    EXPECT_TRUE(stack.to_vector() == pixels) << name;
    EXPECT_TRUE(device_pixels(own, own.acquire(read_gpu(stack))) == pixels) << name;
  }
}

TEST_P(StackTest, AMovedFileIsReadUntilItIsWritten) {
  const TemporaryFolder folder;
  write_stack(Stack(cache(), tile, tiles(0, 2)), folder / "in.mrcs");
  const Stack stack = open_stack(cache(), folder / "in.mrcs");
  std::filesystem::rename(folder / "in.mrcs", folder / "moved.mrcs");
  EXPECT_EQ(stack.to_vector(), tiles(0, 2));
  std::ofstream(folder / "moved.mrcs", std::ios::app) << "more";
  EXPECT_THROW(stack.to_vector(), FileError);
}

TEST_P(StackTest, AnUnfinishedFileLeavesNothing) {
  const TemporaryFolder folder;
  {
    StackWriter writer(folder / "out.mrcs");
    writer.append(dirty_image(cache(), context(), 0));
    EXPECT_THROW(writer.append(Image(cache(), {4, 4})), InvalidArgument);
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_P(StackTest, RefusesWhatItCannotDo) {
  const Image image(cache(), tile);
  Stack stack(cache(), tile, 3);
  EXPECT_THROW((void)stack[3], InvalidArgument);
  EXPECT_THROW((void)stack.slice(2, 4), InvalidArgument);
  EXPECT_THROW(stack.set(0, Image(cache(), {4, 4})), InvalidArgument);
  EXPECT_THROW(Stack(image).set(0, image), InvalidArgument);
  EXPECT_THROW((void)context().acquire(modify_gpu(Stack(image))), InvalidArgument);
  EXPECT_THROW(Stack(cache(), tile, ramp(0, 300)), InvalidArgument);
}

}  // namespace
}  // namespace imgcache::test
