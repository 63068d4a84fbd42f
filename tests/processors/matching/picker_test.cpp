#include <fstream>
#include <support/files.hpp>

#include "pick/spacing.hpp"
#include "pick/template_size.hpp"
#include "picking.hpp"

namespace imgcache::test {

using testing::Contains;
using testing::HasSubstr;

TEST_P(Picking, FindsEachMarkWithItsTemplateAndAngle) {
  const Shape shape{250, 171};
  std::vector<Planted> marks = scattered(shape, diameter, 12, 1);
  for (std::size_t i = 0; i < marks.size(); ++i) marks[i].strength = 4 * std::pow(1.25, i);
  const Pixels scene = scene_of(shape, marks, diameter);
  for (const int sign : {1, -1}) {
    const Image field = image(with_noise(
        tabulate(shape, [&](Offset p) { return 1000 + 0.3 * p.x + 1e-3 * p.y * p.y + sign * scene.at(p); }),
        1, 2));
    Picker picker = picker_for(field, templates());
    EXPECT_EQ(picker.contrast(), sign > 0 ? Contrast::bright : Contrast::dark);
    const Matches matches = picker.pick(field);
    EXPECT_EQ(matches.picks.size(), marks.size());
    EXPECT_TRUE(std::ranges::is_sorted(matches.picks, std::greater(), &Pick::score));
    for (const Planted& mark : marks) {
      const Pick* pick = pick_near(matches, mark, 0.5);
      ASSERT_NE(pick, nullptr) << mark.x << ", " << mark.y;
      EXPECT_EQ(pick->reference, mark.kind);
      EXPECT_LT(degrees_apart(pick->alpha, mark.alpha), 9);
    }
  }
}

TEST_P(Picking, GivesTheAngleThatTurnsAnObjectOntoItsTemplate) {
  const Image field = image(with_noise(scene_of({48, 48}, {{24, 24, 0, 70, 20}}, diameter), 1, 1));
  const Matches matches = picker_for(field, templates()).pick(field);
  ASSERT_EQ(matches.picks.size(), 1);
  const Image turned = transform(context(), field, {.alpha = matches.picks[0].alpha});
  EXPECT_GT(oracle::correlation(to_pixels(turned), template_of(0, diameter, 48)), 0.9);
}

TEST_P(Picking, FindsMarksWithoutNoiseEvenInCorners) {
  const std::vector<Planted> marks = {
      {14, 14, 0}, {145.5, 15, 1}, {80.25, 60.7, 1}, {15, 105, 0}, {144, 104, 0}};
  const Image field = image(scene_of({160, 120}, marks, diameter));
  const Matches matches = picker_for(field, templates(), {.rotate = false}).pick(field);
  EXPECT_EQ(matches.picks.size(), marks.size());
  EXPECT_EQ(found_share(matches, marks, 0.25), 1);
  for (const Pick& pick : matches.picks) EXPECT_EQ(pick.alpha, 0);
}

TEST_P(Picking, FindsCellsOfAnyBrightnessAsBlobs) {
  const Shape shape{400, 330};
  for (const auto& [across, count] : {std::pair(30.0, 25), {30.0, 70}, {8.0, 150}}) {
    SCOPED_TRACE(testing::Message() << count << " of " << across);
    std::vector<Planted> cells = scattered(shape, across, count, 3, 1.05);
    for (std::size_t i = 0; i < cells.size(); ++i)
      cells[i].kind = 2, cells[i].strength = 6 * std::pow(1.25, i % 8);
    Pixels scene = with_noise(scene_of(shape, cells, across), 1, 4);
    // Uneven light, saturation and hot pixels.
    scene = tabulate(shape, [&](Offset p) {
      return (p.x * 131 + p.y * 71) % 9973 == 0 ? 4000
                                                : std::min(scene.at(p) + 6 * std::sin(p.x / 130.0), 28.0);
    });
    const Image field = image(scene);
    Picker picker = picker_for(field, {}, {.diameter = across});
    EXPECT_EQ(picker.contrast(), Contrast::bright);
    const Matches matches = picker.pick(field);
    EXPECT_GE(found_share(matches, cells, across / 6), count == 70 ? 0.8 : 1);  // a crowd hides the faintest
    EXPECT_LE(matches.picks.size(), 1.08 * cells.size());
  }
}

TEST_P(Picking, WeightsDownTheNoiseOfTemplates) {
  const Shape shape{330, 330};
  const std::vector<Planted> molecules = scattered(shape, diameter, 25, 3, 1.6);
  const Image field = micrograph(shape, molecules, 8, 1000, {}, 4);
  const auto mean_score = [&](double sigma, double mask) {
    Batch averages;
    for (const int kind : {0, 1}) {
      const Pixels noisy = with_noise(template_of(kind, diameter, 48), sigma, kind);
      averages.push_back(tabulate(
          {48, 48}, [&](Offset p) { return std::hypot(p.x - 24, p.y - 24) < mask ? noisy.at(p) : 0; }));
    }
    const Matches matches = match(context(), field, stack(averages),
                                  {.diameter = diameter, .contrast = Contrast::dark, .step = 15})
                                .front();
    double sum = 0;
    for (const Planted& molecule : molecules) {
      if (const Pick* pick = pick_near(matches, molecule, 2)) sum += pick->score;
    }
    return sum / double(molecules.size());
  };
  const double clean = mean_score(0, 100);
  EXPECT_GT(clean, 5);
  for (const double mask : {100.0, 15.0}) EXPECT_GT(mean_score(0.25, mask), 0.8 * clean) << mask;
}

TEST_P(Picking, TakesTemplatesOfDarkObjects) {
  const std::vector<Planted> marks = {{30, 30}, {90, 40}, {50, 85}};
  const Image field =
      image(with_noise(oracle::rescaled(scene_of({130, 120}, marks, diameter), -1, 5), 0.1, 1));
  const Stack shown = stack({oracle::rescaled(template_of(0, diameter, 36), -1, 5)});
  for (const MatchMethod method : {MatchMethod::likelihood, MatchMethod::ncc}) {
    for (const auto given : {std::optional<Contrast>(), std::optional(Contrast::dark)}) {
      Picker picker = picker_for(field, shown, {.method = method, .contrast = given, .rotate = false});
      EXPECT_EQ(picker.contrast(), Contrast::dark);
      EXPECT_THAT(picker.notes(), testing::Each(testing::Not(HasSubstr("not what was given"))));
      const Matches matches = picker.pick(field);
      EXPECT_EQ(matches.picks.size(), marks.size());
      EXPECT_EQ(found_share(matches, marks, 0.5), 1);
    }
  }
}

TEST_P(Picking, ConvertsPixelSizesAndSkipsBlankTemplates) {
  const std::vector<Planted> marks = {
      {60.3, 70.6, 0, 40, 5}, {200.8, 80.1, 1, 200, 5}, {130, 170.5, 1, 300, 5}};
  const auto field_at = [&](double zoom) {
    std::vector<Planted> moved = marks;
    for (Planted& mark : moved) mark.x *= zoom, mark.y *= zoom;
    Image field = image(
        with_noise(scene_of({std::int64_t(280 * zoom), std::int64_t(240 * zoom)}, moved, 60 * zoom), 1, 1));
    field.header().set_pixel_size(2 / zoom);
    return std::pair(field, moved);
  };
  for (const std::int64_t box : {33, 150}) {
    const double across = box / 1.5;
    const Stack shown =
        with_pixel_size(stack({with_noise(template_of(0, across, box), 0.05, 1), Pixels({box, box}),
                               oracle::rescaled(template_of(1, across, box), 10, 3)}),
                        120 / across);
    for (const MatchMethod method : {MatchMethod::likelihood, MatchMethod::ncc}) {
      Picker picker = picker_for(field_at(1).first, shown, {.method = method, .step = 20});
      EXPECT_THAT(picker.notes(), Contains(HasSubstr("1 of the 3 templates")));
      for (const double zoom : {1.0, 0.6}) {
        SCOPED_TRACE(testing::Message() << box << " " << int(method) << " " << zoom);
        const auto [field, moved] = field_at(zoom);
        const Matches matches = picker.pick(field);
        EXPECT_EQ(matches.picks.size(), 3);
        for (const Planted& mark : moved) {
          const Pick* pick = pick_near(matches, mark, 0.6);
          ASSERT_NE(pick, nullptr);
          EXPECT_EQ(pick->reference, 2 * mark.kind);
          EXPECT_EQ(pick->alpha, mark.alpha);
        }
      }
    }
  }
}

TEST_P(Picking, ObeysItsOptionsAndMapsTheScores) {
  const Shape shape{301, 200};
  std::vector<Planted> cells = {
      {50, 50, 2, 0, 3}, {110, 50, 2, 0, 2}, {220, 140, 2, 0, -3}, {230, 60, 2, 0, 1}};
  const Image field = image(with_noise(scene_of(shape, cells, 40), 1, 1));
  const auto found = [&](PickOptions options) {
    options.diameter = 40;
    return match(context(), field, {}, options).front();
  };
  const Matches all = found({.contrast = Contrast::bright, .map = true});
  ASSERT_EQ(all.picks.size(), 3);
  ASSERT_EQ(all.map->shape(), shape);
  const Pixels map = to_pixels(*all.map);
  for (const Pick& pick : all.picks)
    EXPECT_NEAR(map.at({std::llround(pick.x), std::llround(pick.y)}), pick.score, 0.03 * pick.score);
  EXPECT_LT(std::ranges::max(all.passed_over), all.threshold);

  const double between = (all.picks[1].score + all.picks[2].score) / 2;
  const Matches strict = found({.contrast = Contrast::bright, .threshold = between});
  EXPECT_EQ(strict.threshold, between);
  EXPECT_EQ(strict.picks, std::vector(all.picks.begin(), all.picks.begin() + 2));
  EXPECT_FALSE(strict.map);
  EXPECT_EQ(found({.contrast = Contrast::bright, .min_distance = 70}).picks,
            (std::vector{all.picks[0], all.picks[2]}));
  EXPECT_NE(pick_near(found({.contrast = Contrast::dark}), cells[2], 1), nullptr);
}

TEST_P(Picking, CorrelatesAsTheDefinitionSays) {
  const Shape shape{61, 47};
  Pixels scene = oracle::rescaled(noise(shape, 1), 2, 10);
  for (std::int64_t y = 25; y < 47; ++y) std::fill_n(&scene[{0, y}], 25, 11.5);
  for (const Shape box : {Shape{9, 9}, {12, 7}, {5, 16}}) {
    SCOPED_TRACE(to_string(box));
    const Batch cut = {oracle::clip(scene, box, {30, 11}), oracle::clip(scene, box, {0, 0})};
    const Matches matches =
        match(context(), image(scene), stack(cut), {.method = MatchMethod::ncc, .rotate = false, .map = true})
            .front();
    const Pixels expected = tabulate(shape, [&](Offset p) {
      const Pixels window = oracle::clip(scene, box, {p.x - box.nx / 2, p.y - box.ny / 2});
      const auto [low, high] = std::ranges::minmax(window.values);
      return low == high ? 0
                         : std::max(oracle::correlation(window, cut[0]), oracle::correlation(window, cut[1]));
    });
    EXPECT_TRUE(agrees(*matches.map, expected, 1e-4));
    ASSERT_EQ(matches.picks.size(), 2);
    for (const Pick& pick : matches.picks) {
      EXPECT_NEAR(pick.score, 1, 1e-4);
      EXPECT_EQ(std::llround(pick.x), (pick.reference == 0 ? 30 : 0) + box.nx / 2);
      EXPECT_EQ(std::llround(pick.y), (pick.reference == 0 ? 11 : 0) + box.ny / 2);
    }
  }
}

TEST_P(Picking, TurnsTheWindowOfAnOblongTemplate) {
  Pixels scene = noise({70, 64}, 1);
  const Batch cut = {noise({20, 7}, 2), oracle::clip(scene, {20, 7}, {5, 9})};
  // The same patch again, a quarter turn on.
  for (std::int64_t y = 0; y < 7; ++y) {
    for (std::int64_t x = 0; x < 20; ++x) scene[{50 - (y - 3), 40 + (x - 10)}] = 3 + 2 * cut[1].at({x, y});
  }
  const Matches matches =
      match(context(), image(scene), stack(cut), {.method = MatchMethod::ncc, .step = 30}).front();
  EXPECT_EQ(matches.picks.size(), 2);
  for (const Planted& patch : {Planted{15, 12, 1, 0}, {50, 40, 1, 90}}) {
    const Pick* pick = pick_near(matches, patch, 0.2);
    ASSERT_NE(pick, nullptr);
    EXPECT_NEAR(pick->score, 1, 1e-4);
    EXPECT_EQ(pick->reference, 1);
    EXPECT_EQ(pick->alpha, patch.alpha);
  }
}

TEST_P(Picking, CorrelatesWithDarkObjectsAndWithoutNoise) {
  const Shape shape{200, 160};
  const std::vector<Planted> marks = scattered(shape, diameter, 8, 2, 1.6);
  const Pixels scene = oracle::clip(scene_of(shape, marks, diameter), {220, 180}, {-10, -10});
  for (const double sigma : {0.0, 0.3}) {
    const Image field = image(with_noise(oracle::rescaled(scene, -1, 5), sigma, 1));
    Picker picker = picker_for(field, templates(), {.method = MatchMethod::ncc});
    EXPECT_EQ(picker.contrast(), Contrast::dark);
    const Matches matches = picker.pick(field);
    EXPECT_EQ(matches.picks.size(), marks.size());
    for (const Planted& mark : marks) EXPECT_NE(pick_near(matches, {mark.x + 10, mark.y + 10}, 0.7), nullptr);
  }
}

TEST_P(Picking, RefusesWhatItCannotSearch) {
  const Image field = image(noise({64, 64}, 1));
  const auto refuses = [&](const Image& in, const std::optional<Stack>& shown, const PickOptions& options,
                           const char* words) {
    EXPECT_THAT([&] { match(context(), in, shown, options); }, is_refused_with(words));
  };
  refuses(field, {}, {}, "diameter");
  refuses(field, {}, {.diameter = 1e9}, "diameter");
  refuses(field, {}, {.diameter = 9, .min_distance = -1}, "distance");
  refuses(field, templates(), {.step = 0}, "step");
  refuses(field, stack({Pixels({8, 8}, 3)}), {}, "blank");
  refuses(field, stack({spoilt(noise({8, 8}, 1), not_a_number)}), {}, "template 0");
  refuses(field, templates(50, 70), {.method = MatchMethod::ncc}, "do not fit");
  refuses(field, templates(100, 120), {}, "the templates last");
  refuses(image(noise({8, 8, 8}, 1)), {}, {.diameter = 4}, "match");
  for (const MatchMethod method : {MatchMethod::likelihood, MatchMethod::ncc}) {
    for (const double bad : {not_a_number, infinity})
      refuses(image(spoilt(noise({64, 64}, 1), bad)), {}, {.method = method, .diameter = 30}, "not finite");
  }
}

TEST_P(Picking, SearchesImagesOfAFewPixels) {
  for (const Shape shape : {Shape{2, 2}, {3, 50}, {50, 3}, {9, 7}}) {
    for (const double across : {2.0, 4.0}) {
      const Matches matches =
          match(context(), image(noise(shape, 1)), {}, {.diameter = across, .map = true}).front();
      EXPECT_TRUE(matches.picks.empty());
      EXPECT_TRUE(std::isfinite(statistics(context(), *matches.map).sigma));
    }
  }
}

TEST_P(Picking, PicksAlikeWhenTheTurnedTemplatesExceedTheBudget) {
  const std::vector<Planted> marks = {{30, 30, 0, 33, 5}, {70, 50, 1, 250, 5}};
  const Image field = image(with_noise(scene_of({100, 80}, marks, diameter), 1, 1));
  cache().set_gpu_memory(2_MiB);
  const Matches matches =
      match(context(), field, templates(), {.contrast = Contrast::bright, .step = 1.25}).front();
  ASSERT_EQ(matches.picks.size(), 2);
  for (const Planted& mark : marks) {
    const Pick* pick = pick_near(matches, mark, 0.5);
    ASSERT_NE(pick, nullptr);
    EXPECT_EQ(pick->reference, mark.kind);
    EXPECT_LT(degrees_apart(pick->alpha, mark.alpha), 5);
  }
}

TEST_P(Picking, MeasuresTheDiameterOfTemplates) {
  const Stack discs =
      stack({with_noise(template_of(2, 50, 96), 0.1, 1), Pixels({96, 96}), template_of(2, 50, 96)});
  EXPECT_NEAR(detail::measure_diameter(discs), 48, 3);
}

TEST_P(Picking, FindsThePublishedParticlesOfARealMicrograph) {
  SKIP_WITHOUT_SHARED_DATA();
  const Stack micrographs = open_stack(cache(), shared_data("real/empiar10017/micrograph.mrc"));
  std::ifstream table(shared_data("real/empiar10017/picks.csv"));
  table.ignore(100, '\n');
  std::vector<Planted> published;
  char comma = 0;
  for (Planted next; table >> next.x >> comma >> next.y;) published.push_back(next);
  const Matches matches = match(context(), micrographs, {}, {.diameter = 180 / 7.08}).front();
  EXPECT_GE(found_share(matches, published, 60 / 7.08), 0.9);
  EXPECT_LE(matches.picks.size(), 2 * published.size());
}

IMGCACHE_TEST_ON_EACH_DEVICE(Picking);

TEST(Spacing, KeepsWhatEachPairwiseComparisonKeeps) {
  std::vector<detail::ScoredPlace> places;
  for (const Planted& at : scattered({300, 200}, 0, 400, 1)) places.push_back({at.x, at.y, at.alpha});
  for (const double distance : {0.0, 3.0, 25.0, 1e4}) {
    std::vector<std::size_t> kept;
    for (const std::size_t i : detail::best_apart(places, 0)) {
      const auto is_near = [&](std::size_t j) {
        return std::hypot(places[i].x - places[j].x, places[i].y - places[j].y) < distance;
      };
      if (std::ranges::none_of(kept, is_near)) kept.push_back(i);
    }
    EXPECT_TRUE(std::ranges::is_sorted(kept, std::greater(), [&](std::size_t i) { return places[i].score; }));
    EXPECT_EQ(detail::best_apart(places, distance), kept);
  }
}

TEST(MatchSample, TakesAllOfAFewAndSpreadsOverMany) {
  EXPECT_THAT(match_sample(3), testing::ElementsAre(0, 1, 2));
  EXPECT_THAT(match_sample(100), testing::ElementsAre(0, 12, 25, 37, 50, 62, 75, 87));
}

}  // namespace imgcache::test
