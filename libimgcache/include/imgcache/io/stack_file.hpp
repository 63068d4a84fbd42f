#pragma once

#include <cstdint>
#include <imgcache/io/files.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// For a program that tells its user more about files than open_stack() and write_stack() do. These throw
// FileError, and any thread may call them.

namespace imgcache {

namespace detail {
class OpenFile;
struct Internals;
}  // namespace detail

/// One or several files, opened once for what is known of them and for their stack. A shared handle.
class StackFile {
 public:
  /// Where the images of one path begin among those of all.
  struct Part {
    std::int64_t first = 0;
    std::optional<TiffRows> tiff_rows{};
  };

  explicit StackFile(const std::vector<std::string>& paths, const OpenOptions& options = {});

  const FileInfo& info() const;
  /// One for each path.
  std::vector<Part> parts() const;
  /// As open_stack().
  Stack stack(Cache& cache) const;

  /// Under `skip_bad`, a line for each stack that was skipped so far. Some damage shows only in reading.
  std::vector<std::string> skipped() const;
  /// Whether the image of this Stack::index() was skipped. Throws InvalidArgument if there is none.
  bool unreadable(std::int64_t index) const;

 private:
  friend struct detail::Internals;
  explicit StackFile(std::shared_ptr<const detail::OpenFile> file) : file_(std::move(file)) {}

  std::shared_ptr<const detail::OpenFile> file_;
};

/// Gives the cache's `log` now what reading headers, or reading ahead, has found. Otherwise the next use of
/// pixels does.
void log_warnings(Cache& cache);

/// If these images are a file's, the cache's `log` gets what a copy at `path` would lack. write_stack() calls
/// this, and a StackWriter does not.
void warn_of_losses(const Stack& images, const std::string& path);

}  // namespace imgcache
