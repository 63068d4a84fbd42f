#pragma once

#include <imgcache/io/files.hpp>
#include <memory>
#include <vector>

#include "io/format.hpp"

namespace imgcache::detail {

class FileStamp;

/// A file that is opened once, both for what its reader knows and for stacks of its images.
class OpenFile {
 public:
  explicit OpenFile(const std::string& path, const OpenOptions& options = {});
  /// Several act as one.
  explicit OpenFile(const std::vector<std::string>& paths, const OpenOptions& options = {});

  /// Of several files, a name for messages, such as "a.mrcs and 2 more".
  const std::string& path() const { return path_; }
  const Reader& reader() const { return *reader_; }

  Stack stack(Cache& cache) const;
  /// The images at these positions, in this order. Each keeps its index.
  Stack stack(Cache& cache, std::vector<std::int64_t> positions) const;

 private:
  Stack stack_of(Cache& cache, std::shared_ptr<const Reader> reader) const;

  std::string path_;
  std::shared_ptr<const FileStamp> stamp_;  ///< null for several files
  std::shared_ptr<const Reader> reader_;
};

}  // namespace imgcache::detail
