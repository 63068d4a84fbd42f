#pragma once

#include <imgcache/image/stack.hpp>
#include <imgcache/io/files.hpp>

#include <memory>
#include <string>
#include <vector>

#include "io/format.hpp"

namespace imgcache::detail {

class FileStamp;
class PixelChecksum;
class SkipWatch;

/// A file that is opened once, both for what its reader knows and for stacks of its images.
class OpenFile {
 public:
  explicit OpenFile(const std::string& path, const OpenOptions& options = {});
  /// Several act as one.
  explicit OpenFile(const std::vector<std::string>& paths, const OpenOptions& options = {});
  /// What is open already. `path` is as path() gives it.
  OpenFile(std::string path, std::shared_ptr<const Reader> reader, const OpenOptions& options);

  /// Of several files, a name for messages, such as "a.mrcs and 2 more".
  const std::string& path() const { return path_; }
  const OpenOptions& options() const { return options_; }
  const Reader& reader() const { return *reader_; }

  /// Of the images at these positions. Stacks of the whole file that are made later add what they read.
  std::shared_ptr<PixelChecksum> keep_checksum(std::int64_t first, std::int64_t last);

  Stack stack(Cache& cache) const;
  /// The same, and the cache's log gets the notes, and what is skipped now or later.
  Stack stack_that_warns(Cache& cache) const;
  /// The images at these positions, in this order. Each keeps its index.
  Stack stack(Cache& cache, std::vector<std::int64_t> positions) const;

 private:
  Stack stack_of(Cache& cache, std::shared_ptr<const Reader> reader,
                 std::shared_ptr<SkipWatch> watch = nullptr) const;

  std::string path_;
  OpenOptions options_;
  std::shared_ptr<const FileStamp> stamp_;  ///< null for several files
  std::shared_ptr<const Reader> reader_;
  std::shared_ptr<PixelChecksum> checksum_;
};

}  // namespace imgcache::detail
