#pragma once

#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/file/decompressor.hpp"

namespace imgcache::detail {

/// What a compressed file of one or more members holds. Its beginning is unpacked at once; the first read
/// beyond that unpacks all of it into a nameless temporary file, so no pixel is used before the checksums are
/// known to hold. Every member may be called from many threads at once.
class CompressedContent {
 public:
  /// Enough for the header of an MRC or SPIDER file.
  static constexpr std::int64_t beginning_bytes = 1024;

  /// `file` must outlive this. `path` is for errors.
  CompressedContent(const Compression& compression, const Descriptor& file, std::int64_t file_bytes,
                    std::string path);

  /// Whether there are at least so many bytes. Unpacks it, unless it is gzip and its size or its trailer
  /// tells.
  bool holds(std::int64_t bytes) const;
  /// Unpacks everything.
  std::int64_t size() const;
  /// As Descriptor::read_at().
  std::size_t read_at(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  bool trailer_states(std::int64_t bytes) const;
  const Descriptor& inflated() const;
  Descriptor inflate_to_file() const;

  const Compression& compression_;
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
