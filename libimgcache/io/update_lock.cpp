#include "io/update_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include <chrono>
#include <climits>
#include <condition_variable>
#include <mutex>

#include "io/file_stamp.hpp"

namespace imgcache::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto heartbeat_interval = 5s;
/// Longer than NFS keeps a file's times in its cache.
constexpr auto longest_silence = 120s;
/// By the clock, which may differ from the file server's.
constexpr std::time_t oldest_lock_seconds = 3600;

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

/// Waits for a lock file that another job made.
class LockWatch {
 public:
  LockWatch(const std::string& path, const std::filesystem::path& name) : path_(path), name_(name) {}

  /// The file, if its holder has died. Throws if that is likely, but cannot be made sure of.
  Descriptor take_over() {
    Descriptor file(::open(name_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
    const bool locked = file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    struct stat status {};
    if (::lstat(name_.c_str(), &status) != 0) return Descriptor();
    const FileState now(status);
    if (std::exchange(seen_, now) != now) since_ = std::chrono::steady_clock::now();
    const bool silent = std::chrono::steady_clock::now() - since_ > longest_silence ||
                        std::time(nullptr) - now.modified.first > oldest_lock_seconds;
    // Some cluster file systems keep locks within each host.
    if (locked && FileState::of(file) == now && (silent || holder(file) == host_name())) return file;
    if (!silent || locked) return Descriptor();
    throw FileError(path_, fmt::format("is locked by a job that has stopped; once that has ended, remove {}",
                                       name_.string()));
  }

 private:
  std::string holder(const Descriptor& file) const {
    std::string name(sizeof(utsname::nodename), '\0');
    name.resize(file.read_at(0, std::as_writable_bytes(std::span(name)), path_));
    return name;
  }

  const std::string& path_;
  const std::filesystem::path& name_;
  std::optional<FileState> seen_;
  std::chrono::steady_clock::time_point since_;
};

}  // namespace

UpdateLock::UpdateLock(const std::string& path, const std::filesystem::path& target) {
  constexpr std::size_t longest_stem = NAME_MAX - sizeof(".imgcache-lock-");
  name_ = target.parent_path() / (".imgcache-lock-" + target.filename().string().substr(0, longest_stem));
  constexpr mode_t for_everyone = 0666;
  LockWatch watch(path, name_);
  for (auto pause = 2ms; !file_; pause = std::min(2 * pause, 200ms)) {
    const int created = ::open(name_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, for_everyone);
    if (created < 0 && errno != EEXIST) throw_errno(path, "cannot lock");
    file_ = created >= 0 ? Descriptor(created) : watch.take_over();
    if (!file_) std::this_thread::sleep_for(pause);
  }

  // All of this only lets others take over sooner if we are killed, so it may fail.
  ::fchmod(file_.get(), for_everyone);
  const std::string host = host_name();
  if (::ftruncate(file_.get(), 0) == 0 && ::flock(file_.get(), LOCK_EX) == 0)
    std::ignore = ::pwrite(file_.get(), host.data(), host.size(), 0);

  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, heartbeat_interval, [&] { return stop.stop_requested(); }))
      ::futimens(file_.get(), nullptr);
  });
}

UpdateLock::~UpdateLock() {
  heartbeat_ = {};
  const auto named = FileState::of(name_);
  const auto held = FileState::of(file_);
  if (named && held && named->identity == held->identity) ::unlink(name_.c_str());
}

}  // namespace imgcache::detail
