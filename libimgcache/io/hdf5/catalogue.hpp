#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace imgcache::detail {

class Hdf5Input;

struct DatasetEntry {
  std::string name;
  std::vector<std::uint64_t> lengths;  ///< slowest first
  std::string type;                    ///< such as "float32", "bool" or "string"
  std::string problem;                 ///< why a link cannot be followed; there is then no shape or type
  bool could_be_meant = false;         ///< by the file's name alone
};

/// Every dataset, those behind links too, and every broken link, by name. Needs the lock.
std::vector<DatasetEntry> list_datasets(const Hdf5Input& input);
/// The same, or none unless the file is plain HDF5.
std::vector<DatasetEntry> list_datasets(const std::string& file);

/// "(5, 64, 64) float32", or the problem.
std::string describe_contents(const DatasetEntry& entry);

}  // namespace imgcache::detail
