#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/pose.hpp>
#include <imgcache/core/shape.hpp>
#include <optional>

#include "core/keyed_random.hpp"
#include "core/workers.hpp"
#include "simulation/phantom.hpp"

namespace imgcache::app {

struct SimulationOptions {
  std::int64_t box = 80;
  std::int64_t views = 32;
  /// The references have variance 1 within 0.35 of the box from the centre, and the white noise 1 / snr.
  double snr = 1;
  /// Bounds a particle's offset from the box centre on each axis. Default: 0.075 of the box.
  std::optional<double> max_shift{};
  std::uint64_t seed = 1;
};

/// The reference that a particle shows, and the pose that maps it there.
struct Truth {
  std::int64_t reference = 0;
  Pose pose;
};

/// Whether the reference and the mirror are the true ones, the angle is within 5 degrees and the particle's
/// centre within 1.5 pixels.
bool is_right(const Truth& truth, std::int64_t reference, const Pose& pose);

/// Projections of a phantom, and endless noisy particles of them. A particle depends only on the options and
/// its index; the references do not depend on the seed.
class Simulation {
 public:
  /// `threads` of 0 is one for each core.
  explicit Simulation(const SimulationOptions& options, int threads = 0);

  Shape shape() const { return {options_.box, options_.box}; }
  /// In angstroms.
  double pixel_size() const;
  Truth truth(std::int64_t particle) const;

  /// Each writes `count` images, one after another.
  void draw_references(std::int64_t first, std::int64_t count, float* pixels) const;
  void draw_particles(std::int64_t first, std::int64_t count, float* pixels) const;

 private:
  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& visit) const;
  Truth draw_truth(detail::KeyedRandom& random) const;
  double signal_sigma() const;

  SimulationOptions options_;
  mutable detail::Workers workers_;
  Phantom phantom_;
  double scale_ = 1;
};

}  // namespace imgcache::app
