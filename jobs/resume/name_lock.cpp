#include "resume/name_lock.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <chrono>
#include <filesystem>
#include <random>
#include <thread>

namespace imgcache::jobs {
namespace {

detail::Descriptor open_folder(const std::filesystem::path& folder) {
  return detail::Descriptor(::open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// A length of 0 means all bytes.
struct flock lock_of(short type, off_t start, off_t length) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = start;
  lock.l_len = length;
  return lock;
}

bool others_lock(const detail::Descriptor& folder, off_t start, off_t length) {
  auto lock = lock_of(F_WRLCK, start, length);
  return ::fcntl(folder.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void set_lock(const detail::Descriptor& folder, short type, off_t byte) {
  auto lock = lock_of(type, byte, 1);
  ::fcntl(folder.get(), F_OFD_SETLK, &lock);
}

}  // namespace

// A folder takes only shared locks, so each process sets its own and then looks for others. Two that come at
// the same moment both step back, and try again.
NameLock::NameLock(const std::string& path)
    : folder_(open_folder(std::filesystem::path(path).parent_path())) {
  constexpr int attempts = 6;
  constexpr int longest_pause_microseconds = 20000;
  const std::string name = std::filesystem::path(path).filename();
  const auto byte = static_cast<off_t>(crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
  std::random_device random;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    set_lock(folder_, F_RDLCK, byte);
    held_ = !others_lock(folder_, byte, 1);
    if (held_) return;
    set_lock(folder_, F_UNLCK, byte);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % longest_pause_microseconds));
  }
}

bool NameLock::any_in(const std::string& folder) { return others_lock(open_folder(folder), 0, 0); }

}  // namespace imgcache::jobs
