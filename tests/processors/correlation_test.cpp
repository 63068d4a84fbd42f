#include <algorithm>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using Fft = ProcessorTest;
using Ccf = ProcessorTest;
using Ccfx = ProcessorTest;

TEST_P(Fft, GivesTheUnscaledHalfSpectrum) {
  for (Shape shape : joined({all_ranks, {{1}, {1, 6}, {6, 1, 5}}})) {
    check(
        shape, [&](const auto& input) { return fft(context(), input); }, oracle::dft);
  }
}

TEST_P(Fft, InverseRestoresTheImageAndLeavesTheSpectrumWhole) {
  for (Shape shape : all_ranks) {
    auto there_and_back = [&](const auto& input) {
      const auto spectrum = fft(context(), input);
      const auto before = spectrum.to_vector();
      const auto restored = ifft(context(), spectrum);
      EXPECT_TRUE(spectrum.domain() == Domain::fourier && spectrum.shape() == shape);
      EXPECT_TRUE(ifft(context(), spectrum).to_vector() == restored.to_vector());
      EXPECT_TRUE(spectrum.to_vector() == before);
      return restored;
    };
    check(shape, there_and_back, [](const Pixels& input) { return input; });
  }
}

/// cuFFT packs two images into one transform at some odd widths.
TEST_P(Fft, KeepsTheImagesOfABatchApart) {
  for (Shape shape : {Shape{39, 4}, {65, 3}, {111}, {129, 2}, {301}, {39, 3, 2}, {67, 2}, {74, 3}}) {
    const Pixels input = noise(shape, 1);
    const Stack spectra =
        fft(context(), stack({Pixels(shape, not_a_number), input, input, oracle::rescaled(input, 1e8, 0)}));
    const Stack restored = ifft(context(), spectra);
    for (int i : {1, 2}) {
      EXPECT_TRUE(agrees(spectra[i], oracle::dft(input))) << to_string(shape);
      EXPECT_TRUE(agrees(restored[i], input)) << to_string(shape);
    }
  }
}

/// Each of these heights has a kernel of its own on the GPU.
TEST_P(Ccf, IsRightAtEachCommonHeight) {
  for (std::int64_t ny : {48, 64, 80, 96, 100, 112, 128, 160, 192, 200, 224, 256, 300, 360, 448}) {
    const Shape shape{ny % 3 == 0 ? 3 : 4, ny};
    SCOPED_TRACE(to_string(shape));
    const Batch inputs = noises(shape, 13, 1), references = noises(shape, 13, 20);
    const Stack images = stack(inputs);
    EXPECT_TRUE(
        agrees(ccf(context(), images, stack(references))[12], oracle::ccf(inputs[12], references[12])));
    EXPECT_TRUE(agrees(ccf(context(), images, image(references[0]), {.centred = true})[10],
                       oracle::centred(oracle::ccf(inputs[10], references[0]))));
    EXPECT_TRUE(agrees(ccf(context(), images)[1], oracle::ccf(inputs[1], inputs[1])));
  }
}

TEST_P(Fft, InvertsASpectrumMadeOnTheHost) {
  for (Shape shape : {Shape{8, 7}, Shape{9, 7}}) {
    const Pixels input = noise(shape, 1), spectrum = oracle::dft(input);
    const std::vector<float> floats(spectrum.values.begin(), spectrum.values.end());
    EXPECT_TRUE(agrees(ifft(context(), Image(cache(), shape, floats, Domain::fourier)), input));
  }
}

TEST_P(Fft, StaysRightThroughManySizesInOneContext) {
  for (int round = 0; round < 2; ++round) {
    for (std::int64_t n = 3; n < 43; ++n) {
      const Pixels input = noise({n, 3}, round);
      const Image spectrum = fft(context(), image(input));
      EXPECT_TRUE(agrees(ifft(context(), spectrum), input));
      EXPECT_TRUE(agrees(spectrum, oracle::dft(input)));
    }
  }
}

TEST_P(Ccf, PeaksAtTheShiftOfTheImageFromTheReference) {
  const Pixels reference = noise({20, 17}, 1);
  const Image moved = image(oracle::rolled(reference, {3, 1}));
  const Pixels plain = to_pixels(ccf(context(), moved, image(reference)));
  const Pixels centred = to_pixels(ccf(context(), moved, image(reference), {.centred = true}));
  EXPECT_EQ(plain.at({3, 1}), std::ranges::max(plain.values));
  EXPECT_EQ(centred.at({13, 9}), std::ranges::max(centred.values));
}

TEST_P(Ccf, TakesRealAndFourierOperandsInAnyMix) {
  for (Shape shape : all_ranks) {
    const Batch a = noises(shape, 3, 1), b = noises(shape, 3, 2);
    const Batch with_first = each(a, [&](const Pixels& input) { return oracle::ccf(input, b[0]); });
    const Batch pairs = generate(3, [&](int i) { return oracle::ccf(a[i], b[i]); });
    for (const Stack& images : {stack(a), fft(context(), stack(a))}) {
      for (const Stack& references : {stack(b), fft(context(), stack(b))}) {
        SCOPED_TRACE(testing::Message() << "domains " << int(images.domain()) << int(references.domain()));
        EXPECT_TRUE(agrees(ccf(context(), images[1], references[1]), pairs[1]));
        EXPECT_TRUE(agrees(ccf(context(), images, references), pairs));
        EXPECT_TRUE(agrees(ccf(context(), images, references.slice(0, 1)), with_first));
        const CcfOptions centre{.centred = true};
        EXPECT_TRUE(agrees(ccf(context(), images[2], references[2], centre), oracle::centred(pairs[2])));
        EXPECT_TRUE(agrees(ccf(context(), images, references, centre), each(pairs, oracle::centred)));
        EXPECT_TRUE(agrees(ccf(context(), images, references[0], centre), each(with_first, oracle::centred)));
      }
    }
  }
}

