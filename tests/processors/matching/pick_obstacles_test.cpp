// What a picker must pass over: carbon, crystals, borders and the camera's defects.

#include <random>

#include "pick/defects.hpp"
#include "picking.hpp"

namespace imgcache::test {

TEST_P(Picking, KeepsOffFaintCarbon) {
  const Shape shape{480, 400};
  std::vector<Planted> molecules = scattered(shape, diameter, 170, 7, 1.1);
  std::erase_if(molecules, [&](const Planted& at) { return at.x + 0.2 * at.y > 334; });
  const Image field = micrograph(shape, molecules, 2.6, 370, {}, 8, 3.5);
  const Matches matches = picker_for(field, std::nullopt, {.diameter = diameter, .threshold = 0}).pick(field);
  EXPECT_GT(found_share(matches, molecules, diameter / 3), 0.6);
  for (const Pick& pick : matches.picks) ASSERT_LT(pick.x + 0.2 * pick.y, 370) << pick.x << ", " << pick.y;
}

TEST_P(Picking, KeepsOffCarbonCrystalsAndBlankBorders) {
  const Shape shape{480, 400};
  const std::vector<Planted> crystals = {{100, 100, 2, 0, 14}, {250, 300, 2, 0, 20}, {200, 180, 2, 0, 16}};
  std::vector<Planted> molecules = scattered(shape, diameter, 170, 5, 1.1);
  std::erase_if(molecules, [&](const Planted& at) {
    const auto hides = [&](const Planted& crystal) {
      return std::hypot(crystal.x - at.x, crystal.y - at.y) < 1.5 * diameter;
    };
    return at.x + 0.2 * at.y > 374 || at.y < 25 || std::ranges::any_of(crystals, hides);
  });
  Image field = micrograph(shape, molecules, 2.6, 410, crystals, 6);
  insert_clip(context(), field, Image(cache(), {shape.nx, 7}), {0, 0});

  for (const bool blobs : {false, true}) {
    SCOPED_TRACE(blobs);
    Picker picker = picker_for(field, blobs ? std::nullopt : std::optional(templates()),
                               {.diameter = diameter, .step = 15});
    EXPECT_EQ(picker.contrast(), Contrast::dark);
    const Matches matches = picker.pick(field);
    EXPECT_GT(found_share(matches, molecules, diameter / 3), blobs ? 0.6 : 0.9);
    EXPECT_LT(matches.picks.size(), (blobs ? 1.6 : 1.25) * molecules.size());
    EXPECT_EQ(found_share(matches, crystals, diameter / 2), 0);
    for (const Pick& pick : matches.picks) {
      EXPECT_LT(pick.x + 0.2 * pick.y, 410) << pick.x << ", " << pick.y;
      EXPECT_GT(pick.y, 10);
    }
  }
}

TEST_P(Picking, TakesStrongMoleculesForNoCrystals) {
  const Shape shape{300, 300};
  for (const int count : {5, 60}) {
    const std::vector<Planted> molecules = scattered(shape, diameter, count, 7);
    const Image field = micrograph(shape, molecules, 15, 1000, {}, 8);
    for (const int sign : {1, -1}) {
      SCOPED_TRACE(testing::Message() << count << " times " << sign);
      const Image signed_field = times(context(), field, sign);
      Picker picker = picker_for(signed_field, templates(), {.step = 15});
      EXPECT_EQ(picker.contrast(), sign > 0 ? Contrast::dark : Contrast::bright);
      const Matches matches = picker.pick(signed_field);
      EXPECT_EQ(found_share(matches, molecules, 1), 1);
      EXPECT_LE(matches.picks.size(), molecules.size() + 1);
    }
  }
}

TEST_P(Picking, FindsSpotsOnTerracesAndBesideABlankCorner) {
  const Shape shape{300, 260};
  std::vector<Planted> spots = scattered(shape, 10, 60, 2, 2);
  std::erase_if(spots, [](const Planted& at) {
    return at.x + at.y < 100 || std::abs(std::hypot(at.x - 190, at.y - 150) - 70) < 12;
  });
  for (Planted& spot : spots) spot.kind = 2, spot.strength = 6;
  const Pixels scene = with_noise(scene_of(shape, spots, 10), 1, 1);
  const Image field = image(tabulate(shape, [&](Offset p) {
    return p.x + p.y < 70
               ? 0
               : scene.at(p) + 100 + 8 / (1 + std::exp((std::hypot(p.x - 190, p.y - 150) - 70) / 2));
  }));
  const Matches matches = match(context(), field, {}, {.diameter = 10}).front();
  EXPECT_EQ(found_share(matches, spots, 1), 1);
  EXPECT_LE(matches.picks.size(), spots.size() + 3);
}

TEST_P(Picking, IgnoresXRaysAndFaultyLines) {
  const Shape shape{300, 260};
  const std::vector<Planted> molecules = scattered(shape, diameter, 30, 4);
  const Image clean = micrograph(shape, molecules, 8, 1000, {}, 5);
  const Matches expected = picker_for(clean, templates(), {.step = 15}).pick(clean);
  ASSERT_EQ(found_share(expected, molecules, diameter / 4), 1);
  const Pixels pixels = to_pixels(clean);
  const std::pair<const char*, double (*)(Offset)> faults[] = {
      {"spots", [](Offset p) { return p.x % 97 < 2 + p.x / 150 && p.y % 83 < 3 ? 20.0 : 0; }},
      {"pairs", [](Offset p) { return (p.x % 97 == 30 || p.x % 97 == 33) && p.y % 83 == 40 ? 5000.0 : 0; }},
      {"tracks",
       [](Offset p) { return p.x % 97 / 9 == 3 && (p.y % 83 == 9 || p.y % 83 == p.x % 97) ? 100.0 : 0; }},
      {"lines", [](Offset p) { return p.x == 140 || p.x == 143 ? -50.0
                                      : p.y / 2 == 60          ? 4
                                                               : 0; }},
      {"lines at the border", [](Offset p) { return p.x >= 298 ? -10.0
                                                    : p.y == 0 ? 50
                                                               : 0; }},
      {"half a line", [](Offset p) { return p.x / 2 == 100 && p.y > 125 ? -4.0 : 0; }}};
  const auto expect_ignored = [&](const auto& value_at) {
    Image spoiled = image(tabulate(shape, value_at));
    spoiled.header() = clean.header();
    Picker picker = picker_for(spoiled, templates(), {.step = 15});
    EXPECT_EQ(picker.contrast(), Contrast::dark);
    const Matches matches = picker.pick(spoiled);
    EXPECT_EQ(found_share(matches, molecules, diameter / 4), 1);
    EXPECT_LE(matches.picks.size(), expected.picks.size() + 1);
  };
  for (const auto& [name, fault] : faults) {
    SCOPED_TRACE(name);
    expect_ignored([&, fault = fault](Offset p) { return pixels.at(p) + fault(p); });
  }
  for (const double height : {20.0, 5000.0}) {
    SCOPED_TRACE(testing::Message() << "spots and lines together, of " << height);
    expect_ignored([&](Offset p) {
      const bool is_hit = p.x % 97 < 2 + p.x / 150 && p.y % 83 < 3;
      return p.x == 140 ? 0 : pixels.at(p) + (is_hit ? height : p.y / 2 == 60 ? height / 5 : 0);
    });
  }
}

TEST_P(Picking, TellsDefectsFromCountsAmongZeros) {
  std::mt19937 random(1);
  const Pixels counts = tabulate({200, 160}, [&](Offset) { return random() % 20 == 0 ? 1 : 0; });
  for (const auto& [mend, width] : {std::pair(&detail::without_spikes, 1), {&detail::without_defects, 3}}) {
    const auto is_hit = [width = width](Offset p) { return p.x % 50 < width && p.y % 40 < width; };
    const Image spoiled =
        image(tabulate(counts.shape, [&](Offset p) { return is_hit(p) ? 200 : counts.at(p); }));
    const Pixels mended = to_pixels(mend(context(), spoiled));
    const Pixels errors = tabulate(
        counts.shape, [&](Offset p) { return is_hit(p) ? mended.at(p) > 1 : mended.at(p) != counts.at(p); });
    EXPECT_EQ(std::ranges::count(errors.values, 1), 0);
  }
}

}  // namespace imgcache::test
