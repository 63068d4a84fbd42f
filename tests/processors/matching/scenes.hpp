#pragma once

#include <imgcache/processors/match.hpp>
#include <numbers>
#include <random>

#include "../fixture.hpp"

// Large images with objects at known places.

namespace imgcache::test {

struct Planted {
  double x = 0;
  double y = 0;
  int kind = 0;
  double alpha = 0;
  double strength = 1;
};

/// Of kinds 0 and 1, which have no symmetry, and of 2, a disc. Each is about 1 across and 1 high.
inline double object_at(int kind, std::complex<double> place) {
  const auto spot = [&](double x, double y, double sigma) {
    return std::exp(-std::norm(place - std::complex(x, y)) / (2 * sigma * sigma));
  };
  if (kind == 2) return 1 / (1 + std::exp((std::abs(place) - 0.45) / 0.02));
  if (kind == 1)
    return spot(-0.25, 0, 0.13) + spot(0, 0.05, 0.07) + spot(0.32, 0.1, 0.08) + spot(0.1, -0.3, 0.07);
  return spot(0.2, 0.2, 0.1) + spot(-0.2, 0.22, 0.1) + spot(-0.2, -0.05, 0.08) + spot(-0.15, -0.3, 0.08) +
         spot(0, 0, 0.1);
}

inline Pixels scene_of(Shape shape, const std::vector<Planted>& objects, double diameter) {
  Pixels scene(shape);
  for (const Planted& object : objects) {
    const std::complex<double> turn = std::polar(1 / diameter, -object.alpha * std::numbers::pi / 180);
    for (std::int64_t y = std::llround(object.y - diameter); y < std::llround(object.y + diameter); ++y) {
      for (std::int64_t x = std::llround(object.x - diameter); x < std::llround(object.x + diameter); ++x) {
        if (x < 0 || y < 0 || x >= shape.nx || y >= shape.ny) continue;
        scene[{x, y}] +=
            object.strength * object_at(object.kind, turn * std::complex<double>(x - object.x, y - object.y));
      }
    }
  }
  return scene;
}

inline Pixels template_of(int kind, double diameter, std::int64_t box) {
  const std::int64_t centre = box / 2;
  return scene_of({box, box}, {{double(centre), double(centre), kind}}, diameter);
}

/// Up to `count` objects of the first two kinds, whole and apart.
inline std::vector<Planted> scattered(Shape shape, double diameter, std::size_t count, int seed,
                                      double apart = 1.2) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) {
    return low + (high - low) * (random() / 4294967296.0);
  };
  std::vector<Planted> objects;
  for (int attempt = 0; attempt < 10000 && objects.size() < count; ++attempt) {
    const Planted next{between(0.6 * diameter, shape.nx - 0.6 * diameter),
                       between(0.6 * diameter, shape.ny - 0.6 * diameter), int(objects.size() % 2),
                       between(0, 360)};
    const auto is_near = [&](const Planted& other) {
      return std::hypot(other.x - next.x, other.y - next.y) < apart * diameter;
    };
    if (std::ranges::none_of(objects, is_near)) objects.push_back(next);
  }
  return objects;
}

/// The best pick within a distance of an object, or null.
inline const Pick* pick_near(const Matches& matches, const Planted& object, double distance) {
  const auto found = std::ranges::find_if(matches.picks, [&](const Pick& pick) {
    return std::hypot(pick.x - object.x, pick.y - object.y) <= distance;
  });
  return found == matches.picks.end() ? nullptr : &*found;
}

inline double found_share(const Matches& matches, const std::vector<Planted>& objects, double distance) {
  const auto is_found = [&](const Planted& object) {
    return pick_near(matches, object, distance) != nullptr;
  };
  return double(std::ranges::count_if(objects, is_found)) / double(objects.size());
}

inline double degrees_apart(double a, double b) { return std::abs(std::remainder(a - b, 360.0)); }

}  // namespace imgcache::test
