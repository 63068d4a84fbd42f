#include <cmath>
#include <complex>
#include <numbers>
#include <set>

#include "cache/ramps.hpp"
#include "fixture.hpp"

namespace imgcache::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Method {
  const char* name;
  AlignOptions options;
};

const Method exhaustive{"exhaustive", {}};
const Method exact{"exact", {.exact = true}};
const Method by_footprint{"footprint", {.method = AlignMethod::footprint}};

AlignOptions within(const Method& method, std::int64_t max_shift, const Preprocessing& preprocessing = {}) {
  AlignOptions options = method.options;
  options.max_shift = max_shift;
  options.preprocessing = preprocessing;
  return options;
}

void expect_pose(const Alignment& found, std::int64_t reference, const Pose& pose, double degrees = 0.2,
                 double pixels = 0.05) {
  SCOPED_TRACE(testing::Message() << "alpha " << pose.alpha << ", mirror " << pose.mirror);
  EXPECT_EQ(to_string(found.status), "ok");
  EXPECT_EQ(found.reference, reference);
  EXPECT_EQ(found.pose.mirror, pose.mirror);
  EXPECT_TRUE(found.pose.alpha >= 0 && found.pose.alpha < 360) << found.pose.alpha;
  EXPECT_NEAR(std::remainder(found.pose.alpha - pose.alpha, 360), 0, degrees);
  EXPECT_LE(std::abs(offset_of(found.pose) - offset_of(pose)), pixels);
  EXPECT_LE(std::abs(found.score), 1 + tolerance);
}

void expect_same(const Alignment& found, const Alignment& expected) {
  expect_pose(found, expected.reference, expected.pose, 0.05, 0.02);
  EXPECT_NEAR(found.score, expected.score, 1e-3);
}

class Align : public ProcessorTest {
 protected:
  /// Aligns one particle of kind 0 to its own reference.
  Alignment aligned(const Pose& pose, const AlignOptions& options) {
    return align(context(), image(blobs(box, 0, pose)), image(blobs(box, 0)), options);
  }

  /// Particle i is of kind i % 2, with pose(i).
  static Pose pose(int i) { return some_pose(i, 2.5, i % 3 == 1); }
  static Batch posed(int count) {
    return generate(count, [](int i) { return blobs(small, i % 2, pose(i)); });
  }
  static void expect_poses(const std::vector<Alignment>& found, double degrees = 0.2, double pixels = 0.05) {
    ASSERT_FALSE(found.empty());
    for (int i = 0; i < std::ssize(found); ++i) expect_pose(found[i], i % 2, pose(i), degrees, pixels);
  }
  Stack pair() { return stack(blob_references(small, 2)); }

  static constexpr Shape box{64, 64};
  static constexpr Shape small{48, 48};
};

TEST_P(Align, FindsKnownPosesInEachQuadrantWithAndWithoutMirrors) {
  std::vector<Pose> poses;
  for (double alpha : {0.0, 33.3, 90.0, 141.0, 180.0, 217.7, 305.0, 359.4}) {
    for (bool mirror : {false, true}) {
      poses.push_back(pose_at(alpha, 3.3 * std::cos(poses.size()), 2.7 * std::sin(2 * poses.size()), mirror));
    }
  }
  for (Shape shape : {box, {49, 49}, {53, 53}, {60, 47}, {45, 58}}) {
    SCOPED_TRACE(to_string(shape));
    const Batch references = blob_references(shape, 3);
    const Stack inputs =
        stack(generate(std::ssize(poses), [&](int i) { return blobs(shape, i % 3, poses[i]); }));
    for (const Method& method : {exhaustive, exact, by_footprint}) {
      SCOPED_TRACE(method.name);
      const std::vector<Alignment> found = align(context(), inputs, stack(references), within(method, 4));
      ASSERT_EQ(found.size(), poses.size());
      for (int i = 0; i < std::ssize(poses); ++i) {
        expect_pose(found[i], i % 3, poses[i]);
        EXPECT_GT(found[i].score, 0.99);
        EXPECT_GT(
            oracle::correlation(oracle::transform(to_pixels(inputs[i]), found[i].pose), references[i % 3]),
            0.98);
      }
      expect_same(align(context(), inputs[5], stack(references), within(method, 4)), found[5]);
    }
  }
}

