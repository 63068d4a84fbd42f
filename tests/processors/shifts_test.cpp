// Shifts below a pixel, against the shifts that the images were given.

#include <cmath>
#include <numbers>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using oracle::Limit;
using std::numbers::pi;
using Point = std::array<double, 3>;

constexpr double promised = 0.02;
const std::vector<Point> some_shifts = {
    {2.31, -1.58, 0.42}, {-0.5, 0.5, 1.5}, {0.13, 2.96, -0.77}, {-2.72, -0.24, 0}};

Point within_rank(Point shift, Shape shape) {
  return {shift[0], shape.ny > 1 ? shift[1] : 0, shape.nz > 1 ? shift[2] : 0};
}

/// Each axis in turn is convolved with the kernel whose spectrum is `gain(frequency, axis)`.
template <class Gain>
Pixels convolved(Pixels a, Gain gain) {
  const std::int64_t lengths[] = {a.shape.nx, a.shape.ny, a.shape.nz};
  std::int64_t stride = 1;
  for (int axis = 0; axis < 3; stride *= lengths[axis++]) {
    const std::int64_t n = lengths[axis];
    std::vector<double> kernel(n), sums(a.values.size());
    for (std::int64_t i = 0; i < n; ++i) {
      for (std::int64_t k = -(n / 2); k < n - n / 2; ++k)
        kernel[i] += (gain(double(k) / n, axis) * std::polar(1.0 / n, 2 * pi * k * i / n)).real();
    }
    for (std::int64_t to = 0; to < a.shape.size(); ++to) {
      const std::int64_t own = to / stride % n;
      for (std::int64_t i = 0; i < n; ++i)
        sums[to] += a.values[to + (i - own) * stride] * kernel[(own - i + n) % n];
    }
    a.values = sums;
  }
  return a;
}

Pixels moved(const Pixels& a, Point by) {
  return convolved(a, [&](double f, int axis) { return std::polar(1.0, -2 * pi * f * by[axis]); });
}

Pixels grain(Shape shape, double sigma, int seed = 1) {
  return convolved(noise(shape, seed),
                   [&](double f, int) { return std::exp(-2 * std::pow(pi * sigma * f, 2)); });
}

/// In a volume it rises along z too.
Pixels rod(Shape shape, double length, double width, double degrees) {
  const double rise = shape.nz > 1 ? 0.5 : 0;
  const Point direction{std::cos(degrees * pi / 180) * std::cos(rise),
                        std::sin(degrees * pi / 180) * std::cos(rise), std::sin(rise)};
  return tabulate(shape, [&](Offset p) {
    const std::int64_t x = p.x - shape.nx / 2, y = p.y - shape.ny / 2, z = p.z - shape.nz / 2;
    const double along = std::pow(x * direction[0] + y * direction[1] + z * direction[2], 2);
    return std::exp(-(along / (length * length) + (x * x + y * y + z * z - along) / (width * width)) / 2);
  });
}

template <class Found>
void expect_at(const Found& found, Point shift, double within = promised) {
  EXPECT_NEAR(found.dx, shift[0], within);
  EXPECT_NEAR(found.dy, shift[1], within);
  EXPECT_NEAR(found.dz, shift[2], within);
}

class Shifts : public ProcessorTest {
 protected:
  /// In each way to a peak. There are enough references for a GPU's screen.
  void expect_found(const Batch& inputs, const Pixels& reference, const std::vector<Point>& expected,
                    MatchOptions options, double within = promised) {
    Batch all = noises(reference.shape, 9, 50);
    all[6] = reference;
    const Stack images = stack(inputs), references = stack(all);
    for (Limit limit : {Limit{}, options.max_shift}) {
      SCOPED_TRACE(testing::Message() << to_string(reference.shape) << " within " << limit.value_or(-1)
                                      << ", phase " << options.phase << ", linear " << options.linear);
      options.max_shift = limit;
      const auto matches = ccf_peaks(context(), images, references, options);
      const auto of_matrix = ccf_matrix(context(), images, references, options).matches;
      const CcfOptions kind{.centred = limit.has_value(), .phase = options.phase, .linear = options.linear};
      const auto peaks =
          find_peak(context(), ccf(context(), images, references[6], kind), {limit, kind.centred});
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        SCOPED_TRACE(i);
        const Point shift = within_rank(expected[i], reference.shape);
        EXPECT_EQ(matches.at(i).reference, 6);
        expect_at(matches.at(i), shift, within);
        expect_at(of_matrix.at(i), shift, within);
        // The map itself has the slope of the overlap, unless the images fade to zero.
        if (!options.linear || std::abs(reference.values[0]) < 1e-6) expect_at(peaks.at(i), shift, within);
      }
    }
  }

  static Batch copies(const Pixels& reference) {
    return generate(std::ssize(some_shifts),
                    [&](int i) { return moved(reference, within_rank(some_shifts[i], reference.shape)); });
  }
};

TEST_P(Shifts, AreRightForTiltedRods) {
  for (const Pixels& reference :
       {rod({64, 64}, 8, 1.5, 35), rod({91, 70}, 11, 0.9, 12), rod({47, 49}, 5, 1, 131),
        rod({48, 48}, 4, 4, 0), rod({30, 27, 24}, 3, 1.1, 40)}) {
    const Batch inputs = copies(reference);
    expect_found(inputs, reference, some_shifts, {.max_shift = 3});
    expect_found(inputs, reference, some_shifts, {.max_shift = 3, .phase = true});
    expect_found(inputs, reference, some_shifts, {.max_shift = 3, .linear = true});
  }
}

