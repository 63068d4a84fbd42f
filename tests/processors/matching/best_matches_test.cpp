#include <cmath>
#include <random>

#include "../fixture.hpp"
#include "match/scan.hpp"

namespace imgcache::test {
namespace {

/// Each template's correlation, when it is centred on one pixel.
std::vector<double> scores_at(const Pixels& image, const Batch& templates, Offset at) {
  std::vector<double> scores;
  for (const Pixels& one : templates) {
    double sum = 0;
    for (Offset p; p.y < one.shape.ny; ++p.y) {
      for (p.x = 0; p.x < one.shape.nx; ++p.x)
        sum += one.at(p) * image.periodic({at.x + p.x - one.shape.nx / 2, at.y + p.y - one.shape.ny / 2});
    }
    scores.push_back(sum);
  }
  return scores;
}

/// The corners, and some between them.
std::vector<Offset> some_pixels(Shape shape) {
  std::vector<Offset> pixels = {{0, 0}, {shape.nx - 1, 0}, {0, shape.ny - 1}, {shape.nx - 1, shape.ny - 1}};
  std::minstd_rand random(1);
  while (pixels.size() < 40) {
    const auto x = static_cast<std::int64_t>(random()) % shape.nx;
    pixels.push_back({x, static_cast<std::int64_t>(random()) % shape.ny});
  }
  return pixels;
}

class BestMatch : public ProcessorTest {
 protected:
  void check_maps(Shape shape, Shape box, int count) {
    SCOPED_TRACE(to_string(shape) + " with " + to_string(box));
    const Pixels field = noise(shape, 1);
    const Batch templates = noises(box, count, 2);
    const BestMatches maps = best_matches(context(), image(field), stack(templates), {.moments = true});
    const Pixels best = to_pixels(maps.best), which = to_pixels(maps.which);
    const Pixels mean = to_pixels(maps.mean.value()), deviation = to_pixels(maps.deviation.value());
    const double margin = tolerance * std::sqrt(box.size());
    for (const Offset at : some_pixels(shape)) {
      const std::vector<double> scores = scores_at(field, templates, at);
      double sum = 0, squares = 0;
      for (const double score : scores) sum += score;
      for (const double score : scores) squares += std::pow(score - sum / count, 2);
      ASSERT_NEAR(best.at(at), std::ranges::max(scores), margin);
      ASSERT_NEAR(scores.at(static_cast<std::size_t>(which.at(at))), std::ranges::max(scores), margin);
      ASSERT_NEAR(mean.at(at), sum / count, margin);
      ASSERT_NEAR(deviation.at(at), std::sqrt(squares / count), margin);
    }
    const BestMatches plain = best_matches(context(), image(field), stack(templates));
    EXPECT_TRUE(agrees(plain.best, best));
    EXPECT_FALSE(plain.mean.has_value());
  }
};
IMGCACHE_TEST_ON_EACH_DEVICE(BestMatch);

TEST_P(BestMatch, AreTheDirectSums) {
  check_maps({96, 80}, {16, 16}, 6);
  check_maps({301, 47}, {9, 14}, 5);
  check_maps({31, 290}, {12, 7}, 1);
  check_maps({20, 20}, {20, 20}, 2);
  check_maps({10, 12}, {25, 31}, 3);
  check_maps({90}, {11}, 3);
}

TEST_P(BestMatch, AreRightWithEveryLengthOfTile) {
  if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "the lengths are the GPU's";
  for (const std::int64_t side : {256, 512, 1024, 2048}) check_maps({side, side}, {side / 2, side / 2}, 3);
  check_maps({1024, 1024}, {64, 64}, 5);
  check_maps({4096, 1500}, {256, 250}, 3);
  check_maps({700, 4096}, {100, 256}, 2);
  check_maps({4096, 4096}, {1500, 1500}, 1);
}

TEST_P(BestMatch, AreTheSameInSmallBatches) {
  const Pixels field = noise({256, 200}, 1);
  const Batch templates = noises({24, 24}, 41, 2);
  const BestMatches ample = best_matches(context(), image(field), stack(templates), {.moments = true});
  Cache small({.device = device(), .gpu_memory = 6_MiB});
  Context own(small);
  const BestMatches tight =
      best_matches(own, to_image(small, field), to_stack(small, templates), {.moments = true});
  EXPECT_TRUE(agrees(tight.best, to_pixels(ample.best)));
  EXPECT_TRUE(agrees(tight.which, to_pixels(ample.which)));
  EXPECT_TRUE(agrees(tight.deviation.value(), to_pixels(ample.deviation.value())));
}

TEST_P(BestMatch, SumsLikelihoodsThatWouldOverflow) {
  const Pixels field = noise({70, 60}, 1);
  const Batch templates = noises({12, 12}, 7, 2);
  const Batch terms =
      generate(7, [](int i) { return tabulate({2}, [&](Offset p) { return p.x == 0 ? 0.1 + i * i : -i; }); });
  detail::Scan scan(context(), image(field), {12, 12}, detail::Keeps::likelihood);
  for (const auto& [first, last] : {std::pair(0, 3), std::pair(3, 7)}) {
    const Stack part = stack(terms).slice(first, last);
    scan.add(stack(templates).slice(first, last), &part);
  }
  const Pixels found = to_pixels(scan.maps().likelihood.value());
  for (const Offset at : some_pixels(field.shape)) {
    const std::vector<double> scores = scores_at(field, templates, at);
    long double sum = 0;
    for (int i = 0; i < 7; ++i)
      sum += std::exp(static_cast<long double>(scores[i] * terms[i].values[0] + terms[i].values[1]));
    ASSERT_NEAR(found.at(at), static_cast<double>(std::log(sum)), 2e-3);
  }
}

TEST_P(BestMatch, RefusesWhatItCannotSearch) {
  const Image field = image(noise({40, 40}, 1));
  const Stack templates = stack({noise({8, 8}, 2), spoilt(noise({8, 8}, 3), infinity)});
  EXPECT_THAT([&] { best_matches(context(), field, templates); }, is_refused_with("template 1"));
  EXPECT_THAT([&] { best_matches(context(), templates[1], templates[0]); }, is_refused_with("the image"));
  EXPECT_THAT([&] { best_matches(context(), field, templates.slice(0, 0)); },
              is_refused_with("at least one"));
  EXPECT_THAT([&] { best_matches(context(), field, Image(cache(), {2049, 2})); }, is_refused_with("2048"));
  EXPECT_INVALID(best_matches(context(), field, Image(cache(), {4, 4, 4})));
}

}  // namespace
}  // namespace imgcache::test
