#include "io/hdf5/raw_files.hpp"

#include <algorithm>
#include <climits>

namespace imgcache::detail {

Hdf5RawFiles::Hdf5RawFiles(const std::string& from, hid_t creation, std::int64_t bytes, Hdf5Links& links) {
  const int count = checked(H5Pget_external_count(creation));
  for (int i = 0; i < count && bytes > 0; ++i) {
    std::string name(PATH_MAX + 1, '\0');
    off_t offset = 0;
    hsize_t room = 0;
    checked(H5Pget_external(creation, i, PATH_MAX, name.data(), &offset, &room));
    const auto used = static_cast<std::int64_t>(std::min<hsize_t>(room, bytes));
    if (used == 0) continue;
    auto file = links.open_file(from, name.substr(0, name.find('\0')), "HDF5_EXTFILE_PREFIX");
    if (offset < 0 || used > file->size() - offset) throw FileError(file->path(), "is truncated");
    segments_.push_back({std::move(file), offset, used});
    bytes -= used;
  }
  if (bytes > 0) throw Error("claims more than its raw files hold");
}

void Hdf5RawFiles::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  for (const Segment& segment : segments_) {
    if (offset < segment.bytes) {
      const auto part = bytes.first(std::min(std::ssize(bytes), segment.bytes - offset));
      segment.file->read_at(segment.offset + offset, part);
      bytes = bytes.subspan(part.size());
    }
    offset = std::max<std::int64_t>(offset - segment.bytes, 0);
  }
}

}  // namespace imgcache::detail
