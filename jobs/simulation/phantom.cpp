#include "simulation/phantom.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/angles.hpp"
#include "core/keyed_random.hpp"
#include "core/moments.hpp"

namespace imgcache::jobs {
namespace {

constexpr int blob_count = 64;

// As shares of the box.
constexpr double chain_radius = 0.3;
constexpr double chain_step = 0.09;
constexpr double least_sigma = 0.014;
constexpr double most_sigma = 0.032;
constexpr double signal_radius = 0.35;

/// A narrower blob would fall between the pixels of a small box.
constexpr double least_sigma_pixels = 0.8;
/// Further out, a Gaussian is below the rounding error of its peak.
constexpr double reach_sigmas = 5.7;

/// A Gaussian along one axis, at the pixels that it reaches.
struct Profile {
  std::int64_t first = 0;
  std::vector<float> values;

  void sample(std::int64_t box, double centre, double sigma, double height) {
    first = std::clamp<std::int64_t>(std::lround(centre - reach_sigmas * sigma), 0, box);
    const auto last = std::clamp<std::int64_t>(std::lround(centre + reach_sigmas * sigma) + 1, first, box);
    values.clear();
    for (std::int64_t pixel = first; pixel < last; ++pixel) {
      const double distance = (static_cast<double>(pixel) - centre) / sigma;
      values.push_back(static_cast<float>(height * std::exp(-distance * distance / 2)));
    }
  }
};

detail::Moments moments_of_signal(const std::vector<float>& image, std::int64_t box) {
  const std::int64_t centre = box / 2;
  detail::Moments moments;
  for (std::int64_t y = 0; y < box; ++y) {
    for (std::int64_t x = 0; x < box; ++x) {
      if (std::hypot(x - centre, y - centre) < signal_radius * static_cast<double>(box))
        moments.add(image[y * box + x]);
    }
  }
  return moments;
}

double rot_of_view(std::int64_t view) {
  const double golden_angle = 180 * (3 - std::sqrt(5.0));
  return static_cast<double>(view) * golden_angle;
}

double centre_pixel(std::int64_t box) {
  const std::int64_t centre = box / 2;
  return static_cast<double>(centre);
}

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

double Phantom::cos_tilt_of(std::int64_t view) const {
  return 1 - (static_cast<double>(view) + 0.5) / static_cast<double>(views_);
}

Orientation Phantom::direction(std::int64_t view) const {
  return {std::remainder(rot_of_view(view), 360), std::acos(cos_tilt_of(view)) * 180 / std::numbers::pi};
}

void Phantom::project(std::int64_t view, const Pose& pose, double scale, float* pixels) const {
  project_at(view, pose, scale, {centre_pixel(box_), centre_pixel(box_)}, box_, pixels);
}

void Phantom::project_at(std::int64_t view, const Pose& pose, double scale, Point centre, std::int64_t side,
                         float* pixels) const {
  const double cos_tilt = cos_tilt_of(view);
  const double sin_tilt = std::sqrt(1 - cos_tilt * cos_tilt);
  const auto turn = detail::cos_sin_degrees(rot_of_view(view));

  Profile across;
  Profile down;
  for (const Blob& blob : blobs_) {
    const Point in_view{(blob.x * turn.cos + blob.y * turn.sin) * cos_tilt - blob.z * sin_tilt,
                        blob.y * turn.cos - blob.x * turn.sin};
    const Point offset = source_of(pose, in_view);
    // All blobs have one density, so their projections are as high as they are wide.
    across.sample(side, centre.x + offset.x, blob.sigma, scale * blob.sigma);
    down.sample(side, centre.y + offset.y, blob.sigma, 1);
    for (std::int64_t y = down.first; const float weight : down.values) {
      float* row = pixels + side * y++ + across.first;
      for (const float value : across.values) *row++ += weight * value;
    }
  }
}

void Phantom::add_to_map(double scale, float* voxels) const {
  const double centre = centre_pixel(box_);
  Profile across;
  Profile down;
  Profile deep;
  for (const Blob& blob : blobs_) {
    across.sample(box_, centre + blob.x, blob.sigma, scale / std::sqrt(2 * std::numbers::pi));
    down.sample(box_, centre + blob.y, blob.sigma, 1);
    deep.sample(box_, centre + blob.z, blob.sigma, 1);
    for (std::int64_t z = deep.first; const float of_plane : deep.values) {
      float* plane = voxels + box_ * box_ * z++;
      for (std::int64_t y = down.first; const float of_row : down.values) {
        float* row = plane + box_ * y++ + across.first;
        for (const float value : across.values) *row++ += of_plane * of_row * value;
      }
    }
  }
}

double Phantom::unit_scale(detail::Workers& workers) const {
  std::vector<detail::Moments> views(views_);
  workers.parallel_for(views_, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t view = begin; view < end; ++view) {
      std::vector<float> image(box_ * box_);
      project(view, {}, 1, image.data());
      views[view] = moments_of_signal(image, box_);
    }
  });
  return 1 / std::sqrt(std::accumulate(views.begin(), views.end(), detail::Moments()).variance());
}

}  // namespace imgcache::jobs
