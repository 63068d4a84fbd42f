#pragma once

#include <imgcache/jobs/simulation.hpp>

#include "run/run.hpp"

namespace imgcache::jobs {

/// Writes the job's movies, with their STAR file, the truth and the object's map.
void write_movie_set(const SimulateJob& job, const Simulation& simulation, Run& run);

}  // namespace imgcache::jobs
