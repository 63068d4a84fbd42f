#include <cmath>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using oracle::Limit;

template <class Found>
void expect_shift(const Found& found, double dx, double dy, double dz, double within = 1e-3) {
  EXPECT_NEAR(found.dx, dx, within);
  EXPECT_NEAR(found.dy, dy, within);
  EXPECT_NEAR(found.dz, dz, within);
}

void expect_equal(const Peak& found, const oracle::Best& best) {
  expect_shift(found, best.dx, best.dy, best.dz);
  EXPECT_FLOAT_EQ(found.value, best.value);
}

void expect_equal(const Match& found, const oracle::Best& best) {
  EXPECT_EQ(to_string(found.status), "ok");
  EXPECT_EQ(found.reference, best.reference);
  expect_shift(found, best.dx, best.dy, best.dz);
  EXPECT_NEAR(found.score, best.value, tolerance);
}

using FindPeak = ProcessorTest;

TEST_P(FindPeak, FindsTheLargestValueWithinTheLimit) {
  for (Shape shape : joined({all_ranks, {{131, 100}}})) {
    // The second noise breaks ties.
    const Batch maps = generate(3, [&](int i) { return with_noise(noise(shape, i), 1.0 / 1024, i); });
    for (Limit limit : {Limit{}, Limit{0}, Limit{2}, Limit{11}, Limit{1000}}) {
      SCOPED_TRACE(to_string(shape) + " within " + std::to_string(limit.value_or(-1)));
      const auto plain = find_peak(context(), stack(maps), {limit});
      const auto centred = find_peak(context(), stack(each(maps, oracle::centred)), {limit, true});
      for (int i = 0; i < 3; ++i) {
        expect_equal(plain.at(i), oracle::find_peak(maps[i], limit));
        expect_equal(centred.at(i), oracle::find_peak(maps[i], limit));
      }
      expect_equal(find_peak(context(), image(maps[1]), {limit}), oracle::find_peak(maps[1], limit));
    }
  }
}

TEST_P(FindPeak, FindsTheTopOfAParaboloidBelowZero) {
  const Pixels map = tabulate({12, 9, 7}, [](Offset p) {
    return -1 - std::pow(p.x - 6 - 2.25, 2) - std::pow(p.y - 4 + 1.375, 2) - std::pow(p.z - 3 - 0.125, 2);
  });
  expect_equal(find_peak(context(), image(map), {.centred = true}),
               {0, 2.25, -1.375, 0.125, map.at({8, 3, 3})});
}

TEST_P(FindPeak, PassesOverNaNs) {
  Pixels map({9, 8});
  map[{2, 7}] = 5;
  map[{0, 0}] = map[{3, 7}] = map[{8, 7}] = not_a_number;
  const auto peaks = find_peak(context(), stack({Pixels({9, 8}, not_a_number), map}));
  EXPECT_TRUE(std::isnan(peaks.at(0).value));
  expect_equal(peaks.at(1), {0, 2, -1, 0, 5});
}

class Matching : public ProcessorTest {
 protected:
  /// Compares the batch's matches, and the last image's alone, with a search by brute force.
  std::vector<Match> checked(const Batch& images, const Batch& references, Limit limit) {
    SCOPED_TRACE(to_string(images[0].shape) + " within " + std::to_string(limit.value_or(-1)));
    const Stack candidates = stack(references);
    const std::vector<Match> found = ccf_peaks(context(), stack(images), candidates, {limit});
    EXPECT_EQ(found.size(), images.size());
    oracle::Best best;
    for (std::size_t i = 0; i < images.size(); ++i) {
      SCOPED_TRACE(i);
      best = oracle::match(images[i], references, limit);
      expect_equal(found.at(i), best);
    }
    expect_equal(ccf_peaks(context(), image(images.back()), candidates, {limit}), best);
    return found;
  }

