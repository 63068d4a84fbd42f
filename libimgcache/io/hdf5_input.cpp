#include "io/hdf5_input.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>

#include "io/format_list.hpp"

namespace imgcache::detail {
namespace {

using Kind = PixelType::Kind;

PixelType describe(hid_t type) {
  const Kind kind = H5Tget_class(type) == H5T_FLOAT     ? Kind::floating
                    : H5Tget_sign(type) == H5T_SGN_NONE ? Kind::unsigned_integer
                                                        : Kind::signed_integer;
  return {kind, static_cast<int>(H5Tget_size(type)), H5Tget_order(type) != H5Tget_order(H5T_NATIVE_FLOAT)};
}

/// Whether a type is just what its description says, with no padding or unusual fields.
bool is_standard(hid_t type, PixelType described) {
  const std::size_t bytes = described.bytes;
  if (!std::has_single_bit(bytes) || bytes > 8 || H5Tget_precision(type) != 8 * bytes) return false;
  if (described.kind != Kind::floating) return true;
  const std::size_t ieee_bias = bytes == 2 ? 15 : bytes == 4 ? 127 : 1023;
  return bytes > 1 && H5Tget_ebias(type) == ieee_bias;
}

/// False for an object that an external link leads to.
bool lies_in(const Hdf5Input& input, hid_t object) {
  std::string name(checked(H5Fget_name(object, nullptr, 0)), '\0');
  checked(H5Fget_name(object, name.data(), name.size() + 1));
  return name == input.path();
}

}  // namespace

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

Hdf5Input::Hdf5Input(std::unique_ptr<InputFile> file) : file_(std::move(file)) {
  with_hdf5(path(), [&] {
    const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    // Cluster file systems often have no locks.
    checked(H5Pset_file_locking(access, true, true));
#endif
    id_ = Hdf5Id(H5Fopen(path().c_str(), H5F_ACC_RDONLY, access));
    hsize_t user_block = 0;
    checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(id_)), &user_block));
    has_user_block_ = user_block > 0;
  });
}

bool is_numeric(hid_t dataset) {
  const H5T_class_t type_class = H5Tget_class(Hdf5Id(H5Dget_type(dataset)));
  return type_class == H5T_INTEGER || type_class == H5T_FLOAT;
}

Hdf5Pixels::Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset)
    : input_(input),
      dataset_(std::move(dataset)),
      stored_type_(H5Dget_type(dataset_)),
      lengths_(lengths_of(Hdf5Id(H5Dget_space(dataset_)))),
      type_(describe(stored_type_)),
      decodable_(is_standard(stored_type_, type_)) {
  const haddr_t address = H5Dget_offset(dataset_);
  if (decodable_ && address == HADDR_UNDEF)
    deflated_ = DeflatedDataset::open(input.path(), dataset_, lengths_, type_);
  if (!decodable_ || address == HADDR_UNDEF || H5Dget_storage_size(dataset_) == 0) return;
  if (!lies_in(input, dataset_)) return;
  const double bytes =
      std::accumulate(lengths_.begin(), lengths_.end(), 1.0 * type_.bytes, std::multiplies());
  if (static_cast<double>(address) + bytes > static_cast<double>(input.file().size()))
    throw Error("is truncated");
  offset_ = static_cast<std::int64_t>(address);
}

ChunkRuns Hdf5Pixels::chunk_runs() const {
  // HDF5's versions disagree on whether a chunk's address includes the user block.
  if (!deflated_ || input_.has_user_block() || !lies_in(input_, dataset_)) return {};
  ChunkRuns chunks = deflated_->chunk_runs();
  const auto in_file = [&](ChunkRuns::Run run) { return run.offset <= input_.file().size() - run.bytes; };
  if (!std::ranges::all_of(chunks.runs, in_file)) chunks.runs.clear();
  return chunks;
}

void Hdf5Pixels::read(std::int64_t first, std::span<float> pixels) const {
  if (offset_) return read_pixels(input_.file(), *offset_ + first * type_.bytes, type_, pixels);
  if (deflated_) return deflated_->read(first, pixels);

  std::unique_ptr<std::byte[]> stored;
  with_hdf5(input_.path(), [&] {
    if (decodable_ && !type_.is_native_float()) {
      stored = std::make_unique_for_overwrite<std::byte[]>(pixels.size() * type_.bytes);
      read_through_library(first, pixels.size(), stored_type_, stored.get());
    } else {
      read_through_library(first, pixels.size(), H5T_NATIVE_FLOAT, pixels.data());
    }
  });
  if (stored) decode(type_, stored.get(), pixels);
}

void Hdf5Pixels::read_through_library(std::int64_t first, std::size_t count, hid_t memory_type,
                                      void* to) const {
  const hsize_t step = std::accumulate(lengths_.begin() + 1, lengths_.end(), hsize_t{1}, std::multiplies());
  std::vector<hsize_t> start(lengths_.size());
  std::vector<hsize_t> extent = lengths_;
  start[0] = first / step;
  extent[0] = count / step;
  const Hdf5Id selection(H5Dget_space(dataset_));
  checked(H5Sselect_hyperslab(selection, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
  checked(H5Dread(dataset_, memory_type, make_space(extent), selection, H5P_DEFAULT, to));
}

}  // namespace imgcache::detail
