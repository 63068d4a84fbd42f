#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <imgcache/core/error.hpp>
#include <span>
#include <string>
#include <system_error>
#include <utility>

namespace imgcache::detail {

/// Throws a FileError that says what failed and, from errno, why.
[[noreturn]] inline void throw_errno(const std::string& path, const char* what, int code = errno) {
  throw FileError(path, std::string(what) + ": " + std::generic_category().message(code),
                  {code, std::generic_category()});
}

/// Whether an errno says that the process lacks descriptors or memory.
constexpr bool is_shortage(int code) { return code == EMFILE || code == ENFILE || code == ENOMEM; }

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  /// Fills `bytes` unless the file ends first, and returns how many were read. `path` is for errors.
  std::size_t read_at(std::int64_t offset, std::span<std::byte> bytes, const std::string& path) const {
    std::size_t done = 0;
    while (done < bytes.size()) {
      const ssize_t got =
          ::pread(number_, bytes.data() + done, bytes.size() - done, offset + static_cast<off_t>(done));
      if (got == 0) break;
      if (got < 0 && errno != EINTR) throw_errno(path, "cannot read");
      if (got > 0) done += static_cast<std::size_t>(got);
    }
    return done;
  }

  void write_at(std::int64_t offset, std::span<const std::byte> bytes, const std::string& path) const {
    while (!bytes.empty()) {
      const ssize_t done = ::pwrite(number_, bytes.data(), bytes.size(), offset);
      if (done < 0 && errno != EINTR) throw_errno(path, "cannot write");
      if (done < 0) continue;
      bytes = bytes.subspan(static_cast<std::size_t>(done));
      offset += done;
    }
  }

  /// Waits until all is on the disk, where the file system can tell. False, with errno, if a write failed.
  [[nodiscard]] bool sync() const {
    return ::fsync(number_) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
  }

 private:
  int number_;
};

}  // namespace imgcache::detail
