#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/project.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache project`.
struct ProjectJob {
  static constexpr double default_step = 15;

  std::string map{};
  /// The stack or its STAR file. The other is written beside it, as .star or .mrcs.
  std::string output{};
  std::optional<double> step{};  ///< degrees between even directions
  std::string symmetry{};        ///< as for even_directions(); default: C1
  /// In place of those two: a table with RELION's angles, and any origins.
  std::string angles{};
  std::optional<double> pixel_size{};  ///< angstroms, in place of what the map states
};
JobSummary run(const ProjectJob& job, const RunOptions& options = {});

}  // namespace imgcache
