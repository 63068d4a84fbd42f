#pragma once

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <mutex>

#include "batch/outcomes.hpp"
#include "batch/update_records.hpp"

namespace imgcache::jobs {

/// Holds the datasets of many tasks on disk, and adds all those of a file in one step, in the background.
/// A file's turn comes with its last task, or once a kill would lose much more time than copying it takes.
/// Any thread may call it.
class HeldDatasets {
 public:
  /// All tasks read `common_file`, unless that is empty. `records` may be null.
  HeldDatasets(bool in_place, std::string common_file, Outcomes& outcomes, UpdateRecords* records)
      : in_place_(in_place), common_file_(std::move(common_file)), outcomes_(outcomes), records_(records) {}
  HeldDatasets(const HeldDatasets&) = delete;
  HeldDatasets& operator=(const HeldDatasets&) = delete;
  /// Drops what is not added yet.
  ~HeldDatasets();

  /// For all tasks, before the first begins.
  void expect(const Task& task) { count(task, 1); }
  /// `began` is when the task did.
  void hold(std::size_t task, detail::StagedDataset dataset, Timeline::Clock::time_point began);
  /// After each task, whatever became of it.
  void finish(const Task& task);

 private:
  struct Users {
    std::int64_t tasks = 0;
    bool must_wait = false;  ///< for the last of them
  };

  struct Held {
    std::vector<detail::StagedDataset> datasets;
    std::vector<std::size_t> tasks;
    Timeline::Clock::time_point due;
    std::shared_ptr<detail::OutputFile> spool;  ///< has the values of all but the first
    std::int64_t spooled = 0;
  };

  void count(const Task& task, int change);
  void add(const std::string& file, const Held& held);

  bool in_place_;
  std::string common_file_;
  Outcomes& outcomes_;
  UpdateRecords* records_;
  std::mutex mutex_;
  std::map<std::string, Users> users_;  ///< by real path, as is the next
  std::map<std::string, Held> held_;
  std::atomic<bool> stopped_ = false;
  std::list<std::future<void>> additions_;
};

}  // namespace imgcache::jobs
