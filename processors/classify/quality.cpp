#include "classify/quality.hpp"

#include <algorithm>
#include <cmath>

#include "common/turns.hpp"

namespace imgcache::detail {
namespace {

constexpr double beyond_all = 100;

double snr_of(const WeightedSums& sums, std::int64_t c) {
  double snr = 0;
  for (int shell = 0; shell < sums.basis().shells; ++shell) snr += sums.snr(c, shell);
  return std::max(snr, 0.0);
}

double round_snr_of(const WeightedSums& sums, std::int64_t c) {
  double snr = 0;
  for (int function = 0; const auto& [order, shell] : sums.basis().functions) {
    if (const double weight = sums.at(c, SumLayout::weight, shell); order == 0 && weight > 0)
      snr += (squared(sums.term(c, function)) - sums.at(c, SumLayout::term_power, function)) / weight /
             sums.count(c);
    ++function;
  }
  return snr;
}

/// A molecule's pixels lie far to one side of the solvent's.
float sign_of_molecules(const WeightedSums& sums, const std::vector<float>& pixels) {
  const std::int64_t area = std::ssize(pixels) / sums.classes();
  double skew = 0;
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    double squares = 0;
    double cubes = 0;
    for (const double value : std::span(pixels).subspan(c * area, area)) {
      squares += value * value;
      cubes += value * value * value;
    }
    if (squares > 0)
      skew += sums.count(c) * std::sqrt(snr_of(sums, c) + 0.01) * cubes / std::pow(squares, 1.5);
  }
  return skew < 0 ? -1 : 1;
}

void measure(ClassShape& shape, std::span<const float> pixels, const DiscBasis& basis, float sign) {
  constexpr float solvent = 0.1F;  // as a share of the peak
  const float least = solvent * sign * (sign < 0 ? std::ranges::min(pixels) : std::ranges::max(pixels));
  if (!(least > 0)) return;
  const int side = basis.side();
  std::vector<std::pair<double, double>> distances;
  for (int i = 0; i < side * side; ++i) {
    const float mass = sign * pixels[i];
    if (mass < -3 * least) shape.hollows -= mass;
    if (mass < least) continue;
    const GridPoint point{i % side - side / 2, i / side - side / 2};
    const Complex at = Complex{static_cast<float>(point.x), static_cast<float>(point.y)} *
                       static_cast<float>(0.5 / basis.radius);
    shape.mass += mass;
    shape.density += mass * mass;
    shape.centre = shape.centre + at * mass;
    distances.emplace_back(std::sqrt(squared(at)), mass * mass);
  }
  shape.density /= shape.mass;
  shape.hollows = std::min(shape.hollows / shape.mass, 1.0);
  shape.centre = shape.centre * static_cast<float>(1 / shape.mass);
  shape.extent = weighted_quantile(distances, 0.98);
}

double off_centre(const ClassShape& shape) { return std::sqrt(squared(shape.centre)); }

/// Empty ice may be the majority, so a particle counts for more the more there is to see in it.
double vote_of(const ClassShape& shape) {
  return shape.size * std::sqrt(shape.snr + 0.01) / (1 + std::pow(off_centre(shape) / 0.1, 2));
}

/// The middle of the densest cluster of votes.
ClassShape commonest_of(const std::vector<ClassShape>& shapes) {
  const auto support = [&](const ClassShape& middle, const ClassShape& each) {
    return vote_of(each) * std::exp(-2 * std::pow(distance_between(middle, each), 2));
  };
  const ClassShape* densest = &shapes.front();
  double most = 0;
  for (const ClassShape& candidate : shapes) {
    double sum = 0;
    for (const ClassShape& each : shapes) sum += support(candidate, each);
    if (sum > most) std::tie(densest, most) = std::pair(&candidate, sum);
  }
  if (most == 0) return {};
  const auto mean_of = [&](auto value) {
    double sum = 0;
    for (const ClassShape& each : shapes) sum += support(*densest, each) / most * std::invoke(value, each);
    return sum;
  };
  return {.mass = mean_of(&ClassShape::mass),
          .density = mean_of(&ClassShape::density),
          .hollows = mean_of(&ClassShape::hollows),
          .centre = {static_cast<float>(mean_of(off_centre)), 0}};
}

}  // namespace

double distance_between(const ClassShape& first, const ClassShape& second) {
  if (first.mass <= 0 || second.mass <= 0) return beyond_all;
  // The CTF hides some of a broad view's mass, and a long molecule is denser from its end.
  return std::hypot(
      std::log(first.mass / second.mass) / std::log(1.6),
      std::log(first.density / second.density) / std::log(1.55),
      std::hypot((off_centre(first) - off_centre(second)) / 0.05, (first.hollows - second.hollows) / 0.25));
}

std::vector<ClassShape> shapes_of(const WeightedSums& sums, const std::vector<float>& pixels) {
  const std::int64_t area = std::ssize(pixels) / sums.classes();
  const float sign = sign_of_molecules(sums, pixels);
  std::vector<ClassShape> shapes(sums.classes());
  for (std::int64_t c = 0; c < sums.classes(); ++c) {
    shapes[c] = {.size = sums.count(c), .snr = snr_of(sums, c), .round_snr = round_snr_of(sums, c)};
    measure(shapes[c], std::span(pixels).subspan(c * area, area), sums.basis(), sign);
  }
  const ClassShape commonest = commonest_of(shapes);
  for (ClassShape& shape : shapes) {
    ClassShape centred = shape;
    centred.centre = commonest.centre;
    shape.distance = distance_between(shape, commonest);
    shape.centred_distance = distance_between(centred, commonest);
  }
  return shapes;
}

std::optional<double> fitting_diameter(const std::vector<ClassShape>& shapes) {
  constexpr double least_snr = 3;
  std::vector<std::pair<double, double>> extents;
  for (const ClassShape& shape : shapes) {
    if (shape.is_typical() && shape.snr > least_snr) extents.emplace_back(shape.extent, vote_of(shape));
  }
  if (extents.empty()) return std::nullopt;
  // A molecule's tips are too faint to count in its extent, and the functions fade out towards the rim.
  constexpr double room = 1.5;
  return 2 * room * weighted_quantile(extents, 0.75);
}

}  // namespace imgcache::detail
