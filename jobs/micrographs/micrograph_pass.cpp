#include "micrographs/micrograph_pass.hpp"

#include <fmt/format.h>

#include <atomic>

#include "batch/fingerprints.hpp"
#include "batch/outcomes.hpp"
#include "batch/side_thread.hpp"
#include "core/collectives.hpp"
#include "core/packing.hpp"
#include "io/file/file_stamp.hpp"
#include "io/file/other_writers.hpp"
#include "resume/job_identity.hpp"
#include "resume/name_lock.hpp"

namespace imgcache::jobs {
namespace {

/// The tasks that are opened and read while one is computed.
constexpr std::size_t tasks_read_ahead = 2;
/// Writing a sum and waiting for the disk can take several times as long as computing it.
constexpr std::size_t task_writers = 4;

std::string states_of_outputs(const MicrographTask& task) {
  std::string states;
  for (const std::string& path : task.outputs) states += detail::size_and_date(path) + ';';
  return states;
}

void put_task(detail::Packer& packer, const MicrographTask& task) {
  packer.put(std::vector{task.key, task.entry.input, task.entry.content, task.entry.fingerprint});
  put_micrograph(packer, task.source);
  packer.put(task.outputs);
  packer.put(task.position);
}

MicrographTask take_task(detail::Unpacker& parts) {
  const auto words = parts.take<std::vector<std::string>>();
  return {take_micrograph(parts),
          words.at(0),
          {words.at(1), words.at(2), words.at(3)},
          parts.take<std::vector<std::string>>(),
          parts.take<std::size_t>()};
}

/// One task on its way from thread to thread.
struct TaskInHand {
  TaskInHand(const MicrographTask& own, Outcome blank,
             const std::function<void(const std::string&, const JobMessage&)>& tell)
      : task(own),
        outcome(std::move(blank)),
        log(
            [this, tell](const JobMessage& message) {
              outcome.add(message);
              tell(outcome.result.input, message);
            },
            0) {}

  void attempt(const std::function<void()>& step) {
    if (failure) return;
    const auto start = Timeline::Clock::now();
    failure = failure_of_input(task.source.file, before, [&] {
      try {
        step();
      } catch (const InvalidArgument& error) {
        throw FileError(task.source.name(), error.what());  // processors do not know the file
      }
    });
    outcome.result.seconds += std::chrono::duration<double>(Timeline::Clock::now() - start).count();
  }

  const MicrographTask& task;
  Outcome outcome;
  Log log;
  std::optional<detail::FileState> before = detail::FileState::of(place_of(task.source.file)[0]);
  std::exception_ptr failure;
  MicrographJob::Compute compute;
  MicrographJob::Write write;
};

class MicrographPass {
 public:
  MicrographPass(const RunOptions& options, const std::string& table, const std::string& noun,
                 MicrographJob& job)
      : options_(options),
        table_(table),
        noun_(noun),
        job_(job),
        has_processes_(options.communicator != nullptr) {}

  JobSummary run(const JobKind& kind) {
    RunOptions options = options_;
    options.log = [this](const JobMessage& message) { log_.add(message); };
    if (options.dry_run) options.device = "cpu";
    JobSummary summary = launch(kind, options, [&](Run& run) {
      try {
        work(run);
      } catch (...) {
        if (run.is_root()) give_up(run);
        throw;
      }
    });
    refuse_failures();
    summary.messages = log_.messages();
    return summary;
  }

 private:
  using Verdict = InputResult::Status;

