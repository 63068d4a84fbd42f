#include "support/run.hpp"

#include <fmt/core.h>

#include <utility>

#include "support/interrupt.hpp"
#include "support/json.hpp"

namespace imgcache::app {
namespace {

Device find_device(const std::string& id) {
  try {
    return Device::parse(id);
  } catch (const InvalidArgument& error) {
    throw UsageError(fmt::format("--device: {}", error.what()));
  }
}

Setter set_budget(std::optional<std::int64_t>& bytes) {
  return [&bytes](const std::string& text) {
    bytes = parse_bytes(text);
    if (bytes == 0) throw InvalidArgument("the budget must be at least one byte");
  };
}

}  // namespace

std::vector<Flag> common_flags(CommonOptions& options) {
  constexpr int most_threads = 4096;
  const auto set_device = [&options](const std::string& text) { options.device = text; };
  const auto set_policy = [&options](const std::string& text) { options.cache.policy = make_policy(text); };
  return {
      {"--images", "A:B", "Only the images numbered from A up to, not including, B",
       set_range(options.images)},
      {"--device", "ID", "auto (default), cpu, cuda, cuda:N or simulated", set_device},
      {"--gpu-memory", "SIZE", "The cache's budget, such as 512M or 2G; default: 80% of what is free",
       set_budget(options.cache.bytes)},
      {"--slots", "N", fmt::format("The cache's slots; default: {}", options.cache.slots),
       set_integer(options.cache.slots, 1)},
      {"--policy", "NAME", "What leaves the device first: ring, lru or scan; default: chosen for the job",
       set_policy},
      {"--host-memory", "SIZE",
       "The budget for images in host memory; default: half of it, or a quarter without a GPU",
       set_budget(options.cache.host_bytes)},
      {"--spill-dir", "DIR", "Where images beyond both budgets go; default: $TMPDIR or /var/tmp",
       set_path(options.cache.spill_dir)},
      {"--threads", "N", "CPU threads; default, or 0: one for each core",
       set_integer(options.cache.threads, 0, most_threads)},
      {"--stats", "FILE.json", "Write the cache's counters", set_path(options.stats)},
  };
}

Run::Run(CommonOptions options)
    : options_(std::move(options)), device_(find_device(options_.device)), outputs_(options_.write) {
  options_.cache.device = device_;
  options_.cache.log = [](const std::string& line) { tell(fmt::format("warning: {}", line)); };
}

Cache& Run::cache() { return cache_ ? *cache_ : cache_.emplace(options_.cache); }

Context& Run::context() { return context_ ? *context_ : context_.emplace(cache()); }

Input Run::open_images(const std::vector<std::string>& paths) { return open(paths, options_.images); }

Input Run::open_references(const std::string& path) { return open({path}, {}); }

detail::OpenFile Run::open_file(const std::vector<std::string>& paths) {
  detail::OpenFile file(paths, options_.open);
  for (const std::string& remark : file.reader().info().notes) note(file.path(), remark);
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

void Run::start(std::optional<std::int64_t> images) {
  if (!options_.stats.empty()) stats_ = &outputs_.text(options_.stats);
  tell(fmt::format("device: {} ({})", device_.id(), device_.name()));
  for (const std::string& line : notes_) tell(line);
  if (images) meter_.emplace(*images);
}

void Run::advance(std::int64_t done) {
  throw_if_interrupted();
  if (meter_) meter_->show(done);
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
  outputs_.flush_stacks();  // only now are all downloads counted
  if (stats_ != nullptr) {
    stats_->append(stats_json(
        cache_ ? Stats{device_, cache_->counters(), cache_->bytes(), cache_->slots(), cache_->host_bytes()}
               : Stats{.device = device_}));
  }
  outputs_.commit();
  if (meter_) meter_->finish();
}

}  // namespace imgcache::app
