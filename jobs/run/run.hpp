#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/imgcache.hpp>
#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/status.hpp>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "outputs/outputs.hpp"
#include "resume/checkpoint.hpp"
#include "run/input.hpp"
#include "run/messages.hpp"
#include "run/timeline.hpp"

namespace imgcache::jobs {

constexpr std::string_view writing_phase = "Writing results";

/// One rank's part in a job. A job opens its inputs, then its outputs, and then calls start(); until then it
/// tells nothing, so that an early error is the only message. Only the root, rank 0, opens outputs.
class Run {
 public:
  /// The options must outlive it.
  Run(const RunOptions& options, Device device, Communicator& ranks, Log& log,
      Timeline::Clock::time_point started);
  /// For one of the inputs of `outer`, whose cache, context and references it uses.
  Run(Run& outer, Communicator& alone, Log& log);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { leave_outer(); }

  Communicator& ranks() { return ranks_; }
  bool is_root() const { return ranks_.rank() == 0; }
  const RunOptions& options() const { return options_; }
  const Device& device() const { return device_; }
  /// Both are made at the first call.
  Cache& cache();
  Context& context();
  Outputs& outputs() { return outputs_; }
  Timeline& timeline() { return timeline_; }
  Log& log() { return log_; }

  /// Calls `work` only in the first run on this device that asks.
  void once_for_device(const std::function<void()>& work);

  /// open_images() will give this input, which was opened ahead.
  void set_images(std::function<Input()> open) { open_images_ = std::move(open); }
  /// The part of a file that the options' `images` selects.
  Input open_images(const std::vector<std::string>& paths);
  /// All of a file.
  Input open_references(const std::string& path);
  /// A file whose pixels are not needed.
  detail::OpenFile open_file(const std::vector<std::string>& paths);
  detail::OpenFile open_file(const std::string& name);
  detail::OpenFile open_reference_file(const std::string& path);
  /// Tells a line about a file, but not before start().
  void note(const std::string& path, const std::string& remark);
  /// Keeps a line about an output for the very end, where it is not missed.
  void warn_last(const std::string& path, const std::string& advice);

  /// For the inputs that are open, and the job's own settings. commit() removes it.
  Checkpoint& open_checkpoint(const std::string& path, Settings settings);
  /// What the checkpoint holds, if the job resumes.
  std::vector<std::string> resumed_records();

  /// Opens the file of counters, and tells the devices and the notes. Work on pixels gives its `images`.
  void start(std::optional<std::int64_t> images = std::nullopt, std::int64_t done_before = 0);
  /// The same for the run that holds those of so many inputs.
  void start_inputs(std::int64_t count);
  /// Throws if the job is to stop. Long work calls it now and then, as do the library's waits and batches.
  void check();
  /// check(), with the images that are done.
  void advance(std::int64_t done);
  /// advance() for a processor whose first image is at `position`.
  Progress progress_from(std::int64_t position);

  /// Processors do not know which files their images are from, so this adds the names to their errors.
  void naming_inputs(const std::function<void()>& work) const;

  /// For each image's result, on the root.
  void count(Status status);
  /// Tells how many images had no result, if any.
  void tell_failures();
  /// The counters and the times are in it from before_commit() on.
  JobSummary& summary() { return summary_; }
  /// What start() told of the devices and the files, and the warnings about skipped stacks, for a report.
  const std::vector<JobMessage>& first_messages() const { return first_messages_; }
  const std::set<std::string>& skipped() const { return skipped_; }

  /// For an output that describes the run itself. complete() calls it.
  void before_commit(std::function<void()> write) { before_commit_ = std::move(write); }
  /// For the datasets that it writes. At first it has the job's command line, and the files that are open.
  detail::Provenance& provenance() { return provenance_; }
  /// commit() then calls this with the datasets, even if there are none, in place of add_now().
  void set_dataset_taker(DatasetTaker take) { take_datasets_ = std::move(take); }
  /// After the work. Only commit() may follow.
  void complete();
  /// Gives the outputs their names. For an inner run, any thread may call it.
  void commit();

 private:
  void use(const std::vector<std::string>& paths, const detail::OpenFile& file);
  Input named(Input input);
  void leave_outer();
  void warn_for_cache(const std::string& line);
  void describe(detail::StagedDataset& dataset) const;
  std::vector<std::string> skipped_stacks() const;
  void warn_of_skipped(const std::vector<std::string>& lines);
  void enter(JobProgress::Stage stage);
  void note_checkpoint();
  void report_progress();
  void measure_times();
  std::string stats_json() const;

  const RunOptions& options_;
  Run* outer_ = nullptr;
  Device device_;
  Communicator& ranks_;
  Log& log_;
  std::mutex inner_mutex_;
  Log* inner_log_ = nullptr;
  std::optional<Cache> cache_;
  std::optional<Context> context_;
  std::optional<Input> kept_references_;  ///< for the inner runs
  bool has_prepared_device_ = false;
  std::function<Input()> open_images_;
  std::optional<detail::OpenFile> main_file_;
  detail::Provenance provenance_;
  DatasetTaker take_datasets_ = [](const auto& datasets) { add_now(datasets); };
  std::string input_names_;
  std::vector<std::pair<std::vector<std::string>, detail::OpenFile>> opened_;
  std::vector<JobMessage> first_messages_;
  bool started_ = false;
  std::vector<std::string> last_warnings_;
  std::set<std::string> skipped_;
  Outputs outputs_;
  std::optional<Checkpoint> checkpoint_;
  detail::OutputFile* stats_ = nullptr;
  Timeline timeline_;
  JobProgress progress_;
  Timeline::Clock::time_point next_report_;
  JobSummary summary_;
  std::function<void()> before_commit_;
};

}  // namespace imgcache::jobs
