#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/hdf5/input.hpp"

namespace imgcache::detail {

/// A group or dataset, with the file that holds it.
struct Hdf5Object {
  std::shared_ptr<const Hdf5Input> file;
  Hdf5Id id;

  ObjectIdentity identity() const { return {file->file().identity(), address_of_object(id)}; }
  bool is_dataset() const { return H5Iget_type(id) == H5I_DATASET; }
  bool is_group() const { return H5Iget_type(id) == H5I_GROUP; }
};

/// Follows links in HDF5's place, so as to say what a broken one lacks, to read the files behind them as any
/// other, and to know those files. While it lives, no output may replace them. Needs the lock.
class Hdf5Links {
 public:
  /// No `id` if the name itself is absent. Throws if a link on the way leads nowhere.
  Hdf5Object follow(const std::shared_ptr<const Hdf5Input>& file, const std::string& name);

  /// Opens a file that the file `from` names. `variable` is HDF5's environment variable for such names.
  std::unique_ptr<InputFile> open_file(const std::string& from, const std::string& name,
                                       const char* variable);
  std::shared_ptr<const Hdf5Input> open_hdf5(const std::string& from, const std::string& name,
                                             const char* variable);

  /// Those that were opened, by their absolute paths.
  std::vector<std::string> files() const;

 private:
  Hdf5Object descend(Hdf5Object object, const std::string& path, int& links);
  Hdf5Object follow_link(const Hdf5Object& group, const std::string& name, const H5L_info_t& link,
                         int& links);

  std::map<std::string, FileInUse> files_;
};

/// A handle that does not own the file.
inline std::shared_ptr<const Hdf5Input> borrow(const Hdf5Input& file) {
  return {std::shared_ptr<void>(), &file};
}

}  // namespace imgcache::detail
