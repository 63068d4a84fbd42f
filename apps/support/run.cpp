#include "support/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/packing.hpp"

#include "support/interrupt.hpp"
#include "support/json.hpp"
#include "tables/named_files.hpp"

namespace imgcache::app {
namespace {

using CounterValues = std::array<std::int64_t, sizeof(Counters) / sizeof(std::int64_t)>;

}  // namespace

Run::Run(CommonOptions options, Device device, detail::Crew& crew)
    : options_(std::move(options)), device_(std::move(device)), crew_(crew), outputs_(options_.write) {
  options_.cache.device = device_;
  if (!options_.policy.empty()) options_.cache.policy = make_policy(options_.policy);
  options_.cache.log = [](const std::string& line) { tell(fmt::format("warning: {}", line)); };
}

Cache& Run::cache() { return cache_ ? *cache_ : cache_.emplace(options_.cache); }

Context& Run::context() { return context_ ? *context_ : context_.emplace(cache()); }

Input Run::open_images(const std::vector<std::string>& paths) { return open(paths, options_.images); }

Input Run::open_references(const std::string& path) { return open({path}, {}); }

detail::OpenFile Run::open_file(const std::vector<std::string>& paths) {
  detail::OpenFile file(paths, options_.open);
  for (const std::string& remark : file.reader().info().notes) note(file.path(), remark);
  opened_.emplace_back(paths, file);
  return file;
}

Input Run::open(const std::vector<std::string>& paths, const Range& range) {
  const detail::OpenFile file = open_file(paths);
  const std::string& path = file.path();
  input_names_ += (input_names_.empty() ? "" : " with ") + path;
  const Stack whole = file.stack(cache());
  const auto [first, last] =
      select_images(path, range, whole.size(), [&](std::int64_t position) { return whole.index(position); });
  return {path, whole.slice(first, last), first, whole.size(), file, whole};
}

void Run::note(const std::string& path, const std::string& remark) {
  notes_.push_back(fmt::format("note: {}: {}", path, remark));
}

void Run::warn_last(const std::string& path, const std::string& advice) {
  last_warnings_.push_back(fmt::format("warning: {}: {}", path, advice));
}

Checkpoint& Run::open_checkpoint(const std::string& path) {
  Settings settings = options_.settings;
  // Release 0.1.0 read every TIFF file with the bottom row first, so its checkpoints say nothing for that
  // order.
  std::erase_if(settings, [](const auto& setting) { return setting.first == "--tiff-rows"; });
  std::string orders;
  for (const auto& [paths, file] : opened_) {
    for (const detail::StackPart& part : parts_of(file.reader(), file.path()))
      orders +=
          part.tiff_rows ? std::string(orders.empty() ? "" : ",") + detail::to_string(*part.tiff_rows) : "";
  }
  if (orders.find("top") != std::string::npos) settings.emplace_back("--tiff-rows", orders);
  JobIdentity job(settings);
  for (const auto& [paths, file] : opened_) job.add_input(paths, file.reader());
  checkpoint_.emplace(path, std::move(job), options_.write.force);
  note_checkpoint(path, options_.resume);
  return *checkpoint_;
}

std::vector<std::string> Run::resumed_records() {
  Checkpoint& checkpoint = checkpoint_.value();
  if (options_.resume && checkpoint.exists()) return checkpoint.load();
  if (options_.resume) note(checkpoint.path(), "there is none, so the job starts at the beginning");
  if (checkpoint.exists())
    note(checkpoint.path(), "holds an earlier job's progress, which is dropped without --resume");
  return {};
}

void Run::start(std::optional<std::int64_t> images, std::int64_t done_before) {
  if (leads() && !options_.stats.empty()) stats_ = &outputs_.text(options_.stats);
  const std::string place = crew_.place();
  information_ = crew_.gather(
      fmt::format("device: {} ({}){}{}", device_.id(), device_.name(), place.empty() ? "" : ", ", place));
  if (!leads()) return;
  information_.insert(information_.end(), notes_.begin(), notes_.end());
  for (const std::string& line : information_) inform(line);
  tell_once(skipped_stacks());
  done_before_ = done_before;
  if (images) meter_.emplace(*images - done_before);
}

std::vector<std::string> Run::skipped_stacks() const {
  std::vector<std::string> lines;
  for (const auto& [paths, file] : opened_)
    std::ranges::move(file.reader().skipped_stacks(), std::back_inserter(lines));
  return lines;
}

void Run::tell_once(const std::vector<std::string>& warnings) {
  for (const std::string& line : warnings) {
    if (told_.insert(line).second) tell("warning: " + line);
  }
}

void Run::advance(std::int64_t done) {
  throw_if_interrupted();
  crew_.check();
  if (meter_) meter_->show(std::max<std::int64_t>(done - done_before_, 0));
}

Progress Run::progress_from(std::int64_t position) {
  return [this, position](std::int64_t done) { advance(position + done); };
}

void Run::for_each_batch(const Input& input, const std::function<void(const Stack&, std::int64_t)>& visit) {
  start(input.images.size());
  naming_inputs([&] {
    input.images.for_each_batch([&](const Stack& batch, std::int64_t position) {
      visit(batch, position);
      batch.evict();
      advance(position + batch.size());
    });
  });
}

void Run::naming_inputs(const std::function<void()>& work) const {
  try {
    work();
  } catch (const InvalidArgument& error) {
    throw FileError(input_names_, error.what());
  }
}

void Run::finish() {
  throw_if_interrupted();
  timeline_.enter(writing_phase);
  outputs_.flush_stacks();  // only now are all downloads counted
  auto counters = std::bit_cast<CounterValues>(cache_ ? cache_->counters() : Counters());
  crew_.sum(counters);
  detail::Packer skipped;
  skipped.put(skipped_stacks());
  for (const std::string& lines : crew_.gather(skipped.bytes))
    tell_once(detail::Unpacker(lines).take<std::vector<std::string>>());

  if (stats_ != nullptr) {
    stats_->append(stats_json(cache_ ? Stats{device_, std::bit_cast<Counters>(counters), cache_->gpu_memory(),
                                             cache_->slots(), cache_->host_memory()}
                                     : Stats{.device = device_}));
  }
  if (before_commit_)
    before_commit_({std::bit_cast<Counters>(counters), timeline_.phases(), information_, told_});
  throw_if_interrupted();
  if (leads()) note_output_stage(OutputStage::taking_names);
  outputs_.commit();
  if (leads()) note_output_stage(OutputStage::named);
  if (checkpoint_) checkpoint_->remove();
  if (meter_) meter_->finish();
  for (const std::string& line : last_warnings_) tell(line);
}

}  // namespace imgcache::app
