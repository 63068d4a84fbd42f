#pragma once

#include <imgcache/jobs/match.hpp>

#include "io/open_stack.hpp"
#include "run/settings.hpp"

// From a job's options to the processors'.

namespace imgcache::jobs {

/// Throws UsageError for options that contradict each other, or that mean nothing for these templates, which
/// it opens. There are none for blobs.
std::optional<detail::OpenFile> open_templates(const MatchJob& job, const RunOptions& options);

inline bool is_map(const std::optional<detail::OpenFile>& templates) {
  return templates && templates->reader().info().shape.nz > 1;
}

/// Those that shape the picks.
Settings match_settings(const MatchJob& job, const RunOptions& options);

/// `first` is the sample's first image, and `name` its name. Throws FileError if a length needs a pixel size
/// that it lacks.
PickOptions pick_options(const MatchJob& job, const Image& first, const std::string& name);
MapSearchOptions search_options(const MatchJob& job, const PickOptions& common);

}  // namespace imgcache::jobs
