#include <cmath>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class ImageTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(ImageTest);

template <class G>
constexpr bool gives_pointer = requires(G guard) {
  std::forward<G>(guard).data();
};
template <class G>
constexpr bool gives_texture = requires(G guard) {
  std::forward<G>(guard).texture();
};

TEST(Guards, CannotBeCopiedOrReadAsTemporaries) {
  EXPECT_FALSE(std::is_copy_constructible_v<GpuGuard<float>>);
  EXPECT_TRUE(gives_pointer<GpuGuard<float>&> && gives_pointer<CpuGuard<float>&> &&
              gives_texture<TextureGuard&>);
  EXPECT_FALSE(gives_pointer<GpuGuard<float>> || gives_pointer<CpuGuard<float>> ||
               gives_texture<TextureGuard>);
}

TEST_P(ImageTest, StartsAsZerosThatNeedNoUpload) {
  const Image image(cache(), {5, 3, 2});
  EXPECT_EQ(image.currency(), only_cpu);
  EXPECT_THAT(device_pixels(context(), context().acquire(read_gpu(image))), Each(0));
  EXPECT_THAT(image.to_vector(), Each(0));
  EXPECT_EQ(cache().counters().bytes_uploaded + cache().counters().bytes_downloaded, 0);
}

TEST_P(ImageTest, CopiesOnDemandAndOnlyOnce) {
  Image image(cache(), tile, ramp(1));
  EXPECT_FALSE(image.prefers_gpu());
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(device_pixels(context(), context().acquire(read_gpu(image))), ramp(1));
  EXPECT_EQ(image.currency(), cpu_and_gpu);
  context().acquire(read_texture(image)).release();
  EXPECT_EQ(image.currency(), (Currency{true, true, true}));
  scale(context(), image, 2);
  EXPECT_EQ(image.currency(), only_gpu);
  EXPECT_TRUE(image.prefers_gpu());
  for (int i = 0; i < 2; ++i) EXPECT_EQ(image.read_cpu()(1, 1), 36);
  const Counters counters = cache().counters();
  EXPECT_EQ(counters.bytes_uploaded, tile_bytes);
  EXPECT_EQ(counters.bytes_downloaded, tile_bytes);
  EXPECT_EQ(counters.misses, 2);
  EXPECT_EQ(counters.hits, 2);

  image.modify_cpu()[0] = -1;
  EXPECT_EQ(image.currency(), only_cpu);
  EXPECT_EQ(cache().counters().used_slots, 0);
}

TEST_P(ImageTest, OverwritingCopiesNothing) {
  Image image(cache(), tile, ramp(1));
  context().acquire(overwrite_gpu(image)).release();
  EXPECT_EQ(image.currency(), only_gpu);
  image.overwrite_cpu().release();
  EXPECT_EQ(image.currency(), only_cpu);
  EXPECT_EQ(cache().counters().bytes_uploaded + cache().counters().bytes_downloaded, 0);
}

TEST_P(ImageTest, AnOverwriteThatFailsLeavesTheImage) {
  Image image(cache(), tile, ramp(1));
  try {
    const auto guard = context().acquire(overwrite_gpu(image));
    throw std::runtime_error("first");
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "first");
  }
  EXPECT_EQ(image.to_vector(), ramp(1));
  EXPECT_EQ(cache().counters().used_bytes, 0);
}

TEST_P(ImageTest, AHalfDoneOverwriteFallsBackToAnotherCopy) {
  Image image(cache(), tile, ramp(1));
  touch(context(), image);
  const auto fail_halfway = [&] {
    const auto guard = image.overwrite_cpu();
    guard[0] = -1;
    throw std::runtime_error("halfway");
  };
  EXPECT_THROW(fail_halfway(), std::runtime_error);
  EXPECT_EQ(image.to_vector(), ramp(1));
}

TEST_P(ImageTest, TexturesOfEachRankAreNeverStale) {
  for (const Shape shape : {Shape{7}, Shape{7, 5}, Shape{7, 5, 3}}) {
    Image image(cache(), shape, ramp(1, shape.size()));
    for (const float start : {1.0F, 2.0F}) {
      context().acquire(read_texture(image, Filter::linear)).release();
      EXPECT_EQ(image.currency(), (Currency{.cpu = true, .gpu_ro = true}));
      // The linear copy now comes from the array, not from the host.
      const std::int64_t uploaded = cache().counters().bytes_uploaded;
      EXPECT_EQ(device_pixels(context(), context().acquire(read_gpu(image))), ramp(start, shape.size()));
      EXPECT_EQ(cache().counters().bytes_uploaded, uploaded);
      for (float& pixel : image.modify_cpu()) ++pixel;
      EXPECT_FALSE(image.currency().gpu_ro);
    }
  }
}

TEST_P(ImageTest, IsBornAndClonedOnTheDevice) {
  Image image = Image::on_gpu(context(), tile);
  image.header().set("name", "first");
  add(context(), image, 4);
  Image copy = image.clone();
  const Image handle = image;
  add(context(), image, 1);
  EXPECT_EQ(copy.currency(), only_gpu);
  EXPECT_EQ(cache().counters().bytes_uploaded + cache().counters().bytes_downloaded, 0);
  EXPECT_EQ(cache().counters().used_bytes, 2 * tile_bytes);
  EXPECT_THAT(copy.to_vector(), Each(4));
  EXPECT_THAT(handle.to_vector(), Each(5));
  EXPECT_EQ(copy.header().get<std::string>("name"), "first");
}

