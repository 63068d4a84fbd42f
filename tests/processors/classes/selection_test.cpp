// How classify() judges its classes.

#include <algorithm>

#include "../fixture.hpp"

namespace imgcache::test {
namespace {

class ClassJudging : public ProcessorTest {
 protected:
  static constexpr Shape shape{24, 24};

  /// Of each five, two are molecules, two are empty, and one is a large, smooth grain.
  static bool is_molecule(std::int64_t i) { return i % 5 < 2; }
  static Batch picks(int count, double contrast) {
    return generate(count, [&](int i) {
      const Pixels clean = is_molecule(i) ? blobs(shape, 0, some_pose(i, 1, i % 5 == 1))
                           : i % 5 < 4    ? Pixels(shape)
                                          : draw_blobs(shape, {{{0, 0}, 2.0 + i % 7 / 2.0, 2.0 + i % 11}});
      return with_noise(oracle::rescaled(clean, contrast, 0), 1.2, i);
    });
  }

  static void expect_just_the_molecules(const Classification& found) {
    const std::vector<std::int64_t> selected = found.selected();
    const double molecules = std::ranges::count_if(selected, is_molecule);
    EXPECT_GT(molecules, 0.9 * found.poses.size() * 2 / 5);
    EXPECT_GT(molecules, 0.9 * selected.size());
    for (const ClassSummary& summary : found.classes) EXPECT_EQ(summary.quality > 0.5, summary.good);
  }
};

TEST_P(ClassJudging, KeepsMoleculesOfEitherContrastAmongMoreJunk) {
  for (const double contrast : {1, -1}) {
    SCOPED_TRACE(contrast);
    const Classification found =
        classify(context(), stack(picks(300, contrast)), 6, {.iterations = 8, .max_shift = 2});
    expect_just_the_molecules(found);
    for (std::size_t i = 0; i < found.poses.size(); ++i) {
      EXPECT_GT(found.probabilities[i], 0);
      EXPECT_LE(found.probabilities[i], 1);
    }
  }
}

TEST_P(ClassJudging, GivesEmptyIceAmongMoleculesAClassWithNoResolution) {
  constexpr Shape box{40, 40};
  const auto is_empty = [](std::int64_t i) { return i % 3 == 0; };
  const Stack images = stack(generate(210, [&](int i) {
    return with_noise(is_empty(i) ? Pixels(box) : blobs(box, i % 3, some_pose(i, 2)), 1, i);
  }));
  const Classification found =
      classify(context(), images, 3, {.iterations = 10, .preprocessing = {.diameter = 36}});
  const std::int64_t ice = found.poses[0].reference;
  for (std::int64_t i = 0; i < images.size(); ++i)
    EXPECT_EQ(found.poses[i].reference == ice, is_empty(i)) << i;
  for (std::int64_t c = 0; c < 3; ++c) EXPECT_EQ(found.classes[c].resolution.has_value(), c != ice);
}

TEST_P(ClassJudging, KeepsARoundMoleculeThatHasNoDetailToMeasure) {
  const Stack images = stack(generate(120, [&](int i) {
    return with_noise(is_molecule(i) ? draw_blobs(shape, {{{0, 0}, 3, 3}}, some_pose(i, 1)) : Pixels(shape),
                      1, i);
  }));
  expect_just_the_molecules(classify(context(), images, 3, {.iterations = 8, .max_shift = 2}));
}

TEST_P(ClassJudging, ClassifiesTheSelectionAgainInALaterRound) {
  const Stack images = stack(picks(200, 1));
  ClassifyOptions options{.iterations = 8, .max_shift = 2, .preprocessing = {.diameter = 22}};
  const std::vector<std::int64_t> first = classify(context(), images, 5, options).selected();
  options.rounds = 2;
  const Classification found = classify(context(), images, 5, options);
  EXPECT_EQ(found.rounds, 2);
  for (std::int64_t i = 0; i < images.size(); ++i)
    EXPECT_EQ(found.poses[i].status, std::ranges::binary_search(first, i) ? Status::ok : Status::rejected);
  expect_just_the_molecules(found);
  EXPECT_EQ(cache().counters().bytes_uploaded, images.size() * shape.size() * 4);
}

TEST_P(ClassJudging, FindsNothingInNoiseOfAnyColour) {
  // Cut from larger images, so that their edges do not meet.
  const Stack white = stack(noises({40, 40}, 300, 1));
  std::vector<float> falling(22);
  for (std::size_t ring = 0; ring < falling.size(); ++ring) falling[ring] = 1 / (1.0F + ring);
  for (const FilterOptions& colour :
       {FilterOptions{}, {.curve = falling}, {.b_factor = 200, .pixel_size = 1}}) {
    const Stack images = clip(context(), filter(context(), white, colour), shape);
    const Classification found =
        classify(context(), images, 3, {.iterations = 6, .max_shift = 2, .rounds = 2});
    EXPECT_EQ(found.rounds, 1);
    for (const ClassSummary& summary : found.classes) {
      EXPECT_FALSE(summary.good);
      EXPECT_FALSE(summary.resolution) << *summary.resolution;
    }
  }
}

TEST_P(ClassJudging, FindsNothingInNoiseThatAlignsWell) {
  const Stack smooth =
      clip(context(), filter(context(), stack(noises({64, 64}, 150, 1)), {.b_factor = 1600, .pixel_size = 1}),
           {32, 32});
  const Stack sloped = stack(generate(150, [&](int i) {
    const std::complex<double> slope = std::polar(0.1, 2.4 * i);
    return with_noise(tabulate(shape, [&](Offset p) { return slope.real() * p.x + slope.imag() * p.y; }), 1,
                      i);
  }));
  for (const Stack& images : {smooth, sloped, sloped.slice(0, 2)}) {
    for (const ClassSummary& summary : classify(context(), images, 2, {.iterations = 8}).classes) {
      EXPECT_FALSE(summary.good);
      EXPECT_FALSE(summary.resolution);
    }
  }
}

TEST_P(ClassJudging, EstimatesTheDiameterOfTheMoleculeAndNotOfTheBox) {
  for (const double width : {16, 28}) {
    const std::vector<Blob> parts = blob_parts(width, 0);
    double reach = 0;
    for (const Blob& part : parts) reach = std::max(reach, std::abs(part.middle) + 2 * part.sigma);
    const Stack images = stack(generate(60, [&](int i) {
      return with_noise(draw_blobs({48, 48}, parts, some_pose(i, 2)), 0.5, i);
    }));
    const double found = classify(context(), images, 1, {.iterations = 1, .max_shift = 3}).diameter;
    EXPECT_GT(found, 2 * reach * 0.9) << width;
    EXPECT_LT(found, 2 * reach * 1.6) << width;
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(ClassJudging);

}  // namespace
}  // namespace imgcache::test
