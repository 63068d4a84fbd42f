#include "run/each.hpp"

#include <fmt/core.h>

#include <array>
#include <imgcache/core/interruption.hpp>
#include <nlohmann/json.hpp>

#include "run/each_plan.hpp"
#include "run/matching.hpp"

namespace imgcache {
namespace jobs {
namespace {

using Stage = JobProgress::Stage;

double seconds_since(Timeline::Clock::time_point start) {
  return std::chrono::duration<double>(Timeline::Clock::now() - start).count();
}

/// Runs a job for one input after another.
class EachInput {
 public:
  EachInput(const JobKind& kind, const RunOptions& options, const FileJob& job)
      : kind_(kind), options_(options), job_(job), log_(options.log) {}

  JobSummary run() {
    const auto start = Timeline::Clock::now();
    const std::vector<Task> tasks = plan();
    std::int64_t failed = 0;
    for (const Task& task : tasks) {
      const InputResult result = attempt(task);
      failed += result.status == InputResult::Status::failed ? 1 : 0;
      if (options_.on_input) options_.on_input(result);
    }
    if (failed > 0) throw Error(fmt::format("{} of {} inputs failed", failed, tasks.size()));
    if (options_.progress) options_.progress({.stage = Stage::done});
    summary_.seconds = seconds_since(start);
    summary_.messages = log_.messages();
    return summary_;
  }

 private:
  std::vector<Task> plan() {
    const Interruption interruption([&] {
      if (options_.stop.stop_requested()) throw Cancelled();
    });
    return plan_each(job_, options_.stats, kind_.name);
  }

  InputResult attempt(const Task& task) {
    InputResult result{.input = task.names.inputs[0], .outputs = task.names.outputs};
    std::erase(result.outputs, "");
    if (options_.dry_run) {
      result.status = InputResult::Status::skipped;
      return result;
    }
    const auto start = Timeline::Clock::now();
    try {
      const JobSummary done =
          launch(kind_, options_for(task, result), std::bind_front(job_.work, task.names));
      result.images = done.images;
      add(done);
    } catch (const UsageError&) {
      throw;  // no other input would fare better
    } catch (const DeviceUnavailable&) {
      throw;
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      give_up(result, error);
    }
    result.seconds = seconds_since(start);
    return result;
  }

  RunOptions options_for(const Task& task, InputResult& result) {
    RunOptions own = options_;
    own.each = false;
    own.stats = task.stats;
    own.log = [this, &result](const JobMessage& message) {
      if (message.kind != JobMessage::Kind::info) {
        result.warnings.push_back(message.text);
        log_.add({message.kind, about(result.input, message.text)});
      } else if (summary_.images == 0) {
        log_.add(message);  // such as the devices, which are the same for all
      }
    };
    if (!options_.progress) return own;
    // Once one input is done, stopping no longer means that nothing was written.
    own.progress = [this](const JobProgress& progress) {
      has_written_ = has_written_ || progress.stage == Stage::done;
      options_.progress({.stage = has_written_ ? Stage::committing : progress.stage});
    };
    return own;
  }

  void give_up(InputResult& result, const Error& error) {
    const auto* of_file = dynamic_cast<const FileError*>(&error);
    if (of_file != nullptr && of_file->code() == std::errc::operation_would_block) {
      result.status = InputResult::Status::skipped;
      result.warnings.emplace_back(error.what());
      log_.alert("skipped " + about(result.input, error.what()));
    } else {
      result.status = InputResult::Status::failed;
      result.error = error.what();
      log_.alert("failed " + about(result.input, error.what()));
    }
  }

  void add(const JobSummary& done) {
    summary_.images += done.images;
    summary_.resumed += done.resumed;
    summary_.failures.blank += done.failures.blank;
    summary_.failures.not_finite += done.failures.not_finite;
    summary_.failures.unreadable += done.failures.unreadable;
  }

  static std::string about(const std::string& input, const std::string& text) {
    return text.starts_with(input + ':') ? text : input + ": " + text;
  }

  const JobKind& kind_;
  const RunOptions& options_;
  const FileJob& job_;
  Log log_;
  JobSummary summary_;
  bool has_written_ = false;
};

}  // namespace

JobSummary launch_on_files(const JobKind& kind, const RunOptions& options, const FileJob& job) {
  if (options.each) {
    if (options.communicator != nullptr && options.communicator->size() > 1)
      throw UsageError("--each cannot be shared among ranks");
    return EachInput(kind, options, job).run();
  }
  return launch(kind, options, [&](Run& run) {
    std::vector<std::string> outputs = job.names.outputs;
    std::ranges::move(job.other_outputs(job.names), std::back_inserter(outputs));
    job.work({match_inputs(run, job.names.inputs, outputs, kind.imports && !options.write.force),
              job.names.outputs},
             run);
  });
}

}  // namespace jobs

std::string to_json(const InputResult& result) {
  using Json = nlohmann::ordered_json;
  constexpr std::array statuses = {"ok", "skipped", "failed"};
  const Json line = {{"input", result.input},
                     {"status", statuses.at(static_cast<std::size_t>(result.status))},
                     {"outputs", result.outputs},
                     {"images", result.images},
                     {"seconds", result.seconds},
                     {"warnings", result.warnings},
                     {"error", result.error.empty() ? Json() : Json(result.error)}};
  return line.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace imgcache
