#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/jobs/run.hpp>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace imgcache::jobs {

/// Takes a job's messages from any thread, passes them on one at a time, and keeps them for the summary.
class Log {
 public:
  explicit Log(std::function<void(const JobMessage&)> callback, std::size_t most_kept = SIZE_MAX)
      : callback_(std::move(callback)), most_kept_(most_kept) {}

  void add(const JobMessage& message);
  void info(std::string text) { add({JobMessage::Kind::info, std::move(text)}); }
  void note(std::string text) { add({JobMessage::Kind::note, std::move(text)}); }
  void alert(std::string text) { add({JobMessage::Kind::alert, std::move(text)}); }
  void warning(std::string text) { add({JobMessage::Kind::warning, std::move(text)}); }

  std::vector<JobMessage> messages();

 private:
  std::function<void(const JobMessage&)> callback_;
  std::size_t most_kept_;
  std::mutex mutex_;
  std::vector<JobMessage> messages_;
};

/// "1 image", "2 images".
std::string count_images(std::int64_t count);

}  // namespace imgcache::jobs
