#include "resume/saved_iteration.hpp"

#include <fmt/core.h>

#include "core/packing.hpp"

namespace imgcache::jobs {

SavedIteration::SavedIteration(Run& run, const std::string& path, Settings settings)
    : run_(run), checkpoint_(run.open_checkpoint(path, std::move(settings))) {}

std::optional<detail::IterationStart> SavedIteration::resumed(Shape shape) {
  const std::vector<std::string> records = run_.resumed_records();
  if (records.empty()) return std::nullopt;
  detail::Unpacker record(records.back());
  const auto iteration = record.take<std::int64_t>();
  run_.note(checkpoint_.path(), fmt::format("resuming at iteration {}", iteration + 1));
  return detail::IterationStart{iteration, Stack(run_.cache(), shape, record.take<std::vector<float>>())};
}

void SavedIteration::offer(const detail::IterationStart& start) {
  constexpr int work_for_each_save = 30;  // times as long as the save took
  unsaved_ = start;
  const Clock::time_point before = Clock::now();
  if (before < next_save_) return;
  save_latest();
  next_save_ = before + work_for_each_save * (Clock::now() - before);
}

void SavedIteration::save_latest() {
  if (!unsaved_) return;
  detail::Packer record;
  record.put(unsaved_->iteration);
  try {
    record.put(unsaved_->references.to_vector());
  } catch (const DeviceError&) {
    return;  // the job reports it, and the earlier checkpoint stands
  }
  checkpoint_.replace(record.bytes);
  unsaved_.reset();
}

}  // namespace imgcache::jobs
