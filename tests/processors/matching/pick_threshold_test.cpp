// How a picker tells objects from noise.

#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/filter.hpp>
#include <numbers>
#include <random>

#include "picking.hpp"

namespace imgcache::test {

TEST_P(Picking, FindsNextToNothingInNoise) {
  for (int seed = 0; seed < 3; ++seed) {
    const Image field = micrograph({300, 300}, {}, 0, seed == 0 ? 250 : 1000, {}, seed);
    for (const bool blobs : {false, true}) {
      Picker picker = picker_for(field, blobs ? std::nullopt : std::optional(templates()),
                                 {.diameter = diameter, .step = 30});
      const Matches matches = picker.pick(field);
      EXPECT_LE(matches.picks.size(), 1);
      EXPECT_GT(matches.passed_over.size(), 50);
      if (seed == 0) continue;
      EXPECT_EQ(picker.contrast(), Contrast::dark);
      EXPECT_THAT(picker.notes(), testing::Contains(testing::HasSubstr("do not show whether")));
    }
  }
  for (const MatchMethod method : {MatchMethod::likelihood, MatchMethod::ncc}) {
    for (const double level : {0.0, 7.3}) {
      const Image blank = image(Pixels({100, 90}, level));
      EXPECT_TRUE(picker_for(blank, {}, {.method = method, .diameter = 30}).pick(blank).picks.empty());
    }
  }
}

TEST_P(Picking, PutsTheThresholdInAClearGapWithOrWithoutNoise) {
  const Shape shape{260, 200};
  const Stack shown = stack({template_of(0, diameter, 36)});
  for (int seed = 0; seed < 6; ++seed) {
    std::vector<Planted> marks = scattered({220, 160}, diameter, 10, seed, 1.7);
    for (Planted& mark : marks) mark = {mark.x + 20, mark.y + 20};
    std::vector<Planted> cells = marks;
    for (Planted& cell : cells) cell.kind = 2;
    for (const double sigma : {0.0, 0.3}) {
      const auto finds_all = [&](const std::vector<Planted>& objects, const std::optional<Stack>& with,
                                 const PickOptions& options) {
        SCOPED_TRACE(testing::Message() << seed << " " << sigma << " " << int(options.method) << !with);
        const Image field = image(with_noise(scene_of(shape, objects, diameter), sigma, seed));
        Picker picker = picker_for(field, with, options);
        EXPECT_EQ(picker.contrast(), Contrast::bright);
        EXPECT_FALSE(picker.contrast_is_assumed());
        const Matches matches = picker.pick(field);
        EXPECT_EQ(matches.picks.size(), objects.size());
        EXPECT_EQ(found_share(matches, objects, 2), 1);
      };
      finds_all(cells, {}, {.diameter = diameter});
      finds_all(marks, shown, {.rotate = false});
      finds_all(marks, shown, {.method = MatchMethod::ncc, .rotate = false});
    }
  }
}

TEST_P(Picking, FindsNothingBetweenTheObjectsOfAnArray) {
  for (const int kind : {0, 2}) {
    std::vector<Planted> spots;
    for (int y = 20; y < 290; y += 40) {
      for (int x = 20; x < 400; x += 40) spots.push_back({double(x), double(y), kind, 0, 15});
    }
    const Image field = image(with_noise(scene_of({420, 300}, spots, 22), 1, 1));
    const auto shown = kind == 2 ? std::nullopt : std::optional(stack({template_of(0, 22, 32)}));
    const Matches matches = match(context(), field, shown, {.diameter = 20, .step = 30}).front();
    EXPECT_EQ(matches.picks.size(), spots.size()) << kind;
    EXPECT_EQ(found_share(matches, spots, 1), 1) << kind;
  }
}

TEST_P(Picking, TakesNoContrastFromNoise) {
  for (int seed = 0; seed < 12; ++seed) {
    std::vector<Image> sample;
    for (int i = 0; i < 8; ++i) sample.push_back(image(with_noise(Pixels({80, 80}), 1, 8 * seed + i)));
    const Picker picker(context(), sample, {}, {.diameter = 8});
    EXPECT_TRUE(picker.contrast_is_assumed()) << seed;
    EXPECT_EQ(picker.contrast(), Contrast::bright) << seed;
    EXPECT_GT(picker.threshold(), 4) << seed;
  }
}

/// Counts a background, and a scene of marks at some strength.
struct CountingCamera {
  double background;
  double shading = 0;  ///< the light falls by exp(-this) to the corners
  double spread = 0;   ///< the share of a count that each of the eight neighbours gets

