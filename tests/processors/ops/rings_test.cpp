#include "definitions.hpp"

namespace imgcache::test {
namespace {

class Rings : public Operation {};

const std::vector<Shape> ring_shapes = joined({op_shapes, {{48, 32}, {30, 150}, {290, 271}, {20, 22, 18}}});

TEST_P(Rings, TheProfileOfARealImageIsItsMeanByRadius) {
  for (const Shape shape : ring_shapes) {
    const std::int64_t side =
        std::min({shape.nx, shape.ny > 1 ? shape.ny : shape.nx, shape.nz > 1 ? shape.nz : shape.nx});
    const auto expect = [&](const Pixels& a) {
      return ring_means_of(
          shape, side / 2 + 1, [&](auto i) { return distance_from_centre(shape, pixel_at(shape, i)); },
          [&](auto i) { return a.values[i]; });
    };
    check(
        shape, [&](const auto& in) { return radial_profile(context(), in); }, expect, op_tolerance);
  }
}

TEST_P(Rings, TheProfileOfASpectrumIsItsMeanPower) {
  for (const Shape shape : ring_shapes) {
    check(
        shape, [&](const auto& in) { return radial_profile(context(), fft(context(), in)); },
        [](const Pixels& a) { return ring_products(a, a); }, op_tolerance);
  }
}

TEST_P(Rings, CorrelateWithOneOtherOrOneEach) {
  for (const Shape shape : ring_shapes) {
    const Batch inputs = noises(shape, 3, 1);
    const Batch others = each(inputs, [](const Pixels& a) { return with_noise(a, 1, 9); });
    const auto expect = [](const Pixels& a, const Pixels& b) {
      const Pixels cross = ring_products(a, b), first = ring_products(a, a), second = ring_products(b, b);
      return tabulate(cross.shape,
                      [&](Offset r) { return cross.at(r) / std::sqrt(first.at(r) * second.at(r)); });
    };
    EXPECT_TRUE(agrees(frc(context(), stack(inputs), stack(others)),
                       generate(3, [&](int i) { return expect(inputs[i], others[i]); }), op_tolerance))
        << to_string(shape);
    EXPECT_TRUE(agrees(frc(context(), fft(context(), stack(inputs)), fft(context(), image(others[0]))),
                       each(inputs, [&](const Pixels& a) { return expect(a, others[0]); }), op_tolerance))
        << to_string(shape);
  }
  EXPECT_INVALID(frc(context(), image(Pixels({8, 8})), image(Pixels({8, 9}))));
}

TEST_P(Rings, CorrelateRawCountsAsPrecisely) {
  for (const Shape shape : {Shape{48, 31}, Shape{45, 45}}) {
    const Pixels noisy = noise(shape, 1), noisier = with_noise(noisy, 1, 9);
    const Pixels a = tabulate(shape, [&](Offset p) { return float(noisy.at(p) + 1000); });
    const Pixels b = tabulate(shape, [&](Offset p) { return float(noisier.at(p) - 3000); });
    const Pixels cross = ring_products(a, b), first = ring_products(a, a), second = ring_products(b, b);
    const auto expected = [&](Offset r) { return cross.at(r) / std::sqrt(first.at(r) * second.at(r)); };
    EXPECT_TRUE(agrees(frc(context(), image(a), image(b)), tabulate(cross.shape, expected), op_tolerance));
  }
}

TEST_P(Rings, TheResolutionIsWhereTheCurveFalls) {
  const Pixels a = noise({64, 64}, 1);
  // Opposite beyond ring 16.
  const Pixels b = with_gain(a, [](const Vector3& k) { return 64 * length(k) < 16.5 ? 1 : -1; });
  const Stack images = with_pixel_size(stack({a, b}), 2);
  EXPECT_NEAR(resolution(frc(context(), images[0], images[1]), 0.5), 128 / 16.25, 1e-4);
  EXPECT_NEAR(resolution(frc(context(), image(a), image(a))), 2, 1e-9);
  EXPECT_INVALID(resolution(image(Pixels({8}))));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Rings);

}  // namespace
}  // namespace imgcache::test