  /// On each device's thread.
  void work(Run& run) {
    if (run.is_root()) plan(run);
    if (options_.dry_run) return run.is_root() ? deliver() : void();
    if (run.is_root()) open_outputs(run);
    share_plan(run);
    const MicrographJob::Open open = wanted_.empty() ? nullptr : job_.prepare(run, wanted_, journal_);
    const int processes = has_processes_ && !job_.shares_tasks() ? run.ranks().size() : 1;
    run.start_inputs((std::ssize(wanted_) + processes - 1) / processes);
    run.timeline().enter(noun_ == "movies" ? "Working on the movies" : "Working on the micrographs");
    telling_outcomes(run, log_, std::bind_front(&MicrographPass::deliver, this),
                     [&] { take_turns(run, open); });
    run.timeline().enter(writing_phase);
    collect(run);
    if (!run.is_root()) return;
    deliver();
    log_.info(fmt::format("{}: {} done, {} current, {} still being written, {} failed", noun_,
                          counts_[Verdict::ok], current_, counts_[Verdict::skipped] - current_,
                          counts_[Verdict::failed]));
    if (std::ranges::none_of(results_, &std::optional<TaskValues>::has_value)) refuse_failures();
    run.summary().images = images_;
    if (!wanted_.empty()) journal_.compact();
    is_finishing_ = true;
    job_.finish(run, results_);
  }

  void plan(Run& run) {
    tasks_ = job_.plan(run, journal_);
    results_.resize(tasks_.size());
    std::vector<std::string> files;
    for (const MicrographTask& task : tasks_) files.push_back(place_of(task.source.file)[0]);
    const std::set<std::string> busy = detail::open_for_writing({files.begin(), files.end()});
    for (std::size_t number = 0; number < tasks_.size(); ++number) {
      Interruption::check();
      MicrographTask& task = tasks_[number];
      task.position = number;
      const JournalEntry* done = options_.update ? journal_.find(task.key) : nullptr;
      const bool is_current = done != nullptr && done->fingerprint == task.entry.fingerprint &&
                              done->outputs == states_of_outputs(task);
      const bool is_busy = !is_current && busy.contains(files[number]);
      if (is_current) results_[number] = done->values;
      current_ += is_current ? 1 : 0;
      if (!is_current && !is_busy) {
        wanted_.push_back(task);
        if (!options_.dry_run) continue;
      }
      Outcome skipped = blank_outcome(task);
      skipped.result.status = Verdict::skipped;
      conclude(number, std::move(skipped), is_busy ? being_written(task.source.file) : nullptr);
    }
  }

  void open_outputs(Run& run) {
    job_.open_outputs(run, wanted_);
    if (!lock_.emplace(place_of(table_)[0]).is_held())
      throw FileError(table_, "is being written by another job", detail::file_is_locked());
  }

  /// Threads only wait for it.
  void share_plan(Run& run) {
    detail::Packer plan;
    if (has_processes_ && run.is_root()) {
      for (const MicrographTask& task : wanted_) put_task(plan, task);
    }
    const std::string message = detail::broadcast(run.ranks(), std::move(plan.bytes));
    if (!has_processes_ || run.is_root()) return;
    detail::Unpacker parts(message);
    while (!parts.done()) wanted_.push_back(take_task(parts));
    results_.resize(wanted_.empty() ? 0 : wanted_.back().position + 1);
  }

  /// While one task is computed, the next are opened and read, and the last are written.
  void take_turns(Run& run, const MicrographJob::Open& open) {
    const std::size_t ranks = run.ranks().size();
    const std::size_t most_ahead =
        has_processes_ || ranks == 1 ? tasks_read_ahead : 1;  // more would keep work from an idle device
    std::deque<std::future<std::unique_ptr<TaskInHand>>> ahead;
    std::array<std::future<void>, task_writers> written;
    SideThread opener;
    std::array<SideThread, task_writers> writers;
    const auto start = [&](std::size_t turn) {
      if (turn < wanted_.size()) ahead.push_back(opener.start([&, turn] { return opened(turn, open); }));
      return turn < wanted_.size();
    };
    const bool is_shared = job_.shares_tasks();
    std::size_t shared_turn = 0;
    const auto next_turn = [&] {
      if (is_shared) return ++shared_turn;
      return has_processes_ ? ++taken_ * ranks + run.ranks().rank() : ranks + taken_++;
    };
    start(is_shared ? 0 : run.ranks().rank());
    for (std::size_t count = 0; !ahead.empty(); ahead.pop_front(), ++count) {
      while (ahead.size() <= most_ahead && start(next_turn())) {
      }
      std::unique_ptr<TaskInHand> hand = wait_for(std::move(ahead.front()));
      hand->attempt([&] { hand->write = hand->compute(); });
      hand->compute = nullptr;
      if (is_shared && !run.is_root()) continue;
      std::future<void>& last = written[count % task_writers];
      if (last.valid()) wait_for(std::move(last));
      last = writers[count % task_writers].start([this, hand = std::move(hand)] { write(*hand); });
      run.advance(++done_);
      Interruption::check();
    }
    for (std::future<void>& last : written) {
      if (last.valid()) wait_for(std::move(last));
    }
  }

