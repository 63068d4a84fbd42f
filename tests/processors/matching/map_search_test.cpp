#include <cmath>
#include <random>

#include "../fixture.hpp"
#include "project/slices.hpp"

namespace imgcache::test {
namespace {

using Point = std::array<double, 3>;

/// Of a molecule about 20 pixels across, with an axis of this order along z.
std::vector<Point> random_atoms(int order = 1) {
  std::mt19937 random(7);
  const auto within = [&] { return static_cast<double>(random() % 1801) / 100 - 9; };
  std::vector<Point> atoms;
  while (atoms.size() < 24) {
    const Point atom{within(), within(), within()};
    for (int copy = 0; copy < order && std::hypot(atom[0], atom[1], atom[2]) < 9; ++copy) {
      const auto turned =
          std::complex(atom[0], atom[1]) * std::polar(1.0, 2 * std::numbers::pi * copy / order);
      atoms.push_back({turned.real(), turned.imag(), atom[2]});
    }
  }
  return atoms;
}

struct Molecule {
  double x;
  double y;
  Orientation orientation;
};

const std::vector<Molecule> three_molecules = {
    {20.3, 24, {40, 70, -100}}, {130, 18.6, {-130, 140, 15}}, {81.5, 87.2, {5, 25, 170}}};
constexpr Shape field_shape{151, 118};

/// Drawn atom by atom, with no interpolation.
Pixels draw_molecules(const std::vector<Point>& atoms, const std::vector<Molecule>& molecules,
                      double height) {
  std::vector<Blob> parts;
  for (const Molecule& molecule : molecules) {
    const detail::ViewAxes view = detail::view_axes(molecule.orientation);
    const Offset centre{field_shape.nx / 2, field_shape.ny / 2};
    for (const Point& atom : atoms) {
      const auto along = [&](const auto& axis) {
        return axis[0] * atom[0] + axis[1] * atom[1] + axis[2] * atom[2];
      };
      parts.push_back({{molecule.x - static_cast<double>(centre.x) + along(view.x),
                        molecule.y - static_cast<double>(centre.y) + along(view.y)},
                       1.1,
                       1});
    }
  }
  Pixels pixels = draw_blobs(field_shape, parts);
  for (double& value : pixels.values) value *= height;
  return pixels;
}

double degrees_between(const Orientation& a, const Orientation& b) {
  const auto [p, q] = std::pair(detail::view_axes(a), detail::view_axes(b));
  double trace = 0;
  for (std::size_t i = 0; i < 3; ++i) {
    const auto z = [&](const auto& view) {
      return view.x[(i + 1) % 3] * view.y[(i + 2) % 3] - view.x[(i + 2) % 3] * view.y[(i + 1) % 3];
    };
    trace += p.x[i] * q.x[i] + p.y[i] * q.y[i] + z(p) * z(q);
  }
  return std::acos(std::min((trace - 1) / 2, 1.0)) * 180 / std::numbers::pi;
}

const Pick& nearest_pick(const Matches& matches, const Molecule& to) {
  return *std::ranges::min_element(
      matches.picks, {}, [&](const Pick& pick) { return std::hypot(pick.x - to.x, pick.y - to.y); });
}

class MapSearching : public ProcessorTest {
 protected:
  /// Its voxels are `voxel` of the images' pixels.
  Image map_of(const std::vector<Point>& atoms, double voxel = 1) {
    const std::int64_t side = std::lround(28 / voxel), centre = side / 2;
    Image map = image(tabulate({side, side, side}, [&](Offset p) {
      const auto from = [&](std::int64_t at, double atom) {
        return std::pow(static_cast<double>(at - centre) * voxel - atom, 2);
      };
      double sum = 3;
      for (const Point& atom : atoms)
        sum += std::exp(-(from(p.x, atom[0]) + from(p.y, atom[1]) + from(p.z, atom[2])) / (2 * 1.1 * 1.1));
      return sum;
    }));
    map.header().set_pixel_size(micrograph_pixel * voxel);
    return map;
  }

  Image micrograph(const Pixels& pixels) {
    Image made = image(pixels);
    made.header().set_pixel_size(micrograph_pixel);
    return made;
  }

  static void expect_found(const Matches& matches, int order = 1) {
    ASSERT_GE(matches.picks.size(), 3U);
    EXPECT_LE(matches.picks.size(), 6U);
    for (const Molecule& molecule : three_molecules) {
      const Pick& pick = nearest_pick(matches, molecule);
      EXPECT_LT(std::hypot(pick.x - molecule.x, pick.y - molecule.y), 0.6);
      double error = 180;
      for (int copy = 0; copy < order; ++copy) {
        Orientation same = molecule.orientation;
        same.rot += 360.0 * copy / order;
        error = std::min(error, degrees_between(pick.orientation.value(), same));
      }
      EXPECT_LT(error, 10);
      EXPECT_GE(pick.score, matches.picks[2].score);
      EXPECT_GT(pick.peak, matches.threshold);
    }
  }