TEST_P(Align, FindsEveryAngle) {
  constexpr Shape shape{32, 32};
  auto truth = [](int i) { return pose_at(1.003 * i, 0.5, -1.25, i % 2 == 1); };
  const Stack inputs = stack(generate(359, [&](int i) { return blobs(shape, 1, truth(i)); }));
  const auto found = align(context(), inputs, image(blobs(shape, 1)), {.max_shift = 2});
  for (int i = 0; i < inputs.size(); ++i) expect_pose(found.at(i), 0, truth(i));
}

TEST_P(Align, WorksInTinyBoxes) {
  for (Shape shape : {Shape{4, 4}, {5, 5}, {7, 7}, {8, 8}, {13, 11}, {6, 31}, {16, 16}}) {
    SCOPED_TRACE(to_string(shape));
    const Batch references = noises(shape, 2, 3);
    for (const Method& method : {exhaustive, exact}) {
      SCOPED_TRACE(method.name);
      const Pose turned{.alpha = 180, .mirror = true};
      const Stack inputs = stack({references[0], oracle::transform(references[1], turned)});
      const auto found = align(context(), inputs, stack(references), within(method, 0));
      for (const Alignment& one : found) EXPECT_GT(one.score, 0.7);
      if (shape.nx <= 5) continue;  // the mask keeps too few pixels to fix a pose
      // A handful of pixels leaves the angle loose.
      const double degrees = 100.0 / std::pow(std::min(shape.nx, shape.ny), 1.5);
      expect_pose(found.at(0), 0, {}, degrees);
      expect_pose(found.at(1), 1, turned, degrees);
    }
  }
}

TEST_P(Align, ReachesThePeakOfTheDirectScoreInStrongNoise) {
  constexpr int count = 24, kinds = 3;
  const Batch inputs =
      generate(count, [](int i) { return with_noise(blobs(small, i % kinds, pose(i)), 2.5, i); });
  for (const Method& method : {exhaustive, exact}) {
    SCOPED_TRACE(method.name);
    const auto found = align(context(), stack(inputs), stack(blob_references(small, kinds)),
                             within(method, 4, {.diameter = 40}));
    for (int i = 0; i < count; ++i) {
      const Pixels compared =
          oracle::filtered(inputs[i], [](double x, double y) { return std::hypot(x, y) < 0.5; });
      const Pose best = found.at(i).pose;
      const double norm = oracle::masked_norm(compared, 40, offset_of(best).real(), offset_of(best).imag());
      auto score = [&](std::int64_t kind, const Pose& at) {
        return oracle::masked_product(compared, blobs(small, kind, at), 40, offset_of(at).real(),
                                      offset_of(at).imag()) /
               norm;
      };
      const double peak = score(found[i].reference, best);
      EXPECT_NEAR(found[i].score, peak, 0.01) << i;
      EXPECT_GT(peak, score(i % kinds, pose(i)) - 1e-3) << i;
      for (const double step : {-1.0, 1.0}) {
        for (const Pose& near : {Pose{best.alpha + 2 * step, best.tx, best.ty, best.mirror},
                                 Pose{best.alpha, best.tx + step / 3, best.ty, best.mirror},
                                 Pose{best.alpha, best.tx, best.ty + step / 3, best.mirror}})
          EXPECT_GT(peak, score(found[i].reference, near)) << i;
      }
    }
  }
}

TEST_P(Align, GivesAReferenceTheIdentity) {
  for (Shape shape : {box, {41, 41}, {50, 37}}) {
    const Stack references = stack(blob_references(shape, 4));
    const std::vector<Alignment> found = align(context(), references, references);
    for (int i = 0; i < 4; ++i) expect_same(found.at(i), {.reference = i, .score = 1});
  }
}

TEST_P(Align, LeavesMirrorsOutOnRequest) {
  const Pose plain = pose_at(250, 1, -2), mirrored = pose_at(250, 1, -2, true);
  expect_pose(aligned(plain, {.mirror = false}), 0, plain);
  const Alignment without = aligned(mirrored, {.mirror = false});
  EXPECT_FALSE(without.pose.mirror);
  EXPECT_LT(without.score, aligned(mirrored, {}).score - 0.05);
}

