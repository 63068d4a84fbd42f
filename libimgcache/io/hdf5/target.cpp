#include "io/hdf5/target.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "io/file/file_name.hpp"
#include "io/file/other_writers.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/driver.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {

Descriptor open_hdf5_target(const std::string& path, const std::filesystem::path& target, int flags) {
  Descriptor file(::open(target.c_str(), flags | O_CLOEXEC));
  if (!file) throw_errno(path, "cannot open");
  // As HDF5's readers do.
  if (::flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw FileError(path, "is open for writing in another program", file_is_locked());
  return file;
}

bool holds_more_than(hid_t file, const std::string& object) {
  hsize_t user_block = 0;
  checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(file)), &user_block));
  if (user_block > 0) return true;
  Hdf5Id above(H5Gopen2(file, "/", H5P_DEFAULT));
  for (const std::string& part : split_object_name(object)) {
    H5G_info_t group{};
    if (H5Gget_info(above, &group) < 0) return true;  // it is no group
    const auto attributes = attribute_names(above);
    if (std::ranges::count(attributes, signature_attribute) < std::ssize(attributes)) return true;
    if (group.nlinks == 0) return false;
    const hid_t member = group.nlinks == 1 ? H5Oopen(above, part.c_str(), H5P_DEFAULT) : H5I_INVALID_HID;
    if (member < 0) return true;
    above = Hdf5Id(member);
  }
  return false;
}

bool holds_more_than(const OutputFile& output, const std::string& object) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(output.target(), absent)) return false;
  Hdf5Draft earlier(output.path(), open_hdf5_target(output.path(), output.target(), O_RDONLY));
  bool more = false;
  earlier.run([&] {
    const hid_t file = H5Fopen(output.path().c_str(), H5F_ACC_RDONLY, earlier.access_properties());
    more = file >= 0 && holds_more_than(Hdf5Id(file), object);
  });
  return more;
}

}  // namespace imgcache::detail