  const std::vector<Point> atoms_ = random_atoms();
};
IMGCACHE_TEST_ON_EACH_DEVICE(MapSearching);

TEST_P(MapSearching, FindsPlacesAndAnglesWithEitherContrast) {
  for (const double height : {1.6, -1.6}) {
    const Image field = micrograph(with_noise(draw_molecules(atoms_, three_molecules, height), 1, 1));
    MapSearch search(context(), {&field, 1}, map_of(atoms_), {.step = 24});
    EXPECT_EQ(search.contrast(), height > 0 ? Contrast::bright : Contrast::dark);
    EXPECT_FALSE(search.contrast_is_assumed());
    expect_found(search.pick(field));
  }
  const Image empty = micrograph(noise(field_shape, 1));
  EXPECT_TRUE(MapSearch(context(), {&empty, 1}, map_of(atoms_)).contrast_is_assumed());
}

TEST_P(MapSearching, TakesMapsOfOtherPixelSizesAndSymmetries) {
  const std::vector<Point> atoms = random_atoms(3);
  const Image field = micrograph(with_noise(draw_molecules(atoms, three_molecules, 2.5), 1, 2));
  for (const double voxel : {0.7, 1.3})
    expect_found(match_map(context(), field, map_of(atoms, voxel),
                           {.contrast = Contrast::bright, .step = 14, .symmetry = "C3"})
                     .front(),
                 3);
}

TEST_P(MapSearching, UsesTheCtfAndFindsTheDefocus) {
  const std::vector<Point> atoms = random_atoms(4);
  Ctf ctf{.defocus_u = 9000, .defocus_v = 8000, .defocus_angle = 30};
  Image field = micrograph(imaged(draw_molecules(atoms, three_molecules, -4), ctf, 1, 3));
  ctf.defocus_u -= 900;
  ctf.defocus_v -= 900;
  field.header().set_ctf(ctf);
  const Matches matches =
      match_map(context(), field, map_of(atoms),
                {.contrast = Contrast::dark, .step = 20, .symmetry = "C4", .defocus_range = 1600})
          .front();
  ASSERT_NO_FATAL_FAILURE(expect_found(matches, 4));
  for (const Molecule& molecule : three_molecules)
    EXPECT_NEAR(nearest_pick(matches, molecule).defocus, 900, 600);
}

TEST_P(MapSearching, FindsTheDefocusThatCoarseStepsCannotTell) {
  const std::vector<Point> atoms = random_atoms(4);
  const Ctf ctf{.defocus_u = 5000, .defocus_v = 4000, .defocus_angle = 30};
  Image field = micrograph(imaged(draw_molecules(atoms, three_molecules, -8), ctf, 1, 3));
  field.header().set_ctf(ctf);
  const Matches matches =
      match_map(context(), field, map_of(atoms),
                {.contrast = Contrast::dark, .step = 60, .symmetry = "C4", .defocus_range = 4000})
          .front();
  ASSERT_GE(matches.picks.size(), 3U);
  for (const Molecule& molecule : three_molecules)
    EXPECT_NEAR(nearest_pick(matches, molecule).defocus, 0, 300);
}

TEST_P(MapSearching, ScreensToThePicksOfTheExactSearch) {
  const std::vector<Point> atoms = random_atoms(12);
  const Image field = micrograph(with_noise(draw_molecules(atoms, three_molecules, 1.1), 1, 4));
  MapSearchOptions options{.contrast = Contrast::bright, .step = 7, .symmetry = "C12", .map = true};
  MapSearch screened(context(), {&field, 1}, map_of(atoms), options);
  EXPECT_LT(screened.begin(field).maps(), screened.begin(field).trials());
  options.exact = true;
  const Matches exact = match_map(context(), field, map_of(atoms), options).front();
  const Matches quick = screened.pick(field);
  const Pixels best = to_pixels(exact.map.value());
  ASSERT_EQ(best.shape, field_shape);
  ASSERT_GE(std::min(exact.picks.size(), quick.picks.size()), 3U);
  for (const Molecule& molecule : three_molecules) {
    const Pick& pick = nearest_pick(exact, molecule);
    EXPECT_LT(std::hypot(nearest_pick(quick, molecule).x - pick.x, nearest_pick(quick, molecule).y - pick.y),
              1);
    EXPECT_NEAR(nearest_pick(quick, molecule).score, pick.score, 0.1 * pick.score);
    double highest = 0;
    for (int i = 0; i < 9; ++i)
      highest =
          std::max(highest, best.at({std::lround(pick.x) + i % 3 - 1, std::lround(pick.y) + i / 3 - 1}));
    EXPECT_NEAR(highest, pick.peak, 0.03 * pick.peak);
  }
}

TEST_P(MapSearching, GivesTheSameForPartsInAnyOrder) {
  const std::vector<Point> atoms = random_atoms(6);
  const Ctf ctf{.defocus_u = 9000, .defocus_v = 9000};
  Image field = micrograph(imaged(draw_molecules(atoms, three_molecules, 4), ctf, 1, 5));
  field.header().set_ctf(ctf);
  MapSearch search(
      context(), {&field, 1}, map_of(atoms),
      {.contrast = Contrast::bright, .step = 24, .symmetry = "C6", .defocus_range = 200, .exact = true});
  ImageSearch parts = search.begin(field);
  ASSERT_EQ(parts.parts(), 3);
  SearchTally own, other;
  parts.scan(2, own);
  parts.scan(1, other);
  parts.scan(0, own);
  other.merge(own);
  EXPECT_EQ(parts.finish(other).picks, search.pick(field).picks);
  EXPECT_INVALID(parts.scan(3, own));
  own.which.front() = UINT32_MAX;
  EXPECT_INVALID(parts.finish(own));
  EXPECT_INVALID(parts.finish({}));
}

TEST_P(MapSearching, FindsAboutOnePickAnImageInNoise) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const Stack images =
      with_pixel_size(stack(generate(20,
                                     [&](int) {
                                       return tabulate({160, 160}, [&](Offset) { return normal(random); });
                                     })),
                      micrograph_pixel);
  std::size_t picks = 0;
  for (const Matches& matches :
       match_map(context(), images, map_of(atoms_), {.contrast = Contrast::bright, .step = 36}))
    picks += matches.picks.size();
  EXPECT_GT(picks, 5U);
  EXPECT_LT(picks, 40U);
}

TEST_P(MapSearching, RanksADenseLumpBelowTheMolecules) {
  Pixels pixels = with_noise(draw_molecules(atoms_, three_molecules, 1.6), 1, 6);
  const Pixels lump = draw_blobs(field_shape, {{{-47, 30}, 4, 12}});
  for (std::size_t i = 0; i < lump.values.size(); ++i) pixels.values[i] += lump.values[i];
  expect_found(
      match_map(context(), micrograph(pixels), map_of(atoms_), {.contrast = Contrast::bright, .step = 20})
          .front());
}

TEST_P(MapSearching, CopesWithBlankBordersDefectsAndADarkMap) {
  Pixels pixels = with_noise(draw_molecules(atoms_, three_molecules, 1.6), 1, 7);
  for (const Offset at :
       {Offset{24, 25}, Offset{60, 60}, Offset{61, 60}, Offset{60, 61}, Offset{61, 61}, Offset{85, 85}})
    pixels[at] = 3000;
  pixels = tabulate(field_shape,
                    [&](Offset p) { return p.x < 5 || p.x == 100 || p.y > 110 ? 0 : 300 + pixels.at(p); });
  const MapSearchOptions options{.contrast = Contrast::bright, .step = 20, .map = true};
  const Matches matches =
      match_map(context(), micrograph(pixels), times(context(), map_of(atoms_), -1), options).front();
  ASSERT_NO_FATAL_FAILURE(expect_found(matches));
  const Pixels best = to_pixels(matches.map.value());
  EXPECT_GT(best.at({130, 19}), matches.threshold);
  EXPECT_EQ(best.at({2, 50}), 0);
}

TEST_P(MapSearching, RefusesWhatItCannotSearch) {
  const Image field = micrograph(noise(field_shape, 1));
  const Image map = map_of(atoms_);
  const auto refusal = [&](const Image& searched, const Image& volume, MapSearchOptions options) {
    options.contrast = Contrast::dark;
    return [=, this] { match_map(context(), searched, volume, options); };
  };
  EXPECT_THAT(refusal(field, map, {.step = 0}), is_refused_with("step"));
  EXPECT_THAT(refusal(field, map, {.step = 0.1}), is_refused_with("at most"));
  EXPECT_THAT(refusal(field, map, {.symmetry = "X2"}), is_refused_with("X2"));
  EXPECT_THAT(refusal(field, map, {.defocus_range = 400}), is_refused_with("CTF"));
  EXPECT_THAT(refusal(field, Image(cache(), {8, 8, 8}), {}), is_refused_with("blank"));
  EXPECT_THAT(refusal(Image(cache(), field_shape), map, {}), is_refused_with("blank"));
  EXPECT_THAT(refusal(micrograph(noise({90, 12}, 1)), map, {}), is_refused_with("pixel sizes"));
  EXPECT_THAT(refusal(micrograph(spoilt(noise(field_shape, 1), infinity)), map, {}),
              is_refused_with("finite"));
  EXPECT_INVALID(refusal(field, field, {})());
}

}  // namespace
}  // namespace imgcache::test
