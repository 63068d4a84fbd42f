#include <numbers>
#include <random>

#include "../fixture.hpp"
#include "project/slices.hpp"
#include "project/symmetry.hpp"

namespace imgcache::test {
namespace {

using detail::Vector3;

constexpr double degree = std::numbers::pi / 180;

/// Where RELION shows a point: it turns the axes about z, the new y, and the new z.
Vector3 seen_from(const Orientation& view, Vector3 point) {
  const auto turn = [](double& a, double& b, double degrees) {
    const double cos = std::cos(degrees * degree), sin = std::sin(degrees * degree);
    std::tie(a, b) = std::pair(cos * a + sin * b, cos * b - sin * a);
  };
  turn(point[0], point[1], view.rot);
  turn(point[2], point[0], view.tilt);
  turn(point[0], point[1], view.psi);
  return point;
}

/// Gaussians, whose projections are known.
constexpr std::array<Vector3, 4> atom_places = {{{0, 0, 0}, {4, -1, 2}, {-2, 3.5, 1}, {1, -2, -4}}};
constexpr double atom_sigma = 1.6;

double atom_height(double squared_distance) {
  return std::exp(-squared_distance / (2 * atom_sigma * atom_sigma));
}

Pixels atom_map(Shape shape, double stretch_z = 1) {
  return tabulate(shape, [&](Offset p) {
    const Offset at{p.x - shape.nx / 2, p.y - shape.ny / 2, p.z - shape.nz / 2};
    double sum = 0;
    for (const auto& [x, y, z] : atom_places)
      sum += atom_height(std::pow(at.x - x, 2) + std::pow(at.y - y, 2) + std::pow(at.z * stretch_z - z, 2));
    return sum * stretch_z;
  });
}

Batch atom_views(Shape shape, const std::vector<Orientation>& views) {
  Batch batch;
  for (const Orientation& view : views) {
    batch.push_back(tabulate({shape.nx, shape.ny}, [&](Offset p) {
      const Offset at{p.x - shape.nx / 2, p.y - shape.ny / 2};
      double sum = 0;
      for (const Vector3& atom : atom_places) {
        const Vector3 seen = seen_from(view, atom);
        sum += atom_height(std::pow(at.x - seen[0], 2) + std::pow(at.y - seen[1], 2));
      }
      return sum * atom_sigma * std::sqrt(2 * std::numbers::pi);
    }));
  }
  return batch;
}

const std::vector<Orientation> some_views = {{0, 0, 0},      {0, 90, 0},      {90, 90, 90}, {10, 180, 0},
                                             {33, 71, -120}, {-150, 128, 17}, {400, -30, 5}};

class Project : public ProcessorTest {};

TEST_P(Project, SumsAlongEachDirectionInAnyBox) {
  for (const Shape shape : {Shape{32, 32, 32}, Shape{33, 33, 33}, Shape{31, 36, 40}, Shape{40, 30, 29}}) {
    SCOPED_TRACE(to_string(shape));
    EXPECT_TRUE(
        agrees(project(context(), image(atom_map(shape)), some_views), atom_views(shape, some_views), 0.02));
  }
}

TEST_P(Project, FollowsVoxelsThatAreNoCubes) {
  Header header;
  header.set_pixel_size(2);
  header.set("apix_z", 2.5);
  Stack maps = stack({atom_map({32, 32, 28}, 1.25)});
  maps.set_header(0, header);
  const Stack views = project(context(), maps[0], some_views);
  EXPECT_TRUE(agrees(views, atom_views({32, 32}, some_views), 0.02));
  EXPECT_EQ(views.header(3).get<double>("apix_y"), 2);
}

TEST_P(Project, HeadersHaveTheMatrices) {
  const Stack views = project(context(), image(atom_map({8, 8, 8})), some_views);
  for (std::int64_t i = 0; i < views.size(); ++i) {
    const auto matrix = views.header(i).get<Transform>("xform.projection").matrix;
    const Vector3 expected = seen_from(some_views[i], {1, 2, 3});
    for (std::size_t row = 0; row < 3; ++row)
      EXPECT_NEAR(matrix[4 * row] + 2 * matrix[4 * row + 1] + 3 * matrix[4 * row + 2], expected[row], 1e-5);
  }
}

TEST_P(Project, RefusesWhatIsNoMap) {
  const Image map = image(atom_map({8, 8, 8}));
  EXPECT_TRUE(project(context(), map, {}).empty());
  EXPECT_THAT([&] { project(context(), image(Pixels({8, 8})), some_views); }, is_refused_with("3D volume"));
  EXPECT_INVALID(project(context(), fft(context(), map), some_views));
  EXPECT_INVALID(project(context(), map, std::vector<Orientation>{{0, NAN, 0}}));
  Pixels broken({8, 8, 8});
  broken.values[77] = INFINITY;
  EXPECT_THAT([&] { project(context(), image(broken), some_views); }, is_refused_with("not finite"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Project);

TEST(ViewAxes, GiveTheirOrientationBack) {
  std::vector<Orientation> views = some_views;
  views.insert(views.end(), {{40, 0, 30}, {40, 1e-4, 30}, {40, 179.9999, -100}});
  for (const Orientation& view : views) {
    const Vector3 expected = seen_from(view, {1, 2, 3});
    const Vector3 found = seen_from(detail::orientation_of(detail::view_axes(view)), {1, 2, 3});
    EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-5), expected));
  }
}

Vector3 beam_of(const Orientation& view) {
  return {seen_from(view, {1, 0, 0})[2], seen_from(view, {0, 1, 0})[2], seen_from(view, {0, 0, 1})[2]};
}

double degrees_between(const Vector3& a, const Vector3& b) {
  return std::acos(std::min(detail::dot(a, b), 1.0)) / degree;
}

TEST(Symmetry, HasRelionsAxes) {
  // Each group's size, and an axis of order 3 that is not among its generators.
  const std::vector<std::tuple<std::string, std::size_t, Vector3>> groups = {
      {"c6", 6, {0, 0, 1}},
      {"D3", 6, {0, 0, 1}},
      {"T", 12, {0, 0.942809, -0.333333}},
      {"O", 24, {0.577350, 0.577350, 0.577350}},
      {"I", 60, {0, 0.356822, 0.934172}},
      {"I1", 60, {0.934172, 0.356822, 0}},
      {"I2", 60, {0, 0.356822, 0.934172}},
      {"I3", 60, {-0.491123, 0.356822, 0.794654}},
      {"I4", 60, {0.491123, 0.356822, 0.794654}}};
  for (const auto& [name, size, axis] : groups) {
    const auto rotations = detail::symmetry_rotations(name);
    EXPECT_EQ(rotations.size(), size) << name;
    const auto keeps_axis = [&, &axis = axis](const auto& by) {
      return degrees_between(detail::rotated(by, axis), axis) < 0.2;
    };
    EXPECT_EQ(std::ranges::count_if(rotations, keeps_axis), name == "c6" ? 6 : 3) << name;
  }
  for (const char* name : {"", "C", "C0", "C-2", "D2h", "I5", "C99999999999", "X"})
    EXPECT_THAT([&] { even_directions(10, name); }, is_refused_with("symmetry"));
  for (const double step : {0.0, -5.0, 0.001, 200.0, double{NAN}}) EXPECT_INVALID(even_directions(step));
}

TEST(EvenDirections, CoverTheSphereOnceWithTheirCopies) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (const char* symmetry : {"C1", "C2", "C7", "D1", "D2", "D7", "T", "O", "I1", "I2", "I3", "I4"}) {
    for (const double step : {4.0, 7.5, 13.0, 50.0}) {
      SCOPED_TRACE(std::string(symmetry) + " at " + std::to_string(step));
      const auto rotations = detail::symmetry_rotations(symmetry);
      std::vector<Vector3> beams;
      for (const Orientation& view : even_directions(step, symmetry)) beams.push_back(beam_of(view));
      const auto nearest = [&](const Vector3& to, const Vector3* but) {
        double best = -1;
        for (const auto& rotation : rotations) {
          const Vector3 copy = detail::rotated(rotation, to);
          for (const Vector3& beam : beams)
            best = &beam == but ? best : std::max(best, detail::dot(beam, copy));
        }
        return std::acos(std::min(best, 1.0)) / degree;
      };

      double hole = 0;
      for (int trial = 0; trial < 3000; ++trial) {
        const Vector3 any{normal(random), normal(random), normal(random)};
        hole = std::max(hole, nearest(beam_of(detail::direction_of(any)), nullptr));
      }
      EXPECT_LT(hole, 0.76 * step);
      std::size_t jumps = 0;
      for (const Vector3& beam : beams) {
        ASSERT_GT(nearest(beam, &beam), 1e-3);
        jumps += &beam != beams.data() && degrees_between(beam, *(&beam - 1)) > 1.6 * step ? 1 : 0;
      }
      EXPECT_LE(jumps, beams.size() / 10);
      const double ideal = 4 * std::numbers::pi / std::pow(step * degree, 2) / double(rotations.size());
      EXPECT_LT(beams.size(), ideal + 4 * std::sqrt(ideal) + 2);
    }
  }
}

}  // namespace
}  // namespace imgcache::test
