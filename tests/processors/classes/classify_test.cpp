#include <algorithm>
#include <map>
#include <numbers>

#include "../fixture.hpp"
#include "cache/ramps.hpp"
#include "core/pose_algebra.hpp"

namespace imgcache::test {
namespace {

class Classify : public ProcessorTest {
 protected:
  static constexpr Shape shape{32, 32};
  static constexpr int kinds = 3;

  /// Particle i is of kind i % kinds.
  static Batch mixture(int count, double sigma, bool mirrors = false) {
    return generate(count, [&](int i) {
      return with_noise(blobs(shape, i % kinds, some_pose(i, 1.5, mirrors && i % 2 == 1)), sigma, i);
    });
  }

  /// The share of the particles that are of their class's commonest kind.
  static double purity(const Classification& found) {
    std::map<std::int64_t, std::array<int, kinds>> members;
    for (std::size_t i = 0; i < found.poses.size(); ++i) ++members[found.poses[i].reference][i % kinds];
    double pure = 0;
    for (const auto& [c, by_kind] : members) pure += std::ranges::max(by_kind);
    return pure / found.poses.size();
  }

  static std::vector<std::int64_t> classes_of(const Classification& found) {
    std::vector<std::int64_t> classes;
    for (const Alignment& alignment : found.poses) classes.push_back(alignment.reference);
    return classes;
  }

