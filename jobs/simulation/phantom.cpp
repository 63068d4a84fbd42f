#include "simulation/phantom.hpp"

#include <algorithm>
#include <cmath>

#include "core/angles.hpp"
#include "core/keyed_random.hpp"

namespace imgcache::jobs {
namespace {

constexpr int blob_count = 64;

// As shares of the box.
constexpr double chain_radius = 0.3;
constexpr double chain_step = 0.09;
constexpr double least_sigma = 0.014;
constexpr double most_sigma = 0.032;

/// A narrower blob would fall between the pixels of a small box.
constexpr double least_sigma_pixels = 0.8;
/// Further out, a Gaussian is below the rounding error of its peak.
constexpr double reach_sigmas = 5.7;

/// A Gaussian along one axis, at the pixels that it reaches.
struct Profile {
  std::int64_t first = 0;
  std::vector<float> values;

  void sample(std::int64_t box, double position, double sigma, double height) {
    const std::int64_t centre_pixel = box / 2;
    const double centre = static_cast<double>(centre_pixel) + position;
    first = std::clamp<std::int64_t>(std::lround(centre - reach_sigmas * sigma), 0, box);
    const auto last = std::clamp<std::int64_t>(std::lround(centre + reach_sigmas * sigma) + 1, first, box);
    values.clear();
    for (std::int64_t pixel = first; pixel < last; ++pixel) {
      const double distance = (static_cast<double>(pixel) - centre) / sigma;
      values.push_back(static_cast<float>(height * std::exp(-distance * distance / 2)));
    }
  }
};

}  // namespace

Point source_of(const Pose& pose, Point target) {
  const auto [cos, sin] = detail::cos_sin_degrees(pose.alpha);
  const double x = (pose.mirror ? -target.x : target.x) - pose.tx;
  const double y = target.y - pose.ty;
  return {cos * x - sin * y, sin * x + cos * y};
}

Phantom::Phantom(std::int64_t box, std::int64_t views) : box_(box), views_(views) {
  const auto size = static_cast<double>(box);
  detail::KeyedRandom random(0, 0);
  Blob end{};
  while (blobs_.size() < blob_count) {
    const double up = random.uniform(-1, 1);
    const auto [cos, sin] = detail::cos_sin_degrees(random.uniform(0, 360));
    const double step = chain_step * size;
    const double across = step * std::sqrt(1 - up * up);
    const Blob next{end.x + across * cos, end.y + across * sin, end.z + step * up,
                    std::max(size * random.uniform(least_sigma, most_sigma), least_sigma_pixels)};
    if (std::hypot(next.x, next.y, next.z) > chain_radius * size) continue;
    blobs_.push_back(next);
    end = next;
  }
}

void Phantom::project(std::int64_t view, const Pose& pose, double scale, float* pixels) const {
  const double golden_angle = 180 * (3 - std::sqrt(5.0));
  const double cos_tilt = 1 - (static_cast<double>(view) + 0.5) / static_cast<double>(views_);
  const double sin_tilt = std::sqrt(1 - cos_tilt * cos_tilt);
  const auto turn = detail::cos_sin_degrees(static_cast<double>(view) * golden_angle);

  Profile across;
  Profile down;
  for (const Blob& blob : blobs_) {
    const Point in_view{(blob.x * turn.cos + blob.y * turn.sin) * cos_tilt - blob.z * sin_tilt,
                        blob.y * turn.cos - blob.x * turn.sin};
    const Point centre = source_of(pose, in_view);
    // All blobs have one density, so their projections are as high as they are wide.
    across.sample(box_, centre.x, blob.sigma, scale * blob.sigma);
    down.sample(box_, centre.y, blob.sigma, 1);
    for (std::int64_t y = down.first; const float weight : down.values) {
      float* row = pixels + box_ * y++ + across.first;
      for (const float value : across.values) *row++ += weight * value;
    }
  }
}

}  // namespace imgcache::jobs
