#include "batch/held_datasets.hpp"

#include <imgcache/core/interruption.hpp>

namespace imgcache::jobs {
namespace {

using namespace std::chrono_literals;

/// Each needs room for a copy of its file.
constexpr std::size_t most_additions = 4;
/// Each keeps two files open.
constexpr std::size_t most_files = 128;

/// About ten times as long as adding to the file takes.
Timeline::Clock::duration longest_wait(const std::string& file, bool in_place) {
  constexpr std::int64_t bytes_a_second = 50'000'000;
  const auto state = in_place ? std::nullopt : detail::FileState::of(file);
  return 2s + std::chrono::seconds(state ? state->size / bytes_a_second : 0);
}

}  // namespace

HeldDatasets::~HeldDatasets() {
  stopped_ = true;
  additions_.clear();
}

void HeldDatasets::count(const Task& task, int change) {
  for (const std::string& file : task.dataset_files) users_[file].tasks += change;
  if (!in_place_) return;
  // A change in place would stop the readers of that file.
  for (const std::string& file : {task.input_file, common_file_})
    users_[file] = {users_[file].tasks + change, true};
}

void HeldDatasets::hold(std::size_t task, detail::StagedDataset dataset, Timeline::Clock::time_point began) {
  dataset.minds_readers = false;  // the plan has seen to that, and the next input may be opening
  const std::string file = place_of(dataset.target.file)[0];
  const std::lock_guard lock(mutex_);
  Held& held = held_[file];
  if (held.datasets.empty()) {
    held.due = began + longest_wait(file, in_place_);
  } else {
    if (!held.spool)
      held.spool = std::make_shared<detail::OutputFile>(dataset.target.name.file,
                                                        detail::OutputFile::Access::addition);
    dataset.write_values(held.spool->descriptor(), held.spooled);
    dataset.values = std::vector<std::byte>();
    dataset.file = held.spool;
    dataset.offset = std::exchange(held.spooled, held.spooled + dataset.bytes);
    dataset.owns_file = false;
  }
  held.datasets.push_back(std::move(dataset));
  held.tasks.push_back(task);
  outcomes_.expect(task);
}

void HeldDatasets::finish(const Task& task) {
  const std::lock_guard lock(mutex_);
  count(task, -1);
  const auto now = Timeline::Clock::now();
  for (auto next = held_.begin(); next != held_.end();) {
    const auto one = next++;
    const Users& users = users_[one->first];
    const bool is_due = now > one->second.due || held_.size() > most_files;
    if (users.tasks > 0 && (users.must_wait || !is_due)) continue;
    additions_.push_back(
        std::async(std::launch::async, [this, file = one->first, held = std::move(one->second)]() mutable {
          add(file, std::exchange(held, {}));
        }));
    held_.erase(one);
    while (additions_.size() > most_additions) {
      Interruption::check();
      additions_.front().wait_for(20ms);
      additions_.remove_if(
          [](const auto& addition) { return addition.wait_for(0s) == std::future_status::ready; });
    }
  }
}

void HeldDatasets::add(const std::string& file, const Held& held) {
  const Interruption interruption([&] {
    if (stopped_) throw Cancelled();
  });
  std::vector<std::exception_ptr> failures;
  try {
    failures = add_datasets(held.datasets, records_ != nullptr ? records_->watcher(file) : nullptr);
  } catch (...) {
    failures.assign(held.tasks.size(), std::current_exception());
  }
  for (std::size_t i = 0; i < failures.size(); ++i) outcomes_.settle(held.tasks[i], failures[i]);
}

}  // namespace imgcache::jobs
