#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace imgcache::detail {

class Descriptor;

/// Where text goes: a file, or memory that stands for one.
class TextOutput {
 public:
  virtual ~TextOutput() = default;

  virtual const std::string& path() const = 0;
  virtual void append(std::string_view bytes) = 0;
};

class MemoryText final : public TextOutput {
 public:
  explicit MemoryText(std::string path) : path_(std::move(path)) {}

  const std::string& path() const override { return path_; }
  void append(std::string_view bytes) override { text += bytes; }

  std::string text;

 private:
  std::string path_;
};

/// A file that appears under its name only when complete, with the permissions of any that it replaces. All
/// failures are FileErrors.
class OutputFile final : public TextOutput {
 public:
  enum class Access {
    sequential,  ///< through append(). A pipe or device, such as /dev/stdout, is written directly.
    random,      ///< through write_at(). The target must be a regular file.
    addition,    ///< as random, for a file that keeps what the target holds, so that may be an input
  };

  /// Fails at once if the file cannot be made, or if a Reader in this process has it open.
  explicit OutputFile(const std::string& path, Access access = Access::sequential);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Without a commit(), leaves nothing behind and an earlier file of that name as it was.
  ~OutputFile() override;

  const std::string& path() const override;
  /// Absolute, and behind any symbolic link.
  const std::filesystem::path& target() const;
  /// Of the temporary file, until commit().
  const Descriptor& descriptor() const;

  void append(std::string_view bytes) override;

  void write_at(std::int64_t offset, std::span<const std::byte> bytes);
  /// Bytes that were never written read as zeros.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;
  void resize(std::int64_t bytes);

  /// Makes sure that all bytes so far are stored.
  void flush();
  /// Fails if any write did.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache::detail