TEST_P(Ccf, IsRightAtCommonBoxSizes) {
  for (Shape shape : {Shape{64, 64}, {128, 128}, {200, 200}, {256, 256}, {128, 64}}) {
    // A reference of few pixels keeps the direct sum short.
    const Pixels reference = oracle::clip(noise({5, 4}, 2), shape, {-3, -40});
    for (bool centred : {false, true}) {
      check(
          shape,
          [&](const auto& input) { return ccf(context(), input, image(reference), {.centred = centred}); },
          [&](const Pixels& input) {
            const Pixels map = oracle::ccf(input, reference);
            return centred ? oracle::centred(map) : map;
          });
    }
  }
}

TEST_P(Ccf, AutocorrelatesWithoutAReference) {
  auto plain = [](const Pixels& input) { return oracle::ccf(input, input); };
  for (Shape shape : all_ranks) {
    check(
        shape, [&](const auto& input) { return ccf(context(), input); }, plain);
    check(
        shape, [&](const auto& input) { return ccf(context(), input, input); }, plain);
    check(
        shape, [&](const auto& input) { return ccf(context(), fft(context(), input), {.centred = true}); },
        [&](const Pixels& input) { return oracle::centred(plain(input)); });
  }
}

TEST_P(Ccf, ClipsAReferenceOfAnotherShape) {
  const std::pair<Shape, Shape> cases[] = {{{20, 20}, {13, 13}}, {{21, 17}, {30, 24}},
                                           {{20, 15}, {21, 15}}, {{18, 21}, {25, 10}},
                                           {{31}, {12}},         {{8, 7, 6}, {5, 10, 7}}};
  for (const auto& [shape, other] : cases) {
    const Batch a = noises(shape, 2, 1), b = noises(other, 2, 2);
    const Batch pairs = {oracle::ccf(a[0], b[0]), oracle::ccf(a[1], b[1])};
    for (const Stack& images : {stack(a), fft(context(), stack(a))}) {
      for (const Stack& references : {stack(b), fft(context(), stack(b))}) {
        EXPECT_TRUE(agrees(ccf(context(), images[1], references[1]), pairs[1]));
        EXPECT_TRUE(agrees(ccf(context(), images, references), pairs));
        EXPECT_TRUE(agrees(ccf(context(), images, references[0]), {pairs[0], oracle::ccf(a[1], b[0])}));
      }
    }
  }
}

TEST_P(Ccf, PairsOverlappingSlicesOfOneStack) {
  const Batch a = noises({15, 13}, 4, 1);
  const Stack images = stack(a);
  EXPECT_TRUE(agrees(ccf(context(), images.slice(1, 4), images.slice(0, 3)),
                     generate(3, [&](int i) { return oracle::ccf(a[i + 1], a[i]); })));
}

TEST_P(Ccf, KeepsNoScratchFromASizeWithAnEqualHalfSpectrum) {
  for (Shape shape : {Shape{64, 6}, {65, 6}, {64, 6}, {65}, {64}, {6, 64}}) {
    const Pixels reference = noise(shape, 2);
    check(
        shape, [&](const auto& input) { return ccf(context(), input, image(reference)); },
        [&](const Pixels& input) { return oracle::ccf(input, reference); });
  }
}

TEST_P(Ccf, OneReferenceServesImagesOfSeveralShapes) {
  const Pixels pixels = noise({16, 12}, 2);
  const Image reference = image(pixels);
  for (Shape shape : {Shape{16, 12}, {17, 12}, {12, 16}, {16, 12}}) {
    check(
        shape, [&](const auto& input) { return ccf(context(), input, reference); },
        [&](const Pixels& input) { return oracle::ccf(input, pixels); });
  }
}

TEST_P(Ccfx, CorrelatesAllRowsAndSumsThemByDefault) {
  for (Shape shape : joined({lines, planes, {{64, 5}, {65, 5}}})) {
    const Pixels reference = noise(shape, 2);
    check(
        shape, [&](const auto& input) { return ccfx(context(), input, image(reference)); },
        [&](const Pixels& input) { return oracle::column_sum(oracle::ccfx(input, reference, 0, shape.ny)); });
  }
}

TEST_P(Ccfx, KeepsToItsRows) {
  for (Shape shape : {Shape{24, 13}, {19, 13}}) {
    const Batch a = noises(shape, 3, 1), b = noises(shape, 3, 2);
    const Stack images = stack(a), references = stack(b);
    for (CcfxOptions options : {CcfxOptions{}, {0, 5}, {5, 10}, {3, 4}, {12, 13}, {.y0 = 7}}) {
      for (bool sum : {true, false}) {
        options.sum = sum;
        SCOPED_TRACE(testing::Message() << "from row " << options.y0 << ", sum " << sum);
        auto expected = [&](int i, int j) {
          const Pixels rows = oracle::ccfx(a[i], b[j], options.y0, options.y1.value_or(shape.ny));
          return sum ? oracle::column_sum(rows) : rows;
        };
        EXPECT_TRUE(agrees(ccfx(context(), images[1], references[2], options), expected(1, 2)));
        EXPECT_TRUE(agrees(ccfx(context(), images, references, options),
                           generate(3, [&](int i) { return expected(i, i); })));
        EXPECT_TRUE(agrees(ccfx(context(), images, references[1], options),
                           generate(3, [&](int i) { return expected(i, 1); })));
      }
    }
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(Fft);
IMGCACHE_TEST_ON_EACH_DEVICE(Ccf);
IMGCACHE_TEST_ON_EACH_DEVICE(Ccfx);

}  // namespace
}  // namespace imgcache::test