TEST_P(Align, LimitsTheOffsetInTheParticlesFrame) {
  for (bool mirror : {false, true}) {
    // Here t is 8.1 long on one axis, though the offset is within the limit.
    const Pose inside = pose_at(45, 5.7, 5.7, mirror);
    expect_pose(aligned(inside, {.max_shift = 6}), 0, inside);
    // Here t is within the limit on both axes, though the offset is not.
    for (std::int64_t limit : {0, 6}) {
      const auto found = offset_of(aligned(pose_at(45, 8, 0, mirror), {.max_shift = limit}).pose);
      EXPECT_LE(std::abs(found.real()), limit + 1e-3);
      EXPECT_LE(std::abs(found.imag()), limit + 1e-3);
    }
  }
}

TEST_P(Align, FindsTheAngleWhenNoShiftIsAllowed) {
  expect_pose(aligned({.alpha = 200}, {.max_shift = 0}), 0, {.alpha = 200}, 0.2, 1e-6);
}

TEST_P(Align, FindsOffsetsAtTheLimit) {
  for (const Method& method : {exhaustive, exact, by_footprint}) {
    SCOPED_TRACE(method.name);
    for (const Pose& truth : {pose_at(20, 3, 3), pose_at(130, -3, 0.4, true), pose_at(290, 1.5, -3)})
      expect_pose(aligned(truth, within(method, 3)), 0, truth);
  }
}

TEST_P(Align, ReachesAnEighthOfTheBoxByDefaultAndAQuarterWithFootprints) {
  const Pose near = pose_at(110, -7.8, 7), far = pose_at(110, -10, 7);
  expect_pose(aligned(near, {}), 0, near);
  EXPECT_NEAR(offset_of(aligned(far, {}).pose).real(), -8, 1e-3);
  expect_pose(aligned(far, by_footprint.options), 0, far);
}

TEST_P(Align, ReachesHalfOfTheBoxWithAHugeLimit) {
  for (Shape shape : {Shape{40, 40}, {47, 36}}) {
    for (const Offset shift : {Offset{-10, 7}, {shape.nx / 2 - 1, 2}, {-5, 1 - shape.ny / 2}}) {
      const Image particle = image(oracle::rolled(blobs(shape, 0, {.alpha = 110}), shift));
      expect_pose(align(context(), particle, image(blobs(shape, 0)), {.max_shift = 1000}), 0,
                  pose_at(110, shift.x, shift.y));
    }
  }
}

TEST_P(Align, FindsReferencesThatAreWhiteNoise) {
  for (Shape shape : {Shape{32, 32}, {63, 63}, {96, 96}}) {
    SCOPED_TRACE(to_string(shape));
    const Batch references = noises(shape, 2, 4);
    const Stack inputs = stack(generate(6, [&](int i) {
      const auto offset = offset_of(pose(i));
      const Pixels flipped = oracle::transform(references[i % 2], {.mirror = pose(i).mirror});
      return oracle::transform(flipped, {-pose(i).alpha, offset.real(), offset.imag()});
    }));
    expect_poses(align(context(), inputs, stack(references), {.max_shift = 3}), 0.3, 0.1);
  }
}

TEST_P(Align, CentresARoundParticle) {
  const std::vector<Blob> disc = {{0, 3, 1}, {0, 6, 1}};
  const Stack references = stack({draw_blobs(small, {{0, 2, 1}}), draw_blobs(small, disc)});
  for (const Method& method : {exhaustive, exact, by_footprint}) {
    SCOPED_TRACE(method.name);
    const Alignment found =
        align(context(), image(draw_blobs(small, disc, pose(0))), references, within(method, 3));
    EXPECT_EQ(found.reference, 1);
    EXPECT_LT(std::abs(offset_of(found.pose) - offset_of(pose(0))), 0.05);
    EXPECT_GT(found.score, 0.99);
  }
}

