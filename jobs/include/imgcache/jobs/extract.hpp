#pragma once

#include <imgcache/io/stack_file.hpp>
#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/extract.hpp>
#include <imgcache/tables/table.hpp>

// Boxes that are cut from micrographs at a table's picks. docs/extraction.md lists the tables that are read.
// <imgcache/jobs/run.hpp> says what all of these throw.

namespace imgcache {

/// `imgcache extract`. RunOptions::boxes says how the boxes are cut, as it does for every other job.
struct ExtractJob {
  std::vector<std::string> picks{};  ///< several act as one
  /// The stack or its STAR file. The other is written beside it, as .star or .mrcs.
  std::string output{};
};
JobSummary run(const ExtractJob& job, const RunOptions& options = {});

/// Opens tables of picks as one file, with a box for each row. Its stack() has the pixels that `extract`
/// writes: they are cut on the cache's device when they are needed, and again if they were evicted. `options`
/// are for the micrographs. Any thread may call these.
StackFile open_picks(const std::vector<std::string>& paths, const BoxOptions& boxes,
                     const OpenOptions& options = {});
StackFile open_picks(const Table& picks, const BoxOptions& boxes, const OpenOptions& options = {});

/// Short for open_picks({path}, boxes, options).stack(cache).
Stack open_picks(Cache& cache, const std::string& path, const BoxOptions& boxes,
                 const OpenOptions& options = {});

}  // namespace imgcache
