#pragma once

#include <imgcache/processors/align.hpp>
#include <span>
#include <string>
#include <vector>

#include "core/packing.hpp"
#include "run/run.hpp"

namespace imgcache::jobs {

/// A pipe or a device, which has no checkpoint.
bool is_stream(const std::string& output);
std::string checkpoint_beside(const std::string& output);

/// A particle's best references, best first, or one entry with a failure.
using Ranking = std::vector<Alignment>;

void put_ranking(detail::Packer& packer, const Ranking& ranking);
Ranking take_ranking(detail::Unpacker& unpacker);

/// The rankings that `align` has found so far, of the first particles.
class SavedAlignments {
 public:
  /// Every rank makes one, and gets what rank 0 resumes. An output that is no file, such as
  /// a pipe, has no checkpoint.
  SavedAlignments(Run& run, const std::string& output, const Input& input, Settings settings);

  /// How many were resumed.
  std::int64_t size() const { return std::ssize(starts_) - 1; }
  /// The packed rankings of those particles in this range that were resumed.
  std::string_view between(std::int64_t first, std::int64_t last) const;

  /// Rank 0 gives all packed rankings, in order.
  void save(std::int64_t position, std::int64_t count, std::string_view rankings);

 private:
  Checkpoint* checkpoint_ = nullptr;
  std::int64_t particles_;
  std::string rankings_;
  std::vector<std::size_t> starts_ = {0};
};

}  // namespace imgcache::jobs
