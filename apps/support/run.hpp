#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/imgcache.hpp>
#include <imgcache/processors/status.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/crew.hpp"
#include "resume/checkpoint.hpp"
#include "support/common_options.hpp"
#include "support/input.hpp"
#include "support/messages.hpp"
#include "support/outputs.hpp"
#include "support/timeline.hpp"

namespace imgcache::app {

constexpr std::string_view writing_phase = "Writing results";

/// What the leader knows when all work is done.
struct RunSummary {
  Counters counters;  ///< of all members
  std::vector<Timeline::Phase> phases;
  std::vector<std::string> information;  ///< the devices and the notes
  std::set<std::string> warnings;        ///< about skipped stacks
};

/// What every subcommand needs. One opens its inputs, then its outputs, and then starts its work; an error
/// before that is the only line on standard error.
/// Each member of a crew has its own, and only the leader opens outputs.
class Run {
 public:
  Run(CommonOptions options, Device device, detail::Crew& crew);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  detail::Crew& crew() { return crew_; }
  bool leads() const { return crew_.leads(); }
  const CommonOptions& options() const { return options_; }
  const Device& device() const { return device_; }
  /// Both are made at the first call.
  Cache& cache();
  Context& context();

  /// The part of a file that --images selects.
  Input open_images(const std::vector<std::string>& paths);
  Input open_images(const std::string& path) { return open_images(std::vector{path}); }
  /// All of a file.
  Input open_references(const std::string& path);
  /// A file whose pixels are not needed.
  detail::OpenFile open_file(const std::vector<std::string>& paths);
  detail::OpenFile open_file(const std::string& path) { return open_file(std::vector{path}); }
  /// Keeps a line about a file for start() to tell.
  void note(const std::string& path, const std::string& remark);
  /// Keeps a line about an output for the very end, where it is not missed.
  void warn_last(const std::string& path, const std::string& advice);

  Outputs& outputs() { return outputs_; }
  Timeline& timeline() { return timeline_; }

  /// For the inputs that are open. finish() removes it.
  Checkpoint& open_checkpoint(const std::string& path);
  /// What the checkpoint holds, with --resume.
  std::vector<std::string> resumed_records();

  /// Opens the --stats file, and tells the device and the notes. Work on a number of images is timed.
  void start(std::optional<std::int64_t> images = std::nullopt, std::int64_t done_before = 0);
  /// Shows the progress, and throws Interrupted after a signal. Long work calls it now and then.
  void advance(std::int64_t done);
  /// advance() for a processor whose first image is at `position`.
  Progress progress_from(std::int64_t position);

  /// Processors do not know which files their images are from, so this adds the names to their errors.
  void naming_inputs(const std::function<void()>& work) const;

  /// Starts, and calls `visit(batch, position)` for each batch, which then leaves the device.
  void for_each_batch(const Input& input, const std::function<void(const Stack&, std::int64_t)>& visit);

  /// For an output that describes the run itself. finish() calls it.
  void before_commit(std::function<void(const RunSummary&)> write) { before_commit_ = std::move(write); }

  /// Gives the outputs their names.
  void finish();

 private:
  Input open(const std::vector<std::string>& paths, const Range& range);
  std::vector<std::string> skipped_stacks() const;
  void tell_once(const std::vector<std::string>& warnings);

  CommonOptions options_;
  Device device_;
  detail::Crew& crew_;
  std::optional<Cache> cache_;
  std::optional<Context> context_;
  std::string input_names_;
  std::vector<std::pair<std::vector<std::string>, detail::OpenFile>> opened_;
  std::vector<std::string> notes_;
  std::vector<std::string> last_warnings_;
  std::vector<std::string> information_;  ///< what start() told
  std::set<std::string> told_;
  Outputs outputs_;
  std::optional<Checkpoint> checkpoint_;
  detail::OutputFile* stats_ = nullptr;
  std::optional<Meter> meter_;
  std::int64_t done_before_ = 0;
  Timeline timeline_{options_.started, "Starting and opening files"};
  std::function<void(const RunSummary&)> before_commit_;
};

}  // namespace imgcache::app
