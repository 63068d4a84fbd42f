#include "io/file/update_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include <chrono>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <random>

#include "core/interruption.hpp"
#include "io/file/file_stamp.hpp"

namespace imgcache::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto heartbeat_interval = 5s;
/// Longer than NFS keeps a file's times in its cache.
constexpr auto longest_silence = 120s;
/// By the clock, which may differ from the file server's.
constexpr std::time_t oldest_lock_seconds = 3600;
/// What the creator of a lock file gets to sign it first, since NFS may mix two hosts' signatures.
constexpr auto time_to_sign = 100ms;
constexpr auto longest_untold_wait = 500ms;

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

/// Tries for a lock file. The job whose signature comes first in it holds it, so an empty one is nobody's.
class LockWatch {
 public:
  LockWatch(const std::string& path, const std::filesystem::path& name) : path_(path), name_(name) {}

  /// The file, if it is ours now. Throws if its holder has likely died, but that cannot be made sure of.
  Descriptor take() {
    constexpr int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW;
    constexpr mode_t for_everyone = 0666;
    const int created = ::open(name_.c_str(), flags | O_CREAT | O_EXCL, for_everyone);
    if (created < 0 && errno != EEXIST) throw_errno(path_, "cannot lock");
    Descriptor file(created);
    if (file) {
      ::fchmod(file.get(), for_everyone);
    } else if (look() && (!is_empty() || unchanged_for() >= time_to_sign)) {
      file = Descriptor(::open(name_.c_str(), flags));
    } else {
      return file;
    }
    if (!file && errno == ENOENT) return Descriptor();
    // Another user's job may have been killed before it opened the file to everyone.
    if (!file && is_empty()) {
      if (::unlink(name_.c_str()) != 0 && errno != ENOENT) give_up();
      return Descriptor();
    }
    return wins(file) ? std::move(file) : Descriptor();
  }

 private:
  bool wins(const Descriptor& file) {
    const bool locked = file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    const bool busy = file && !locked && errno == EWOULDBLOCK;
    if (!look() || (file && FileState::of(file) != seen_)) return false;
    const bool silent =
        unchanged_for() > longest_silence || std::time(nullptr) - seen_->modified.first > oldest_lock_seconds;
    if (is_empty() && file && !busy) return sign(file, locked);
    // Some cluster file systems keep locks within each host.
    if (locked && (silent || first_line(file) == host_name()))
      return ::ftruncate(file.get(), 0) == 0 && sign(file, locked);
    if (silent) give_up();
    return false;
  }

  /// False if there is no file any more.
  bool look() {
    struct stat status {};
    if (::lstat(name_.c_str(), &status) != 0) return false;
    if (!S_ISREG(status.st_mode))
      throw FileError(path_, fmt::format("cannot lock, because {} is in the way", name_.string()));
    const FileState now(status);
    if (std::exchange(seen_, now) != now) since_ = std::chrono::steady_clock::now();
    return true;
  }

  bool is_empty() const { return seen_->size == 0; }
  std::chrono::steady_clock::duration unchanged_for() const {
    return std::chrono::steady_clock::now() - since_;
  }

  /// The host's name alone promises a flock(), by which others there can tell at once that we have died.
  bool sign(const Descriptor& file, bool locked) const {
    std::random_device random;
    const std::string signature =
        fmt::format("{}{}\n{:08x}{:08x}\n", host_name(), locked ? "" : " without flock", random(), random());
    if (::write(file.get(), signature.data(), signature.size()) != std::ssize(signature)) {
      const int cause = errno;
      if (start_of(file, 1).empty()) ::unlink(name_.c_str());
      throw_errno(path_, "cannot lock", cause);
    }
    ::fdatasync(file.get());  // so that other hosts see it
    return start_of(file, signature.size()) == signature && names_file(name_, file);
  }

  std::string start_of(const Descriptor& file, std::size_t bytes) const {
    std::string text(bytes, '\0');
    text.resize(file.read_at(0, std::as_writable_bytes(std::span(text)), path_));
    return text;
  }

  std::string first_line(const Descriptor& file) const {
    const std::string text = start_of(file, sizeof(utsname::nodename));
    return text.substr(0, text.find('\n'));
  }

  [[noreturn]] void give_up() const {
    throw FileError(path_, fmt::format("is locked by a job that has stopped; once that has ended, remove {}",
                                       name_.string()));
  }

  const std::string& path_;
  const std::filesystem::path& name_;
  std::optional<FileState> seen_;
  std::chrono::steady_clock::time_point since_;
};

}  // namespace

UpdateLock::UpdateLock(const std::string& path, const std::filesystem::path& target) {
  constexpr std::size_t longest_stem = NAME_MAX - sizeof(".imgcache-.lock");
  name_ = target.parent_path() /
          fmt::format(".imgcache-{}.lock", target.filename().string().substr(0, longest_stem));
  LockWatch watch(path, name_);
  const auto start = std::chrono::steady_clock::now();
  bool told = false;
  for (auto pause = 2ms; !(file_ = watch.take()); pause = std::min(2 * pause, 100ms)) {
    if (std::chrono::steady_clock::now() - start > longest_untold_wait && !std::exchange(told, true))
      Waits::explain(fmt::format("{}: waiting for the job that holds {}", path, name_.string()));
    Interruption::check();
    std::this_thread::sleep_for(pause);
  }

  leftover_.emplace(name_);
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
  const UninterruptedChange change;
  leftover_.reset();
  if (names_file(name_, file_)) ::unlink(name_.c_str());
}

}  // namespace imgcache::detail