  /// Noisy copies of the references in turn, from the last. Shifts are cut to the axes that there are.
  static Batch moved(const Batch& references, const std::vector<Offset>& shifts) {
    return generate(std::ssize(shifts), [&](int i) {
      return with_noise(oracle::rolled(references[references.size() - 1 - i % references.size()], shifts[i]),
                        0.5, i);
    });
  }

  /// The GPU has one path for narrow limits and one for wide ones.
  static constexpr Limit both_paths[] = {4, std::nullopt};
};

TEST_P(Matching, AnImageIsItsReferenceMoved) {
  const Batch references = noises({40, 36}, 3, 1);
  const Image input = image(oracle::rescaled(oracle::rolled(references[1], {3, -1}), 2, 5));
  for (Limit limit : both_paths) {
    expect_equal(ccf_peaks(context(), input, stack(references), {limit}), {1, 3, -1, 0, 1});
  }
}

TEST_P(Matching, SearchesEveryRankWithWideLimitsOrNone) {
  for (Shape shape : joined({{{50}, {37}, {211}}, planes, volumes, {{20, 19, 18}}})) {
    const Batch references = noises(shape, 2, 1);
    const Batch images = moved(references, {{}, {2, -1, 1}, {-9, 8, -2}});
    for (Limit limit : {Limit{0}, Limit{2}}) checked(images, references, limit);
    if (shape.size() > 2000) continue;
    for (Limit limit : {Limit{}, Limit{9}, Limit{1000}}) checked(images, references, limit);
  }
}

TEST_P(Matching, FindsPeaksInsideOnAndBeyondNarrowLimits) {
  const std::pair<Shape, std::vector<std::int64_t>> cases[] = {
      {{31, 31}, {0, 1, 4, 5}}, {{64, 64}, {1, 4, 5, 8, 9}}, {{67, 53}, {4, 8}}, {{50, 81}, {5, 8}},
      {{97, 97}, {9, 12}},      {{128, 128}, {8, 16, 17}},   {{113, 150}, {16}}, {{200, 200}, {25}}};
  for (const auto& [shape, limits] : cases) {
    const Batch references = noises(shape, 2, 1);
    for (std::int64_t n : limits) {
      const Batch images = moved(references, {{n, -n}, {-n, n}, {n / 2, -n / 3}, {n + 1, 0}});
      const std::vector<Match> found = checked(images, references, n);
      expect_shift(found[0], n, -n, 0, 0.1);
      expect_shift(found[1], -n, n, 0, 0.1);
      EXPECT_LT(found[3].score, 0.3);
    }
  }
}

TEST_P(Matching, IsRightAtEveryLimitUpToAThirdOfTheBoxAndBeyond) {
  // The path depends on the height alone, so narrow images keep the direct sums short.
  for (Shape shape : {Shape{9, 31}, {6, 216}}) {
    const Batch references = noises(shape, 2, 1);
    for (std::int64_t n = 0; n < shape.ny / 3 + 2; ++n)
      checked(moved(references, {{0, n}, {1, -n}}), references, n);
  }
}

TEST_P(Matching, TellsManyImagesAndReferencesApart) {
  const Batch references = noises({33, 31}, 37, 1);
  std::vector<Offset> shifts;
  for (int i = 0; i < 41; ++i) shifts.push_back({i % 7 - 3, i % 5 - 2});
  checked(moved(references, shifts), references, 3);
}

TEST_P(Matching, TellsNearlyEqualReferencesApart) {
  const Pixels common = noise({48, 48}, 1);
  const Batch references = generate(12, [&](int i) { return with_noise(common, 0.01, i); });
  const Batch images = each(references, [](const Pixels& a) { return oracle::rolled(a, {1, -2}); });
  for (Limit limit : both_paths) {
    const auto found = ccf_peaks(context(), stack(images), stack(references), {limit});
    for (int i = 0; i < 12; ++i) expect_equal(found.at(i), {i, 1, -2, 0, 1});
  }
}

