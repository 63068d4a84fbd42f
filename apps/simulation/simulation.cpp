#include "simulation/simulation.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <vector>

#include "core/angles.hpp"

namespace imgcache::app {
namespace {

// As shares of the box.
constexpr double signal_radius = 0.35;
constexpr double default_max_shift = 0.075;

constexpr double box_angstroms = 320;

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
};

Moments moments_of_signal(const std::vector<float>& image, std::int64_t box) {
  const std::int64_t centre = box / 2;
  Moments moments;
  for (std::int64_t y = 0; y < box; ++y) {
    for (std::int64_t x = 0; x < box; ++x) {
      if (std::hypot(x - centre, y - centre) >= signal_radius * static_cast<double>(box)) continue;
      const double value = image[y * box + x];
      moments = {moments.count + 1, moments.sum + value, moments.squares + value * value};
    }
  }
  return moments;
}

}  // namespace

bool is_right(const Truth& truth, std::int64_t reference, const Pose& pose) {
  const Point true_centre = source_of(truth.pose, {});
  const Point centre = source_of(pose, {});
  return reference == truth.reference && pose.mirror == truth.pose.mirror &&
         std::abs(std::remainder(pose.alpha - truth.pose.alpha, 360)) <= 5 &&
         std::hypot(centre.x - true_centre.x, centre.y - true_centre.y) <= 1.5;
}

Simulation::Simulation(const SimulationOptions& options, int threads)
    : options_(options), workers_(threads), phantom_(options.box, options.views) {
  scale_ = 1 / signal_sigma();
}

double Simulation::pixel_size() const { return box_angstroms / static_cast<double>(options_.box); }

Truth Simulation::truth(std::int64_t particle) const {
  detail::KeyedRandom random(options_.seed, particle);
  return draw_truth(random);
}

void Simulation::draw_references(std::int64_t first, std::int64_t count, float* pixels) const {
  for_each(count, [&](std::int64_t position) {
    float* image = pixels + position * shape().size();
    std::fill_n(image, shape().size(), 0.0F);
    phantom_.project(first + position, {}, scale_, image);
  });
}

void Simulation::draw_particles(std::int64_t first, std::int64_t count, float* pixels) const {
  for_each(count, [&](std::int64_t position) {
    detail::KeyedRandom random(options_.seed, first + position);
    const Truth truth = draw_truth(random);
    // Boost's ziggurat is several times as fast as the standard library's distribution.
    boost::random::normal_distribution<double> noise(0, 1 / std::sqrt(options_.snr));
    float* image = pixels + position * shape().size();
    std::generate_n(image, shape().size(), [&] { return static_cast<float>(noise(random)); });
    phantom_.project(truth.reference, truth.pose, scale_, image);
  });
}

void Simulation::for_each(std::int64_t count, const std::function<void(std::int64_t)>& visit) const {
  workers_.parallel_for(count, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t position = begin; position < end; ++position) visit(position);
  });
}

Truth Simulation::draw_truth(detail::KeyedRandom& random) const {
  const double limit = options_.max_shift.value_or(default_max_shift * static_cast<double>(options_.box));
  const auto reference = static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(options_.views));
  const bool mirror = random() % 2 == 1;
  const double alpha = random.uniform(0, 360);
  const Point offset{random.uniform(-limit, limit), random.uniform(-limit, limit)};
  const auto [cos, sin] = detail::cos_sin_degrees(alpha);
  return {reference, {alpha, -(cos * offset.x + sin * offset.y), sin * offset.x - cos * offset.y, mirror}};
}

double Simulation::signal_sigma() const {
  std::vector<Moments> views(options_.views);
  for_each(options_.views, [&](std::int64_t view) {
    std::vector<float> image(shape().size());
    phantom_.project(view, {}, 1, image.data());
    views[view] = moments_of_signal(image, options_.box);
  });
  Moments all;
  for (const Moments& view : views)
    all = {all.count + view.count, all.sum + view.sum, all.squares + view.squares};
  const double mean = all.sum / all.count;
  return std::sqrt(all.squares / all.count - mean * mean);
}

}  // namespace imgcache::app