TEST_P(Align, FindsEitherAngleOfATwoFoldParticle) {
  std::vector<Blob> parts = blob_parts(small.nx, 0);
  parts.resize(3);
  for (int i = 0; i < 3; ++i) parts.push_back({-parts[i].middle, parts[i].sigma, parts[i].height});
  const Stack inputs = stack(generate(6, [&](int i) { return draw_blobs(small, parts, pose(i)); }));
  for (const Method& method : {exhaustive, exact, by_footprint}) {
    SCOPED_TRACE(method.name);
    const auto found = align(context(), inputs, image(draw_blobs(small, parts)), within(method, 3));
    for (int i = 0; i < 6; ++i) {
      const double half_turns = std::round((found.at(i).pose.alpha - pose(i).alpha) / 180);
      const auto offset = offset_of(pose(i));
      expect_pose(found[i], 0,
                  pose_at(pose(i).alpha + 180 * half_turns, offset.real(), offset.imag(), pose(i).mirror));
    }
  }
}

TEST_P(Align, TellsTheAnglesOfANearlySevenFoldParticleApart) {
  std::vector<Blob> parts;
  for (int i = 0; i < 7; ++i) {
    const double angle = 2 * std::numbers::pi * i / 7;
    parts.push_back({std::polar(13.0, angle), 2, i == 0 ? 1.25 : 1});
    parts.push_back({std::polar(7.0, angle + 0.25), 1.5, 0.6});
  }
  const Stack inputs = stack(generate(30, [&](int i) { return draw_blobs(small, parts, pose(i)); }));
  for (const Method& method : {exhaustive, exact}) {
    SCOPED_TRACE(method.name);
    const auto found = align(context(), inputs, image(draw_blobs(small, parts)), within(method, 3));
    for (int i = 0; i < inputs.size(); ++i) expect_pose(found.at(i), 0, pose(i));
  }
}

TEST_P(Align, TakesTheFirstOfIdenticalReferences) {
  const Stack references = stack(generate(40, [](int i) { return blobs(small, i == 0 ? 1 : 0); }));
  const Alignment found = align(context(), image(posed(1)[0]), references, {.max_shift = 3});
  expect_pose(found, 1, pose(0));
}

TEST_P(Align, IgnoresALargeMeanAndAnyScale) {
  const Shape shape{45, 42};
  const Batch inputs = particles(shape, 4, 2), references = blob_references(shape, 2);
  const std::vector<Alignment> expected = align(context(), stack(inputs), stack(references));
  for (const auto& [factor, mean] : {std::pair{1.0, 1e4}, {1e-6, 0.0}, {1e6, 0.0}}) {
    SCOPED_TRACE(testing::Message() << "times " << factor << " plus " << mean);
    auto change = [f = factor, m = mean](const Pixels& a) { return oracle::rescaled(a, f, m); };
    const auto found =
        align(context(), stack(each(inputs, change)), stack({references[0], change(references[1])}));
    for (int i = 0; i < 4; ++i) expect_same(found.at(i), expected[i]);
  }
}

TEST_P(Align, PassesOverBadParticlesAndReferences) {
  const Shape shape{41, 39};
  const Pose pose = pose_at(77, 2, -1, true);
  const Pixels good = blobs(shape, 0, pose), reference = blobs(shape, 0);
  const Stack inputs =
      stack({Pixels(shape, 0.1), good, spoilt(good, not_a_number), good, spoilt(good, infinity)});
  const Stack references =
      stack({Pixels(shape), spoilt(reference, not_a_number), reference, Pixels(shape, 7)});
  const std::vector<Alignment> found = align(context(), inputs, references);
  for (int i : {1, 3}) expect_pose(found.at(i), 2, pose);
  for (int i : {0, 2, 4}) {
    EXPECT_EQ(to_string(found.at(i).status), i == 0 ? "blank" : "not_finite");
    EXPECT_EQ(found.at(i).reference, -1);
  }
}

TEST_P(Align, GivesOneResultWhenItsTablesDoNotFitAndWithAnyThreads) {
  const Batch images = particles({27, 25}, 5, 2), references = blob_references({27, 25}, 2);
  for (const Method& method : {exhaustive, exact, by_footprint}) {
    SCOPED_TRACE(method.name);
    auto run = [&](std::int64_t bytes, int threads) {
      Cache own(
          {.device = device(), .gpu_memory = bytes, .slots = 3, .threads = threads, .log = ignore_warning});
      Context worker(own);
      return align(worker, to_stack(own, images), to_stack(own, references), within(method, 3));
    };
    const auto ample = run(1_GiB, 1), threaded = run(1_GiB, 5), tight = run(256_KiB, 2);
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE(threaded.at(i).pose == ample.at(i).pose && threaded[i].score == ample[i].score);
      expect_same(tight.at(i), ample[i]);
    }
  }
}

