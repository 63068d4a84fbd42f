#include "classify/quality.hpp"

#include <algorithm>
#include <cmath>
#include "classify/knob.hpp"
#include "classify/class_averages.hpp"

namespace imgcache::detail {

std::vector<ClassShape> shapes_of(const ClassViews& views) {
  const int side = views.sums.basis().side();
  const std::int64_t area = std::int64_t{side} * side;
  std::vector<ClassShape> shapes(views.sums.classes());
  double skew = 0;
  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) {
    double squares = 0;
    double cubes = 0;
    for (const double value : std::span(views.pixels).subspan(c * area, area)) {
      squares += value * value;
      cubes += value * value * value;
    }
    if (squares > 0) skew += views.sums.count(c) * cubes / std::pow(squares, 1.5);
  }
  const float sign = skew < 0 ? -1 : 1;

  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) {
    const auto pixels = std::span(views.pixels).subspan(c * area, area);
    const float peak = sign * (sign < 0 ? std::ranges::min(pixels) : std::ranges::max(pixels));
    if (!(peak > 0)) continue;
    ClassShape& shape = shapes[c];
    Complex moment{0, 0};
    double squares = 0;
    std::vector<std::pair<double, double>> distances;
    for (int i = 0; i < area; ++i) {
      constexpr float solvent = 0.1F;
      const float mass = sign * pixels[i];
      if (mass < solvent * peak) continue;
      const GridPoint point{i % side - side / 2, i / side - side / 2};
      const Complex at{static_cast<float>(point.x), static_cast<float>(point.y)};
      shape.mass += mass;
      shape.power += mass * mass;
      moment = moment + at * mass;
      squares += mass * squared(at);
      distances.emplace_back(std::sqrt(squared(at)), mass * mass);
    }
    shape.centre = moment * static_cast<float>(1 / shape.mass);
    shape.gyration = std::sqrt(std::max(squares / shape.mass - squared(shape.centre), 0.0));
    shape.extent = weighted_quantile(distances, 0.98);
  }
  return shapes;
}

std::optional<double> molecule_reach(const ClassViews& views) {
  const auto ratings = rate_classes(views, nullptr);
  std::vector<std::pair<double, double>> extents;
  for (std::int64_t c = 0; const ClassShape& shape : shapes_of(views)) {
    extents.emplace_back(shape.extent, views.sums.count(c) * ratings[c].quality);
    ++c;
  }
  return knob("REACH", 1.4) * weighted_quantile(extents, 0.75);
}

std::vector<ClassRating> rate_classes(const ClassViews& views, const WeightedSums* held_out) {
  const auto shapes = shapes_of(views);
  std::vector<std::pair<double,double>> powers;
  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) powers.emplace_back(shapes[c].power, views.sums.count(c));
  const double usual = weighted_quantile(powers, 0.6);
  std::vector<ClassRating> ratings;
  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) {
    const double q = usual > 0 && shapes[c].power > 0 ? std::exp(-std::pow(std::log(shapes[c].power / usual), 2)) : 0;
    ratings.push_back({q, q > 0.5 && (!held_out || significance_of(*held_out, c) > 5)});
  }
  return ratings;
}

std::int64_t spare_classes(std::int64_t classes) { return static_cast<std::int64_t>(static_cast<double>(classes) * knob("SPARE", 0)); }

}  // namespace imgcache::detail
