#include "run/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <imgcache/core/interruption.hpp>
#include <nlohmann/json.hpp>
#include <utility>

#include <imgcache/cache/named_counters.hpp>
#include "boxes/open_boxes.hpp"
#include "core/collectives.hpp"
#include "core/packing.hpp"
#include "outputs/kept_attributes.hpp"
#include "run/matching.hpp"
#include "run/quoting.hpp"
#include "tables/named_files.hpp"

namespace imgcache::jobs {

using Stage = JobProgress::Stage;

Run::Run(const RunOptions& options, Device device, Communicator& ranks, Log& log,
         Timeline::Clock::time_point started)
    : options_(options),
      device_(std::move(device)),
      ranks_(ranks),
      log_(log),
      provenance_{options.command_line.empty() ? "imgcache " + options.write.producer
                                               : shell_words(options.command_line)},
      outputs_(options_.write, log,
               [this] {
                 if (progress_.stage == Stage::opening_inputs) enter(Stage::opening_outputs);
               }),
      timeline_(started, "Starting and opening files") {}

Run::Run(Run& outer, Communicator& alone, Log& log)
    : Run(outer.options_, outer.device_, alone, log, Timeline::Clock::now()) {
  outer_ = &outer;
  const std::lock_guard lock(outer.inner_mutex_);
  outer.inner_log_ = &log;
}

void Run::leave_outer() {
  if (outer_ == nullptr) return;
  const std::lock_guard lock(outer_->inner_mutex_);
  if (outer_->inner_log_ == &log_) outer_->inner_log_ = nullptr;
}

Cache& Run::cache() {
  if (outer_ != nullptr) return outer_->cache();
  if (cache_) return *cache_;
  return cache_.emplace(
      CacheOptions{.device = device_,
                   .gpu_memory = options_.gpu_memory,
                   .slots = options_.slots,
                   .policy = options_.policy.empty() ? nullptr : make_policy(options_.policy),
                   .host_memory = options_.host_memory,
                   .spill_dir = options_.spill_dir,
                   .threads = options_.threads,
                   .log = [this](const std::string& line) { warn_for_cache(line); }});
}

void Run::warn_for_cache(const std::string& line) {
  const std::lock_guard lock(inner_mutex_);
  (inner_log_ != nullptr ? *inner_log_ : log_).warning(line);
}

Context& Run::context() {
  if (outer_ != nullptr) return outer_->context();
  return context_ ? *context_ : context_.emplace(cache());
}

void Run::once_for_device(const std::function<void()>& work) {
  if (outer_ != nullptr) return outer_->once_for_device(work);
  if (!has_prepared_device_) work();
  has_prepared_device_ = true;
}

Input Run::open_images(const std::vector<std::string>& paths) {
  const Input input = open_images_ ? open_images_() : input_of(open_file(paths), options_.images, cache());
  if (open_images_) use(paths, input.file);
  if (options_.same_type) outputs_.set_type(type_to_keep(input.file));
  main_file_ = input.file;
  return named(input);
}

Input Run::open_references(const std::string& path) {
  if (outer_ == nullptr)
    return named(kept_references_.emplace(input_of(open_reference_file(path), {}, cache())));
  const Input& kept = outer_->kept_references_.value();
  opened_.emplace_back(std::vector{kept.path}, kept.file);
  return named(kept);
}

detail::OpenFile Run::open_file(const std::string& name) {
  return open_file(matches_of(name, options_.open.skip_bad));
}

detail::OpenFile Run::open_file(const std::vector<std::string>& paths) {
  require_input_names(paths);
  detail::OpenFile file = open_input(paths, options_);
  use(paths, file);
  return file;
}

detail::OpenFile Run::open_reference_file(const std::string& path) {
  const std::string match = references_in(path);
  detail::OpenFile file(match, for_references(options_.open));
  use({match}, file);
  return file;
}

void Run::use(const std::vector<std::string>& paths, const detail::OpenFile& file) {
  for (const std::string& remark : file.reader().info().notes) note(file.path(), remark);
  opened_.emplace_back(paths, file);
  std::ranges::copy(paths, std::back_inserter(provenance_.inputs));
}

Input Run::named(Input input) {
  input_names_ += (input_names_.empty() ? "" : " with ") + input.path;
  return input;
}

void Run::note(const std::string& path, const std::string& remark) {
  const JobMessage message{JobMessage::Kind::note, fmt::format("{}: {}", path, remark)};
  started_ ? log_.add(message) : first_messages_.push_back(message);
}

void Run::warn_last(const std::string& path, const std::string& advice) {
  last_warnings_.push_back(fmt::format("{}: {}", path, advice));
}

Checkpoint& Run::open_checkpoint(const std::string& path, Settings settings) {
  settings.add_common(options_);
  settings.add_switch("--in-place", options_.write.in_place);
  std::string orders;
  for (const auto& [paths, file] : opened_) {
    for (const detail::StackPart& part : parts_of(file.reader(), file.path())) {
      if (part.tiff_rows)
        orders += fmt::format("{}{}", orders.empty() ? "" : ",", to_string(*part.tiff_rows));
    }
  }
  // Release 0.1.0 read every TIFF file with the bottom row first, so checkpoints say nothing for that order.
  if (orders.find("top") != std::string::npos) settings.add("--tiff-rows", orders);

  JobIdentity job(settings);
  for (const auto& [paths, file] : opened_) job.add_input(paths, file.reader());
  return checkpoint_.emplace(path, std::move(job), options_.write.force, log_, [this] { note_checkpoint(); });
}

std::vector<std::string> Run::resumed_records() {
  Checkpoint& checkpoint = checkpoint_.value();
  if (options_.resume && checkpoint.exists()) {
    std::vector<std::string> records = checkpoint.load();
    note_checkpoint();
    return records;
  }
  if (options_.resume) note(checkpoint.path(), "there is none, so the job starts at the beginning");
  if (checkpoint.exists())
    note(checkpoint.path(), "holds an earlier job's progress, which is dropped without --resume");
  return {};
}

void Run::note_checkpoint() {
  if (!progress_.checkpoint.empty()) return;
  progress_.checkpoint = checkpoint_.value().path();
  report_progress();
}

void Run::start(std::optional<std::int64_t> images, std::int64_t done_before) {
  std::vector<std::string> devices;
  if (outer_ == nullptr) {
    if (is_root() && !options_.stats.empty()) stats_ = &outputs_.text(options_.stats);
    const std::string location = ranks_.location();
    devices = detail::gather(ranks_, fmt::format("device: {} ({}){}{}", device_.id(), device_.name(),
                                                 location.empty() ? "" : ", ", location));
  }
  if (!is_root()) return;
  for (auto place = first_messages_.begin(); const std::string& line : devices)
    place = first_messages_.insert(place, {JobMessage::Kind::info, line}) + 1;
  for (const JobMessage& message : first_messages_) log_.add(message);
  started_ = true;
  warn_of_skipped(skipped_stacks());
  summary_.images = images.value_or(0);
  summary_.resumed = done_before;
  if (images) progress_.total = *images - done_before;
  enter(Stage::working);
}

void Run::start_inputs(std::int64_t count) {
  progress_.counts_inputs = true;
  enter(Stage::opening_outputs);
  start(count);
}

std::vector<std::string> Run::skipped_stacks() const {
  std::vector<std::string> lines;
  for (const auto& [paths, file] : opened_)
    std::ranges::move(file.reader().skipped_stacks(), std::back_inserter(lines));
  return lines;
}

void Run::warn_of_skipped(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if (skipped_.insert(line).second) log_.warning(line);
  }
}