TEST_P(Shifts, AreRightForSharpPeaksAtEachRank) {
  for (Shape shape : {Shape{200}, {211}, {64, 64}, {45, 31}, {18, 300}, {180, 170}, {16, 15, 14}}) {
    for (double sigma : {0.0, 0.6}) {
      const Pixels reference = grain(shape, sigma);
      const Batch inputs = copies(reference);
      for (bool phase : {false, true})
        expect_found(inputs, reference, some_shifts, {.max_shift = 3, .phase = phase});
    }
  }
}

TEST_P(Shifts, AreRightForWindowsOfOneSceneWithLinear) {
  for (double sigma : {0.7, 2.0}) {
    const Pixels scene = grain({96, 96}, sigma);
    const auto window = [](const Pixels& a) { return oracle::clip(a, {64, 57}); };
    expect_found(each(copies(scene), window), window(scene), some_shifts, {.max_shift = 4, .linear = true});
  }
}

TEST_P(Shifts, AreThoseOfTheHighestTopNotOfTheHighestPixel) {
  const Pixels envelope = rod({64, 64}, 8, 5, 0);
  const Pixels filament =
      tabulate(envelope.shape, [&](Offset p) { return envelope.at(p) * std::cos(p.x * 2 * pi / 5.3); });
  expect_found(copies(filament), filament, some_shifts, {.max_shift = 8});
}

TEST_P(Shifts, WrapToTheLeastAtHalfTheBox) {
  const Pixels reference = grain({32, 32}, 0.8);
  const std::vector<Point> shifts = {{15.7, -15.8, 0}, {-16, 15.4, 0}};
  expect_found({moved(reference, shifts[0]), moved(reference, shifts[1])}, reference, shifts,
               {.max_shift = 16});
}

TEST_P(Shifts, AreZeroAlongAFlatDirection) {
  const Pixels profile = grain({100}, 1);
  for (Shape shape : {Shape{10, 100}, {37, 100}, {6, 100, 7}}) {
    const Pixels bars = tabulate(shape, [&](Offset p) { return profile.at({p.y}); });
    for (bool phase : {false, true}) {
      expect_found({moved(bars, {0, 20, 0}), moved(bars, {0, -3.4, 0})}, bars, {{0, 20, 0}, {0, -3.4, 0}},
                   {.max_shift = 21, .phase = phase}, 1e-3);
    }
  }
  const Pixels diagonal = tabulate({100, 100}, [&](Offset p) { return profile.periodic({p.x + p.y}); });
  expect_found({moved(diagonal, {3, 0, 0}), moved(diagonal, {1, -5.6, 0})}, diagonal,
               {{1.5, 1.5, 0}, {-2.3, -2.3, 0}}, {.max_shift = 6});
}

TEST_P(Shifts, AreTheLeastOfALatticesPeaks) {
  const Pixels cell = grain({8, 6}, 0.8);
  const Pixels lattice = tabulate({56, 42}, [&](Offset p) { return cell.periodic(p); });
  expect_found({moved(lattice, {7, 8, 0}), moved(lattice, {3.8, -2.9, 0}), moved(lattice, {4.2, 0.3, 0})},
               lattice, {{-1, 2, 0}, {3.8, -2.9, 0}, {-3.8, 0.3, 0}}, {.max_shift = 12});
  // Its period is no whole number, so its peaks have different pixels.
  const Pixels waves = tabulate(
      {64, 64}, [](Offset p) { return std::cos(p.x * 2 * pi * 7 / 64) + std::cos(p.y * 2 * pi * 5 / 64); });
  expect_found(copies(waves), waves, some_shifts, {.max_shift = 20});
  const Pixels checks = tabulate({16, 16}, [](Offset p) { return (p.x / 2 + p.y / 2) % 2; });
  expect_found({checks}, checks, {{}}, {.max_shift = 4}, 1e-3);
}

TEST_P(Shifts, AreTheLeastOnAPlateau) {
  const auto square = [](int x, int y, int side) {
    return tabulate({48, 48},
                    [&](Offset p) { return p.x >= x && p.x < x + side && p.y >= y && p.y < y + side; });
  };
  expect_found({square(18, 23, 12)}, square(20, 20, 6), {{0, 3, 0}}, {.max_shift = 12}, 1e-3);
  expect_at(find_peak(context(), image(Pixels({9, 8}, 3))), {}, 0);
}

TEST_P(Shifts, ChooseAmongEqualReferences) {
  const Pixels input = grain({33, 30}, 1);
  Batch references = generate(10, [&](int i) { return oracle::rolled(input, {i % 3 + 2, 3 - i}); });
  references[4] = references[8] = oracle::rolled(input, {1, 0});
  for (Limit limit : {Limit{}, Limit{6}}) {
    const Match found = ccf_peaks(context(), image(input), stack(references), {limit});
    EXPECT_EQ(found.reference, 4);
    expect_at(found, {-1, 0, 0});
  }
}

TEST_P(Shifts, AreRightInAMapWithAnOffsetOrAnExtremeScale) {
  const Pixels reference = grain({96, 96}, 4);
  const Pixels map = to_pixels(
      ccf(context(), image(moved(reference, {2.31, -1.58, 0})), image(reference), {.normalise = true}));
  for (auto [factor, offset] : {std::pair{1.0, 1e3}, {1.0, 2e4}, {1e30, 0.0}, {1e-30, 0.0}})
    expect_at(find_peak(context(), image(oracle::rescaled(map, factor, offset))), {2.31, -1.58, 0});
}

IMGCACHE_TEST_ON_EACH_DEVICE(Shifts);

}  // namespace
}  // namespace imgcache::test