/// A GPU screens many references in float16, with a kernel for each width of the window.
TEST_P(Matching, TheScreenChangesNoResult) {
  std::vector<std::pair<Shape, std::optional<std::int64_t>>> cases = {
      {{32, 32}, 0}, {{33, 31}, 7}, {{24, 41}, {}}};
  if (device().kind() == DeviceKind::cuda) {
    cases.insert(cases.end(), {{{64, 64}, 8},
                               {{65, 65}, {}},
                               {{128, 128}, 16},
                               {{200, 96}, 25},
                               {{256, 256}, 32},
                               {{127, 150}, 45},
                               {{160, 160}, 56},
                               {{128, 128}, {}},
                               {{448, 448}, 56},
                               {{16, 300}, 79}});
  }
  for (const auto& [shape, limit] : cases) {
    SCOPED_TRACE(to_string(shape));
    // Noise, whose peaks lie anywhere, and smooth images that differ by less than float16 can tell.
    Batch inputs = noises(shape, 9, 100), references = noises(shape, 37, 1);
    const Pixels smooth = blobs(shape, 0);
    for (int i = 0; i < 6; ++i) references[5 * i + 2] = with_noise(smooth, 0.002 * (1 + i * 5 % 6), i);
    inputs.insert(inputs.end(), {smooth, Pixels(shape, 3), oracle::rescaled(references[36], 1e6, 1e8)});
    references[0] = Pixels(shape);
    for (MatchOptions options : {MatchOptions{limit}, {limit, false, true}, {limit, false, false, true}}) {
      SCOPED_TRACE(options.phase ? "phase" : options.linear ? "linear" : "plain");
      const auto found = ccf_peaks(context(), stack(inputs), stack(references), options);
      options.exact = true;
      const auto expected = ccf_peaks(context(), stack(inputs), stack(references), options);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        EXPECT_EQ(found.at(i).reference, expected.at(i).reference) << i;
        EXPECT_NEAR(found[i].score, expected[i].score, 1e-6);
        expect_shift(found[i], expected[i].dx, expected[i].dy, 0);
      }
      EXPECT_EQ(found.back().reference, 36);
    }
  }
}

/// Each frequency of the noise is too weak to change a float16 sum that holds the smooth part already.
TEST_P(Matching, CountsFaintDetailBesideAStrongSmoothPart) {
  const std::int64_t side = device().kind() == DeviceKind::cuda ? 448 : 48;
  const Pixels smooth = blobs({side, side}, 0);
  const auto [least, most] = std::minmax_element(smooth.values.begin(), smooth.values.end());
  for (const double share : {0.01, 0.015, 0.02, 0.03}) {
    Batch references = noises(smooth.shape, 8, 1);
    references[2] = smooth;
    references[5] = with_noise(smooth, share * (*most - *least), 1);
    EXPECT_EQ(ccf_peaks(context(), image(references[5]), stack(references), {.max_shift = 8}).reference, 5)
        << share;
  }
}

TEST_P(Matching, FindsShiftsBelowAPixel) {
  for (Shape shape : {Shape{48, 48}, {53, 47}}) {
    const Batch images = {blobs(shape, 1, pose_at(0, 2.3, -1.6)), blobs(shape, 0, pose_at(0, -3.75, 0.4))};
    for (Limit limit : both_paths) {
      const std::vector<Match> found = checked(images, blob_references(shape, 2), limit);
      expect_shift(found[0], 2.3, -1.6, 0, 0.15);
      expect_shift(found[1], -3.75, 0.4, 0, 0.15);
    }
  }
}

TEST_P(Matching, StopsAtTheLimitOnASlopeThatRisesBeyondIt) {
  const Shape shape{48, 48};
  const Batch images = {blobs(shape, 0, pose_at(0, 5.2, 0)), blobs(shape, 0, pose_at(0, 1, -4.3))};
  const std::vector<Match> found = checked(images, {blobs(shape, 0)}, 4);
  EXPECT_EQ(found[0].dx, 4);
  EXPECT_EQ(found[1].dy, -4);
}

