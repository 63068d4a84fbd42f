#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "io/file/input_file.hpp"

namespace imgcache::detail {

/// The same under all of an HDF5 object's names: its file, and its address there.
using ObjectIdentity = std::pair<FileIdentity, std::uint64_t>;

/// While it lives, no output may replace the dataset, in this file or in a later copy under the same name.
class DatasetInUse {
 public:
  /// It is `named` unless the file's name alone stood for it.
  DatasetInUse(const std::string& file, ObjectIdentity dataset, bool named = false);

  /// Also true if the file is an input, but not which of its datasets.
  static bool covers(const std::string& file, ObjectIdentity dataset);
  /// Whether the file is an input, other than through datasets that were named.
  static bool covers_whole(const std::string& file);

  struct Record;

 private:
  std::shared_ptr<const Record> record_;
};

}  // namespace imgcache::detail
