#pragma once

#include <imgcache/core/pose.hpp>
#include <imgcache/core/shape.hpp>
#include <imgcache/jobs/run.hpp>
#include <memory>

// Noisy particles with known poses, and movies of them, for tests and benchmarks.

namespace imgcache {

struct SimulationOptions {
  std::int64_t box = 80;    ///< pixels on each side, 8 or more
  std::int64_t views = 32;  ///< of the object; they are the references
  /// The references have variance 1 within 0.35 of the box from the centre, and the white noise 1 / snr.
  double snr = 1;
  /// Bounds a particle's offset from the box centre on each axis. Default: 0.075 of the box.
  std::optional<double> max_shift{};
  std::uint64_t seed = 1;
};

/// Projections of an object without symmetry, and any number of noisy particles of them. A particle depends
/// only on the options and its number; the references do not depend on the seed. Any thread may use it.
class Simulation {
 public:
  /// The reference that a particle shows, and the pose that maps it there.
  struct Truth {
    std::int64_t reference = 0;
    Pose pose;

    /// Whether a result has this reference and mirror, the angle to 5 degrees and the centre to 1.5 pixels.
    bool matches(std::int64_t found_reference, const Pose& found_pose) const;
  };

  /// `threads` of 0 is one for each core. Throws InvalidArgument for an option out of range.
  explicit Simulation(const SimulationOptions& options, int threads = 0);

  Shape shape() const;
  /// In angstroms.
  double pixel_size() const;
  Truth truth(std::int64_t particle) const;

  /// Each writes `count` images, one after another.
  void draw_references(std::int64_t first, std::int64_t count, float* pixels) const;
  void draw_particles(std::int64_t first, std::int64_t count, float* pixels) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// `imgcache simulate`. <imgcache/jobs/run.hpp> says what it throws.
struct SimulateJob {
  std::string folder{};  ///< gets particles.mrcs, references.mrcs and truth.csv
  std::int64_t count = 1000;
  SimulationOptions options{};
  /// Up to 200, in place of the particles: `count` and `max_shift` then have no use. The folder gets them
  /// with movies.star, references.mrcs, map.mrc, and the truth in molecules.csv and frames.csv.
  std::int64_t movies = 0;
  std::int64_t size = 768;  ///< pixels on each side of a movie
  std::int64_t frames = 8;  ///< which share 40 electrons a square angstrom
};
JobSummary run(const SimulateJob& job, const RunOptions& options = {});

}  // namespace imgcache
