#pragma once

#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/file/descriptor.hpp"

namespace imgcache::detail {

/// What a gzip file of one or more members holds. Its beginning is inflated at once; the first read beyond
/// that inflates all of it into a nameless temporary file, so no pixel is used before the checksums are known
/// to hold. Every member may be called from many threads at once.
class GzipContent {
 public:
  /// Enough for the header of an MRC or SPIDER file.
  static constexpr std::int64_t beginning_bytes = 1024;

  /// `file` must outlive this. `path` is for errors.
  GzipContent(const Descriptor& file, std::int64_t file_bytes, std::string path);

  /// Whether there are at least so many bytes. Inflates only if neither the file's size nor its trailer
  /// tells.
  bool holds(std::int64_t bytes) const;
  /// Inflates everything.
  std::int64_t size() const;
  /// As Descriptor::read_at().
  std::size_t read_at(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  bool trailer_states(std::int64_t bytes) const;
  const Descriptor& inflated() const;
  Descriptor inflate_to_file() const;

  const Descriptor& file_;
  std::int64_t file_bytes_;
  std::string path_;
  std::vector<std::byte> beginning_;

  mutable std::mutex mutex_;
  mutable std::int64_t bytes_held_ = 0;  ///< at least
  mutable std::optional<std::int64_t> size_;
  mutable Descriptor inflated_;
  mutable std::exception_ptr failure_;
};

}  // namespace imgcache::detail
