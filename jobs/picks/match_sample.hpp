#pragma once

#include "micrographs/micrograph_images.hpp"
#include "micrographs/micrograph_pass.hpp"

namespace imgcache::jobs {

/// The few images from which every device finds the same contrast and threshold.
struct MatchSample {
  /// Reads them, and takes a neighbour in place of one that is of no use. `entries` tell the items apart.
  /// An `earlier` sample is kept while it is as large as a new one and its images are unchanged, so that more
  /// images do not outdate all results. Throws the first image's error if none can be read.
  static MatchSample choose(const std::vector<Micrograph>& items, const std::vector<JournalEntry>& entries,
                            MicrographImages& images, const JournalEntry* earlier);

  std::vector<Micrograph> sources;
  JournalEntry entry;  ///< for the journal; its fingerprint covers the images

  /// It is kept in the entry, for a run that finds nothing left to search.
  bool contrast_is_assumed() const { return entry.values.size() > 1; }
  void set_contrast_is_assumed(bool assumed) { entry.values.resize(assumed ? 2 : 1); }
};

}  // namespace imgcache::jobs
