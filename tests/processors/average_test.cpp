#include <algorithm>
#include <cmath>

#include "cache/ramps.hpp"
#include "fixture.hpp"

namespace imgcache::test {
namespace {

std::vector<std::int64_t> counts_of(const Stack& averages) {
  std::vector<std::int64_t> counts;
  for (int i = 0; i < averages.size(); ++i)
    counts.push_back(averages.header(i).get<std::int64_t>("ptcl_repr"));
  return counts;
}

/// Particle i is in class i % classes.
std::vector<Alignment> in_turn(int count, int classes) {
  std::vector<Alignment> alignments;
  for (int i = 0; i < count; ++i) alignments.push_back({i % classes, some_pose(i, 2.5, i % 3 == 1)});
  return alignments;
}

Stack averages_of(Context& context, const Stack& images, std::int64_t classes,
                  const std::vector<Alignment>& alignments, const Preprocessing& preprocessing = {}) {
  Averager averager(context, images, classes, preprocessing);
  averager.add(images, alignments);
  return averager.averages();
}

Batch direct_means(const Batch& images, std::int64_t classes, const std::vector<Alignment>& alignments,
                   double diameter) {
  return generate(classes, [&](int c) {
    auto belongs = [&](const Alignment& a) { return a.status == Status::ok && a.reference == c; };
    const double count = std::ranges::count_if(alignments, belongs);
    Pixels mean(images[0].shape);
    for (std::size_t i = 0; i < images.size(); ++i) {
      if (!belongs(alignments[i])) continue;
      const Pixels moved = oracle::transform(oracle::levelled(images[i], diameter), alignments[i].pose);
      mean = tabulate(mean.shape, [&](Offset p) { return mean[p] + moved.at(p) / count; });
    }
    return mean;
  });
}

using Averages = ProcessorTest;

TEST_P(Averages, AreTheMeansOfTheNormalisedParticlesMovedByTheirPoses) {
  const std::vector<Alignment> alignments = in_turn(11, 3);
  for (Shape shape : planes) {
    SCOPED_TRACE(to_string(shape));
    const Batch images = noises(shape, 11, 1);
    const Batch expected = direct_means(images, 3, alignments, std::min(shape.nx, shape.ny) & ~1);
    const Stack varied = stack(generate(11, [&](int i) {
      return i % 2 == 0 ? oracle::rescaled(images[i], 1, 1e4)
                        : oracle::rescaled(images[i], i % 4 == 1 ? 1e-6 : 1e6, 0);
    }));
    EXPECT_TRUE(agrees(averages_of(context(), varied, 3, alignments), expected));
    EXPECT_TRUE(agrees(
        averages_of(context(), varied, 3, alignments, {.lowpass = 8, .bin = 2, .pixel_size = 1}), expected));
    EXPECT_TRUE(agrees(averages_of(context(), varied, 3, alignments, {.invert = true}),
                       each(expected, [](const Pixels& a) { return oracle::rescaled(a, -1, 0); })));
    EXPECT_TRUE(agrees(averages_of(context(), varied, 3, alignments, {.diameter = 13.3}),
                       direct_means(images, 3, alignments, 13.3)));
  }
}

TEST_P(Averages, CountTheirParticlesAndLeaveOutThoseThatFailed) {
  constexpr Shape shape{24, 24};
  Batch images = noises(shape, 7, 1);
  std::vector<Alignment> alignments = in_turn(7, 3);
  images[1] = spoilt(images[1], not_a_number);
  alignments[1] = {.status = Status::not_finite};
  alignments[4] = {.status = Status::blank};
  const Stack averages = averages_of(context(), with_pixel_size(stack(images), 1.5), 4, alignments);
  EXPECT_THAT(counts_of(averages), testing::ElementsAre(3, 0, 2, 0));
  EXPECT_TRUE(agrees(averages, direct_means(images, 4, alignments, 24)));
  EXPECT_EQ(averages.header(3).pixel_size(), 1.5);
  EXPECT_TRUE(agrees(Averager(context(), with_ctfs(stack(images)), 2).averages(), Batch(2, Pixels(shape))));
}

TEST_P(Averages, HaveTheSameBitsInAnyOrderAndBatching) {
  constexpr int count = 30;
  const std::vector<Alignment> alignments = in_turn(count, 2);
  const Stack images = with_ctfs(stack(noises({27, 25}, count, 1)));
  for (const CtfMode mode : {CtfMode::none, CtfMode::weight}) {
    auto backwards = [&](int batch) {
      Averager averager(context(), images, 2, {.ctf = mode});
      for (int first = count - batch; first >= 0; first -= batch) {
        averager.add(images.slice(first, first + batch), std::span(alignments).subspan(first, batch));
        averager.averages();  // a look on the way changes nothing
      }
      return averager.averages();
    };
    const Batch expected = to_batch(averages_of(context(), images, 2, alignments, {.ctf = mode}));
    // cuFFT may round differently in batches of another size.
    const double share = mode != CtfMode::none && device().kind() == DeviceKind::cuda ? tolerance : 0;
    for (int batch : {1, 3, 10}) EXPECT_TRUE(agrees(backwards(batch), expected, share)) << batch;
  }
}

TEST_P(Averages, MayBeMoreThanTheBudgetHolds) {
  constexpr int count = 250, classes = 100;
  const Batch images = noises(page, count, 1);
  const std::vector<Alignment> alignments = in_turn(count, classes);
  const Stack expected = averages_of(context(), with_ctfs(stack(images)), classes, alignments);
  Cache tight({.device = device(), .gpu_memory = 256_KiB, .slots = 3, .log = ignore_warning});
  Context worker(tight);
  const Stack found = averages_of(worker, with_ctfs(to_stack(tight, images)), classes, alignments);
  EXPECT_TRUE(agrees(found, to_batch(expected)));
  EXPECT_EQ(counts_of(found), counts_of(expected));
  EXPECT_LE(tight.counters().peak_bytes, tight.gpu_memory());
}

TEST_P(Averages, SurviveABudgetThatShrinksBetweenBatches) {
  constexpr int count = 200, classes = 100;
  const Batch batch = noises(page, count, 1);
  const std::vector<Alignment> alignments = in_turn(count, classes);
  const Stack images = stack(batch);
  Averager averager(context(), images, classes);
  averager.add(images.slice(0, 150), std::span(alignments).first(150));
  cache().set_gpu_memory(256_KiB);
  averager.add(images.slice(150, count), std::span(alignments).subspan(150));
  EXPECT_TRUE(agrees(averager.averages(), direct_means(batch, classes, alignments, page.nx)));
}

TEST_P(Averages, OfOneUnmovedParticleFollowTheDirectCtf) {
  for (Shape shape : {Shape{33, 33}, {37, 31}}) {
    const Pixels particle = noise(shape, 1),
                 levelled = oracle::levelled(particle, std::min(shape.nx, shape.ny) - 1);
    // The second is fine enough for the spherical aberration to count.
    for (const double pixel_size : {micrograph_pixel, 1.5}) {
      for (const auto correction :
           {CtfCorrection::none, CtfCorrection::phase_flipped, CtfCorrection::premultiplied}) {
        SCOPED_TRACE(testing::Message() << pixel_size << " A, correction " << int(correction));
        const Stack images = with_ctfs(stack({particle}), correction);
        const Pixels wiener = oracle::filtered(levelled, [&](double x, double y) {
          const double ctf = oracle::ctf(some_ctf(0), x / pixel_size, y / pixel_size);
          const double missing = correction == CtfCorrection::none            ? ctf
                                 : correction == CtfCorrection::phase_flipped ? std::abs(ctf)
                                                                              : 1;
          return missing / (ctf * ctf + 0.25);
        });
        // The phase reaches hundreds of radians, so the wavelength's sixth digit shows.
        EXPECT_TRUE(
            agrees(averages_of(context(), images, 1, {{0}}, {.pixel_size = pixel_size}), {wiener}, 5e-3));
        // Times the CTF's size, as rounding decides the sign at its zeros.
        auto transfer = [&](double x, double y) {
          return oracle::ctf(some_ctf(0), x / pixel_size, y / pixel_size);
        };
        auto size = [&](double x, double y) { return std::abs(transfer(x, y)); };
        const Stack flipped =
            averages_of(context(), images, 1, {{0}}, {.pixel_size = pixel_size, .ctf = CtfMode::flip});
        EXPECT_TRUE(agrees(oracle::filtered(to_pixels(flipped[0]), size),
                           correction == CtfCorrection::none ? oracle::filtered(levelled, transfer)
                                                             : oracle::filtered(levelled, size),
                           1e-3));
        EXPECT_TRUE(agrees(averages_of(context(), images, 1, {{0}}, {.ctf = CtfMode::none}), {levelled}));
      }
    }
  }
}

TEST_P(Averages, TurnAndMirrorTheAstigmatismWithTheParticle) {
  // A quarter turn of an odd box moves whole pixels, so the result is that of the unmoved particle, moved.
  const Stack images = with_ctfs(stack({noise({33, 33}, 1)}));
  const Pixels unmoved = to_pixels(averages_of(context(), images, 1, {{0}})[0]);
  for (const Pose& pose : {Pose{.alpha = 90}, {.mirror = true}, {.alpha = 270, .mirror = true}})
    EXPECT_TRUE(
        agrees(averages_of(context(), images, 1, {{0, pose}}), {oracle::transform(unmoved, pose)}, 1e-3));
}

TEST_P(Averages, RestoreTheReferenceThatTheCtfsDistorted) {
  constexpr Shape shape{48, 48};
  constexpr int count = 24;
  const Pixels reference = blobs(shape, 0);
  // All have one angle, so that a CTF that is turned the wrong way does not average out.
  for (const bool mirror : {false, true}) {
    const Pose pose = pose_at(35, 1.5, -1, mirror);
    const std::vector<Alignment> alignments(count, {0, pose});
    for (const auto correction :
         {CtfCorrection::none, CtfCorrection::phase_flipped, CtfCorrection::premultiplied}) {
      SCOPED_TRACE(testing::Message() << "mirror " << mirror << ", correction " << int(correction));
      auto ctf = [&](int i, double angle) {
        Ctf own = some_ctf(i, correction);
        own.defocus_angle = angle;
        return own;
      };
      const Pixels clean = blobs(shape, 0, pose);
      Stack images = with_ctfs(stack(generate(count, [&](int i) { return imaged(clean, ctf(i, 20)); })));
      auto likeness = [&](CtfMode mode, double stated_angle) {
        for (int i = 0; i < count; ++i) {
          Header header = images.header(i);
          header.set_ctf(ctf(i, stated_angle));
          images.set_header(i, header);
        }
        return oracle::correlation(to_pixels(averages_of(context(), images, 1, alignments, {.ctf = mode})[0]),
                                   reference);
      };
      const double restored = likeness(CtfMode::weight, 20);
      EXPECT_GT(restored, 0.99);
      EXPECT_LT(likeness(CtfMode::weight, 90), restored - 0.003);
      EXPECT_LT(likeness(CtfMode::none, 20), restored - 0.003);
    }
  }
}

TEST_P(Averages, RefuseWrongAlignmentsAndAddNothingThen) {
  const Stack images = stack(noises({24, 24}, 2, 1));
  EXPECT_INVALID(Averager(context(), images, 0));
  EXPECT_INVALID(Averager(context(), fft(context(), images), 1));
  Averager averager(context(), images, 2);
  auto adding = [&](const std::vector<Alignment>& alignments) {
    return [&, alignments] { averager.add(images, alignments); };
  };
  EXPECT_THAT(adding({{0}}), is_refused_with("an alignment for each"));
  EXPECT_THAT(adding({{0}, {2}}), is_refused_with("no class 2"));
  EXPECT_THAT(adding({{0}, {-1}}), is_refused_with("no class -1"));
  EXPECT_THAT(adding({{0}, {1, {.tx = not_a_number}}}), is_refused_with("finite poses"));
  EXPECT_INVALID(averager.add(stack(noises({25, 24}, 2, 1)), in_turn(2, 2)));
  EXPECT_THAT(counts_of(averager.averages()), testing::ElementsAre(0, 0));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Averages);

}  // namespace
}  // namespace imgcache::test
