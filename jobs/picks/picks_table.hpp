#pragma once

#include "picks/image_picks.hpp"

namespace imgcache::jobs {

/// What a table of picks is written from.
struct PickedImages {
  const MicrographList& list;
  std::int64_t first = 0;  ///< the place in the list of results[0]
  MicrographJob::Results results;
  const detail::Reader* templates = nullptr;  ///< null for blobs
};

/// Refuses now what would keep the table from being written at the end.
void check_picks_table(const std::string& path, std::span<const MicrographTask> tasks,
                       const OpenOptions& open);

/// Writes one image's rows after another, in the format of the output's extension.
void write_picks_table(const PickedImages& picked, detail::TextOutput& output);

}  // namespace imgcache::jobs
