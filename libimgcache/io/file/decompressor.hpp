#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/descriptor.hpp"

namespace imgcache::detail {

/// One member of a compressed file, as its library unpacks it.
class MemberDecoder {
 public:
  MemberDecoder() = default;
  MemberDecoder(const MemberDecoder&) = delete;
  MemberDecoder& operator=(const MemberDecoder&) = delete;
  virtual ~MemberDecoder() = default;

  /// Takes what it uses off `in`, and what it fills off `out`. True at the member's end. Throws Error.
  virtual bool advance(std::span<const std::byte>& in, std::span<std::byte>& out) = 0;
};

struct Compression {
  const char* name;
  std::string_view mark;  ///< with which a member starts
  std::unique_ptr<MemberDecoder> (*start)();

  /// That of gzip, bzip2, xz or Zstandard; null if no member starts at `offset`.
  static const Compression* at(const Descriptor& file, std::int64_t offset, const std::string& path);
  bool is_gzip() const { return name == std::string_view("gzip"); }
};

/// Unpacks a file from its start, member after member. Its arguments must outlive it.
class Decompressor {
 public:
  Decompressor(const Compression& compression, const Descriptor& file, const std::string& path)
      : compression_(compression), file_(file), path_(path), member_(compression.start()) {}

  /// Fills `bytes` unless the last member ends first, and returns how many there were. Throws FileError.
  std::size_t read(std::span<std::byte> bytes);

 private:
  const Compression& compression_;
  const Descriptor& file_;
  const std::string& path_;
  std::unique_ptr<MemberDecoder> member_;  ///< null after the last
  std::vector<std::byte> input_;
  std::span<const std::byte> unused_;
  std::int64_t offset_ = 0;  ///< of the end of the input
};

}  // namespace imgcache::detail
