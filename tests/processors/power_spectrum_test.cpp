#include <algorithm>
#include <cmath>
#include <numbers>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

class PowerSpectrum : public ProcessorTest {};

TEST_P(PowerSpectrum, IsTheMeanAmplitudeAboutTheCentre) {
  for (const std::int64_t side : {24, 25}) {
    const Batch inputs = noises({side, side}, 3, 1);
    const Batch spectra = each(inputs, oracle::dft);
    const Pixels expected = tabulate({side, side}, [&](Offset p) {
      std::int64_t x = p.x - side / 2, y = p.y - side / 2;
      if (x == 0 && y == 0) x = 1;
      const std::int64_t column = 2 * std::abs(x), row = ((x < 0 ? -y : y) + side) % side;
      double sum = 0;
      for (const Pixels& one : spectra) sum += std::hypot(one.at({column, row}), one.at({column + 1, row}));
      return sum / static_cast<double>(3 * side * side);
    });
    const Image spectrum = power_spectrum(context(), with_pixel_size(stack(inputs), 2), {.size = side});
    EXPECT_TRUE(agrees(spectrum, expected));
    EXPECT_EQ(spectrum.header().pixel_size(), 2);
  }
}

TEST_P(PowerSpectrum, CutsFinePixelsAndMakesAnOblongSquare) {
  const Pixels wave = tabulate({800, 600}, [](Offset p) {
    return std::cos(2 * std::numbers::pi * static_cast<double>(p.x - 2 * p.y) / 10);
  });
  const Image spectrum = power_spectrum(context(), image(wave), {.pixel_size = 0.885, .size = 128});
  // RELION gives this pixel size.
  EXPECT_NEAR(spectrum.header().pixel_size().value_or(0), 1.39737, 1e-5);
  const std::vector<float> values = spectrum.to_vector();
  const auto peak = std::max_element(values.begin(), values.begin() + 128 * 64) - values.begin();
  EXPECT_EQ(peak % 128 - 64, std::lround(0.1 / 0.885 * 1.39737 * 128));
  EXPECT_EQ(peak / 128 - 64, std::lround(-0.2 / 0.885 * 1.39737 * 128));
}

TEST_P(PowerSpectrum, TakesMoreImagesThanFit) {
  const Batch inputs = noises({27, 25}, 200, 1);
  Cache small({.device = device(), .gpu_memory = 128_KiB});
  Context small_context(small);
  const SpectrumOptions options{.pixel_size = 1, .size = 16};
  EXPECT_TRUE(agrees(power_spectrum(small_context, to_stack(small, inputs), options),
                     to_pixels(power_spectrum(context(), stack(inputs), options))));
}

TEST_P(PowerSpectrum, RefusesWhatItCannotScale) {
  const Stack images = stack(noises({16, 16}, 2, 1));
  EXPECT_THAT([&] { power_spectrum(context(), images); }, is_refused_with("pixel size"));
  EXPECT_INVALID(power_spectrum(context(), images, {.pixel_size = 1, .size = 0}));
  EXPECT_INVALID(power_spectrum(context(), images.slice(0, 0), {.pixel_size = 1}));
  EXPECT_INVALID(power_spectrum(context(), image(noise({8, 8, 8}, 1)), {.pixel_size = 1}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(PowerSpectrum);

}  // namespace
}  // namespace imgcache::test
