#include <cmath>

#include "../fixture.hpp"

namespace imgcache::test {
namespace {

const std::vector<Pick> some_picks = {{20.9, 15.2}, {1.5, 30}, {49, 39.5}, {-3.7, 2}, {30, 20}};

Pixels window_at(const Pixels& field, const Pick& pick, std::int64_t box) {
  return tabulate({box, box}, [&](Offset p) {
    return field.at({std::clamp<std::int64_t>(std::int64_t(pick.x) - box / 2 + p.x, 0, field.shape.nx - 1),
                     std::clamp<std::int64_t>(std::int64_t(pick.y) - box / 2 + p.y, 0, field.shape.ny - 1)});
  });
}

/// With the plane that fits the background taken off by Gram and Schmidt's method.
Pixels flattened(const Pixels& box, std::int64_t radius) {
  const std::int64_t centre = box.shape.nx / 2;
  const Pixels outside = tabulate(box.shape, [&](Offset p) {
    return (p.x - centre) * (p.x - centre) + (p.y - centre) * (p.y - centre) > radius * radius ? 1.0 : 0.0;
  });
  const auto dot = [&](const Pixels& a, const Pixels& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.values.size(); ++i) sum += outside.values[i] * a.values[i] * b.values[i];
    return sum;
  };
  std::vector<Pixels> all = {Pixels(box.shape, 1), tabulate(box.shape, [](Offset p) { return double(p.x); }),
                             tabulate(box.shape, [](Offset p) { return double(p.y); }), box};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const double share = dot(all[i], all[j]) / dot(all[j], all[j]);
      for (std::size_t k = 0; k < box.values.size(); ++k) all[i].values[k] -= share * all[j].values[k];
    }
  }
  return oracle::rescaled(all[3], std::sqrt(dot(all[0], all[0]) / dot(all[3], all[3])), 0);
}

class Extract : public ProcessorTest {
 protected:
  const Pixels field_ = [] {
    const Pixels grain = noise({50, 40}, 1);
    return tabulate(grain.shape, [&](Offset p) { return grain.at(p) + 1e4 + double(p.x - 2 * p.y) / 4; });
  }();
};

TEST_P(Extract, RepeatsTheEdgesAndDropsFractions) {
  for (const std::int64_t box : {12, 13}) {
    const ExtractOptions options{.box = box, .normalise = false, .contrast = Contrast::bright};
    EXPECT_TRUE(agrees(extract(context(), image(field_), some_picks, options),
                       generate(5, [&](int i) { return window_at(field_, some_picks[i], box); }), 0));
  }
}

TEST_P(Extract, FlattensTheBackgroundAndInverts) {
  for (const auto& [box, diameter, radius] :
       {std::tuple<int, std::optional<double>, int>{16, {}, 6}, {15, {}, 5}, {16, 9, 4}, {16, 16, 8}}) {
    Batch expected;
    for (const Pick& pick : some_picks)
      expected.push_back(oracle::rescaled(flattened(window_at(field_, pick, box), radius), -1, 0));
    EXPECT_TRUE(
        agrees(extract(context(), image(field_), some_picks, {.box = box, .diameter = diameter}), expected));
  }
}

TEST_P(Extract, BinningKeepsTheCentreAndTheLevel) {
  const auto spot = [](double x, double y) { return 2 + std::exp(-(x * x + y * y) / 32); };
  const Pixels field = tabulate({64, 64}, [&](Offset p) { return spot(double(p.x - 31), double(p.y - 32)); });
  for (const auto& [box, size] : {std::pair{48, 24}, {45, 22}, {48, 21}, {45, 23}}) {
    const double step = double(box) / size;
    const std::int64_t centre = size / 2;
    const Pixels expected = tabulate({size, size}, [&](Offset p) {
      return -spot(step * double(p.x - centre) - 1, step * double(p.y - centre));
    });
    const std::vector<Pick> picks = {{30, 32}};
    EXPECT_TRUE(
        agrees(extract(context(), image(field), picks, {.box = box, .size = size, .normalise = false}),
               Batch{expected}));
  }
}

TEST_P(Extract, HeadersHaveThePixelSizeAndEachPicksDefocus) {
  Image field = image(field_);
  field.header().set_pixel_size(1.5);
  field.header().set_ctf(some_ctf(0));
  const std::vector<Pick> picks = {{20, 20}, {.x = 25, .y = 20, .defocus = 200}};
  const Stack boxes = extract(context(), field, picks, {.box = 16, .size = 8});
  EXPECT_EQ(boxes.header(1).pixel_size(), 3);
  EXPECT_EQ(boxes.header(0).ctf(), some_ctf(0));
  EXPECT_EQ(boxes.header(1).ctf().value().defocus_v, some_ctf(0).defocus_v + 200);
}

TEST_P(Extract, ABlankOrSpoiltBoxLeavesTheOthersAlone) {
  Pixels field = tabulate({90, 20}, [&](Offset p) { return p.x < 30 ? 7.3 : field_.at({p.x % 50, p.y}); });
  field[{45, 10}] = not_a_number;
  const std::vector<Pick> picks = {{10, 10}, {45, 10}, {75, 10}};
  const Stack image_of_each = extract(context(), image(field), picks, {.box = 14, .size = 7});
  const Batch boxes = to_batch(image_of_each);
  EXPECT_THAT(boxes[0].values, testing::Each(testing::DoubleNear(0, 1e-4)));
  EXPECT_TRUE(std::isnan(boxes[1].at({3, 3})));
  EXPECT_THAT(boxes[2].values, testing::Each(testing::DoubleNear(0, 5)));
}

TEST_P(Extract, FitsASmallBudgetAndTakesNarrowPixels) {
  std::vector<std::uint8_t> bytes(std::size_t{50} * 40);
  const Pixels grain = noise({50, 40}, 2);
  std::ranges::transform(grain.values, bytes.begin(),
                         [](double value) { return std::uint8_t(99 + 20 * value); });
  Pixels field(grain.shape);
  std::ranges::copy(bytes, field.values.begin());
  std::vector<Pick> picks;
  for (int i = 0; i < 100; ++i) picks.push_back({double(i % 50), double(i % 37)});
  Cache small({.device = device(), .gpu_memory = 48_KiB, .log = [](auto&) {}});
  Context own(small);
  const Stack narrow(small, field.shape, std::as_bytes(std::span(bytes)), PixelType::uint8);
  const ExtractOptions options{.box = 16, .size = 12};
  EXPECT_TRUE(agrees(extract(own, narrow[0], picks, options),
                     to_batch(extract(context(), image(field), picks, options))));
}

TEST_P(Extract, RefusesWhatDoesNotFit) {
  const Image field = image(field_);
  EXPECT_TRUE(extract(context(), field, {}, {.box = 8}).empty());
  for (const ExtractOptions& options : {ExtractOptions{}, {.box = 8, .size = 10}, {.box = 8, .diameter = 9}})
    EXPECT_INVALID(extract(context(), field, some_picks, options));
  for (const Pick& pick : {Pick{54, 5}, Pick{5, -4}, Pick{not_a_number, 5}, Pick{1e300, 5}})
    EXPECT_THAT([&] { extract(context(), field, {&pick, 1}, {.box = 8}); }, is_refused_with("outside"));
  EXPECT_INVALID(extract(context(), image(noise({8, 8, 8}, 1)), some_picks, {.box = 8}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Extract);

}  // namespace
}  // namespace imgcache::test
