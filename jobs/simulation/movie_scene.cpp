#include "simulation/movie_scene.hpp"

#include <algorithm>
#include <cmath>

#include "core/angles.hpp"
#include "core/keyed_random.hpp"

namespace imgcache::jobs {
namespace {

/// Between molecules' centres, as a share of the box. They then do not overlap.
constexpr double least_spacing = 0.75;
/// Of the squares of that side that fit a frame.
constexpr double filled_share = 0.5;

std::vector<MovieScene::Molecule> scatter(const SimulateJob& job, detail::KeyedRandom& random) {
  const auto box = static_cast<double>(job.options.box);
  const double margin = box / 2 + 1;
  const double far = static_cast<double>(job.size) - margin;
  const double spacing = least_spacing * box;
  const auto wanted =
      std::max<std::int64_t>(std::llround(filled_share * std::pow((far - margin) / spacing, 2)), 1);

  // Sorted by x, so that only a strip is searched for neighbours.
  std::vector<MovieScene::Molecule> molecules;
  const auto first_from = [&](double x) {
    return std::ranges::lower_bound(molecules, x, {}, [](const auto& molecule) { return molecule.centre.x; });
  };
  for (std::int64_t trial = 0; trial < 100 * wanted && std::ssize(molecules) < wanted; ++trial) {
    const Point centre{random.uniform(margin, far), random.uniform(margin, far)};
    const auto is_near = [&](const MovieScene::Molecule& other) {
      return std::hypot(other.centre.x - centre.x, other.centre.y - centre.y) < spacing;
    };
    if (std::any_of(first_from(centre.x - spacing), first_from(centre.x + spacing), is_near)) continue;
    const auto reference =
        static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(job.options.views));
    molecules.insert(first_from(centre.x), {centre, reference, random.uniform(0, 360)});
  }
  return molecules;
}

}  // namespace

MovieScene::MovieScene(const SimulateJob& job, std::int64_t movie) {
  detail::KeyedRandom random(job.options.seed, movie);
  seed = random();
  ctf.defocus_u = random.uniform(15000, 30000);
  ctf.defocus_v = ctf.defocus_u - random.uniform(200, 800);
  ctf.defocus_angle = random.uniform(0, 180);

  // The beam gives the specimen a push that soon dies away, and the stage drifts evenly. Both are in pixels.
  const detail::CosSin push = detail::cos_sin_degrees(random.uniform(0, 360));
  const Point stage{random.uniform(-2, 2), random.uniform(-2, 2)};
  const double strength = random.uniform(2, 4);
  for (std::int64_t frame = 0; frame < job.frames; ++frame) {
    const double time = static_cast<double>(frame) / static_cast<double>(job.frames);
    const double pushed = strength * (1 - std::exp(-3 * time));
    drift.push_back({pushed * push.cos + time * stage.x, pushed * push.sin + time * stage.y});
  }
  molecules = scatter(job, random);
}

}  // namespace imgcache::jobs
