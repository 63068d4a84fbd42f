// Long calls can be stopped at many points, and are none the worse for it.

#include <stdexcept>

#include <imgcache/core/periodic_check.hpp>
#include "fixture.hpp"

namespace imgcache::test {
namespace {

constexpr Shape box{24, 24};

class Stopping : public ProcessorTest {};

TEST_P(Stopping, ProgressIsToldBeforeTheFirstParticle) {
  const Stack images = stack(particles(box, 4, 2));
  const auto stop = [](const auto& /*done*/) { throw std::range_error("stop"); };
  EXPECT_THROW(Aligner(context(), images, images, {.progress = stop}), std::range_error);

  std::vector<ClassifyProgress> told;
  classify(context(), images, 2,
           {.iterations = 2, .progress = [&](const ClassifyProgress& now) { told.push_back(now); }});
  EXPECT_EQ(told.at(0).done, 0);
  EXPECT_EQ(told.at(0).total, 8);
}

TEST_P(Stopping, AnAlignerThatIsStoppedAtAnyBeatGoesOnWithTheSameResults) {
  const Stack images = with_ctfs(stack(particles(box, 3, 2)));
  const Stack references = stack(blob_references(box, 2));
  for (AlignOptions options :
       {AlignOptions{}, AlignOptions{.exact = true}, AlignOptions{.method = AlignMethod::footprint}}) {
    options.max_shift = 1;
    Aligner aligner(context(), images, references, options);
    const std::vector<Alignment> expected = aligner.align(images);
    std::vector<Alignment> found;
    int stops = 0;
    for (; found.empty(); ++stops) {
      const PeriodicCheck reporting(
          [left = stops]() mutable {
            if (left-- == 0) throw std::range_error("stop");
          },
          {});
      try {
        found = aligner.align(images);
      } catch (const std::range_error&) {
      }
    }
    EXPECT_GT(stops, 8);  // within the one batch: the grid, and each round of refinement
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].pose, expected[i].pose);
      EXPECT_EQ(found[i].score, expected[i].score);
    }
  }
}

// On one thread, this much work is cut into several slices, which must not change a bit.
TEST_P(Stopping, SlicesOfLongKernelsGiveTheResultsOfWholeOnes) {
  if (device().kind() != DeviceKind::cpu)
    GTEST_SKIP() << "a GPU's kernels are not cut, and a simulator is slow";
  constexpr Shape large{96, 96};
  const Batch inputs = noises(large, 6, 1), references = noises(large, 40, 2);
  const auto ranked = [&](int threads) {
    Cache own({.device = device(), .threads = threads});
    Context worker(own);
    const Stack images = to_stack(own, inputs);
    return Aligner(worker, images, to_stack(own, references), {.max_shift = 2, .exact = true}).top(images, 3);
  };
  const auto cut = ranked(1), whole = ranked(8);
  for (std::size_t i = 0; i < cut.size(); ++i) {
    for (std::size_t place = 0; place < 3; ++place) {
      EXPECT_EQ(cut[i].at(place).pose, whole[i].at(place).pose);
      EXPECT_EQ(cut[i][place].score, whole[i][place].score);
    }
  }
}

TEST_P(Stopping, APulseMayUseTheLibrary) {
  const Stack images = stack(particles(box, 2, 2));
  int beats = 0;
  const PeriodicCheck reporting(
      [&] {
        ++beats;
        clip(context(), images, {4, 4}).to_vector();
      },
      {});
  align(context(), images, images);
  EXPECT_GT(beats, 0);
}

IMGCACHE_TEST_ON_EACH_DEVICE(Stopping);

}  // namespace
}  // namespace imgcache::test
