#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "io/file/descriptor.hpp"

namespace imgcache::detail {

class CompressedContent;

/// The same under all of a file's names.
using FileIdentity = std::pair<dev_t, ino_t>;

/// While it lives, no output may replace the file.
class FileInUse {
 public:
  explicit FileInUse(FileIdentity identity);
  FileInUse(FileInUse&& other) noexcept : identity_(std::exchange(other.identity_, std::nullopt)) {}
  ~FileInUse();

  /// Whether this file is claimed, under whatever name.
  static bool covers(const std::string& path);

 private:
  std::optional<FileIdentity> identity_;
};

/// A regular, non-empty file, open for reading from many threads. While it lives, no output may replace it.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// If the file is compressed, all that follows is from now on about what it holds. Returns the name of its
  /// compression, or null.
  const char* look_inside();

  const std::string& path() const { return path_; }
  /// Unpacks all of a compressed file, which holds() may avoid.
  std::int64_t size() const;
  /// Whether there are at least so many bytes. A double, because a damaged header's claim can overflow 64
  /// bits.
  bool holds(double bytes) const;
  /// The cause to give if it does not hold the bytes that `claimant`, such as "MRC header", needs.
  std::string truncation(const std::string& claimant, double bytes) const;
  FileIdentity identity() const { return identity_; }
  /// Throws unless the file holds all of the bytes.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  std::string path_;
  Descriptor descriptor_;
  FileIdentity identity_;
  std::optional<FileInUse> in_use_;
  std::int64_t size_ = 0;
  std::unique_ptr<CompressedContent> content_;
};

}  // namespace imgcache::detail
