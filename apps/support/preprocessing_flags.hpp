#pragma once

#include <imgcache/processors/preprocessing.hpp>
#include <vector>

#include "support/flags.hpp"
#include "support/input.hpp"
#include "tables/list_writer.hpp"

namespace imgcache::app {

/// What align and classify share.
class PreprocessingFlags {
 public:
  /// They write to this object.
  void add_to(std::vector<Flag>& flags);

  /// Throws UsageError for flags that contradict each other.
  void check_usage() const;
  /// With the diameter in pixels. Throws if a flag does not suit these particles.
  Preprocessing resolve(const Input& particles) const;
  detail::HeaderOverrides overrides() const { return {given_.pixel_size, given_.phase_flipped}; }

 private:
  Preprocessing given_;
  bool diameter_in_angstroms_ = false;
};

}  // namespace imgcache::app
