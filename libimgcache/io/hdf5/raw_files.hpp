#pragma once

#include <memory>
#include <span>
#include <vector>

#include "io/hdf5/links.hpp"

namespace imgcache::detail {

/// The raw files that hold a dataset with external storage. HDF5 would look for them in the working folder
/// alone, and read zeros from one that is too short.
class Hdf5RawFiles {
 public:
  /// Throws unless they hold all `bytes`. `from` is the dataset's file. Needs the lock.
  Hdf5RawFiles(const std::string& from, hid_t creation, std::int64_t bytes, Hdf5Links& links);

  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  struct Segment {
    std::unique_ptr<InputFile> file;
    std::int64_t offset;
    std::int64_t bytes;
  };

  std::vector<Segment> segments_;
};

}  // namespace imgcache::detail
