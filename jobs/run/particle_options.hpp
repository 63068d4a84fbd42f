#pragma once

#include <imgcache/processors/preprocessing.hpp>
#include <optional>

#include "resume/job_identity.hpp"
#include "run/input.hpp"
#include "tables/list_writer.hpp"

namespace imgcache::jobs {

/// How align and classify take their particles.
struct ParticleOptions {
  template <class Job>
  explicit ParticleOptions(const Job& job)
      : given(job.options.preprocessing), diameter_angstroms(job.diameter_angstroms) {}

  Preprocessing given;
  std::optional<double> diameter_angstroms;

  /// Throws UsageError for options that contradict each other.
  void check_usage() const;
  /// With the diameter in pixels. Throws FileError if an option does not suit these particles.
  Preprocessing resolve(const Input& particles) const;
  void add_to(Settings& settings) const;
  detail::HeaderOverrides overrides() const { return {given.pixel_size, given.phase_flipped}; }
};

}  // namespace imgcache::jobs
