#pragma once

#include "picks/saved_search.hpp"

// All ranks call these for the same images in the same order. Rank 0 gets the result, or throws the Error by
// which any rank failed, and all can then go on with the next image.

namespace imgcache::jobs {

/// An image that may have failed to open, which calling it then throws.
using PendingImage = std::function<MicrographImages::Opened()>;

/// Shares the parts of the search among the ranks, in rounds, after each of which rank 0 saves the progress.
/// Only that has `saved`.
std::optional<ImageResult> search_together(Run& run, MapSearch& search, const MicrographTask& task,
                                           const PendingImage& image, SavedSearch* saved, Log& log);

/// The rank whose turn an image is.
inline int rank_of(const MicrographTask& task, const Communicator& ranks) {
  return static_cast<int>(task.position % ranks.size());
}

/// Only that rank calls `work`, and the others go on meanwhile.
std::optional<ImageResult> work_in_turn(Run& run, const MicrographTask& task,
                                        const std::function<ImageResult()>& work);

}  // namespace imgcache::jobs
