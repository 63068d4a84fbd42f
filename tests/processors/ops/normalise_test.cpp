#include "definitions.hpp"

namespace imgcache::test {
namespace {

class Normalise : public Operation {};

/// By the pixels that are further than `radius` from the centre.
Pixels by_definition(const Pixels& a, double radius = -1) {
  std::vector<double> chosen;
  for (std::int64_t i = 0; i < a.shape.size(); ++i) {
    if (distance_from_centre(a.shape, pixel_at(a.shape, i)) > radius) chosen.push_back(a.values[i]);
  }
  double mean = 0, variance = 0;
  for (const double value : chosen) mean += value / chosen.size();
  for (const double value : chosen) variance += (value - mean) * (value - mean) / chosen.size();
  return oracle::rescaled(oracle::rescaled(a, 1, -mean), 1 / std::sqrt(variance), 0);
}

TEST_P(Normalise, ByTheWholeOrTheBackground) {
  for (const Shape shape : joined({op_shapes, {{301, 260}}})) {
    check(
        shape, [&](const auto& in) { return normalise(context(), in); },
        [](const Pixels& a) { return by_definition(a); }, op_tolerance);
    check(
        shape, [&](const auto& in) { return normalise(context(), in, {.diameter = 6}); },
        [](const Pixels& a) { return by_definition(a, 3); }, op_tolerance);
  }
}

TEST_P(Normalise, KeepsItsDigitsAtAnyMeanAndScale) {
  const Pixels a = noise({33, 20}, 1);
  for (const auto& [factor, offset] : {std::pair{1.0, 1e4}, {0x1p120, 0}, {0x1p-115, 0}})
    EXPECT_TRUE(agrees(normalise(context(), image(oracle::rescaled(a, factor, offset))), by_definition(a),
                       op_tolerance));
}

TEST_P(Normalise, OnlyRemovesAMeanWithoutSpread) {
  const Shape shape{16, 16};
  EXPECT_TRUE(agrees(normalise(context(), image(Pixels(shape, 0.1))), Pixels(shape)));
  Pixels masked(shape, 2);
  masked[{8, 8}] = 7;
  EXPECT_TRUE(agrees(normalise(context(), image(masked), {.diameter = 8}), oracle::rescaled(masked, 1, -2)));
  EXPECT_THAT(normalise(context(), image(spoilt(masked, infinity))).to_vector(),
              testing::Each(testing::IsNan()));
  EXPECT_THAT([&] { normalise(context(), image(masked), {.diameter = 23}); },
              is_refused_with("no background"));
}

TEST_P(Normalise, StatisticsAreOfEachImage) {
  for (const Shape shape : {Shape{7}, {33, 21}, {150, 140}, {50, 41, 37}}) {
    const Batch inputs = {oracle::rescaled(noise(shape, 1), 1, 1e4), noise(shape, 2),
                          spoilt(noise(shape, 3), infinity)};
    const std::vector<Statistics> found = statistics(context(), stack(inputs));
    for (const int i : {0, 1}) {
      const auto& values = inputs[i].values;
      EXPECT_EQ(found.at(i).minimum, std::ranges::min(values));
      EXPECT_EQ(found[i].maximum, std::ranges::max(values));
      EXPECT_TRUE(
          agrees(oracle::rescaled(oracle::rescaled(inputs[i], 1, -found[i].mean), 1 / found[i].sigma, 0),
                 by_definition(inputs[i]), 1e-8));
    }
    EXPECT_TRUE(std::isnan(found.at(2).mean) && std::isnan(found[2].minimum));
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(Normalise);

}  // namespace
}  // namespace imgcache::test
