#include "batch/outcomes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <imgcache/core/interruption.hpp>
#include <nlohmann/json.hpp>

#include "core/packing.hpp"
#include "io/file/other_writers.hpp"

namespace imgcache {
namespace jobs {
namespace {

void give_up(InputResult& result, const std::exception_ptr& failure, Log& log) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    const auto* of_file = dynamic_cast<const FileError*>(&error);
    const bool is_busy = of_file != nullptr && of_file->code() == detail::file_is_locked();
    result.status = is_busy ? InputResult::Status::skipped : InputResult::Status::failed;
    (is_busy ? result.warnings.emplace_back() : result.error) = error.what();
    result.images = 0;
    log.alert((is_busy ? "skipped " : "failed ") + about(result.input, error.what()));
  }
}

}  // namespace

Outcome::Outcome(const Task& task)
    : result{.input = fmt::format("{}", fmt::join(task.names.inputs, " ")), .outputs = task.named_outputs()} {
}

void Outcome::add(const JobMessage& message) {
  if (message.kind != JobMessage::Kind::info) result.warnings.push_back(message.text);
}

void Outcome::add(const JobSummary& summary) {
  result.images = summary.images;
  resumed = summary.resumed;
  failures = summary.failures;
}

std::string about(const std::string& input, const std::string& text) {
  return text.starts_with(input + ':') ? text : input + ": " + text;
}

std::exception_ptr being_written(const std::string& path) {
  return std::make_exception_ptr(
      FileError(path, "is open for writing in another program", detail::file_is_locked()));
}

std::exception_ptr failure_of_input(const std::string& input, const std::optional<detail::FileState>& before,
                                    const std::function<void()>& step) {
  try {
    step();
    return nullptr;
  } catch (const UsageError&) {
    throw;
  } catch (const DeviceUnavailable&) {
    throw;
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error&) {
    const std::string file = place_of(input)[0];
    const auto now = detail::FileState::of(file);
    const bool has_changed = before && now && now->identity == before->identity && !now->continues(*before);
    return has_changed || !detail::open_for_writing({file}).empty() ? being_written(input)
                                                                    : std::current_exception();
  }
}

void telling_outcomes(Run& run, Log& log, const std::function<void()>& deliver,
                      const std::function<void()>& work) {
  std::exception_ptr from_callback;  // which must not pass for a failure of that input
  const auto check = [&] {
    run.check();
    try {
      if (run.is_root()) deliver();
    } catch (...) {
      from_callback = std::current_exception();
      throw Cancelled();
    }
  };
  const Interruption telling(check, [&](const std::string& line) { log.alert(line); });
  try {
    work();
  } catch (const Cancelled&) {
    if (from_callback) std::rethrow_exception(from_callback);
    throw;
  }
}

void Outcomes::expect(std::size_t task) {
  const std::lock_guard lock(mutex_);
  ++open_[task].unsettled;
}

void Outcomes::set(std::size_t task, Outcome outcome) {
  const std::lock_guard lock(mutex_);
  open_[task].outcome = std::move(outcome);
  changed_.notify_all();
}

void Outcomes::settle(std::size_t task, const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  Open& open = open_.at(task);
  --open.unsettled;
  if (!open.failure) open.failure = failure;
  changed_.notify_all();
}

std::optional<Outcome> Outcomes::take(std::size_t task, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto is_complete = [&open = open_[task]] { return open.outcome && open.unsettled == 0; };
  if (!is_complete() && (patience.count() == 0 || !changed_.wait_for(lock, patience, is_complete)))
    return std::nullopt;
  Open done = std::move(open_.extract(task).mapped());
  lock.unlock();
  if (done.failure) give_up(done.outcome.value().result, done.failure, log_);
  return std::move(done.outcome);
}

std::string packed(const Outcome& outcome) {
  detail::Packer packer;
  packer.put(outcome.result.status);
  packer.put(outcome.result.images);
  packer.put(outcome.result.seconds);
  packer.put(outcome.result.warnings);
  packer.put(outcome.result.error);
  packer.put(outcome.resumed);
  packer.put(outcome.failures);
  return std::move(packer.bytes);
}

Outcome unpack_outcome(Outcome outcome, std::string_view bytes) {
  detail::Unpacker unpacker(bytes);
  outcome.result.status = unpacker.take<InputResult::Status>();
  outcome.result.images = unpacker.take<std::int64_t>();
  outcome.result.seconds = unpacker.take<double>();
  outcome.result.warnings = unpacker.take<std::vector<std::string>>();
  outcome.result.error = unpacker.take<std::string>();
  outcome.resumed = unpacker.take<std::int64_t>();
  outcome.failures = unpacker.take<Failures>();
  return outcome;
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