void Run::check() {
  if (outer_ != nullptr) return outer_->check();
  if (options_.stop.stop_requested()) throw Cancelled();
  ranks_.check();
  if (options_.progress && Timeline::Clock::now() >= next_report_) report_progress();
}

void Run::advance(std::int64_t done) {
  if (progress_.total) {
    const std::int64_t in_this_run = *progress_.total - (summary_.images - done);
    if (in_this_run > progress_.done) {
      progress_.done = in_this_run;
      report_progress();
    }
  }
  check();
}

Progress Run::progress_from(std::int64_t position) {
  return [this, position](std::int64_t done) { advance(position + done); };
}

void Run::enter(Stage stage) {
  progress_.stage = stage;
  report_progress();
}

void Run::report_progress() {
  if (!is_root() || outer_ != nullptr || !options_.progress) return;
  const Interruption none([] {});  // the callback may use the library, which must not call it again
  options_.progress(progress_);
  next_report_ = Timeline::Clock::now() + std::chrono::milliseconds(100);
}

void Run::naming_inputs(const std::function<void()>& work) const {
  try {
    work();
  } catch (const InvalidArgument& error) {
    throw FileError(input_names_, error.what());
  }
}

void Run::count(Status status) {
  if (status == Status::blank) ++summary_.failures.blank;
  if (status == Status::not_finite) ++summary_.failures.not_finite;
  if (status == Status::unreadable) ++summary_.failures.unreadable;
}

