#include "io/hdf5/input.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "io/file/file_stamp.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {

bool is_hdf5(const InputFile& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  std::string found(signature.size(), '\0');
  // A user block of 512 bytes, or of any doubling of that, may come first.
  for (std::int64_t at = 0; at + std::ssize(found) <= file.size(); at = std::max<std::int64_t>(512, 2 * at)) {
    file.read_at(at, std::as_writable_bytes(std::span(found)));
    if (found == signature) return true;
    if (at > 0) continue;
    // An MRC file may carry HDF5 as its extended header.
    constexpr std::int64_t mrc_tag_offset = 208;
    if (file.size() < mrc_tag_offset + std::ssize(found)) break;
    file.read_at(mrc_tag_offset, std::as_writable_bytes(std::span(found)));
    if (found.starts_with("MAP ")) break;
  }
  return false;
}

Hdf5Input::Hdf5Input(std::unique_ptr<InputFile> file)
    : file_(std::move(file)), absolute_path_(std::filesystem::absolute(path())) {
  // Both must have the same file open, though another job may replace it with a copy at any time.
  for (;; file_ = std::make_unique<InputFile>(path())) {
    with_hdf5(path(), [&] { open(); });
    const auto now = FileState::of(path());
    if (!now || now->identity == file_->identity()) break;
  }
}

void Hdf5Input::open() {
  id_ = Hdf5Id();
  Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  // HDF5 would share what it has cached for an earlier reader, which lacks the new dataset.
  if (was_added_to_in_place(file_->identity())) {
    fresh_view_ =
        std::make_unique<Hdf5Draft>(path(), Descriptor(::open(path().c_str(), O_RDONLY | O_CLOEXEC)));
    access = fresh_view_->access_properties();
  }
  hid_t opened = H5Fopen(path().c_str(), H5F_ACC_RDONLY, access);
  if (opened < 0) {
    const Descriptor probe(::open(path().c_str(), O_RDONLY | O_CLOEXEC));
    if (::flock(probe.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw Hdf5Error("is open for writing in another program", file_is_locked());
    checked(H5Pset_file_locking(access, false, true));  // cluster file systems often have no locks
    opened = H5Fopen(path().c_str(), H5F_ACC_RDONLY, access);
    if (opened < 0) throw Error(hdf5_failure());
  }
  id_ = Hdf5Id(opened);
  checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(id_)), &user_block_));
}

ChunkFinder& Hdf5Input::chunk_finder() const {
  if (!chunk_finder_) chunk_finder_ = std::make_unique<ChunkFinder>(*file_);
  return *chunk_finder_;
}

}  // namespace imgcache::detail
