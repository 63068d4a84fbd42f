#include <cmath>
#include <random>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

constexpr Shape sensor{160, 128};

/// As RELION turns and then flips it, a step at a time.
Pixels oriented(Pixels gain, const GainUse& use) {
  for (int turn = 0; turn < use.rotation; ++turn) {
    const Shape shape = gain.shape;
    gain = tabulate({shape.ny, shape.nx}, [&](Offset p) { return gain.at({p.y, shape.ny - 1 - p.x}); });
  }
  return tabulate(gain.shape, [&](Offset p) {
    const double value = gain.at(
        {use.flip == 2 ? gain.shape.nx - 1 - p.x : p.x, use.flip == 1 ? gain.shape.ny - 1 - p.y : p.y});
    return use.divides && value != 0 ? 1 / value : value;
  });
}

Pixels some_gain(Shape shape, double of_pixels, double of_columns, int seed) {
  const Pixels pixels = noise(shape, seed), columns = noise({shape.nx}, seed + 1);
  return tabulate(shape,
                  [&](Offset p) { return 1 + of_pixels * pixels.at(p) + of_columns * columns.at({p.x}); });
}

class Gain : public ProcessorTest {
 protected:
  /// Two frames that `gain` corrects, of a specimen with strong contrast under an uneven lamp.
  Stack counted(const Pixels& gain, double dose) {
    std::mt19937 random(5);
    return stack(generate(2, [&](int /*frame*/) {
      return tabulate(gain.shape, [&](Offset p) {
        const auto x = static_cast<double>(p.x), y = static_cast<double>(p.y);
        const double light = std::exp(-(x * x + y * y) / 4e4) * (std::hypot(x - 70, y - 50) < 30 ? 0.4 : 1);
        if ((p.x * 31 + p.y * 17) % 997 == 0) return 1e4;
        return gain.at(p) > 0 ? 1.0 * std::poisson_distribution(dose / 2 * light / gain.at(p))(random) : 0.0;
      });
    }));
  }
};

TEST_P(Gain, IsTurnedAndFlippedAsRelionDoes) {
  Pixels small({3, 2});
  small.values = {1, 2, 3, 4, 5, 0};
  EXPECT_THAT(orient_gain(context(), image(small), {1, 0}).to_vector(),
              testing::ElementsAre(4, 1, 5, 2, 0, 3));
  for (int way = 0; way < 24; ++way) {
    const GainUse use{way % 4, way / 4 % 3, way >= 12};
    EXPECT_TRUE(agrees(orient_gain(context(), image(small), use), oriented(small, use))) << way;
  }
  EXPECT_THAT([&] { orient_gain(context(), image(small), {4, 0}); }, is_refused_with("rotation"));
  EXPECT_THAT([&] { orient_gain(context(), image(small), {0, 3}); }, is_refused_with("flip"));
}

TEST_P(Gain, IsRecognisedInEveryWay) {
  for (const Shape shape : {sensor, {127, 127}}) {
    Pixels gain = some_gain(shape, 0.03, 0.02, 1);
    for (std::int64_t y = 0; y < shape.ny; ++y) gain[{20, y}] = 0;
    const Stack frames = counted(gain, 50);
    for (int way = 0; way < 16; ++way) {
      const Image stored = image(oriented(gain, {way % 4, way / 4 % 2, way >= 8}));
      const GainFinding found = recognise_gain(context(), frames, stored);
      ASSERT_TRUE(found.use) << way;
      EXPECT_TRUE(agrees(orient_gain(context(), stored, *found.use), gain)) << way;
    }
  }
}

TEST_P(Gain, IsRecognisedFromFewCountsAndFromCoarsePatterns) {
  const GainUse use{0, 2, true};
  const Pixels fine = some_gain({512, 384}, 0.04, 0, 1), blocks = some_gain(sensor, 0.03, 0, 1);
  EXPECT_EQ(recognise_gain(context(), counted(fine, 2), image(oriented(fine, use))).use, use);
  const Pixels coarse = tabulate(sensor, [&](Offset p) { return blocks.at({p.x / 2, p.y / 2}); });
  EXPECT_EQ(recognise_gain(context(), counted(coarse, 50), image(oriented(coarse, use))).use, use);
}

TEST_P(Gain, TakesThePlainestOfWaysThatGiveTheSame) {
  const Pixels gain = some_gain(sensor, 0, 0.03, 1);
  const Stack frames = counted(gain, 50);
  EXPECT_EQ(recognise_gain(context(), frames, image(gain)).use, GainUse());
  EXPECT_EQ(recognise_gain(context(), frames, image(oriented(gain, {2, 0}))).use, (GainUse{0, 2}));
  const GainFinding flat = recognise_gain(context(), frames, image(Pixels({sensor.ny, sensor.nx}, 2)));
  EXPECT_TRUE(flat.flat);
  EXPECT_EQ(flat.use, (GainUse{1, 0}));
}

TEST_P(Gain, CannotTellFromFramesWithoutItsPattern) {
  const Stack corrected = counted(Pixels(sensor, 1), 50), blank = stack({Pixels(sensor)});
  const Stack others = counted(some_gain(sensor, 0.03, 0.03, 100), 500);
  for (int seed = 0; seed < 20; seed += 2) {
    const Image gain = image(some_gain(sensor, seed % 4 == 0 ? 0.03 : 0, 0.03, seed));
    for (const Stack& frames : {corrected, others, blank})
      EXPECT_FALSE(recognise_gain(context(), frames, gain).use) << seed;
  }
}

TEST_P(Gain, KeepsToWhatIsKnown) {
  const Pixels gain = some_gain(sensor, 0.03, 0, 1);
  const Stack frames = counted(gain, 50);
  const Image stored = image(oriented(gain, {0, 1, true}));
  EXPECT_EQ(recognise_gain(context(), frames, stored, {.rotation = 2}).use, (GainUse{2, 2, true}));
  EXPECT_FALSE(recognise_gain(context(), frames, stored, {.divides = false}).use);
  EXPECT_EQ(recognise_gain(context(), frames, stored, {0, 0, false}).use, GainUse());
  EXPECT_THAT([&] { recognise_gain(context(), frames, stored, {.rotation = 1}); },
              is_refused_with("160x128"));
  EXPECT_THAT(
      [&] {
        recognise_gain(context(), frames, image(Pixels({64, 64}, 1)));
      },
      is_refused_with("64x64"));
  EXPECT_THAT([&] { recognise_gain(context(), frames, image(Pixels(sensor))); }, is_refused_with("no pixel"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Gain);

}  // namespace
}  // namespace imgcache::test