  std::unique_ptr<TaskInHand> opened(std::size_t turn, const MicrographJob::Open& open) {
    const MicrographTask& task = wanted_[turn];
    auto hand =
        std::make_unique<TaskInHand>(task, blank_outcome(task), std::bind_front(&MicrographPass::tell, this));
    hand->attempt([&] { hand->compute = open(task, hand->log); });
    return hand;
  }

  void write(TaskInHand& hand) {
    hand.attempt([&] {
      JournalEntry entry = hand.task.entry;
      entry.values = hand.write();
      entry.outputs = states_of_outputs(hand.task);
      journal_.add(hand.task.key, entry);
      hand.outcome.result.images = 1;
      const std::lock_guard lock(mutex_);
      results_[hand.task.position] = std::move(entry.values);
    });
    hand.write = nullptr;
    conclude(hand.task.position, std::move(hand.outcome), hand.failure);
  }

  void tell(const std::string& input, const JobMessage& message) {
    using enum JobMessage::Kind;
    const std::lock_guard lock(mutex_);
    if (message.kind == alert || told_.insert(message.text).second)
      log_.add({message.kind, about(input, message.text)});
  }

  Outcome blank_outcome(const MicrographTask& task) const {
    Outcome outcome;
    outcome.result.input = task.source.name();
    outcome.result.outputs = task.outputs.empty() ? std::vector{table_} : task.outputs;
    return outcome;
  }

  void conclude(std::size_t number, Outcome outcome, const std::exception_ptr& failure) {
    outcomes_.expect(number);
    outcomes_.set(number, std::move(outcome));
    outcomes_.settle(number, failure);
  }

  /// Waits for the other ranks, and brings the results of other processes to the first.
  void collect(Run& run) {
    detail::Packer own;
    const bool has_own = has_processes_ && !run.is_root() && !job_.shares_tasks();
    for (std::size_t turn = run.ranks().rank(); has_own && turn < wanted_.size();
         turn += run.ranks().size()) {
      own.put(turn);
      own.put(packed(outcomes_.take(wanted_[turn].position).value()));
      own.put(results_[wanted_[turn].position].value_or(TaskValues()));
    }
    for (const std::string& message : detail::gather(run.ranks(), std::move(own.bytes))) {
      for (detail::Unpacker parts(message); !parts.done();) {
        const auto turn = parts.take<std::size_t>();
        const Outcome outcome = unpack_outcome(blank_outcome(wanted_.at(turn)), parts.take<std::string>());
        const auto values = parts.take<TaskValues>();
        if (outcome.result.status == Verdict::ok) results_[wanted_[turn].position] = values;
        outcomes_.set(wanted_[turn].position, outcome);
      }
    }
  }

  /// Those that are complete, up to the first that is not.
  void deliver() {
    while (delivered_ < tasks_.size()) {
      const std::optional<Outcome> outcome = outcomes_.take(delivered_);
      if (!outcome) return;
      const bool is_listed =
          !options_.dry_run || std::ranges::binary_search(wanted_, delivered_, {}, &MicrographTask::position);
      ++delivered_;
      ++counts_[outcome->result.status];
      images_ += outcome->result.images;
      if (first_error_.empty()) first_error_ = outcome->result.error;
      const Interruption none([] {});  // the callback may use the library
      if (is_listed && options_.on_input) options_.on_input(outcome->result);
    }
  }

