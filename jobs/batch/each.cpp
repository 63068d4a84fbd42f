#include "batch/each.hpp"

#include <fmt/core.h>

#include <imgcache/core/interruption.hpp>

#include "batch/side_thread.hpp"
#include "batch/task_run.hpp"
#include "core/packing.hpp"
#include "io/file/other_writers.hpp"
#include "ranks/resources.hpp"
#include "run/matching.hpp"

namespace imgcache::jobs {
namespace {

using Clock = Timeline::Clock;
using Verdict = InputResult::Status;

/// Runs a job for one input after another. Each process takes a run of the tasks, and its devices take turns.
class EachInput {
 public:
  EachInput(const JobKind& kind, const RunOptions& options, const FileJob& job, Communicator& processes)
      : kind_(kind), options_(options), job_(job), processes_(processes) {}

  JobSummary run() {
    const auto began = Clock::now();
    // Starting CUDA takes about as long as planning thousands of tasks. What it throws comes again later.
    std::future<void> start_up;
    if (kind_.computes && !options_.dry_run && options_.communicator == nullptr) {
      start_up = std::async(std::launch::async, [&] {
        Log silent(nullptr);
        parse_devices(options_.device, silent);
      });
    }
    plan();
    start_up = {};
    if (!options_.dry_run && (!wanted_.empty() || !options_.stats.empty())) work_on_devices();
    if (processes_.rank() != 0) return {};
    deliver();
    if (!options_.dry_run) tell_counts();
    if (counts_[Verdict::failed] > 0)
      throw Error(fmt::format("{} of {} inputs failed", counts_[Verdict::failed], tasks_.size()));
    summary_.seconds = std::chrono::duration<double>(Clock::now() - began).count();
    summary_.messages = log_.messages();
    return summary_;
  }

 private:
  /// One process looks, as files may come and go meanwhile.
  void plan() {
    detail::Packer plan;
    if (processes_.rank() == 0) {
      tasks_ = plan_each(kind_, options_, job_);
      prepare_fingerprints();
      choose_tasks();
    }
    if (processes_.size() == 1) return;
    plan.put(wanted_);
    for (const Task& task : tasks_) plan.put(task.names.inputs[0]);
    const std::string message = detail::broadcast(processes_, std::move(plan.bytes));
    if (processes_.rank() == 0) return;
    detail::Unpacker parts(message);
    wanted_ = parts.take<std::vector<std::size_t>>();
    while (!parts.done()) tasks_.push_back(task_for(job_, parts.take<std::string>()));
    if (!options_.dry_run && !wanted_.empty()) prepare_fingerprints();
  }

  /// Datasets always get one, so that a later --update finds them current.
  void prepare_fingerprints() {
    const bool writes_datasets = !options_.dry_run && !tasks_[0].dataset_files.empty();
    if (options_.update || writes_datasets) fingerprints_.emplace(kind_.name, options_, job_, tasks_, log_);
  }

  void choose_tasks() {
    std::set<std::string> files;
    for (const Task& task : tasks_) {
      files.insert(task.input_file);
      files.insert(task.dataset_files.begin(), task.dataset_files.end());
    }
    const std::set<std::string> busy = detail::open_for_writing(files);
    for (std::size_t number = 0; number < tasks_.size(); ++number) {
      Interruption::check();
      const Task& task = tasks_[number];
      const std::exception_ptr obstacle = obstacle_to(task, busy);
      const bool is_current = !obstacle && options_.update && fingerprints_.value().is_current(task);
      current_ += is_current ? 1 : 0;
      if (!obstacle && !is_current) wanted_.push_back(number);
      if (!obstacle && !is_current && !options_.dry_run) continue;
      Outcome skipped(task);
      skipped.result.status = Verdict::skipped;
      outcomes_.expect(number);
      outcomes_.set(number, std::move(skipped));
      outcomes_.settle(number, obstacle);
    }
    if (records() != nullptr && !options_.dry_run) records()->save_all();
    refuse_to_replace_linked(tasks_, wanted_, options_.open);
  }

  static std::exception_ptr obstacle_to(const Task& task, const std::set<std::string>& busy) {
    if (busy.contains(task.input_file)) return being_written(task.names.inputs[0]);
    const auto output = std::ranges::find_first_of(task.dataset_files, busy);
    return output != task.dataset_files.end() ? being_written(*output) : task.unreadable;
  }

  /// In place, a file's tasks stay together, as a change to it would stop another process that reads it.
  std::span<const std::size_t> share_of(int process) const {
    const auto start_of = [&](std::size_t part) {
      std::size_t at = wanted_.size() * part / processes_.size();
      const auto file = [&](std::size_t i) { return tasks_[wanted_[i]].input_file; };
      while (options_.write.in_place && at > 0 && at < wanted_.size() && file(at) == file(at - 1)) ++at;
      return wanted_.begin() + static_cast<std::ptrdiff_t>(at);
    };
    return {start_of(process), start_of(process + 1)};
  }

  void work_on_devices() {
    own_ = share_of(processes_.rank());
    HeldDatasets held(options_.write.in_place,
                      job_.references.empty() ? "" : place_of(references_in(job_.references))[0], outcomes_,
                      records());
    for (const std::size_t number : own_) held.expect(tasks_[number]);
    RunOptions options = options_;
    options.log = [this](const JobMessage& message) { log_.add(message); };
    const TaskSetting setting{kind_, job_, log_, fingerprints_ ? &*fingerprints_ : nullptr, held, outcomes_};
    const JobSummary whole = launch(kind_, options, [&](Run& run) { work(run, setting); });
    summary_.counters = whole.counters;
    summary_.phases = whole.phases;
  }

