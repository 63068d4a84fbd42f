#pragma once

#include <functional>
#include <imgcache/processors/align.hpp>
#include <optional>
#include <span>
#include <vector>

#include "align/footprint_angles.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {

/// Aligns particles to references that have their box and pixel size: a grid of all poses at low resolution,
/// and then refinement of the promising ones.
class PoseSearch {
 public:
  /// Throws InvalidArgument if no reference is usable. The options' preprocessing and progress are not used.
  PoseSearch(Context& context, const Preprocessor& preprocessor, NoiseModel noise, Stack references,
             const AlignOptions& options);

  /// Of each reference.
  std::vector<Status> statuses() const;

  /// Gives `take` each particle's best references in turn, best first, or one entry with a failure.
  /// Each search is centred on the offset in the particle's terms, and the pose holds the whole shift.
  void run(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
           const Progress& progress, const std::function<void(std::span<const Alignment>)>& take);

 private:
  void prepare();
  void run_batches(const Stack& particles, std::span<const ParticleTerms> terms, std::int64_t top,
                   const Progress& progress, const std::function<void(std::span<const Alignment>)>& take,
                   std::int64_t& done);

  Context& context_;
  Preprocessor preprocessor_;
  NoiseModel noise_;
  Stack references_;
  AlignOptions options_;
  BudgetPlan budget_plan_;
  std::vector<ReferenceBlock> blocks_;
  std::vector<FootprintRings> footprints_;  ///< one for each block, with that method
  std::optional<SearchPlan> plan_;          ///< there when the blocks are whole
};

/// AlignOptions::max_shift, or its default.
std::int64_t shift_limit(const AlignOptions& options, Shape shape);

}  // namespace imgcache::detail