  void refuse_failures() {
    const std::int64_t failed = counts_[Verdict::failed];
    if (failed == 0) return;
    throw Error(fmt::format("{} of {} {} failed{} {}", failed, tasks_.size(), noun_,
                            failed > 1 ? ", first" : ":", first_error_));
  }

  void give_up(Run& run) {
    std::unique_lock lock(mutex_);
    const std::vector<std::optional<TaskValues>> results = results_;
    lock.unlock();
    try {
      const Interruption none([] {});
      const auto is_done = [&](const MicrographTask& task) { return results[task.position].has_value(); };
      if (!is_finishing_ && std::ranges::any_of(wanted_, is_done)) job_.salvage(run, results);
    } catch (const Error& error) {
      log_.warning(error.what());
    }
    lock_.reset();  // or a folder that is still empty would stay
  }

  static constexpr std::size_t most_messages = 1000;

  const RunOptions& options_;
  const std::string& table_;
  const std::string& noun_;
  MicrographJob& job_;
  bool has_processes_;
  Log log_{options_.log, most_messages};
  Journal journal_{table_, log_};
  std::optional<NameLock> lock_;
  std::vector<MicrographTask> wanted_;
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<std::int64_t> done_ = 0;
  Outcomes outcomes_{log_};
  std::mutex mutex_;  ///< for the next two
  std::vector<std::optional<TaskValues>> results_;
  std::set<std::string> told_;

  // Of rank 0.
  std::vector<MicrographTask> tasks_;
  std::size_t delivered_ = 0;
  std::map<Verdict, std::int64_t> counts_;
  std::int64_t current_ = 0;
  std::int64_t images_ = 0;
  std::string first_error_;
  bool is_finishing_ = false;
};

}  // namespace

void put_micrograph(detail::Packer& packer, const Micrograph& source) {
  packer.put(source.file);
  packer.put(source.number);
  packer.put(source.microscope);
  packer.put(source.pre_exposure);
  packer.put(source.is_listed);
  packer.put(source.listed_pixel_size);
  packer.put(source.ctf);
}

Micrograph take_micrograph(detail::Unpacker& parts) {
  return {parts.take<std::string>(),
          parts.take<std::optional<std::int64_t>>(),
          parts.take<Microscope>(),
          parts.take<double>(),
          parts.take<bool>(),
          parts.take<std::optional<double>>(),
          parts.take<std::optional<Ctf>>()};
}

JournalEntry entry_for(const Journal& journal, const Micrograph& source,
                       const std::vector<std::string>& words) {
  const std::string file = place_of(source.file)[0];
  JournalEntry entry{fmt::format("{}{}", journal.name_of(source.file),
                                 source.number ? fmt::format("@{}", *source.number) : ""),
                     digest(fmt::format("{} {} {}", detail::size_and_date(file), checksum_of_start(file),
                                        detail::split_file_name(source.file).dataset)),
                     {}};
  entry.fingerprint = digest(fmt::format("{} {} {}", entry.input, entry.content, fmt::join(words, "\n")));
  return entry;
}

JobSummary launch_on_micrographs(JobKind kind, const RunOptions& options, const std::string& table,
                                 const std::string& noun, MicrographJob& job) {
  kind.computes = kind.shares = kind.has_tasks = true;
  if (options.each)
    throw UsageError(
        fmt::format("{} does not take --each, as it works on its {} one by one", kind.name, noun));
  if (options.open.volume) throw UsageError(fmt::format("{} does not take --volume", kind.name));
  return MicrographPass(options, table, noun, job).run(kind);
}

void read_ahead(const Cache& cache, const Stack& images) {
  // The work may hold two copies as floats.
  const auto bytes_a_pixel =
      static_cast<std::int64_t>((tasks_read_ahead + 1) * size_of(images.stored_type()) + 2 * sizeof(float));
  const std::int64_t slots = 4 * (tasks_read_ahead + 1) * images.size();
  if (images.size() * images.shape().size() <= cache.gpu_memory() / bytes_a_pixel && slots <= cache.slots())
    images.hint(Hint::prefetch);
}

}  // namespace imgcache::jobs
