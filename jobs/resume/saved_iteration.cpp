#include "resume/saved_iteration.hpp"

#include <fmt/core.h>

#include "core/packing.hpp"

namespace imgcache::jobs {

SavedIteration::SavedIteration(Run& run, const std::string& path, Settings settings)
    : run_(run), checkpoint_(run.open_checkpoint(path, std::move(settings))) {}

std::optional<detail::IterationStart> SavedIteration::resumed() {
  const std::vector<std::string> records = run_.resumed_records();
  if (records.empty()) return std::nullopt;
  detail::Unpacker record(records.back());
  const auto iteration = record.take<std::int64_t>();
  run_.note(checkpoint_.path(), fmt::format("resuming at iteration {}", iteration + 1));
  auto references = record.take<std::vector<float>>();
  return detail::IterationStart{iteration, record.done() ? "" : record.take<std::string>(),
                                std::move(references)};
}

void SavedIteration::offer(detail::IterationStart start) {
  constexpr int work_for_each_save = 30;  // times as long as the save took
  unsaved_ = std::move(start);
  const Clock::time_point before = Clock::now();
  if (before < next_save_) return;
  save_latest();
  next_save_ = before + work_for_each_save * (Clock::now() - before);
}

void SavedIteration::save_latest() {
  if (!unsaved_) return;
  detail::Packer record;
  record.put(unsaved_->iteration);
  record.put(unsaved_->references);
  record.put(unsaved_->state);
  checkpoint_.replace(record.bytes);
  unsaved_.reset();
}

}  // namespace imgcache::jobs
