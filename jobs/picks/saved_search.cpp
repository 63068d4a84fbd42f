#include "picks/saved_search.hpp"

#include "resume/saved_alignments.hpp"

// tests/stored/README.md has the records' layout.

namespace imgcache::jobs {

SavedSearch::SavedSearch(Run& run, const std::string& output, const Settings& settings,
                         const Inputs& inputs) {
  if (is_stream(output)) {
    if (!run.options().resume) return;
    throw UsageError(fmt::format("--resume needs -o to be a file, which {} is not", output));
  }
  results_file_ = &run.open_checkpoint(checkpoint_beside(output), settings);
  progress_file_.emplace(results_file_->path() + ".part", JobIdentity(Settings()), run.options().write.force,
                         run.log(), [] {});
  detail::Packer packer;
  for (const auto& [name, state] : inputs) packer.put(state);
  first_record_ = std::move(packer.bytes);
  try {
    load(run, inputs);
  } catch (const InvalidArgument&) {
    throw FileError(results_file_->path(),
                    "cannot resume: it is damaged. Without --resume the job starts again");
  }
}

void SavedSearch::load(Run& run, const Inputs& inputs) {
  std::vector<std::string> records = run.resumed_records();
  if (records.empty()) return;
  const auto refuse = [&](const std::string& cause) {
    throw FileError(
        results_file_->path(),
        fmt::format("cannot resume: {} since it was saved. Without --resume the job starts again", cause));
  };
  detail::Unpacker states(records[0]);
  for (const auto& [name, state] : inputs) {
    if (states.done() || states.take<std::string>() != state)
      refuse(fmt::format("the input {} is new or has changed", name));
  }
  if (!states.done()) refuse("some images have been left out");
  first_record_.clear();

  for (std::string& record : std::span(records).subspan(1)) {
    const std::string bytes = std::move(record);
    detail::Unpacker parts(bytes);
    const auto fingerprint = parts.take<std::string>();
    results_[fingerprint] = parts.take<std::string>();
  }
  run.note(results_file_->path(), fmt::format("resuming after {}", count_images(std::ssize(results_))));
  if (!progress_file_.value().exists()) return;
  if (records = progress_file_->load(); !records.empty()) progress_ = std::move(records[0]);
}

std::optional<ImageResult> SavedSearch::take_result(const MicrographTask& task) {
  const auto saved = results_.extract(task.entry.fingerprint);
  if (!saved) return std::nullopt;
  ++results_taken_;
  return ImageResult::unpack(saved.mapped());
}

SearchProgress SavedSearch::take_progress(const MicrographTask& task, const std::string& plan) {
  detail::Unpacker parts(progress_);
  if (parts.done() || parts.take<std::string>() != task.entry.fingerprint ||
      parts.take<std::string>() != plan)
    return {};
  SearchProgress progress{parts.take<std::int64_t>(),
                          {parts.take<std::vector<float>>(), parts.take<std::vector<std::uint32_t>>()}};
  std::string().swap(progress_);
  return progress;
}

void SavedSearch::begin() {
  if (!first_record_.empty()) results_file_->replace(std::exchange(first_record_, {}));
}

void SavedSearch::save(const MicrographTask& task, const std::string& plan, const SearchProgress& progress) {
  if (!progress_file_) return;
  begin();
  detail::Packer packer;
  packer.put(task.entry.fingerprint);
  packer.put(plan);
  packer.put(progress.done);
  packer.put(progress.tally.best);
  packer.put(progress.tally.which);
  progress_file_->replace(packer.bytes);
}

void SavedSearch::save(const MicrographTask& task, const ImageResult& result) {
  if (results_file_ == nullptr) return;
  begin();
  detail::Packer packer;
  packer.put(task.entry.fingerprint);
  packer.put(result.packed());
  results_file_->append(packer.bytes);
  drop_progress();
}

void SavedSearch::drop_progress() {
  if (progress_file_) progress_file_->remove();
}

}  // namespace imgcache::jobs