TEST_P(Align, NotesTheReferencesThatItPassesOver) {
  const Batch good = blob_references(small, 2);
  const Stack references = stack({good[0], good[0], Pixels(small, 3), good[1], spoilt(good[1], infinity)});
  const Stack inputs = stack(posed(1));
  EXPECT_THAT(Aligner(context(), inputs, references.slice(1, 5)).notes(),
              ElementsAre("2 of 4 references are blank or not finite, and skipped: 2, 4"));
  EXPECT_THAT(Aligner(context(), inputs, pair()).notes(), IsEmpty());
}

TEST_P(Align, ListsTheBestReferencesInOrder) {
  Batch references = blob_references(small, 30), images = particles(small, 6, 6);
  references[9] = images[4] = Pixels(small);
  const Stack inputs = stack(images);
  Aligner aligner(context(), inputs, stack(references), {.max_shift = 3});
  const auto best = aligner.align(inputs);
  const auto three = aligner.top(inputs, 3), all = aligner.top(inputs, 1000);
  for (int i : {0, 1, 2, 3, 5}) {
    SCOPED_TRACE(i);
    ASSERT_EQ(three.at(i).size(), 3);
    ASSERT_EQ(all.at(i).size(), 29);
    EXPECT_EQ(best.at(i).reference, i);
    expect_same(three[i][0], best[i]);
    for (int rank = 0; rank < 3; ++rank) expect_same(three[i][rank], all[i][rank]);
    EXPECT_TRUE(std::ranges::is_sorted(all[i], std::greater(), &Alignment::score));
    std::set<std::int64_t> listed;
    for (const Alignment& entry : all[i]) listed.insert(entry.reference);
    EXPECT_EQ(listed.size(), 29);
    EXPECT_FALSE(listed.contains(9));
    const Alignment alone =
        align(context(), inputs[i], image(references[three[i][1].reference]), {.max_shift = 3});
    EXPECT_NEAR(three[i][1].score, alone.score, 0.01);
  }
  ASSERT_EQ(three.at(4).size(), 1);
  EXPECT_EQ(to_string(three[4][0].status), "blank");
  EXPECT_INVALID(aligner.top(inputs, 0));
  EXPECT_THAT([&] { aligner.align(image(blobs(box, 0))); }, is_refused_with("is not from particles of"));
}

using Preprocessed = Align;

TEST_P(Preprocessed, JunkOutsideTheDiameterCountsForNothing) {
  const Shape wide{80, 80};
  // The mask moves with the particle, so it may reach this far.
  const Pixels clear = oracle::mask(wide, 60);
  auto dirty = [&](const Pixels& a, int seed) {
    const Pixels junk = noise(wide, seed), padded = oracle::clip(a, wide);
    return tabulate(wide,
                    [&](Offset p) { return padded.at(p) + (clear.at(p) > 0 ? 0 : 50 + 100 * junk.at(p)); });
  };
  const Batch clean = posed(4);
  const Stack inputs = stack(generate(4, [&](int i) { return dirty(clean[i], i); }));
  const Stack references = stack(generate(2, [&](int i) { return dirty(blobs(small, i), 10 + i); }));
  for (const Method& method : {exhaustive, by_footprint}) {
    SCOPED_TRACE(method.name);
    const auto found = align(context(), inputs, references, within(method, 3, {.diameter = 40}));
    expect_poses(found);
    for (const Alignment& one : found) EXPECT_GT(one.score, 0.99);
  }
  for (const Alignment& one : align(context(), inputs, references, {.max_shift = 3}))
    EXPECT_LT(one.score, 0.6);
}

