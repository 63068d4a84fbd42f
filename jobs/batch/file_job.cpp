#include "batch/file_job.hpp"

#include <imgcache/core/interruption.hpp>

#include "batch/each.hpp"
#include "batch/fingerprints.hpp"
#include "batch/outcomes.hpp"
#include "core/collectives.hpp"
#include "core/packing.hpp"

namespace imgcache::jobs {
namespace {

/// A job whose inputs act as one stack, which its devices and ranks share.
class WholeJob {
 public:
  WholeJob(const JobKind& kind, const RunOptions& options, const FileJob& job, Communicator& processes)
      : kind_(kind), options_(options), job_(job), processes_(processes) {}

  JobSummary run() {
    const auto began = Timeline::Clock::now();
    const auto tell = [&] {
      outcome_.result.seconds = std::chrono::duration<double>(Timeline::Clock::now() - began).count();
      if (processes_.rank() == 0 && options_.on_input) options_.on_input(outcome_.result);
    };
    JobSummary summary;
    try {
      plan();
      if (is_current_ || options_.dry_run) outcome_.result.status = InputResult::Status::skipped;
      if (!options_.dry_run) summary = work();
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      outcome_.result.status = InputResult::Status::failed;
      outcome_.result.error = error.what();
      tell();
      throw;
    }
    outcome_.add(summary);
    if (!(options_.dry_run && is_current_)) tell();
    summary.messages = log_.messages();
    return summary;
  }

 private:
  /// One process looks, as files may come and go meanwhile.
  void plan() {
    detail::Packer plan;
    if (processes_.rank() == 0) {
      task_ = plan_whole(kind_, options_, job_);
      outcome_ = Outcome(task_);
      if (options_.update) {
        fingerprints_.emplace(kind_.name, options_, job_, std::span(&task_, 1), log_);
        is_current_ = fingerprints_->is_current(task_);
        if (!options_.dry_run) fingerprints_->records()->save_all();
      }
      plan.put(is_current_);
      plan.put(task_.names.inputs);
    }
    const std::string message = detail::broadcast(processes_, std::move(plan.bytes));
    detail::Unpacker parts(message);
    is_current_ = parts.take<bool>();
    task_.names.inputs = parts.take<std::vector<std::string>>();
  }

  JobSummary work() {
    if (is_current_ && processes_.rank() == 0) log_.info("the results are current");
    if (is_current_ && options_.stats.empty()) return {};
    RunOptions options = options_;
    options.log = [this](const JobMessage& message) { log_.add(message); };
    std::string fingerprint;
    JobSummary summary = launch(kind_, options, [&](Run& run) {
      if (is_current_) return run.start();
      std::optional<Fingerprint> own;
      if (run.is_root() && fingerprints_) own = begin_fingerprint(run);
      job_.work(task_.names, run);
      run.provenance() = task_.provenance(kind_.name, job_);
      if (own) fingerprint = run.provenance().fingerprint = fingerprints_->complete(*own);
    });
    if (fingerprint.empty()) return summary;
    if (!task_.plain_outputs.empty()) fingerprints_->records()->record(task_.plain_outputs, fingerprint);
    fingerprints_->records()->save_all();
    return summary;
  }

  Fingerprint begin_fingerprint(Run& run) {
    Fingerprint own = fingerprints_->begin(task_);
    if (own.input)
      run.set_images(
          [&run, file = own.input->file] { return input_of(file, run.options().images, run.cache()); });
    run.set_dataset_taker([this](std::vector<detail::StagedDataset> datasets) {
      add_now(std::move(datasets), std::bind_front(&UpdateRecords::watcher, fingerprints_->records()));
    });
    return own;
  }

  const JobKind& kind_;
  const RunOptions& options_;
  const FileJob& job_;
  Communicator& processes_;
  Task task_{job_, job_.names};
  Outcome outcome_{task_};
  Log log_{[this](const JobMessage& message) {
    outcome_.add(message);
    if (options_.log) options_.log(message);
  }};
  std::optional<Fingerprints> fingerprints_;
  bool is_current_ = false;
};

}  // namespace

JobSummary launch_on_files(JobKind kind, const RunOptions& options, FileJob job) {
  kind.has_tasks = true;
  if (options.each) kind.shares = kind.computes || options.communicator != nullptr;
  check_run_options(kind, options);
  require_input_names(job.names.inputs);
  if ((options.each || options.update) && std::ranges::all_of(job.names.outputs, &std::string::empty))
    throw UsageError(kind.name + " needs an output");
  job.settings.add_common(options);
  if (const auto rows = options.open.tiff_rows ? options.open.tiff_rows : options.write.tiff_rows)
    job.settings.add("--tiff-rows", to_string(*rows));

  detail::SingleRank alone;
  Communicator& processes = options.communicator != nullptr ? *options.communicator : alone;
  // For the planning, which comes before any Run.
  auto next_report = Timeline::Clock::now();
  const Interruption interruption([&] {
    if (options.stop.stop_requested()) throw Cancelled();
    if (!options.progress || processes.rank() != 0 || Timeline::Clock::now() < next_report) return;
    const Interruption none([] {});
    options.progress({});
    next_report = Timeline::Clock::now() + std::chrono::milliseconds(100);
  });
  return options.each ? launch_each(kind, options, job, processes)
                      : WholeJob(kind, options, job, processes).run();
}

}  // namespace imgcache::jobs
