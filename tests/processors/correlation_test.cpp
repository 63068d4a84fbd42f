#include <algorithm>
#include <cmath>
#include <numbers>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using Fft = ProcessorTest;
using Ccf = ProcessorTest;
using Ccfx = ProcessorTest;

TEST_P(Fft, GivesTheUnscaledHalfSpectrum) {
  for (Shape shape : joined({all_ranks, {{1}, {1, 6}, {6, 1, 5}, {35, 27}, {15, 21}}})) {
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
  for (Shape shape :
       {Shape{39, 4}, {65, 3}, {111}, {129, 2}, {301}, {39, 3, 2}, {67, 2}, {74, 3}, {25, 15}, {45, 49}}) {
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

TEST_P(Ccf, KeepsOnlyThePixelSizeOfAnImagesHeader) {
  Header header;
  header.set_pixel_size(1.5);
  header.set("note", std::string("not of the map"));
  Stack images = stack(noises({8, 6}, 2, 1));
  images.set_header(1, header);
  // The view's header is read when it is first needed, and the clone's has been.
  for (Image input : {images[1], images[1].clone()}) {
    const Image map = ccf(context(), input, images[0]);
    input.header().set_pixel_size(3);
    EXPECT_EQ(map.header().pixel_size(), 1.5);
    EXPECT_FALSE(map.header().contains("note"));
  }
}

/// At these widths cuFFT packs two images into one transform, which serves only if they are alike.
TEST_P(Ccf, KeepsUnlikeNeighboursApartAtOddWidths) {
  for (Shape shape : {Shape{39, 39}, {65, 13}, {129, 5}}) {
    const Pixels a = noise(shape, 1), b = noise(shape, 2);
    for (const Pixels& neighbour : {b, Pixels(shape), oracle::rescaled(b, 1e8, 0),
                                    oracle::rescaled(b, 1, 1e6), spoilt(b, not_a_number)}) {
      const Stack images = stack({neighbour, a, a, neighbour});
      for (int i : {1, 2}) {
        EXPECT_TRUE(agrees(ccf(context(), images, image(b))[i], oracle::ccf(a, b))) << to_string(shape);
        EXPECT_TRUE(agrees(ccf(context(), stack({a, a, a, a}), images)[i], oracle::ccf(a, a)))
            << to_string(shape);
      }
    }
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

/// Each way to combine normalise, phase and linear.
const std::vector<oracle::Kind> ccf_kinds = {{.normalise = true},
                                             {.phase = true},
                                             {.linear = true},
                                             {.normalise = true, .phase = true},
                                             {.normalise = true, .linear = true},
                                             {.phase = true, .linear = true}};

CcfOptions options_of(oracle::Kind kind, bool centred = false, bool texture = false) {
  return {centred, texture, kind.normalise, kind.phase, kind.linear};
}

std::string name_of(oracle::Kind kind) {
  return std::string(kind.normalise ? " normalised" : "") + (kind.phase ? " phase" : "") +
         (kind.linear ? " linear" : "");
}

TEST_P(Ccf, OptionsCombineAtEachRankAndInEachDomain) {
  for (Shape shape : {Shape{24}, {37}, {8, 6}, {9, 7}, {1, 6}, {2, 48}, {4, 3, 5}}) {
    const Batch inputs = noises(shape, 2, 1), others = noises(shape, 2, 7);
    const Stack images = stack(inputs), references = stack(others);
    const Stack spectra = fft(context(), images), reference_spectra = fft(context(), references);
    for (oracle::Kind kind : ccf_kinds) {
      SCOPED_TRACE(to_string(shape) + name_of(kind));
      const Batch paired = generate(2, [&](int i) { return oracle::ccf(inputs[i], others[i], kind); });
      const CcfOptions plain = options_of(kind), both = options_of(kind, true, true);
      EXPECT_TRUE(agrees(ccf(context(), images, references, plain), paired));
      EXPECT_TRUE(agrees(ccf(context(), spectra, references, both), each(paired, oracle::centred)));
      EXPECT_TRUE(agrees(ccf(context(), images, reference_spectra[1], plain)[1], paired[1]));
      EXPECT_TRUE(agrees(ccf(context(), images, references[1], both)[1], oracle::centred(paired[1])));
      EXPECT_TRUE(
          agrees(ccf(context(), images[1], spectra[1], plain), to_pixels(ccf(context(), images[1], plain))));
      EXPECT_TRUE(agrees(ccf(context(), spectra, plain)[0], oracle::ccf(inputs[0], inputs[0], kind)));
    }
  }
}

TEST_P(Ccf, OptionsCombineWithReferencesOfAnotherShape) {
  const Pixels input = noise({9, 8}, 1);
  for (Shape shape : {Shape{6, 5}, {12, 11}, {14, 3}}) {
    const Pixels other = oracle::rescaled(noise(shape, 2), 1, 3);
    for (oracle::Kind kind : ccf_kinds) {
      const Pixels expected = oracle::ccf(input, other, kind);
      for (const Image& reference : {image(other), fft(context(), image(other))}) {
        EXPECT_TRUE(agrees(ccf(context(), image(input), reference, options_of(kind)), expected))
            << to_string(shape) << name_of(kind);
      }
    }
  }
}

TEST_P(Ccf, LinearMapHasEveryShiftThatOverlaps) {
  const Image a(cache(), {3}, std::vector<float>{1, 2, 3}), b(cache(), {3}, std::vector<float>{4, 5, 6});
  Pixels expected({5});
  expected.values = {6, 17, 32, 23, 12};
  EXPECT_TRUE(agrees(ccf(context(), a, b, {.centred = true, .linear = true}), expected));
  expected.values = {32, 23, 12, 6, 17};
  EXPECT_TRUE(agrees(ccf(context(), a, b, {.linear = true}), expected));
}

TEST_P(Ccf, NormalisedMapsDependOnNeitherMeanNorScale) {
  const Pixels a = noise({12, 9}, 1), b = noise({12, 9}, 2);
  for (oracle::Kind kind : ccf_kinds) {
    if (!kind.normalise && !kind.phase) continue;
    const Pixels expected = oracle::ccf(a, b, kind);
    for (auto [factor, offset] : {std::pair{1e-6, 0.0}, {1e6, 0.0}, {1e-30, 0.0}, {1e30, 0.0}, {1.0, 1e3}}) {
      const Image first = image(oracle::rescaled(a, factor, offset));
      const Image second = image(oracle::rescaled(b, factor, -offset));
      EXPECT_TRUE(agrees(ccf(context(), first, second, options_of(kind)), expected))
          << factor << " and " << offset << name_of(kind);
    }
  }
}

TEST_P(Ccf, NormalisedMapsNeverPassOne) {
  const Stack images = stack(noises({21, 20}, 40, 1));
  for (const CcfOptions& options : {CcfOptions{.normalise = true}, CcfOptions{.phase = true}}) {
    for (const Peak& peak : find_peak(context(), ccf(context(), images, options))) {
      EXPECT_LE(peak.value, 1);
      EXPECT_NEAR(peak.value, 1, tolerance);
    }
  }
}

TEST_P(Ccf, NormalisedMapsAreZeroIfBlankAndNanIfNotFinite) {
  const Shape shape{13, 11};
  const Pixels good = noise(shape, 1);
  const Stack mixed = stack({Pixels(shape), Pixels(shape, 0.1), spoilt(good, infinity), good});
  for (oracle::Kind kind : ccf_kinds) {
    if (!kind.normalise && !kind.phase) continue;
    SCOPED_TRACE(name_of(kind));
    const CcfOptions options = options_of(kind);
    for (const Stack& maps :
         {ccf(context(), mixed, image(good), options),
          ccf(context(), fft(context(), mixed), image(good), options),
          ccf(context(), stack(Batch(4, good)), mixed, options), ccf(context(), mixed, options)}) {
      EXPECT_TRUE(agrees(maps.slice(0, 2), Batch(2, Pixels(maps.shape())), 0));
      EXPECT_TRUE(std::ranges::all_of(maps[2].to_vector(), [](float value) { return std::isnan(value); }));
      EXPECT_TRUE(agrees(maps[3], oracle::ccf(good, good, kind)));
    }
  }
}

/// A wave has two frequencies, so its phase correlation is a cosine. Any other would come from rounding.
TEST_P(Ccf, PhaseLeavesOutFrequenciesWithNoPower) {
  for (Shape shape : {Shape{64, 64}, {37, 31}, {200}, {12, 10, 9}}) {
    auto wave = [&](double phase) {
      return tabulate(shape,
                      [&](Offset p) { return std::cos(2 * std::numbers::pi * 3 * p.x / shape.nx + phase); });
    };
    for (double mean : {0.0, 1.0, 100.0}) {
      const Image a = image(oracle::rescaled(wave(0.9), 1, mean)),
                  b = image(oracle::rescaled(wave(0.2), 3, mean));
      EXPECT_TRUE(agrees(ccf(context(), a, b, {.phase = true}), wave(0.7)))
          << to_string(shape) << " " << mean;
    }
  }
}

TEST_P(Ccf, PhasePeakOfAShiftIsOneAlsoForSmoothImages) {
  for (Shape shape : {Shape{96, 96}, {83, 79}}) {
    auto spot = [&](double x, double y, double mean) {
      return image(tabulate(shape, [&](Offset p) {
        return mean + std::exp(-(std::pow(p.x - x, 2) + std::pow(p.y - y, 2)) / 18);
      }));
    };
    for (bool linear : {false, true}) {
      for (double mean : {0.0, 50.0}) {
        const Image map =
            ccf(context(), spot(47, 35, mean), spot(40, 40, mean), {.phase = true, .linear = linear});
        const Peak peak = find_peak(context(), map);
        EXPECT_NEAR(peak.value, 1, 0.01);
        EXPECT_NEAR(peak.dx, 7, 0.01);
        EXPECT_NEAR(peak.dy, -5, 0.01);
      }
    }
  }
}

TEST_P(Ccf, OptionsWorkInASmallCache) {
  const Batch inputs = noises({15, 13}, 200, 1);
  Cache small({.device = device(), .gpu_memory = 128_KiB});
  Context cramped(small);
  const Stack ours = stack(inputs), theirs = to_stack(small, inputs);
  for (const CcfOptions& options : {options_of({true, false, true}), options_of({false, true, false})}) {
    EXPECT_TRUE(agrees(ccf(cramped, theirs.slice(1, 200), theirs.slice(0, 199), options),
                       to_batch(ccf(context(), ours.slice(1, 200), ours.slice(0, 199), options))));
    EXPECT_TRUE(
        agrees(ccf(cramped, theirs, theirs[3], options), to_batch(ccf(context(), ours, ours[3], options))));
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(Fft);
IMGCACHE_TEST_ON_EACH_DEVICE(Ccf);
IMGCACHE_TEST_ON_EACH_DEVICE(Ccfx);

}  // namespace
}  // namespace imgcache::test