TEST_P(Preprocessed, FiltersAndBinningLeaveOutWhatLiesBeyondThem) {
  struct Case {
    Preprocessing preprocessing;
    double from, to;  ///< the junk's frequencies, in cycles a pixel
  };
  const Batch clean = posed(4);
  for (const auto& [preprocessing, from, to] : {Case{{.lowpass = 10}, 0.36, 1},
                                                {{.lowpass = 20, .pixel_size = 4}, 0.36, 1},
                                                {{.bin = 3}, 0.36, 1},
                                                {{.highpass = 25}, 0, 0.025}}) {
    SCOPED_TRACE(testing::Message() << "junk from " << from << ", bin " << preprocessing.bin);
    const Stack inputs = with_pixel_size(
        stack(generate(4,
                       [&, low = from, high = to](int i) {
                         const Pixels junk = oracle::filtered(noise(small, i), [&](double x, double y) {
                           return std::hypot(x, y) >= low && std::hypot(x, y) < high;
                         });
                         const double factor = low > 0 ? 3 : 50;
                         return tabulate(small,
                                         [&](Offset p) { return clean[i].at(p) + factor * junk.at(p); });
                       })),
        2);
    const auto found = align(context(), inputs, pair(), within(exhaustive, 3, preprocessing));
    const auto unfiltered = align(context(), inputs, pair(), {.max_shift = 3});
    expect_poses(found, 0.5, 0.1);
    for (int i = 0; i < 4; ++i) {
      EXPECT_GT(found[i].score, 0.9);
      EXPECT_LT(unfiltered.at(i).score, 0.8);
    }
  }
}

TEST_P(Preprocessed, InvertedParticlesMatchWhenThatIsSaid) {
  const Stack dark = stack(each(posed(4), [](const Pixels& a) { return oracle::rescaled(a, -1, 5); }));
  for (const Method& method : {exhaustive, by_footprint})
    expect_poses(align(context(), dark, pair(), within(method, 3, {.invert = true})));
  for (const Alignment& found : align(context(), dark, pair())) EXPECT_LT(found.score, 0.5);
}

TEST_P(Preprocessed, SenselessOptionsAreRefused) {
  const Stack inputs = stack(posed(1)), references = pair();
  const std::pair<Preprocessing, const char*> cases[] = {
      {{.diameter = 0}, "diameter must be positive"},
      {{.diameter = not_a_number}, "diameter must be positive"},
      {{.diameter = 3}, "too small"},
      {{.lowpass = 10}, "needs the pixel size"},
      {{.highpass = 100}, "needs the pixel size"},
      {{.lowpass = -1, .pixel_size = 1}, "lowpass resolution must be positive"},
      {{.highpass = infinity, .pixel_size = 1}, "highpass resolution must be positive"},
      {{.lowpass = 20, .highpass = 10, .pixel_size = 1}, "the highpass must be the larger"},
      {{.lowpass = 500, .pixel_size = 1}, "leaves too little"},
      {{.highpass = 2, .pixel_size = 1}, "leaves nothing"},
      {{.bin = 0}, "binning must be positive"},
      {{.bin = 20}, "leaves too little"},
      {{.pixel_size = 0}, "pixel size must be positive"},
      {{.pixel_size = 1, .ctf = CtfMode::weight}, "particle 0 has no CTF"},
      {{.pixel_size = 1, .ctf = CtfMode::flip}, "particle 0 has no CTF"}};
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { align(context(), inputs, references, {.preprocessing = wrong.first}); },
                is_refused_with(wrong.second));
    EXPECT_THAT([&] { Averager(context(), inputs, 1, wrong.first); }, is_refused_with(wrong.second));
    EXPECT_THAT([&] { classify(context(), inputs, 1, {.preprocessing = wrong.first}); },
                is_refused_with(wrong.second));
  }
}

