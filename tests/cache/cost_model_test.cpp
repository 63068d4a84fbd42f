// The model is fed observations here: nothing depends on a clock.

#include "cache/ramps.hpp"
#include "cache/store.hpp"

namespace imgcache::test {
namespace {

using detail::CostModel;
using detail::Link;

constexpr std::array sizes = {4_KiB, 256_KiB, 64_MiB};

void teach(CostModel& model, Link link, double latency, double bytes_per_second) {
  for (int round = 0; round < 200; ++round) {
    for (const std::int64_t bytes : sizes) {
      model.observe(link, bytes, latency + static_cast<double>(bytes) / bytes_per_second);
    }
  }
}

TEST(CostModel, LearnsALatencyAndARateForEachLink) {
  CostModel model;
  const double download = model.seconds(Link::download, 1_MiB);
  for (const auto& [latency, rate] : {std::pair(3e-6, 5e10), std::pair(2e-4, 1e9)}) {
    teach(model, Link::upload, latency, rate);
    for (const std::int64_t bytes : {1_KiB, 1_MiB, 1_GiB}) {
      EXPECT_NEAR(model.seconds(Link::upload, bytes) / (latency + static_cast<double>(bytes) / rate), 1,
                  0.05);
    }
  }
  EXPECT_EQ(model.seconds(Link::download, 1_MiB), download);
}

TEST(CostModel, OneWildMeasurementMovesItLittle) {
  for (const double wild : {0.0, 100.0}) {
    CostModel model;
    const double before = model.seconds(Link::host, 1_MiB);
    model.observe(Link::host, 1_MiB, wild);
    EXPECT_THAT(model.seconds(Link::host, 1_MiB) / before, testing::AllOf(testing::Gt(0.5), testing::Lt(2)));
  }
}

class CostTest : public CacheFixture {
 protected:
  /// A million times quicker than the other links, which the few real copies of a test cannot undo.
  void favour(Link quick) {
    for (const Link link : {Link::host, Link::upload, Link::download, Link::device}) {
      teach(detail::Internals::store(cache())->costs(), link, link == quick ? 1e-6 : 1,
            link == quick ? 1e12 : 1e6);
    }
  }
};
IMGCACHE_TEST_ON_EACH_DEVICE(CostTest);

TEST_P(CostTest, ACopyRunsOnTheCheaperOfTwoCurrentSides) {
  for (const Link quick : {Link::host, Link::device}) {
    Ramps ramps(cache(), 2);
    ramps.sweep();
    favour(quick);
    copy(context(), ramps[0], ramps[1]).synchronize();
    EXPECT_EQ(ramps[1].currency(), quick == Link::host ? only_cpu : only_gpu);
    EXPECT_EQ(ramps[1].to_vector(), page_ramp(0));
  }
}

TEST_P(CostTest, TheCheaperOfTwoCurrentSidesIsPreferredButArithmeticStaysOnTheDevice) {
  for (const Link quick : {Link::host, Link::device}) {
    Ramps ramps(cache(), 1);
    ramps.sweep();
    favour(quick);
    EXPECT_EQ(ramps[0].prefers_gpu(), quick == Link::device);
    add(context(), ramps[0], 1);
    EXPECT_EQ(ramps[0].currency(), only_gpu);
  }
}

TEST_P(CostTest, AQuickUploadMakesTheGpuWorthItForAHostImage) {
  Ramps ramps(cache(), 1);
  favour(Link::device);
  CostModel& model = detail::Internals::store(cache())->costs();
  teach(model, Link::upload, 10, 1e5);
  EXPECT_FALSE(ramps[0].prefers_gpu());
  teach(model, Link::upload, 1e-5, 1e10);
  EXPECT_TRUE(ramps[0].prefers_gpu());
}

}  // namespace
}  // namespace imgcache::test
