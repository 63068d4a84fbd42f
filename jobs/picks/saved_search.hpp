#pragma once

#include <imgcache/processors/map_search.hpp>

#include "picks/image_picks.hpp"

namespace imgcache::jobs {

/// How far the search of one image has come.
struct SearchProgress {
  std::int64_t done = 0;  ///< its first parts
  SearchTally tally{};
};

/// The checkpoint of a search with a map, on rank 0. It gains a record for each finished image. The image in
/// hand is in a second file beside it, as its tally is large and is replaced again and again.
class SavedSearch {
 public:
  /// An input's name, and what tells whether it has changed.
  using Inputs = std::vector<std::pair<std::string, std::string>>;

  /// Throws FileError if it is to resume another job.
  SavedSearch(Run& run, const std::string& output, const Settings& settings, const Inputs& inputs);

  /// Each gives what was resumed once. `plan` tells how the search is cut into parts.
  std::optional<ImageResult> take_result(const MicrographTask& task);
  SearchProgress take_progress(const MicrographTask& task, const std::string& plan);
  std::int64_t results_taken() const { return results_taken_; }

  void save(const MicrographTask& task, const std::string& plan, const SearchProgress& progress);
  void save(const MicrographTask& task, const ImageResult& result);
  /// Once no image is in hand.
  void drop_progress();

 private:
  void load(Run& run, const Inputs& inputs);
  void begin();

  Checkpoint* results_file_ = nullptr;  ///< null if the output is a stream
  std::optional<Checkpoint> progress_file_;
  std::string first_record_;                    ///< empty once it is in the file
  std::map<std::string, std::string> results_;  ///< by fingerprint
  std::string progress_;
  std::int64_t results_taken_ = 0;
};

}  // namespace imgcache::jobs