  /// On each device's thread.
  void work(Run& run, const TaskSetting& setting) {
    run.cache();
    if (!job_.references.empty()) run.open_references(job_.references);
    run.start_inputs(std::ssize(own_));
    run.timeline().enter("Working on the inputs");
    telling_outcomes(
        run, log_, [&] { deliver(); }, [&] { take_turns(run, setting); });
    if (processes_.size() == 1 && !run.is_root()) return;
    run.timeline().enter(writing_phase);
    collect(run);
  }

  /// While it works on one task, the next are opened and read, and the last is committed.
  void take_turns(Run& run, const TaskSetting& setting) {
    const bool has_threads = processes_.size() == 1;
    const std::size_t devices = has_threads ? run.ranks().size() : 1;
    const std::size_t most_ahead = devices == 1 ? 2 : 1;  // more would keep work from an idle device
    std::deque<std::future<std::unique_ptr<TaskRun>>> ahead;
    std::future<void> last;
    SideThread opener;
    SideThread committer;
    const auto open = [&](std::size_t turn) {
      if (turn >= own_.size()) return false;
      ahead.push_back(opener.start([&, number = own_[turn]] {
        return std::make_unique<TaskRun>(setting, run, tasks_[number], number);
      }));
      return true;
    };
    for (open(has_threads ? run.ranks().rank() : 0); !ahead.empty(); ahead.pop_front()) {
      while (ahead.size() <= most_ahead && open(devices + taken_++)) {
      }
      std::unique_ptr<TaskRun> task = wait_for(std::move(ahead.front()));
      task->work();
      if (last.valid()) wait_for(std::move(last));
      last = committer.start([task = std::move(task)] { task->commit(); });
      run.advance(++done_);
      Interruption::check();
    }
    if (last.valid()) wait_for(std::move(last));
  }

  Outcome outcome_of(std::size_t number) {
    while (true) {
      if (auto outcome = outcomes_.take(number, std::chrono::milliseconds(50))) return std::move(*outcome);
      Interruption::check();
    }
  }

  /// Waits for this process's tasks, and brings all outcomes to the first.
  void collect(Run& run) {
    std::vector<std::string> outcomes;
    for (const std::size_t number : own_) {
      if (!run.is_root()) outcomes.push_back(packed(outcome_of(number)));
      while (run.is_root() && delivered_ <= number) deliver(outcome_of(delivered_));
    }
    if (records() != nullptr) records()->save_all();
    detail::Packer packer;
    packer.put(outcomes);
    const std::vector<std::string> messages = detail::gather(processes_, std::move(packer.bytes));
    for (int process = 1; process < std::ssize(messages); ++process) {
      outcomes = detail::Unpacker(messages[process]).take<std::vector<std::string>>();
      for (auto bytes = outcomes.begin(); const std::size_t number : share_of(process))
        outcomes_.set(number, unpack_outcome(Outcome(tasks_[number]), *bytes++));
    }
    if (run.is_root()) deliver();
  }

  /// Those that are complete, up to the first that is not.
  void deliver() {
    while (delivered_ < tasks_.size()) {
      const std::optional<Outcome> outcome = outcomes_.take(delivered_);
      if (!outcome) return;
      deliver(*outcome);
    }
  }

  void deliver(const Outcome& outcome) {
    const bool is_listed = !options_.dry_run || std::ranges::binary_search(wanted_, delivered_);
    ++delivered_;
    ++counts_[outcome.result.status];
    summary_.images += outcome.result.images;
    summary_.resumed += outcome.resumed;
    summary_.failures.blank += outcome.failures.blank;
    summary_.failures.not_finite += outcome.failures.not_finite;
    summary_.failures.unreadable += outcome.failures.unreadable;
    const Interruption none([] {});  // the callback may use the library
    if (is_listed && options_.on_input) options_.on_input(outcome.result);
  }

  void tell_counts() {
    log_.info(fmt::format("inputs: {} done, {} current, {} still being written, {} failed",
                          counts_[Verdict::ok], current_, counts_[Verdict::skipped] - current_,
                          counts_[Verdict::failed]));
  }

  UpdateRecords* records() { return fingerprints_ ? fingerprints_->records() : nullptr; }

  static constexpr std::size_t most_messages = 1000;

  const JobKind& kind_;
  const RunOptions& options_;
  const FileJob& job_;
  Communicator& processes_;
  Log log_{options_.log, most_messages};
  std::vector<Task> tasks_;
  std::vector<std::size_t> wanted_;   ///< the numbers of the tasks that there is work for
  std::span<const std::size_t> own_;  ///< of those
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<std::int64_t> done_ = 0;
  std::optional<Fingerprints> fingerprints_;
  Outcomes outcomes_{log_};
  std::size_t delivered_ = 0;
  std::map<Verdict, std::int64_t> counts_;
  std::int64_t current_ = 0;
  JobSummary summary_;
};

}  // namespace

JobSummary launch_each(const JobKind& kind, const RunOptions& options, const FileJob& job,
                       Communicator& ranks) {
  return EachInput(kind, options, job, ranks).run();
}

}  // namespace imgcache::jobs
