#include <numbers>

#include "spots.hpp"

namespace imgcache::test {

class CorrectingMotion : public ProcessorTest {};

TEST_P(CorrectingMotion, FitsTheBendingAndSumsOntoTheFirstFrame) {
  const Spots spots({330, 300}, 2);
  const auto field = [](int frame, double x, double y) {
    const double early = 1 - std::exp(-frame / 3.0);
    return Shift{0.8 * frame + 4 * early * (x - y * y), -5 * early + 3 * early * x * y};
  };
  const Batch frames =
      generate(10, [&](int i) { return with_noise(spots.bent(std::bind_front(field, i)), 0.5, i + 1); });
  const CorrectedMovie movie = correct_motion(context(), stack(frames), {.pixel_size = 1.2});
  for (int i = 0; i < 10; ++i) {
    for (const double x : {0.15, 0.5, 0.85})
      EXPECT_LT(apart(movie.drift[i].at(x, 1 - x), field(i, x, 1 - x)), 0.2) << i;
  }
  EXPECT_TRUE(
      agrees(inner(to_pixels(divided_by(context(), movie.sum, 10)), 16), inner(spots.moved({}), 16), 0.17));
  EXPECT_EQ(movie.sum.header().pixel_size(), 1.2);
}

TEST_P(CorrectingMotion, DoesNotBendWhatIsRigid) {
  const auto path = random_walk(8, 6);
  const Stack frames = stack(series_of(Spots({200, 190}, 1.5), path, 3));
  const CorrectedMovie movie = correct_motion(context(), frames);
  EXPECT_LT(worst_error(movie.drift, path), 0.3);
  EXPECT_EQ(movie.sum.to_vector(), correct_motion(context(), frames, {.local = false}).sum.to_vector());
}

TEST_P(CorrectingMotion, WeightsEachFrequencyByItsDose) {
  // A specimen keeps the frames still, and one of them has a wave too.
  constexpr int count = 12;
  const Shape shape{64, 64};
  const auto wave = [](Offset p, int cycles) {
    return std::cos(2 * std::numbers::pi * cycles * double(p.x) / 64);
  };
  const Batch still(count, Spots(shape, 1).moved({}));
  for (const auto& [cycles, frame, voltage, hardiness] :
       {std::tuple{3, 11, 300.0, 1.0}, {12, 0, 300.0, 1.0}, {28, 4, 200.0, 0.8}}) {
    const MotionOptions options{.dose = 3, .pixel_size = 1.1, .voltage = voltage};
    Batch frames = still;
    frames[frame] = tabulate(shape, [&, k = cycles](Offset p) { return still[0].at(p) + 0.1 * wave(p, k); });
    const Image added = minus(context(), correct_motion(context(), stack(frames), options).sum,
                              correct_motion(context(), stack(still), options).sum);
    const double critical = hardiness * (0.245 * std::pow(cycles / (64 * 1.1), -1.665) + 2.81);
    double squares = 0;
    for (int i = 0; i < count; ++i) squares += std::exp(-3 * (i + 1) / critical);
    const double weight = std::exp(-3 * (frame + 1) / (2 * critical)) / std::sqrt(squares);
    EXPECT_TRUE(
        agrees(added, tabulate(shape, [&, k = cycles](Offset p) { return 0.1 * weight * wave(p, k); }), 0.02))
        << cycles;
  }
}

TEST_P(CorrectingMotion, MendsHotPixelsAndDefects) {
  const Shape shape{139, 70};
  const Batch clean = series_of(Spots(shape, 3), std::vector<Shift>(6), 0.3);
  Pixels gain = tabulate(shape, [](Offset p) { return 1 + 0.3 * double((p.x + p.y) % 3); });
  const Pixels defects = tabulate(shape, [](Offset p) { return p.x == 90 ? 1 : 0; });
  const Batch frames = each(clean, [&](const Pixels& frame) {
    Pixels raw =
        tabulate(shape, [&](Offset p) { return p.x == 90 ? not_a_number : (frame.at(p) - 20) / gain.at(p); });
    raw[{130, 33}] += 50;
    raw[{7, 69}] += 9;
    raw[{40, 40}] = 1000;
    return raw;
  });
  gain[{40, 40}] = 0;
  const CorrectedMovie movie =
      correct_motion(context(), stack(frames), {.gain = image(gain), .defects = image(defects)});
  EXPECT_THAT(movie.hot_pixels, testing::UnorderedElementsAre(Offset{130, 33}, Offset{7, 69}));
  const Image expected = plus(context(), sum(context(), stack(clean)), -120);
  EXPECT_TRUE(agrees(movie.sum, to_pixels(expected), 0.04));
  EXPECT_THAT([&] { correct_motion(context(), stack(frames)); }, is_refused_with("not finite"));
}

TEST_P(CorrectingMotion, MendsWholeClustersAndDeadLines) {
  const Shape shape{100, 90};
  const auto is_hot = [](Offset p) {
    return (p.x / 3 == 7 && p.y / 3 == 10) || (p.x / 2 == 30 && p.y / 2 == 9) ||
           (p.x / 5 == 8 && p.y / 5 == 12) || p.x / 3 == 26;
  };
  const Batch frames = generate(6, [&](int i) {
    const Pixels own = noise(shape, i + 1);
    return tabulate(shape, [&](Offset p) {
      return p.x == 10 ? 0 : 4 + own.at(p) + (is_hot(p) ? 20 + double(p.x % 2) * 15 : 0);
    });
  });
  const auto sum = statistics(context(), correct_motion(context(), stack(frames)).sum);
  EXPECT_LT(sum.maximum, 24 + 13);
  EXPECT_GT(sum.minimum, 24 - 13);
}

TEST_P(CorrectingMotion, KeepsTheElectronsOfASparseMovie) {
  std::mt19937 random(1);
  for (const double counts : {0.002, 0.05, 0.5}) {
    std::poisson_distribution<int> electrons(counts / 5);
    const Batch frames = generate(5, [&](int /*frame*/) {
      return tabulate({140, 100}, [&](Offset) { return electrons(random); });
    });
    EXPECT_TRUE(correct_motion(context(), stack(frames)).hot_pixels.empty()) << counts;
  }
}

TEST_P(CorrectingMotion, IsNotHeldByTheEdgeOfTheBeam) {
  const Shape shape{768, 512};
  const auto path = random_walk(6, 3);
  const Batch frames = each(series_of(Spots(shape, 3), path, 3), [&](const Pixels& frame) {
    return tabulate(shape, [&](Offset p) { return p.x + p.y < 150 ? 0 : 100 + frame.at(p); });
  });
  EXPECT_LT(worst_error(correct_motion(context(), stack(frames)).drift, path), 0.25);
}

TEST_P(CorrectingMotion, GivesTheSameWithinASmallBudget) {
  const Batch frames = series_of(Spots({142, 134}, 1.5), random_walk(30, 1), 1);
  const MotionOptions options{.dose = 2, .pixel_size = 1, .bin = 1.5, .unweighted = true};
  Cache small({.device = device(), .gpu_memory = 1500_KiB});
  Context confined(small);
  const CorrectedMovie ample = correct_motion(context(), stack(frames), options);
  const CorrectedMovie tight = correct_motion(confined, to_stack(small, frames), options);
  EXPECT_EQ(ample.sum.shape(), (Shape{94, 88}));
  EXPECT_TRUE(agrees(tight.sum, to_pixels(ample.sum), 2e-3));
  EXPECT_TRUE(agrees(tight.unweighted.value(), to_pixels(ample.unweighted.value()), 2e-3));
}

TEST_P(CorrectingMotion, TakesOneFrameAndBlankOnes) {
  Batch frames = series_of(Spots({64, 64}, 2), random_walk(4, 1), 0.1);
  EXPECT_TRUE(agrees(correct_motion(context(), image(frames[0])).sum, frames[0]));
  frames[2] = Pixels({64, 64});
  const auto drift = correct_motion(context(), stack(frames)).drift;
  EXPECT_EQ(drift[2].status, Status::blank);
  EXPECT_LT(worst_error(drift, random_walk(4, 1)), 0.1);
  EXPECT_THAT([&] { correct_motion(context(), stack(frames), {.dose = 1}); }, is_refused_with("pixel size"));
  EXPECT_INVALID(correct_motion(context(), stack(frames), {.bin = 0.5}));
  EXPECT_INVALID(correct_motion(context(), stack(frames), {.gain = image(noise({64, 65}, 1))}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(CorrectingMotion);

}  // namespace imgcache::test
