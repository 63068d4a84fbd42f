#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "io/input_file.hpp"

namespace imgcache::detail {

/// The same under all of an HDF5 object's names: its file, and its address there.
using ObjectIdentity = std::pair<FileIdentity, std::uint64_t>;

/// While it lives, no output may replace the dataset, in this file or in a later copy under the same name.
class DatasetClaim {
 public:
  DatasetClaim(const std::string& file, ObjectIdentity dataset);

  /// Also true if the file is an input, but not which of its datasets.
  static bool covers(const std::string& file, ObjectIdentity dataset);

  struct Record;

 private:
  std::shared_ptr<const Record> record_;
};

}  // namespace imgcache::detail
