// What a signal handler or a watchdog's thread calls here allocates nothing and takes no lock, as the heap
// may be damaged.

#include <fmt/core.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <imgcache/core/printable.hpp>
#include <imgcache/jobs/watchdog.hpp>
#include <list>
#include <utility>

#include "core/host_limits.hpp"
#include "core/leftovers.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/parser_observer.hpp"

namespace imgcache {
namespace {

class FileNote {
 public:
  void set(const std::string& path) {
    if (path == path_.data()) return;
    path_[path.copy(path_.data(), PATH_MAX - 1)] = '\0';
    shown_[printable(path).copy(shown_.data(), PATH_MAX - 1)] = '\0';
  }

  const char* path() const { return path_.data(); }
  std::string_view shown() const { return shown_.data(); }

 private:
  std::array<char, PATH_MAX> path_{};
  std::array<char, PATH_MAX> shown_{};
};

class ParserTracer final : public detail::ParserObserver {
 public:
  void parses(const std::string& path) override {
    if (before_parsing != nullptr) before_parsing();
    own_file.set(path);
    if (in_hdf5) hdf5_file.set(path);
  }

  void hdf5_advances() override {
    ++steps;
    if (std::exchange(in_hdf5, true)) return;
    clockid_t own_clock = 0;
    pthread_getcpuclockid(pthread_self(), &own_clock);
    clock = own_clock;
  }

  void hdf5_will_move(double amount) override {
    bytes = std::max(bytes.load(), amount);
    ++steps;
  }

  void hdf5_rests() override {
    in_hdf5 = false;
    clock = 0;
    bytes = 0;
  }

  void (*before_parsing)() = nullptr;
  static inline thread_local FileNote own_file;
  static inline thread_local bool in_hdf5 = false;
  // Of the one thread that is in HDF5.
  FileNote hdf5_file;
  std::atomic<clockid_t> clock = 0;
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<double> bytes = 0;
};

constinit ParserTracer tracer;

/// Goes by processor time, so that a slow disk or a busy machine does not look like a loop.
class LoopWatch {
 public:
  bool is_stuck() {
    const clockid_t clock = tracer.clock;
    timespec time{};
    if (clock == 0 || clock_gettime(clock, &time) != 0) return false;
    const double now = static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
    const std::uint64_t steps = tracer.steps;
    const bool same_thread = std::exchange(clock_, clock) == clock;
    if (std::exchange(steps_, steps) != steps || !same_thread) since_ = now;
    return now - since_ > least_seconds && now - since_ > patience_seconds();
  }

 private:
  static constexpr double least_seconds = 5;

  /// One call may list all of a file's objects, or decompress much.
  static double patience_seconds() {
    constexpr double slowest_bytes_per_second = 5e6;
    constexpr double longest_listing_seconds = 600;
    struct stat status {};
    ::stat(tracer.hdf5_file.path(), &status);
    return least_seconds + tracer.bytes / slowest_bytes_per_second +
           std::min(static_cast<double>(status.st_size) / slowest_bytes_per_second, longest_listing_seconds);
  }

  clockid_t clock_ = 0;
  std::uint64_t steps_ = 0;
  double since_ = 0;
};

constinit LoopWatch loop_watch;

}  // namespace

void trace_parsers(void (*before_parsing)()) {
  tracer.before_parsing = before_parsing;
  detail::parser_observer = &tracer;
}

ParserTrace parser_trace() {
  return {ParserTracer::own_file.shown(), ParserTracer::in_hdf5, tracer.hdf5_file.shown()};
}

bool hdf5_is_stuck() { return loop_watch.is_stuck(); }

std::optional<std::int64_t> memory_left_under_limit() { return detail::address_space_left(); }

void remove_unfinished_files() { detail::undo_leftovers(); }

struct ScratchFolder::State {
  std::filesystem::path folder;
  std::list<detail::Leftover> leftovers;
};

ScratchFolder::ScratchFolder(const std::string& prefix) : state_(std::make_unique<State>()) {
  const char* const parent = std::getenv("TMPDIR");
  std::string pattern =
      fmt::format("{}/{}XXXXXX", parent != nullptr && *parent != '\0' ? parent : "/var/tmp", prefix);
  if (mkdtemp(pattern.data()) == nullptr) detail::throw_errno(pattern, "cannot create");
  state_->folder = pattern;
  state_->leftovers.emplace_back(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(state_->folder, ignored);
}

std::string ScratchFolder::file(const std::string& name) {
  std::string path = state_->folder / name;
  state_->leftovers.emplace_back(path);
  return path;
}

}  // namespace imgcache
