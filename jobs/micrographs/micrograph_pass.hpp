#pragma once

#include <bit>
#include <span>

#include "core/packing.hpp"
#include "micrographs/journal.hpp"
#include "micrographs/micrograph_list.hpp"
#include "run/launch.hpp"

// Jobs that work on one whole movie or micrograph after another, and gather the results in a table.

namespace imgcache::jobs {

struct MicrographTask {
  Micrograph source;
  std::string key;                     ///< in the journal
  JournalEntry entry;                  ///< but for its outputs and values
  std::vector<std::string> outputs{};  ///< its own files
  std::size_t position = 0;            ///< among all that were planned; the pass sets it
};

/// For other ranks.
void put_micrograph(detail::Packer& packer, const Micrograph& source);
Micrograph take_micrograph(detail::Unpacker& parts);

/// A task's entry, whose fingerprint covers the input and these words. It reads only the start of the file.
JournalEntry entry_for(const Journal& journal, const Micrograph& source,
                       const std::vector<std::string>& words);

/// What the table needs of a task, such as a struct of doubles. Each is finite.
using TaskValues = std::vector<double>;

template <class Result>
TaskValues values_of(const Result& result) {
  const auto values = std::bit_cast<std::array<double, sizeof(Result) / sizeof(double)>>(result);
  return {values.begin(), values.end()};
}

template <class Result>
Result result_from(const TaskValues& values) {
  std::array<double, sizeof(Result) / sizeof(double)> all{};
  std::copy_n(values.begin(), std::min(values.size(), all.size()), all.begin());
  return std::bit_cast<Result>(all);
}

/// What launch_on_micrographs() calls, in this order. But for prepare(), that is on rank 0 alone.
class MicrographJob {
 public:
  // A task's steps, each on a thread of its own. An Error fails only the task, unless no other would fare
  // better. The log's notes and information are told once, for the first task that has them.
  using Write = std::function<TaskValues()>;
  using Compute = std::function<Write()>;  ///< on the thread of the device
  using Open = std::function<Compute(const MicrographTask& task, Log& log)>;
  /// For each task; nothing if it is not done.
  using Results = std::span<const std::optional<TaskValues>>;

  virtual ~MicrographJob() = default;

  /// Whether all ranks go through every task in order, so that Compute may communicate. Open must then not
  /// fail, and only the Write of rank 0 is called.
  virtual bool shares_tasks() const { return false; }

  virtual std::vector<MicrographTask> plan(Run& run, const Journal& journal) = 0;
  /// `wanted` are the tasks that there is work for.
  virtual void open_outputs(Run& run, std::span<const MicrographTask> wanted) = 0;
  /// For each device, unless there is no work at all. It may communicate with the other ranks.
  virtual Open prepare(Run& run, std::span<const MicrographTask> wanted, Journal& journal) = 0;
  /// Writes the table.
  virtual void finish(Run& run, Results results) = 0;
  /// In its place, if the run ends early after some tasks were done.
  virtual void salvage(Run& /*run*/, Results /*results*/) {}
};

/// `table` is the output that the journal lies beside, and `noun` is such as "movies". Unless they share
/// tasks, each process takes every nth, and its devices take turns. If tasks fail, it throws once all else is
/// written.
JobSummary launch_on_micrographs(JobKind kind, const RunOptions& options, const std::string& table,
                                 const std::string& noun, MicrographJob& job);

/// Starts the images on their way to the device, if that has room for them beside the work in hand.
void read_ahead(const Cache& cache, const Stack& images);

}  // namespace imgcache::jobs