TEST_P(Preprocessed, ReferencesAreBroughtToTheParticlesBoxAndPixelSize) {
  struct Case {
    Shape shape;
    double width;       ///< of the particles' box, in the references' pixels
    double pixel_size;  ///< 0 if it is not known
    const char* note;
  };
  const Stack inputs = with_pixel_size(stack(posed(4)), 2);
  for (const Case& given : {Case{{96, 96}, 96, 1, "from pixels of 1 A to 2 A"},
                            {{37, 37}, 40, 2.4, "from pixels of 2.4 A to 2 A"},
                            {small, 60, 1.6, "from pixels of 1.6 A to 2 A"},
                            {{71, 64}, 48, 2, "clipped from"},
                            {{39, 40}, 48, 2, "clipped from"},
                            {{75, 75}, 75, 0, "a pixel size is not known"},
                            {small, 48, 1, "nothing is rescaled"}}) {
    SCOPED_TRACE(to_string(given.shape) + ", " + given.note);
    Stack references = stack(generate(2, [&](int i) {
      return oracle::rescaled(draw_blobs(given.shape, blob_parts(given.width, i)), 3, 100);
    }));
    if (given.pixel_size > 0) references = with_pixel_size(references, given.pixel_size);
    Aligner aligner(context(), inputs, references, {.max_shift = 3});
    EXPECT_THAT(aligner.notes(), ElementsAre(HasSubstr(given.note)));
    const auto found = aligner.align(inputs);
    expect_poses(found);
    for (const Alignment& one : found) EXPECT_GT(one.score, 0.99);
  }
}

TEST_P(Preprocessed, AGivenPixelSizeCorrectsEqualHeadersAlike) {
  const Stack inputs = with_pixel_size(stack(posed(2)), 2);
  Aligner aligner(context(), inputs, with_pixel_size(pair(), 2), within(exhaustive, 3, {.pixel_size = 3}));
  EXPECT_THAT(aligner.notes(), IsEmpty());
  expect_poses(aligner.align(inputs));
}

TEST_P(Preprocessed, BlankReferencesStayBlankWhenRescaled) {
  const Stack inputs = stack(posed(2));
  Batch references = blob_references(box, 4);
  references[2] = Pixels(box, 7);
  references[3] = spoilt(references[3], not_a_number);
  Aligner aligner(context(), inputs, stack(references), {.max_shift = 3});
  EXPECT_THAT(aligner.notes(), ElementsAre(HasSubstr("rescaled"), HasSubstr("skipped: 2, 3")));
  expect_poses(aligner.align(inputs));
}

class AlignWithCtf : public Align {
 protected:
  static constexpr int count = 12;

  static Batch seen(CtfCorrection correction, double sigma) {
    const Batch clean = posed(count);
    return generate(count, [&](int i) { return imaged(clean[i], some_ctf(i, correction), sigma, i); });
  }

  std::vector<Alignment> run(const Stack& inputs, const Preprocessing& preprocessing = {},
                             const Method& method = exhaustive) {
    return align(context(), inputs, pair(), within(method, 3, preprocessing));
  }
};

TEST_P(AlignWithCtf, WeightingExplainsAllOfAParticleFlippingMostAndNoneLittle) {
  const Stack inputs = with_ctfs(stack(seen(CtfCorrection::none, 0.02)));
  const auto weighted = run(inputs, {.ctf = CtfMode::weight}), automatic = run(inputs);
  const auto flipped = run(inputs, {.ctf = CtfMode::flip}), ignored = run(inputs, {.ctf = CtfMode::none});
  const auto without_headers = run(stack(to_batch(inputs)));
  expect_poses(weighted);
  expect_poses(run(inputs, {}, exact));
  expect_poses(flipped, 1.5, 0.3);
  for (int i = 0; i < count; ++i) {
    EXPECT_GT(weighted[i].score, 0.95);
    EXPECT_LT(flipped[i].score, weighted[i].score);
    EXPECT_LT(ignored.at(i).score, weighted[i].score - 0.1);
    expect_same(automatic.at(i), weighted[i]);
    expect_same(without_headers.at(i), ignored[i]);
  }
}

TEST_P(AlignWithCtf, FootprintsFindPosesWhereTheAstigmatismIsSlight) {
  Stack inputs = with_ctfs(stack(posed(count)));
  for (int i = 0; i < count; ++i) {
    Ctf ctf = some_ctf(i);
    ctf.defocus_v = 0.98 * ctf.defocus_u;
    Header header = inputs.header(i);
    header.set_ctf(ctf);
    inputs.set(i, image(imaged(to_pixels(inputs[i]), ctf, 0.1, i)));
    inputs.set_header(i, header);
  }
  expect_poses(run(inputs, {}, by_footprint), 1, 0.2);
}

