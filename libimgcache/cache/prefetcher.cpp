#include "cache/prefetcher.hpp"

#include <system_error>

#include "cache/store.hpp"

namespace imgcache::detail {

void Prefetcher::add(std::weak_ptr<Entry> entry) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  } catch (const std::system_error&) {
    return;  // whoever needs the entry reads it
  }
  wanted_.push_back(std::move(entry));
  changed_.notify_one();
}

void Prefetcher::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<Entry> Prefetcher::next() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopped_ || !wanted_.empty(); });
    if (stopped_) return nullptr;
    auto entry = wanted_.front().lock();
    wanted_.pop_front();
    if (entry) return entry;
  }
}

void Prefetcher::run() {
  std::shared_ptr<Queue> queue;
  while (const auto entry = next()) {
    try {
      if (!queue) queue = entry->store->backend().make_queue();
      const EntryRequest request{entry};
      entry->store->acquire({.requests = {&request, 1}, .queue = queue.get(), .mode = AcquireMode::prefetch});
      queue->mark();
    } catch (
        ...) {  // NOLINT(bugprone-empty-catch): whoever needs the entry will meet the error, and report it
    }
  }
}

}  // namespace imgcache::detail