TEST_P(Matching, ANegativeScoreBeatsUnusableReferences) {
  const Shape shape{48, 45};
  const Pixels particle = blobs(shape, 0);
  const Batch references = {Pixels(shape), spoilt(particle, not_a_number), oracle::rescaled(particle, -1, 0),
                            Pixels(shape, 3), spoilt(particle, infinity)};
  for (Limit limit : {0, 1}) {
    const Match found = checked({with_noise(particle, 0.5, 1)}, references, limit)[0];
    EXPECT_EQ(found.reference, 2);
    EXPECT_LT(found.score, -0.3);
  }
}

TEST_P(Matching, ClipsReferencesOfAnotherShapeAboutTheirMean) {
  const Shape shape{36, 33};
  for (Shape other : {Shape{25, 24}, {47, 44}, {41, 20}}) {
    const Batch plain = noises(other, 3, 1);
    const Batch images =
        moved(each(plain, [&](const Pixels& a) { return oracle::clip(a, shape); }), {{2, -3}, {}});
    const Batch references = each(plain, [](const Pixels& a) { return oracle::rescaled(a, 1, 50); });
    for (Limit limit : both_paths) EXPECT_EQ(checked(images, references, limit)[0].reference, 2);
  }
}

TEST_P(Matching, IgnoresALargeMeanAndAnyScale) {
  const Batch references = noises({37, 32}, 3, 1);
  const Batch images = moved(references, {{2, -3}, {-4, 1}});
  for (const auto& [factor, mean] : {std::pair{1.0, 1e4}, {1.0, -1e4}, {1e-6, 0.0}, {1e6, 0.0}}) {
    SCOPED_TRACE(testing::Message() << "times " << factor << " plus " << mean);
    auto change = [f = factor, m = mean](const Pixels& a) { return oracle::rescaled(a, f, m); };
    for (Limit limit : both_paths) {
      checked(each(images, change), each(references, change), limit);
      checked(each(images, change), {references[0], change(references[1]), references[2]}, limit);
    }
  }
}

TEST_P(Matching, GivesBadImagesTheirStatusAndGoesOn) {
  const Shape shape{33, 31};
  const Batch references = noises(shape, 2, 1);
  const Pixels good = moved(references, {{2, -3}})[0];
  const Batch images = {Pixels(shape),           good, spoilt(good, not_a_number), good,
                        spoilt(good, -infinity), good, Pixels(shape, 0.1),         good,
                        Pixels(shape, infinity)};
  const char* statuses[] = {"blank", "not_finite", "not_finite", "blank", "not_finite"};
  for (Limit limit : both_paths) {
    const auto found = ccf_peaks(context(), stack(images), stack(references), {limit});
    for (int i = 1; i < 9; i += 2) expect_equal(found.at(i), oracle::match(good, references, limit));
    for (int i = 0; i < 9; i += 2) {
      EXPECT_EQ(to_string(found.at(i).status), statuses[i / 2]);
      EXPECT_EQ(found.at(i).reference, -1);
    }
  }
}

using Scores = ProcessorTest;

TEST_P(Scores, AreEachPairsPeakWithinTheLimit) {
  for (auto [shape, other] :
       {std::pair<Shape, Shape>{{23}, {23}}, {{7, 12}, {7, 12}}, {{8, 7}, {11, 4}}, {{4, 3, 5}, {4, 3, 5}}}) {
    const Batch inputs = noises(shape, 2, 1), others = noises(other, 3, 9);
    for (auto [phase, linear] : {std::pair{false, false}, {true, false}, {false, true}, {true, true}}) {
      const Batch maps = generate(6, [&, kind = oracle::Kind{true, phase, linear}](int i) {
        return oracle::ccf(inputs[i / 3], others[i % 3], kind);
      });
      for (Limit limit : {Limit{}, Limit{0}, Limit{2}}) {
        SCOPED_TRACE(testing::Message() << to_string(shape) << " within " << limit.value_or(-1) << ", phase "
                                        << phase << ", linear " << linear);
        const MatchOptions options{
            .max_shift = limit, .texture = limit == 2, .phase = phase, .linear = linear};
        const ScoreMatrix matrix = ccf_matrix(context(), stack(inputs), stack(others), options);
        const auto matches = ccf_peaks(context(), stack(inputs), stack(others), options);
        for (int i = 0; i < 2; ++i) {
          oracle::Best best{.value = -1};
          for (int j = 0; j < 3; ++j) {
            oracle::Best peak = oracle::find_peak(maps[3 * i + j], limit);
            EXPECT_NEAR(matrix(i, j), peak.value, tolerance);
            peak.reference = j;
            if (peak.value > best.value) best = peak;
          }
          if (linear &&
              !phase) {  // the shift is then that of the overlap's coefficient, which has its own tests
            best.dx = matches.at(i).dx, best.dy = matches.at(i).dy, best.dz = matches.at(i).dz;
          }
          expect_equal(matches.at(i), best);
          expect_equal(matrix.matches.at(i), best);
        }
      }
    }
  }
}

