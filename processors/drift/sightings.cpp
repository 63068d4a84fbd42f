#include "drift/sightings.hpp"

#include <algorithm>
#include <imgcache/image/arithmetic.hpp>

namespace imgcache::detail {

Series::Series(Context& context, const Stack& reduced, double& unit, bool foreign) : frames{reduced, {}} {
  const auto levels = statistics(context, reduced);
  std::vector<double> sigmas;
  for (const Statistics& own : levels) {
    const Status status = !std::isfinite(own.sigma)    ? Status::not_finite
                          : own.minimum == own.maximum ? Status::blank
                                                       : Status::no_match;
    sightings.push_back({.status = status});
    if (sightings.back().usable() && !(foreign && sightings.size() == 1 && levels.size() > 1))
      sigmas.push_back(own.sigma);
  }
  // The upper half, as any number of frames may be dark.
  const double lower = middle_value(sigmas);
  std::erase_if(sigmas, [&](double sigma) { return sigma < lower; });
  const double usual = middle_value(sigmas);
  if (unit == 0 && usual > 0) unit = 1 / usual;

  const auto remoteness = [&](std::int64_t i) {
    const bool is_usual =
        sightings[i].usable() && levels[i].sigma > 0.7 * usual && levels[i].sigma < 2 * usual;
    return std::abs(2 * i - size()) + (is_usual ? 0 : sightings[i].usable() ? 2 : 4) * size();
  };
  for (std::int64_t i = 0; i < size(); ++i) {
    const double excess = levels[i].sigma / usual;
    const double scale = unit / (foreign && i == 0 ? excess : std::max(excess / 2, 1.0));
    frames.scales.push_back(sightings[i].usable() ? static_cast<float>(scale) : 0);
    if (remoteness(i) < remoteness(typical)) typical = i;
  }
  if (foreign) typical = 0;
}

void Series::keep_first(std::int64_t count) {
  frames = frames.slice(0, count);
  sightings.resize(count);
}

double middle_value(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

template <class Get>
static double median_of_found(const Sightings& sightings, Get get) {
  std::vector<double> values;
  for (const Sighting& own : sightings) {
    if (own.found()) values.push_back(get(own));
  }
  return middle_value(std::move(values));
}

std::int64_t count_found(const Sightings& sightings) {
  return std::ranges::count_if(sightings, &Sighting::found);
}

double median_significance(const Sightings& sightings) {
  return median_of_found(sightings, [](const Sighting& own) { return own.significance; });
}

Point median_position(const Sightings& sightings) {
  Point median{};
  for (int axis = 0; axis < 3; ++axis)
    median[axis] = median_of_found(sightings, [&](const Sighting& own) { return own.at[axis]; });
  return median;
}

std::array<Point, 2> position_range(std::span<const Sighting> sightings) {
  const auto first = std::ranges::find_if(sightings, &Sighting::found);
  if (first == sightings.end()) return {};
  auto [low, high] = std::array{first->at, first->at};
  for (const Sighting& own : sightings) {
    for (int axis = 0; axis < 3 && own.found(); ++axis) {
      low[axis] = std::min(low[axis], own.at[axis]);
      high[axis] = std::max(high[axis], own.at[axis]);
    }
  }
  return {low, high};
}

std::vector<Point> positions_of(const Sightings& sightings) {
  std::vector<Point> positions(sightings.size());
  std::ranges::transform(sightings, positions.begin(), &Sighting::at);
  return positions;
}

void fill_gaps(Sightings& sightings, const Point& otherwise) {
  const auto end = sightings.end();
  for (auto gap = sightings.begin(); (gap = std::ranges::find_if_not(gap, end, &Sighting::found)) != end;) {
    const auto next = std::ranges::find_if(gap, end, &Sighting::found);
    const Point before = gap != sightings.begin() ? gap[-1].at : next != end ? next->at : otherwise;
    const Point step =
        next != end ? (next->at - before) * (1 / static_cast<double>(next - gap + 1)) : Point{};
    for (double steps = 1; gap != next; ++gap, ++steps) gap->at = before + step * steps;
  }
}

double separation(const Point& a, const Point& b, Shape unit) {
  double most = 0;
  for (int axis = 0; axis < 3; ++axis)
    most = std::max(most, std::abs(a[axis] - b[axis]) / static_cast<double>(side_of(unit, axis)));
  return most;
}

Point operator+(const Point& a, const Point& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
Point operator-(const Point& a, const Point& b) { return a + b * -1; }
Point operator*(const Point& a, double factor) { return {a[0] * factor, a[1] * factor, a[2] * factor}; }

}  // namespace imgcache::detail