TEST_P(ImageTest, AdoptsMemoryAndDeletesItOnce) {
  const auto pixels = ramp(3);
  auto* memory = static_cast<float*>(queue_of(context()).allocate(tile_bytes));
  queue_of(context()).copy(memory, pixels.data(), tile_bytes);
  int deleted = 0;
  {
    const Image image = Image::adopt(context(), tile, memory, [&](float* data) {
      ++deleted;
      queue_of(context()).free(data);
    });
    auto guard = context().acquire(read_gpu(image));
    EXPECT_EQ(guard.data(), memory);
    guard.release();
    EXPECT_EQ(cache().counters().used_bytes, tile_bytes);
    image.evict();
    EXPECT_EQ(deleted, 1);
    EXPECT_EQ(image.to_vector(), pixels);
  }
  EXPECT_EQ(deleted, 1);
}

TEST_P(ImageTest, AFailedAdoptionLeavesTheMemoryToTheCaller) {
  Cache tiny({.device = device(), .gpu_memory = 16});
  Context own(tiny);
  auto* memory = static_cast<float*>(queue_of(own).allocate(tile_bytes));
  EXPECT_THROW(Image::adopt(own, tile, memory, [](float* /*data*/) { FAIL(); }), CacheFull);
  EXPECT_THROW(Image::adopt(own, {3}, memory + 1, {}), InvalidArgument);
  queue_of(own).free(memory);
}

TEST_P(ImageTest, ArithmeticRunsWhereTheImageIs) {
  for (const bool on_device : {false, true}) {
    Image a = on_device ? dirty_image(cache(), context(), 1, {3}) : Image(cache(), {3}, ramp(1, 3));
    const Image b(cache(), {3}, ramp(10, 3));
    add(context(), a, b);
    multiply(context(), a, a);
    subtract(context(), a, b);
    subtract(context(), a, 1);
    scale(context(), a, 0.5F);
    EXPECT_EQ(statistics(context(), a).maximum, 106);
    EXPECT_EQ(a.currency(), on_device ? only_gpu : only_cpu);
    EXPECT_THAT(a.to_vector(), ElementsAre(55, 78.5, 106));
    fill(context(), a, 7);
    EXPECT_THAT(a.to_vector(), Each(7));
  }
}

TEST_P(ImageTest, FourierImagesMultiplyAsComplexNumbers) {
  Image a(cache(), {3}, std::vector<float>{1, 2, 0, 1}, Domain::fourier);
  multiply(context(), a, a);
  EXPECT_THAT(a.to_vector(), ElementsAre(-3, 4, -1, 0));
  EXPECT_EQ(a.shape().nx, 3);
}

TEST_P(ImageTest, StatisticsKeepTheirDigitsUnderALargeMean) {
  constexpr std::int64_t size = 50001;
  Image image = dirty_image(cache(), context(), 1e7F, {size});
  const Statistics found = statistics(context(), image);
  EXPECT_EQ(found.minimum, 1e7);
  EXPECT_EQ(found.maximum, 1e7 + size - 1);
  EXPECT_DOUBLE_EQ(found.mean, 1e7 + (size - 1) / 2.0);
  EXPECT_NEAR(found.sigma, std::sqrt((size * size - 1) / 12.0), 1e-6);
  image.modify_cpu()[40000] = INFINITY;
  EXPECT_TRUE(std::isnan(statistics(context(), image).minimum));
}

TEST_P(ImageTest, LargeImagesPassThroughThePinnedRing) {
  const Shape shape{2049, 2051};
  Image image = dirty_image(cache(), context(), 0, shape);
  add(context(), image, 1);
  EXPECT_TRUE(image.to_vector() == ramp(1, shape.size()));
}

TEST_P(ImageTest, RefusesWhatDoesNotFit) {
  Image image(cache(), tile);
  Cache other({.device = device(), .gpu_memory = 1_MiB});
  EXPECT_THROW(Image(cache(), {0, 4}), InvalidArgument);
  EXPECT_THROW(Image(cache(), tile, ramp(0, 5)), InvalidArgument);
  EXPECT_THROW(add(context(), image, Image(cache(), {16, 15})), InvalidArgument);
  EXPECT_THROW(add(context(), image, Image(cache(), tile, Domain::fourier)), InvalidArgument);
  EXPECT_THROW(add(context(), image, Image(other, tile)), InvalidArgument);
}

TEST_P(ImageTest, CountsMoreThan32BitsOfVoxels) {
  const Shape shape{1291, 1291, 1291};
  const Image volume(cache(), shape);
  EXPECT_THAT([&] { touch(context(), volume); },
              testing::ThrowsMessage<CacheFull>(testing::HasSubstr("8.016 GiB")));
  if (device().kind() != DeviceKind::cuda || device().memory_bytes() < 24_GiB) return;

  Cache roomy({.device = device(), .gpu_memory = 9_GiB});
  Context own(roomy);
  Image large = Image::on_gpu(own, shape);
  add(own, large, 2);
  const Statistics found = statistics(own, large);
  EXPECT_EQ(found.minimum, 2);
  EXPECT_EQ(found.mean, 2);
}

}  // namespace
}  // namespace imgcache::test
