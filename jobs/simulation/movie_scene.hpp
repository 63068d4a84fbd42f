#pragma once

#include <cstdint>
#include <imgcache/core/ctf.hpp>
#include <imgcache/jobs/simulation.hpp>
#include <imgcache/processors/shift.hpp>
#include <vector>

#include "simulation/phantom.hpp"

namespace imgcache::jobs {

/// What one simulated movie shows. It depends only on the options and the movie's number.
struct MovieScene {
  struct Molecule {
    Point centre;  ///< in the first frame's pixels, from 0
    std::int64_t reference = 0;
    double alpha = 0;  ///< turns it onto its reference
  };

  MovieScene(const SimulateJob& job, std::int64_t movie);

  std::vector<Molecule> molecules;
  Ctf ctf;
  std::vector<Shift> drift;  ///< of each frame from the first
  /// For the ice and the electrons.
  std::uint64_t seed = 0;
};

}  // namespace imgcache::jobs