void Run::tell_failures() {
  const Failures& failures = summary_.failures;
  if (failures.total() == 0) return;
  log_.alert(fmt::format("no result for {} of {}: {} blank, {} not finite{}", failures.total(),
                         count_images(summary_.images), failures.blank, failures.not_finite,
                         failures.unreadable > 0 ? fmt::format(", {} unreadable", failures.unreadable) : ""));
}

void Run::measure_times() {
  summary_.phases = timeline_.phases();
  summary_.seconds = 0;
  for (const JobSummary::Phase& phase : summary_.phases) summary_.seconds += phase.seconds;
}

/// A run that needed no cache has no budgets and no slots.
std::string Run::stats_json() const {
  using Json = nlohmann::ordered_json;
  Json object({{"device", device_.id()},
               {"device_name", device_.name()},
               {"gpu_memory", cache_ ? Json(cache_->gpu_memory()) : Json()},
               {"slots", cache_ ? Json(cache_->slots()) : Json()},
               {"host_memory", cache_ ? Json(cache_->host_memory()) : Json()}});
  for (const auto& [name, value] : named_counters(summary_.counters)) object[name] = value;
  return object.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

void Run::describe(detail::StagedDataset& dataset) const {
  dataset.provenance = provenance_;
  if (main_file_ && dataset.images)
    dataset.provenance.kept = attributes_to_keep(*main_file_, *dataset.images, options_.write.producer);
}

void Run::complete() {
  check();
  timeline_.enter(writing_phase);
  outputs_.flush_stacks();  // only now are all downloads counted
  using CounterValues = std::array<std::int64_t, sizeof(Counters) / sizeof(std::int64_t)>;
  const std::optional<Cache>& cache = outer_ != nullptr ? outer_->cache_ : cache_;
  auto counters = std::bit_cast<CounterValues>(cache ? cache->counters() : Counters());
  ranks_.sum(counters);
  summary_.counters = std::bit_cast<Counters>(counters);
  detail::Packer skipped;
  skipped.put(skipped_stacks());
  for (const std::string& lines : detail::gather(ranks_, skipped.bytes))
    warn_of_skipped(detail::Unpacker(lines).take<std::vector<std::string>>());
  if (!is_root()) return;

  if (stats_ != nullptr) stats_->append(stats_json());
  measure_times();
  if (before_commit_) before_commit_();
  check();
  leave_outer();
}

void Run::commit() {
  if (!is_root()) return;
  progress_.done = progress_.total.value_or(0);
  enter(Stage::committing);
  outputs_.commit([&](std::vector<detail::StagedDataset> datasets) {
    for (detail::StagedDataset& dataset : datasets) describe(dataset);
    take_datasets_(std::move(datasets));
  });
  if (checkpoint_) checkpoint_->remove();
  progress_.checkpoint.clear();
  measure_times();
  enter(Stage::done);
  for (const std::string& line : last_warnings_) log_.warning(line);
}

}  // namespace imgcache::jobs
