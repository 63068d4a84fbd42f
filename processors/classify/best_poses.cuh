#pragma once

#include "classify/posterior.cuh"
#include "common/vertex.hpp"

namespace imgcache::detail {

/// Finds the likeliest draw's angle, and then goes between the points of the grid.
template <class Number>
struct RefinePoses {
  SeriesReader<Number> reader;
  Likelihoods likelihoods;
  Coefficients<Number> coefficients;
  int stride;
  const DrawnPose* likeliest;
  LikeliestPose* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle, float* shared) const {
    const DrawnPose pose = likeliest[particle];
    const ShiftWindow& window = likelihoods.window;
    const int angles = reader.series.angles;
    const int terms = 2 * reader.series.orders;
    float* const sums = shared + terms;
    float* const neighbours = sums + angles;
    reader.sum(team, particle, pose, shared, sums);
    int best = 0;
    for (int angle = 1; angle < angles; ++angle) best = sums[angle] > sums[best] ? angle : best;

    const GridPoint centre = window.at(particle, pose.shift);
    for (int side = team.rank(); side < 4; side += team.members()) {
      const int step = side % 2 == 0 ? -stride : stride;
      const GridPoint wanted{centre.x + (side < 2 ? step : 0), centre.y + (side < 2 ? 0 : step)};
      float sum = std::numeric_limits<float>::quiet_NaN();  // which vertex() takes for no peak
      for (int shift = 0; shift < window.count && window.allows(wanted); ++shift) {
        if (const GridPoint at = window.at(particle, shift); at.x != wanted.x || at.y != wanted.y) continue;
        sum = window.log_prior(wanted) - window.log_prior(centre);
        for (int i = 0; i < terms; ++i)
          sum += reader.term(particle, shift, pose.of_template, i) * reader.by_angle[best * terms + i];
      }
      neighbours[side] = sum;
    }

    float power = 0;
    const BandTables& band = coefficients.band;
    for (int function = team.rank(); function < band.size; function += team.members()) {
      const int shell = band.functions[function].shell;
      const float weight = coefficients.weight(particle, shell);
      if (band.places[function] >= 0 && weight > 0)
        power += squared(coefficients.at(particle, pose.shift, band.places[function])) *
                 likelihoods.templates.trust[shell] / weight;
    }
    power = team.sum(power);
    if (team.rank() != 0) return;

    const float peak = sums[best];
    float height = peak;
    const auto climb = [&](float before, float after) {
      const float offset = vertex(before, peak, after);
      if (offset != 0) height += (after - before) * offset / 4;
      return offset;
    };
    const float turn = climb(sums[wrap(best - 1, angles)], sums[wrap(best + 1, angles)]);
    const Complex rest{climb(neighbours[0], neighbours[1]), climb(neighbours[2], neighbours[3])};
    const int classes = likelihoods.templates.classes;
    const float norms =
        std::sqrt(power * likelihoods.norms[particle * likelihoods.templates.count + pose.of_template]);
    to[particle] = {
        pose.of_template % classes,
        pose.of_template / classes,
        (static_cast<float>(best) + turn) / static_cast<float>(angles),
        Complex{static_cast<float>(centre.x), static_cast<float>(centre.y)} +
            rest * static_cast<float>(stride),
        pose.weight,
        norms > 0 ? std::min(std::max(height / likelihoods.sharpness / norms, -1.0F), 1.0F) : 0.0F};
  }
};

}  // namespace imgcache::detail
