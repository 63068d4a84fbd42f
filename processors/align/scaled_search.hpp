#pragma once

#include <map>
#include <vector>

#include "align/pose_search.hpp"

namespace imgcache::detail {

/// A PoseSearch for each pixel size among the particles. Poses are in each particle's own pixels.
class ScaledSearch {
 public:
  /// `magnifications` bring the references, of any box, to the preprocessor's pixel size: one for each.
  ScaledSearch(Context& context, const Preprocessor& preprocessor, NoiseModel noise, Stack references,
               std::vector<double> magnifications, AlignOptions options);

  /// These two are as PoseSearch's.
  std::vector<Status> statuses() const { return searches_.at(0).statuses(); }
  void run(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
           const Progress& progress, const std::function<void(std::span<const Alignment>)>& take);

  /// Whether any particle so far has needed references of its own pixel size.
  bool has_rescaled() const { return searches_.size() > 1; }

 private:
  PoseSearch& search_for(std::int64_t step);
  std::vector<std::vector<Alignment>> rank_mixed(const Stack& batch, std::span<const ParticleTerms> terms,
                                                 std::int64_t top, const Progress& progress);

  Context& context_;
  Preprocessor preprocessor_;
  NoiseModel noise_;
  Stack references_;
  std::vector<double> magnifications_;
  AlignOptions options_;
  std::map<std::int64_t, PoseSearch> searches_;  ///< by steps of pixel size from the first particle's
};

}  // namespace imgcache::detail
