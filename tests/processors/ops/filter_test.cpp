#include "definitions.hpp"

namespace imgcache::test {
namespace {

class FourierFilter : public Operation {};

double passed(double frequency, double resolution) {
  return smooth(0.5 + (1 - frequency * resolution) / 0.3);
}

double on_curve(const std::vector<double>& curve, double ring) {
  const auto below = std::size_t(ring);
  return below + 1 < curve.size() ? std::lerp(curve[below], curve[below + 1], ring - below) : curve.back();
}

TEST_P(FourierFilter, MultipliesAllItsGains) {
  const FilterOptions options{
      .lowpass = 5, .highpass = 16, .b_factor = -60, .curve = {1, 2, 0.5, -1, 1.5}, .pixel_size = 1.5};
  for (const Shape shape : op_shapes) {
    const auto gain = [&](const Vector3& k) {
      const double s = length(k) / 1.5;
      return passed(s, 5) * (1 - passed(s, 16)) * std::exp(60 * s * s / 4) *
             on_curve({1, 2, 0.5, -1, 1.5}, length(k) * std::max({shape.nx, shape.ny, shape.nz}));
    };
    check_both_domains(
        shape, [&](const auto& in) { return filter(context(), in, options); },
        [&](const Pixels& a) { return with_gain(a, gain); });
  }
}

TEST_P(FourierFilter, AHighPassOfRawCountsIsAsPrecise) {
  for (const Shape shape : op_shapes) {
    const Pixels noisy = noise(shape, 1);
    const Pixels a = tabulate(shape, [&](Offset p) { return float(noisy.at(p) + 3000); });
    EXPECT_TRUE(agrees(filter(context(), image(a), {.highpass = 12, .pixel_size = 1}),
                       with_gain(a, [](const Vector3& k) { return 1 - passed(length(k), 12); }),
                       op_tolerance));
  }
}

TEST_P(FourierFilter, RefusesToSharpenBeyondFloat32) {
  const Image a = image(noise({16, 16}, 1));
  EXPECT_THAT([&] { filter(context(), a, {.b_factor = -1000, .pixel_size = 1}); },
              is_refused_with("low-pass"));
  const Image limited = filter(context(), a, {.lowpass = 8, .b_factor = -1000, .pixel_size = 1});
  EXPECT_TRUE(std::isfinite(statistics(context(), limited).mean));
}

TEST_P(FourierFilter, WhitensEachImageByItself) {
  for (const Shape shape : op_shapes) {
    const auto expect = [&](const Pixels& a) {
      std::vector<double> curve = ring_products(a, a).values;
      for (double& point : curve) point = std::sqrt(shape.size() / point);
      curve[0] = 0;
      return with_gain(a, [&](const Vector3& k) {
        return on_curve(curve, length(k) * std::max({shape.nx, shape.ny, shape.nz}));
      });
    };
    check_both_domains(
        shape, [&](const auto& in) { return filter(context(), in, {.whiten = true}); }, expect);
  }
  EXPECT_TRUE(agrees(filter(context(), image(Pixels({21, 15}, 0.1)), {.whiten = true}), Pixels({21, 15})));
}

TEST_P(FourierFilter, TakesEachImagesOwnPixelSize) {
  const Batch inputs = noises({24, 24}, 2, 1);
  Stack images = with_pixel_size(stack(inputs), 1);
  images.set_header(1, with_pixel_size(stack(inputs), 2).header(1));
  const Stack filtered = filter(context(), images, {.lowpass = 6});
  for (const int i : {0, 1}) {
    EXPECT_TRUE(agrees(filtered[i],
                       with_gain(inputs[i], [&](const Vector3& k) { return passed(length(k) / (i + 1), 6); }),
                       op_tolerance));
    EXPECT_EQ(filtered.header(i), images.header(i));
  }
  images.set_header(1, {});
  EXPECT_THAT([&] { filter(context(), images, {.lowpass = 6}); }, is_refused_with("header of image 1"));
  EXPECT_INVALID(filter(context(), images, {.lowpass = 6, .highpass = 5, .pixel_size = 1}));
  EXPECT_INVALID(filter(context(), images, {.curve = {1, NAN}}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(FourierFilter);

}  // namespace
}  // namespace imgcache::test
