#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "io/descriptor.hpp"

namespace imgcache::detail {

/// A regular, non-empty file, open for reading from many threads. While it lives, no output may replace it.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }
  /// Throws unless the file holds all of the bytes.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;

  /// Whether an InputFile has this file open, under whatever name.
  static bool is_open(const std::string& path);

 private:
  std::string path_;
  Descriptor descriptor_;
  std::pair<dev_t, ino_t> identity_;
  std::int64_t size_ = 0;
};

}  // namespace imgcache::detail
