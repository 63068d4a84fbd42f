#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What a dataset's attributes say of where it comes from.

namespace imgcache::detail {

/// An attribute of any type, as a value that outlives its file.
struct StoredAttribute {
  std::string name;
  std::string type{};                    ///< as H5Tencode() gives it
  std::vector<std::uint64_t> lengths{};  ///< none for a single value
  std::string bytes{};                   ///< unless it has `texts`
  std::vector<std::string> texts{};      ///< of variable length
};

/// What only a plain HDF5 dataset has.
struct DatasetFacts {
  std::vector<std::int64_t> lengths;
  /// Without those that refer to other objects, hold sequences, or are too large for an object's header.
  std::vector<StoredAttribute> attributes;
  bool is_virtual = false;
};

struct Provenance {
  std::string command{};
  std::vector<std::string> inputs{};
  std::string fingerprint{};  ///< of the inputs and the options, by which --update knows a current result
  std::vector<StoredAttribute> kept{};
};

/// Of "file.h5:/dataset", without `kept`. Empty if there is none, or if it cannot be read.
Provenance read_provenance(const std::string& path);

// These take HDF5's identifiers, and need its lock.
std::vector<StoredAttribute> stored_attributes(std::int64_t object);
Provenance provenance_of(std::int64_t dataset);
void write_provenance(std::int64_t dataset, const Provenance& provenance);

}  // namespace imgcache::detail
