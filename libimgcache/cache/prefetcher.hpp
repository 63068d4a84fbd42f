#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "cache/entry.hpp"

namespace imgcache::detail {

/// Reads and uploads entries ahead of their use, on a thread and a stream of its own.
class Prefetcher {
 public:
  void add(std::weak_ptr<Entry> entry);
  /// Waits for the entry in hand, and ignores all others from now on. Must precede destruction.
  void stop();

 private:
  void run();
  std::shared_ptr<Entry> next();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::weak_ptr<Entry>> wanted_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace imgcache::detail