TEST_P(Scores, LinearSearchFindsShiftsBeyondHalfTheBox) {
  const Shape shape{48, 41};
  const Pixels scene = noise({160, 160}, 1);
  const Stack reference = stack({oracle::clip(scene, shape, {50, 50})});
  for (Offset shift : {Offset{30, -2}, {-31, 3}, {1, 26}, {-4, -25}}) {
    const Image moved = image(oracle::clip(scene, shape, {50 - shift.x, 50 - shift.y}));
    for (bool phase : {false, true}) {
      for (Limit limit : {Limit{}, Limit{32}, Limit{1000}}) {
        const Match found =
            ccf_peaks(context(), moved, reference, {.max_shift = limit, .phase = phase, .linear = true});
        expect_shift(found, shift.x, shift.y, 0, 0.2);
      }
    }
  }
}

TEST_P(Scores, AreNanForBadImagesAndReferencesAlsoInASmallCache) {
  const Shape shape{15, 13};
  Batch inputs = noises(shape, 12, 1), others = noises(shape, 90, 100);
  inputs[3] = others[0] = others[70] = Pixels(shape, 2);
  inputs[8] = others[41] = spoilt(inputs[8], not_a_number);
  Cache small({.device = device(), .gpu_memory = 128_KiB});
  Context cramped(small);
  for (const ScoreMatrix& matrix :
       {ccf_matrix(context(), stack(inputs), stack(others), {0}),
        ccf_matrix(cramped, to_stack(small, inputs), to_stack(small, others), {0})}) {
    ASSERT_EQ(matrix.scores.size(), 12 * 90);
    EXPECT_EQ(to_string(matrix.matches.at(3).status), "blank");
    EXPECT_EQ(to_string(matrix.matches.at(8).status), "not_finite");
    for (int i = 0; i < 12; ++i) {
      for (int j = 0; j < 90; ++j) {
        if (i == 3 || i == 8 || j == 0 || j == 41 || j == 70) {
          EXPECT_TRUE(std::isnan(matrix(i, j))) << i << ", " << j;
        } else {
          EXPECT_NEAR(matrix(i, j), oracle::correlation(inputs[i], others[j]), tolerance) << i << ", " << j;
        }
      }
    }
  }
}

TEST_P(Scores, RefuseWhatMatchRefuses) {
  const Stack images = stack(noises({8, 8}, 2, 1));
  EXPECT_TRUE(ccf_matrix(context(), images.slice(0, 0), images).scores.empty());
  EXPECT_INVALID(ccf_matrix(context(), images, images.slice(0, 0)));
  EXPECT_INVALID(ccf_matrix(context(), images, stack({Pixels({8, 8})})));
  EXPECT_INVALID(ccf_matrix(context(), fft(context(), images), images));
  EXPECT_INVALID(ccf_matrix(context(), images, images, {-1}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(FindPeak);
IMGCACHE_TEST_ON_EACH_DEVICE(Matching);
IMGCACHE_TEST_ON_EACH_DEVICE(Scores);

}  // namespace
}  // namespace imgcache::test