TEST_P(AlignWithCtf, NothingIsCorrectedTwice) {
  // Enough that the noise's estimate is not that of the signal, which a CTF spreads beyond the mask.
  constexpr double sigma = 0.8;
  const Batch flipped = seen(CtfCorrection::phase_flipped, sigma);
  const Stack premultiplied =
      with_ctfs(stack(seen(CtfCorrection::premultiplied, sigma)), CtfCorrection::premultiplied);
  for (const CtfMode mode : {CtfMode::weight, CtfMode::flip}) {
    const auto raw = run(with_ctfs(stack(seen(CtfCorrection::none, sigma))), {.ctf = mode});
    const auto by_header = run(with_ctfs(stack(flipped), CtfCorrection::phase_flipped), {.ctf = mode});
    const auto by_option = run(with_ctfs(stack(flipped)), {.ctf = mode, .phase_flipped = true});
    const auto multiplied = run(premultiplied, {.ctf = mode, .phase_flipped = true});
    const auto twice = run(with_ctfs(stack(flipped)), {.ctf = mode});
    expect_poses(raw, 4, 0.6);
    expect_poses(multiplied, 4, 0.6);
    double lost = 0;
    for (int i = 0; i < count; ++i) {
      lost += (by_header.at(i).score - twice.at(i).score) / count;
      expect_pose(by_header.at(i), raw[i].reference, raw[i].pose, 0.5, 0.1);
      // A score is against what lies under the mask, and flipping gathers signal there.
      EXPECT_NEAR(by_header[i].score, raw[i].score, 0.06);
      expect_same(by_option.at(i), by_header[i]);
      if (mode == CtfMode::weight) expect_pose(multiplied[i], raw[i].reference, raw[i].pose, 0.5, 0.1);
    }
    EXPECT_GT(lost, 0.03) << "by a second correction";
  }
}

TEST_P(AlignWithCtf, WhiteningFindsPosesUnderStrongCoarseNoise) {
  const Batch clean = seen(CtfCorrection::none, 0.1);
  const Stack inputs = with_ctfs(stack(generate(count, [&](int i) {
    const Pixels clouds = oracle::filtered(
        noise(small, i), [](double x, double y) { return 40 * std::exp(-(x * x + y * y) / 0.002); });
    return tabulate(small, [&](Offset p) { return clean[i].at(p) + clouds.at(p); });
  })));
  expect_poses(run(inputs), 2, 0.4);
}

TEST_P(AlignWithCtf, AResultDependsOnNeitherItsBatchNorItsMeanAndScale) {
  Batch images = seen(CtfCorrection::none, 1);
  images[3] = spoilt(images[3], not_a_number);
  images[7] = Pixels(small, 2);
  const Stack inputs = with_ctfs(stack(images));
  Aligner aligner(context(), inputs, pair(), {.max_shift = 3});
  const auto whole = aligner.align(inputs);
  for (int i = 0; i < count; ++i)
    images[i] = oracle::rescaled(images[i], i % 3 == 0 ? 1e-6 : i % 3 == 1 ? 1e6 : 1, i % 3 == 2 ? 1e4 : 0);
  const auto changed = run(with_ctfs(stack(images)));
  EXPECT_EQ(to_string(whole.at(3).status), "not_finite");
  EXPECT_EQ(to_string(whole.at(7).status), "blank");
  for (int i : {0, 1, 2, 4, 5, 8, 11}) {
    expect_same(aligner.align(inputs.slice(i, i + 1)).at(0), whole.at(i));
    expect_same(changed.at(i), whole[i]);
  }
}

TEST_P(AlignWithCtf, AParticleWithoutParametersIsNamed) {
  Stack inputs = with_ctfs(stack(posed(3)));
  inputs.set_header(2, {});
  EXPECT_THAT([&] { run(inputs.slice(1, 3)); }, is_refused_with("particle 2 has no CTF"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Align);
IMGCACHE_TEST_ON_EACH_DEVICE(Preprocessed);
IMGCACHE_TEST_ON_EACH_DEVICE(AlignWithCtf);

}  // namespace
}  // namespace imgcache::test
