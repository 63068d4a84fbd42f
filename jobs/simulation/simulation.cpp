#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <functional>
#include <imgcache/jobs/simulation.hpp>

#include "core/angles.hpp"
#include "core/keyed_random.hpp"
#include "core/workers.hpp"
#include "simulation/phantom.hpp"

namespace imgcache {
namespace {

/// As a share of the box.
constexpr double default_max_shift = 0.075;

constexpr double box_angstroms = 320;

}  // namespace

struct Simulation::State {
  State(const SimulationOptions& given, int threads)
      : options(given),
        workers(threads),
        phantom(given.box, given.views),
        scale(phantom.unit_scale(workers)) {}

  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& visit) {
    workers.parallel_for(count, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t position = begin; position < end; ++position) visit(position);
    });
  }

  Truth draw_truth(detail::KeyedRandom& random) const {
    const double limit = options.max_shift.value_or(default_max_shift * static_cast<double>(options.box));
    const auto reference = static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(options.views));
    const bool mirror = random() % 2 == 1;
    const double alpha = random.uniform(0, 360);
    const jobs::Point offset{random.uniform(-limit, limit), random.uniform(-limit, limit)};
    const auto [cos, sin] = detail::cos_sin_degrees(alpha);
    return {reference, {alpha, -(cos * offset.x + sin * offset.y), sin * offset.x - cos * offset.y, mirror}};
  }

  SimulationOptions options;
  detail::Workers workers;
  jobs::Phantom phantom;
  double scale;
};

bool Simulation::Truth::matches(std::int64_t found_reference, const Pose& found_pose) const {
  const jobs::Point true_centre = jobs::source_of(pose, {});
  const jobs::Point centre = jobs::source_of(found_pose, {});
  return found_reference == reference && found_pose.mirror == pose.mirror &&
         std::abs(std::remainder(found_pose.alpha - pose.alpha, 360)) <= 5 &&
         std::hypot(centre.x - true_centre.x, centre.y - true_centre.y) <= 1.5;
}

Simulation::Simulation(const SimulationOptions& options, int threads) {
  if (options.box < 8 || options.views < 1 || !(options.snr > 0) || !(options.max_shift.value_or(0) >= 0)) {
    throw InvalidArgument(
        "a simulation needs a box of 8 or more, a view, a positive snr, and a max_shift of 0 or more");
  }
  state_ = std::make_shared<State>(options, threads);
}

Shape Simulation::shape() const { return {state_->options.box, state_->options.box}; }

double Simulation::pixel_size() const { return box_angstroms / static_cast<double>(state_->options.box); }

Simulation::Truth Simulation::truth(std::int64_t particle) const {
  detail::KeyedRandom random(state_->options.seed, particle);
  return state_->draw_truth(random);
}

void Simulation::draw_references(std::int64_t first, std::int64_t count, float* pixels) const {
  state_->for_each(count, [&](std::int64_t position) {
    float* image = pixels + position * shape().size();
    std::fill_n(image, shape().size(), 0.0F);
    state_->phantom.project(first + position, {}, state_->scale, image);
  });
}

void Simulation::draw_particles(std::int64_t first, std::int64_t count, float* pixels) const {
  state_->for_each(count, [&](std::int64_t position) {
    detail::KeyedRandom random(state_->options.seed, first + position);
    const Truth truth = state_->draw_truth(random);
    // Boost's ziggurat is several times as fast as the standard library's distribution.
    boost::random::normal_distribution<double> noise(0, 1 / std::sqrt(state_->options.snr));
    float* image = pixels + position * shape().size();
    std::generate_n(image, shape().size(), [&] { return static_cast<float>(noise(random)); });
    state_->phantom.project(truth.reference, truth.pose, state_->scale, image);
  });
}

}  // namespace imgcache