  static constexpr Shape shape{300, 300};

  Pixels expose(const Pixels& scene, double strength, std::mt19937& random) const {
    const Pixels counts = tabulate(shape, [&](Offset p) {
      const double light = std::exp(-shading * std::pow(std::hypot(p.x - 150, p.y - 150) / 212, 2));
      return std::poisson_distribution(background * light + strength * std::max(scene.at(p), 0.0))(random);
    });
    return tabulate(shape, [&](Offset p) {
      double sum = (1 - 9 * spread) * counts.at(p);
      for (int k = 0; k < 9; ++k) sum += spread * counts.periodic({p.x + k % 3 - 1, p.y + k / 3 - 1});
      return sum;
    });
  }
};

TEST_P(Picking, TakesTheSkewOfLowCountsForNoObjects) {
  const std::vector<Planted> marks = scattered(CountingCamera::shape, diameter, 20, 2);
  const Pixels scene = scene_of(CountingCamera::shape, marks, diameter);
  std::mt19937 random(3);
  for (const double background : {0.03, 0.2}) {
    SCOPED_TRACE(background);
    const auto sample_of = [&](double strength) {
      std::vector<Image> sample;
      for (int i = 0; i < 6; ++i)
        sample.push_back(image(CountingCamera{background}.expose(scene, strength, random)));
      return sample;
    };
    const std::vector<Image> empty = sample_of(0);
    Picker in_noise(context(), empty, templates(), {.step = 30});
    EXPECT_TRUE(in_noise.contrast_is_assumed());
    EXPECT_LE(in_noise.pick(empty[0]).picks.size(), 1);

    const std::vector<Image> marked = sample_of(2);
    Picker with_marks(context(), marked, templates(), {.step = 30});
    EXPECT_FALSE(with_marks.contrast_is_assumed());
    EXPECT_GE(found_share(with_marks.pick(marked[0]), marks, diameter / 4), 0.9);
  }
}

TEST_P(Picking, TakesSmoothedNoiseForNoSmallBlobs) {
  // Cut from a larger image, so that its edges do not meet.
  const Pixels blank({340, 340});
  for (int seed = 0; seed < 3; ++seed) {
    for (const double blur : {1.0, 1.5, 2.5}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", blur " << blur);
      const FilterOptions gaussian{.b_factor = 8 * std::pow(std::numbers::pi * blur, 2), .pixel_size = 1};
      const Image field =
          clip(context(), filter(context(), image(with_noise(blank, 1, seed)), gaussian), {300, 300});
      EXPECT_LE(picker_for(field, {}, {.diameter = 8}).pick(field).picks.size(), 20);
    }
  }
}

TEST_P(Picking, TakesSparseShadedOrBlurredCountsForNoBlobs) {
  const std::pair<CountingCamera, double> cases[] = {
      {{0.03}, 24}, {{0.2}, 24}, {{0.01}, 8}, {{0.5, 4}, 8}, {{2, 0, 0.04}, 8}};
  std::mt19937 random(1);
  for (const auto& [camera, across] : cases) {
    SCOPED_TRACE(camera.background);
    std::vector<Planted> marks = scattered(CountingCamera::shape, across, 20, 2);
    for (Planted& mark : marks) mark.kind = 2;
    const Pixels scene = scene_of(CountingCamera::shape, marks, across);
    const auto sample_of = [&, &camera = camera](double strength) {
      std::vector<Image> sample;
      for (int i = 0; i < 4; ++i) sample.push_back(image(camera.expose(scene, strength, random)));
      return sample;
    };
    const std::vector<Image> empty = sample_of(0);
    Picker in_noise(context(), empty, {}, {.diameter = across});
    EXPECT_TRUE(in_noise.contrast_is_assumed());
    EXPECT_LE(in_noise.pick(empty[0]).picks.size(), 3);

    const std::vector<Image> marked = sample_of(48 / across + 2 * camera.background);
    Picker with_marks(context(), marked, {}, {.diameter = across});
    EXPECT_FALSE(with_marks.contrast_is_assumed());
    const Matches matches = with_marks.pick(marked[0]);
    EXPECT_GE(found_share(matches, marks, across / 4), 0.9);
    EXPECT_LE(matches.picks.size(), marks.size() + 3);
  }
}

}  // namespace imgcache::test
