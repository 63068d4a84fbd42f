// The card's real memory. These tests need the card to themselves.

#include <cmath>
#include <imgcache/processors.hpp>
#include <iostream>
#include <random>

#include "cuda/cuda_fixture.hpp"

namespace imgcache::test {
namespace {

constexpr Shape box{128, 128};
constexpr std::int64_t stack_bytes = 512_MiB;
/// The pool takes memory from the driver in pieces of this size.
constexpr std::int64_t granule = 32_MiB;

std::int64_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  CUDA_OK(cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(free);
}

/// Takes all but about 200 MiB of what is free, as another program would.
class Rival {
 public:
  Rival() {
    constexpr std::int64_t left = 200_MiB;
    for (std::int64_t size = 64_GiB; size >= 2_MiB; size /= 2) {
      void* block = nullptr;
      while (free_bytes() - size >= left && cudaMalloc(&block, size) == cudaSuccess) {
        blocks_.emplace_back(block, cudaFree);
      }
    }
    cudaGetLastError();
    EXPECT_LT(free_bytes(), left + granule) << "the card could not be filled";
  }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

class CudaMemoryTest : public CudaFixture {
 protected:
  static Stack noise(Cache& cache) {
    std::minstd_rand random(1);
    std::vector<float> pixels(stack_bytes / sizeof(float));
    for (float& pixel : pixels) pixel = static_cast<float>(random() % 1024) - 511.5F;
    return {cache, box, pixels};
  }

  /// Each image's best correlation with the first. The maps are as large as the stack.
  static std::vector<Peak> job(Context& context, const Stack& images) {
    return find_peak(context, ccf(context, images, images[0]));
  }

  static void expect_same(const std::vector<Peak>& found, const std::vector<Peak>& expected) {
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      ASSERT_NEAR(found[i].value, expected[i].value, 1e-4 * expected[i].value) << "image " << i;
    }
  }

  /// More than the rival leaves, so that the budget is not what limits the cache.
  CacheOptions ample() const { return {.device = device(), .gpu_memory = 4_GiB}; }
};
IMGCACHE_TEST_ON(CudaMemoryTest, "cuda");

TEST_P(CudaMemoryTest, AJobGoesOnInWhatAnotherProgramLeft) {
  Cache cache(ample());
  Context context(cache);
  const Stack images = noise(cache);
  const auto expected = job(context, images);
  cache.flush();
  {
    const Rival rival;
    const std::int64_t spills = cache.counters().spills;
    expect_same(job(context, images), expected);
    EXPECT_GT(cache.counters().spills, spills);

    Context cold(cache);  // its FFT plans are made while the card is full
    expect_same(job(cold, images), expected);

    const Image too_large(cache, {1024, 1024, 256});
    EXPECT_THAT([&] { touch(context, too_large); },
                testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("1 GiB")));
  }
  for (int sweep = 0; sweep < 3; ++sweep) expect_same(job(context, images), expected);
  EXPECT_GE(cache.counters().used_bytes, stack_bytes) << "the memory that returned is not used";
}

TEST_P(CudaMemoryTest, AJobGoesOnWhenTheMemoryIsTakenHalfway) {
  Cache cache(ample());
  Context context(cache);
  const Stack images = noise(cache);
  const auto expected = ccf_peaks(context, images, images.slice(0, 2));
  cache.flush();
  std::optional<Rival> rival;
  const auto take = [&](std::int64_t /*done*/) {
    if (!rival) rival.emplace();
  };
  const std::int64_t evictions = cache.counters().evictions;
  const auto found = ccf_peaks(context, images, images.slice(0, 2), {.progress = take});
  std::cout << cache.counters().evictions - evictions << " evictions after the card was filled\n";
  ASSERT_TRUE(rival);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i].score, expected[i].score, 1e-4) << i;
}

TEST_P(CudaMemoryTest, TheLedgerAgreesWithTheDriverAndFlushGivesItBack) {
  Cache cache({.device = device(), .gpu_memory = 384_MiB, .log = ignore_warning});
  Context context(cache);
  const Stack images = noise(cache);
  const std::int64_t free_when_cold = free_bytes();
  job(context, images);  // kernels and plans take memory that is not the cache's
  cache.flush();
  const std::int64_t free_before = free_bytes();

  job(context, images);
  context.synchronize();
  const std::int64_t taken = free_before - free_bytes();  // the pool keeps its peak until a flush
  const std::int64_t peak = cache.counters().peak_bytes;
  cache.flush();
  const std::int64_t kept = free_before - free_bytes();

  std::cout << "ledger's peak: " << peak / 1_MiB << " MiB; by cudaMemGetInfo: " << taken / 1_MiB
            << " MiB; after flush: " << kept / 1_MiB
            << " MiB; kernels and plans: " << (free_when_cold - free_before) / 1_MiB << " MiB\n";
  EXPECT_THAT(peak,
              testing::AllOf(testing::Gt(cache.gpu_memory() - granule), testing::Le(cache.gpu_memory())));
  EXPECT_LE(std::abs(taken - peak), 2 * granule);
  EXPECT_LT(kept, granule);
}

}  // namespace
}  // namespace imgcache::test
