#include "io/hdf5/input.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "io/file/file_stamp.hpp"
#include "io/file/other_writers.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {

namespace {

std::optional<std::int64_t> find_superblock(const InputFile& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  std::string found(signature.size(), '\0');
  // A user block of 512 bytes, or of any doubling of that, may come first.
  for (std::int64_t at = 0; at + std::ssize(found) <= file.size(); at = std::max<std::int64_t>(512, 2 * at)) {
    file.read_at(at, std::as_writable_bytes(std::span(found)));
    if (found == signature) return at;
    if (at > 0) continue;
    // An MRC file may carry HDF5 as its extended header.
    constexpr std::int64_t mrc_tag_offset = 208;
    if (file.size() < mrc_tag_offset + std::ssize(found)) break;
    file.read_at(mrc_tag_offset, std::as_writable_bytes(std::span(found)));
    if (found.starts_with("MAP ")) break;
  }
  return std::nullopt;
}

/// A writer in SWMR mode holds no lock, but marks the file, as all do since version 3 of the superblock.
bool is_marked_as_open(const InputFile& file) {
  constexpr std::size_t version = 8;
  constexpr std::size_t flags = 11;
  std::array<std::uint8_t, flags + 1> start{};
  const auto at = find_superblock(file);
  if (!at || *at + std::ssize(start) > file.size()) return false;
  file.read_at(*at, std::as_writable_bytes(std::span(start)));
  return start[version] == 3 && (start[flags] & 1) != 0;
}

}  // namespace

bool is_hdf5(const InputFile& file) { return find_superblock(file).has_value(); }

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
    if (is_marked_as_open(*file_))
      throw Hdf5Error("is open for writing in another program; if that has crashed, run h5clear -s on it",
                      file_is_locked());
    checked(H5Pset_file_locking(access, false, true));  // cluster file systems often have no locks
    opened = H5Fopen(path().c_str(), H5F_ACC_RDONLY, access);
    if (opened < 0) throw Error(hdf5_failure());
  }
  id_ = Hdf5Id(opened);
  start_with_small_metadata_cache(id_);
  checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(id_)), &user_block_));
}

ChunkFinder& Hdf5Input::chunk_finder() const {
  if (!chunk_finder_) chunk_finder_ = std::make_unique<ChunkFinder>(*file_);
  return *chunk_finder_;
}

}  // namespace imgcache::detail