  /// No class is empty, and the sizes, the headers and the averages, but for their filter, are those of the
  /// alignments.
  void expect_consistent(const Classification& found, const Stack& images, std::int64_t classes,
                         double likeness = 0.9) {
    ASSERT_EQ(std::ssize(found.classes), classes);
    EXPECT_TRUE(std::ranges::is_sorted(found.classes, std::greater(), &ClassSummary::size));
    for (int c = 0; c < classes; ++c) {
      EXPECT_GT(found.classes[c].size, 0);
      EXPECT_EQ(found.classes[c].size, std::ranges::count(found.poses, c, &Alignment::reference));
      EXPECT_EQ(found.averages.header(c).get<std::int64_t>("ptcl_repr"), found.classes[c].size);
    }
    Averager averager(context(), images, classes);
    averager.add(images, found.poses);
    const Batch plain = to_batch(mask(context(), averager.averages(), {found.diameter}));
    for (int c = 0; c < classes; ++c)
      EXPECT_GT(oracle::correlation(to_pixels(found.averages[c]), plain[c]), likeness) << "class " << c;
  }
};

TEST_P(Classify, SeparatesKindsWithOneUpload) {
  const Stack images = stack(mixture(150, 0.7));
  for (const std::uint64_t seed : {1, 2}) {
    const Classification found =
        classify(context(), images, 5, {.iterations = 12, .seed = seed, .max_shift = 3});
    EXPECT_GE(purity(found), 0.95) << "seed " << seed;
    expect_consistent(found, images, 5);
  }
  EXPECT_EQ(cache().counters().bytes_uploaded, images.size() * page_bytes);
}

TEST_P(Classify, PutsMirrorImagesTogetherOnRequest) {
  const Stack images = stack(mixture(90, 0.3, true));
  auto mirrored = [](const Classification& found) {
    return std::ranges::count_if(found.poses, [](const Alignment& a) { return a.pose.mirror; });
  };
  const Classification found =
      classify(context(), images, 4, {.iterations = 12, .max_shift = 3, .mirror = true});
  EXPECT_GE(purity(found), 0.95);
  EXPECT_GT(mirrored(found), 20);
  EXPECT_EQ(mirrored(classify(context(), images, 4, {.iterations = 1})), 0);
}

TEST_P(Classify, SortsByKindAndNotByDefocus) {
  const Batch clean = mixture(120, 0);
  const Stack images =
      with_ctfs(stack(generate(120, [&](int i) { return imaged(clean[i], some_ctf(i), 0.3, i); })));
  const Classification found = classify(context(), images, 5, {.iterations = 12, .max_shift = 3});
  EXPECT_GE(purity(found), 0.95);
  expect_consistent(found, images, 5);
  const Alignment nearest = align(context(), found.averages[0], stack(blob_references(shape, kinds)));
  EXPECT_GT(nearest.score, 0.9);
}

TEST_P(Classify, RepeatsItselfForOneSeedWithAnyNumberOfThreads) {
  const Batch images = mixture(40, 1);
  auto run = [&](std::uint64_t seed, int threads) {
    Cache own({.device = device(), .gpu_memory = 64_MiB, .threads = threads});
    Context worker(own);
    const Classification found =
        classify(worker, to_stack(own, images), 4, {.iterations = 4, .seed = seed, .max_shift = 2});
    return std::pair(classes_of(found), found.averages.to_vector());
  };
  const auto first = run(5, 1);
  EXPECT_TRUE(run(5, 3) == first);
  EXPECT_NE(run(6, 1).second, first.second);
}

TEST_P(Classify, CentresItsClasses) {
  // All lie to one side, and so does their plain mean.
  const std::vector<Blob> parts = {{{-3, 0}, 1.5, 2}, {{2, 2}, 1.5, 1.5}, {{2, -2}, 1.5, 1.5}};
  for (const double contrast : {1, -1}) {
    const Stack images = stack(generate(20, [&](int i) {
      return with_noise(oracle::rescaled(draw_blobs(shape, parts, pose_at(3 * i, 3, -3)), contrast, 0), 0.05,
                        i);
    }));
    const Pixels average = to_pixels(classify(context(), images, 1, {.iterations = 3}).averages[0]);
    std::complex<double> moment;
    double mass = 0;
    for (Offset p; p.y < shape.ny; ++p.y) {
      for (p.x = 0; p.x < shape.nx; ++p.x) {
        const double value = std::max(contrast * average.at(p) - 0.5, 0.0);
        moment += value * std::complex<double>(p.x - 16, p.y - 16);
        mass += value;
      }
    }
    EXPECT_LT(std::abs(moment / mass), 1) << "contrast " << contrast;
  }
}

TEST_P(Classify, LeavesNoClassEmptyEvenForIdenticalParticles) {
  for (const auto& [count, classes] : {std::pair{1, 1}, {6, 6}, {7, 6}, {20, 4}}) {
    SCOPED_TRACE(testing::Message() << count << " particles");
    const Stack images = stack(Batch(count, blobs(shape, 0)));
    expect_consistent(classify(context(), images, classes, {.iterations = 5, .max_shift = 1}), images,
                      classes);
  }
}

TEST_P(Classify, PassesOverBadParticles) {
  Batch batch = mixture(20, 0.3);
  batch[0] = Pixels(shape, 4);
  batch[11] = spoilt(batch[11], not_a_number);
  const Stack images = stack(batch);
  const Classification found = classify(context(), images, 2, {.iterations = 3});
  expect_consistent(found, images, 2);
  EXPECT_EQ(found.classes[0].size + found.classes[1].size, 18);
  EXPECT_EQ(to_string(found.poses[0].status), "blank");
  EXPECT_EQ(to_string(found.poses[11].status), "not_finite");
  EXPECT_EQ(found.poses[11].reference, -1);
}

TEST_P(Classify, GivesAFinerResolutionForLessNoiseAndInAngstroms) {
  auto resolution = [&](double sigma, int count, std::optional<double> pixel_size = {}) {
    const Stack images =
        stack(generate(count, [&](int i) { return with_noise(blobs(shape, 0, some_pose(i, 1)), sigma, i); }));
    const ClassifyOptions options{
        .iterations = 4, .max_shift = 2, .preprocessing = {.pixel_size = pixel_size}};
    return classify(context(), images, 1, options).classes.at(0).resolution;
  };
  const double fine = resolution(0.1, 40).value(), coarse = resolution(2, 40).value();
  EXPECT_GE(fine, 2);
  EXPECT_LT(1.2 * fine, coarse);
  EXPECT_NEAR(resolution(2, 40, 3).value(), 3 * coarse, 1e-3);
  EXPECT_FALSE(resolution(0.1, 1));
}

TEST_P(Classify, WorksThroughAStackLargerThanTheBudget) {
  Cache tight({.device = device(), .gpu_memory = 512_KiB, .log = ignore_warning});
  Context worker(tight);
  const Batch images = mixture(180, 0.3);
  const ClassifyOptions options{.iterations = 10, .max_shift = 2, .preprocessing = {.bin = 3}};
  const Classification found = classify(worker, to_stack(tight, images), 5, options);
  EXPECT_GE(purity(found), 0.95);
  expect_consistent(found, stack(images), 5);
  EXPECT_LE(tight.counters().peak_bytes, tight.gpu_memory());
}

TEST_P(Classify, UploadsAStackOfManyTimesTheBudgetOnceAndGetsTheSameClasses) {
  constexpr Shape large{200, 200};
  const Batch images =
      generate(200, [&](int i) { return with_noise(blobs(large, i % kinds, some_pose(i, 8)), 1, i); });
  const ClassifyOptions options{
      .iterations = 4, .max_shift = 8, .preprocessing = {.diameter = 180, .lowpass = 25, .pixel_size = 1}};
  Cache tight({.device = device(), .gpu_memory = 10_MiB});
  Context worker(tight);
  const Classification found = classify(worker, to_stack(tight, images), kinds, options);
  EXPECT_EQ(tight.counters().bytes_uploaded, std::ssize(images) * large.size() * 4);
  EXPECT_EQ(classes_of(found), classes_of(classify(context(), stack(images), kinds, options)));
}

TEST_P(Classify, FindsPosesBetweenThePointsOfItsGridInAnyBox) {
  for (const Shape box : {Shape{40, 40}, {37, 37}, {44, 35}}) {
    SCOPED_TRACE(to_string(box));
    const auto truth = [](int i) { return some_pose(i, 4, i % 3 == 1); };
    const Stack images =
        stack(generate(24, [&](int i) { return with_noise(blobs(box, 0, truth(i)), 0.05, i); }));
    const Classification found =
        classify(context(), images, 1, {.iterations = 8, .max_shift = 6, .mirror = true});
    // The class may lie in any way, but it must be the same way for all.
    const auto motion = [&](int i) {
      const std::complex<double> middle = offset_of(truth(i));
      const Pose& own = found.poses[i].pose;
      const Pose centred = detail::compose(own, {.tx = middle.real(), .ty = middle.imag()});
      return std::tuple(own.mirror != truth(i).mirror, (own.alpha - truth(i).alpha) * (own.mirror ? -1 : 1),
                        std::complex(centred.tx * (own.mirror ? -1 : 1), centred.ty));
    };
    const auto [mirror, turn, place] = motion(0);
    for (int i = 1; i < images.size(); ++i) {
      const auto [own_mirror, own_turn, own_place] = motion(i);
      EXPECT_EQ(own_mirror, mirror);
      EXPECT_LT(std::abs(std::remainder(own_turn - turn, 360)), 1.5) << "particle " << i;
      EXPECT_LT(std::abs(own_place - place), 0.25) << "particle " << i;
    }
  }
}

TEST_P(Classify, KeepsDetailToSixAngstromsOrAsAsked) {
  // A ripple of 4 A, on a molecule that is the same in all.
  constexpr Shape large{224, 224};
  const Pixels smooth = blobs(large, 0);
  const Pixels rippled = tabulate(
      large, [&](Offset p) { return smooth.at(p) * (1 + 0.5 * std::cos(std::numbers::pi / 2 * p.x)); });
  const Stack images = stack(generate(8, [&](int i) { return with_noise(rippled, 0.05, i); }));
  ClassifyOptions options{
      .iterations = 1, .max_shift = 0, .preprocessing = {.diameter = 210, .pixel_size = 1}};
  EXPECT_GT(oracle::correlation(to_pixels(classify(context(), images, 1, options).averages[0]), smooth),
            0.98);
  options.detail = 3;
  EXPECT_GT(oracle::correlation(to_pixels(classify(context(), images, 1, options).averages[0]), rippled),
            0.98);
}

TEST_P(Classify, CountsUpToItsTotalAndMayBeStopped) {
  // So many that the early iterations take only a part.
  constexpr Shape tiny{8, 8};
  for (const int count : {30, 8300}) {
    const Stack images = stack(noises(tiny, count, 1));
    std::vector<ClassifyProgress> told;
    ClassifyOptions options{.iterations = 5, .max_shift = 0, .progress = [&](const ClassifyProgress& now) {
                              told.push_back(now);
                            }};
    expect_consistent(classify(context(), images, 2, options), images, 2, 0.5);
    ASSERT_FALSE(told.empty());
    EXPECT_TRUE(std::ranges::is_sorted(told, {}, &ClassifyProgress::done));
    EXPECT_EQ(told.front().iteration, 0);
    EXPECT_EQ(told.back().iteration, 4);
    EXPECT_EQ(told.back().done, told.front().total);
    EXPECT_EQ(told.back().total, 5 * count);
    options.progress = [](const ClassifyProgress&) { throw std::range_error("stop"); };
    EXPECT_THROW(classify(context(), images, 2, options), std::range_error);
  }
}

TEST_P(Classify, RefusesWhatItCannotDo) {
  const Stack images = stack({blobs(shape, 0), Pixels(shape), blobs(shape, 1)});
  EXPECT_THAT([&] { classify(context(), images, 0); }, is_refused_with("cannot make 0 classes"));
  EXPECT_THAT([&] { classify(context(), images, 4); }, is_refused_with("4 classes need at least as many"));
  EXPECT_THAT([&] { classify(context(), images, 3); }, is_refused_with("2 of 3 are usable"));
  EXPECT_THAT([&] { classify(context(), images, 1, {.iterations = 0}); }, is_refused_with("0 iterations"));
  EXPECT_THAT([&] { classify(context(), images, 1, {.rounds = 0}); }, is_refused_with("0 rounds"));
  EXPECT_INVALID(classify(context(), images, 1, {.detail = 0}));
  EXPECT_THAT([&] { classify(context(), images, 1, {.detail = 4}); },
              is_refused_with("needs the pixel size"));
  EXPECT_INVALID(classify(context(), images, 1, {.max_shift = -1}));
  EXPECT_INVALID(classify(context(), images.slice(0, 0), 1));
  EXPECT_INVALID(classify(context(), fft(context(), images), 1));
  EXPECT_INVALID(classify(context(), stack(noises({8, 8, 8}, 2, 1)), 1));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Classify);

}  // namespace
}  // namespace imgcache::test
