#include "io/hdf5/pixels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <imgcache/core/bytes.hpp>
#include <numeric>

#include "core/portable.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/raw_files.hpp"
#include "io/hdf5/virtual_dataset.hpp"

namespace imgcache::detail {
namespace {

using Kind = NumberType::Kind;

NumberType describe(hid_t type) {
  const H5T_class_t type_class = H5Tget_class(type);
  const Kind kind = type_class == H5T_FLOAT                                           ? Kind::floating
                    : type_class == H5T_BITFIELD || H5Tget_sign(type) == H5T_SGN_NONE ? Kind::unsigned_integer
                                                                                      : Kind::signed_integer;
  return {kind, static_cast<int>(H5Tget_size(type)), H5Tget_order(type) != H5Tget_order(H5T_NATIVE_FLOAT)};
}

/// Whether a type is just what its description says, with no padding or unusual fields.
bool is_standard(hid_t type, NumberType described) {
  const std::size_t bytes = described.bytes;
  if (!std::has_single_bit(bytes) || bytes > 8 || H5Tget_precision(type) != 8 * bytes) return false;
  if (described.kind != Kind::floating) return true;
  const std::size_t ieee_bias = bytes == 2 ? 15 : bytes == 4 ? 127 : 1023;
  return bytes > 1 && H5Tget_ebias(type) == ieee_bias;
}

std::string file_of(hid_t object) {
  std::string name(checked(H5Fget_name(object, nullptr, 0)), '\0');
  checked(H5Fget_name(object, name.data(), name.size() + 1));
  return name;
}

/// False for an object that an external link leads to.
bool lies_in(const Hdf5Input& input, hid_t object) { return file_of(object) == input.path(); }

}  // namespace

bool holds_numbers(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || kind == H5T_BITFIELD;
}

bool is_numeric(hid_t dataset) { return holds_numbers(Hdf5Id(H5Dget_type(dataset))); }

std::string name_of_type(hid_t type) {
  const auto is_pair_with = [&](const char* member) {
    return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, member) >= 0;
  };
  switch (H5Tget_class(type)) {
    case H5T_STRING:
      return "string";
    case H5T_COMPOUND:
      return is_pair_with("i") ? fmt::format("complex{}", 8 * H5Tget_size(type)) : "compound";
    case H5T_ENUM:
      return is_pair_with("TRUE") ? "bool" : "enum";
    default:
      return holds_numbers(type) ? to_string(describe(type)) : "other";
  }
}

Hdf5Id hdf5_type(PixelType type) {
  const std::array in_order = {H5T_NATIVE_FLOAT, H5T_NATIVE_FLOAT,  H5T_NATIVE_UINT8,
                               H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16};
  Hdf5Id made(H5Tcopy(in_order.at(static_cast<std::size_t>(type))));
  if (type != PixelType::float16) return made;
  // IEEE half precision, as h5py describes it.
  checked(H5Tset_fields(made, 15, 10, 5, 0, 10));
  checked(H5Tset_size(made, 2));
  checked(H5Tset_ebias(made, 15));
  return made;
}

Hdf5Id select_part(hid_t space, const ArrayPart& part) {
  std::vector<hsize_t> start;
  std::vector<hsize_t> step;
  std::vector<hsize_t> count;
  for (const ArrayPart::Range& range : part.ranges) {
    start.push_back(range.start);
    step.push_back(range.step);
    count.push_back(range.count);
  }
  Hdf5Id selection(H5Scopy(space));
  checked(H5Sselect_hyperslab(selection, H5S_SELECT_SET, start.data(), step.data(), count.data(), nullptr));
  return selection;
}

Hdf5Pixels::Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset, Hdf5Links& links)
    : input_(input),
      dataset_(std::move(dataset)),
      stored_type_(H5Dget_type(dataset_)),
      type_(describe(stored_type_)),
      decodable_(is_standard(stored_type_, type_)) {
  for (const hsize_t length : lengths_of(Hdf5Id(H5Dget_space(dataset_))))
    lengths_.push_back(static_cast<std::int64_t>(std::min<hsize_t>(length, INT64_MAX)));
  if (claimed_bytes() >= 0x1p62) throw Error("claims more pixels than any file can hold");
  const haddr_t address = H5Dget_offset(dataset_);
  // HDF5 adds the user block even to an address that is undefined.
  if (address == HADDR_UNDEF || address < input.user_block()) {
    open_other_storage(links);
  } else if (lies_in(input, dataset_)) {
    if (static_cast<double>(address) + claimed_bytes() > static_cast<double>(input.file().size()))
      throw Error("is truncated");
    if (decodable_) offset_ = static_cast<std::int64_t>(address);
  }
}

Hdf5Pixels::Hdf5Pixels(Hdf5Pixels&&) noexcept = default;
Hdf5Pixels::~Hdf5Pixels() = default;

double Hdf5Pixels::claimed_bytes() const {
  return std::accumulate(lengths_.begin(), lengths_.end(), 1.0 * type_.bytes, std::multiplies());
}

void Hdf5Pixels::open_other_storage(Hdf5Links& links) {
  const Hdf5Id creation(H5Dget_create_plist(dataset_));
  if (H5Pget_layout(creation) == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(lengths_.size());
    checked(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
    for (const hsize_t length : chunk) chunk_.push_back(std::clamp<hsize_t>(length, 1, UINT32_MAX));
    if (decodable_ && lies_in(input_, dataset_))
      chunked_ = ChunkedDataset::open(input_, dataset_, lengths_, chunk_, type_);
    if (chunked_) return;
  }
  require_filters(creation);
  const bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
  if (!is_virtual && H5Pget_external_count(creation) <= 0) return;
  const auto file = lies_in(input_, dataset_) ? borrow(input_) : links.open_hdf5("", file_of(dataset_), "");
  if (is_virtual) {
    virtual_ = std::make_unique<VirtualDataset>(Hdf5Object{file, open_object(dataset_, ".")}, links);
  } else {
    raw_ = std::make_unique<Hdf5RawFiles>(file->absolute_path(), creation,
                                          static_cast<std::int64_t>(claimed_bytes()), links);
  }
}

PixelType Hdf5Pixels::kept_type() const {
  return decodable_ && (!virtual_ || virtual_->has_only(type_.kept())) ? type_.kept() : PixelType::float32;
}

Lengths Hdf5Pixels::block() const {
  if (virtual_) return virtual_->block();
  Lengths block = chunk_;
  if (chunked_ && !chunked_->is_filtered()) block[0] = 1;
  return block;
}

double Hdf5Pixels::stored_share() const {
  if (virtual_) return virtual_->mapped_share();
  if (offset_ || raw_ || claimed_bytes() == 0) return 1;
  const Hdf5Id creation(H5Dget_create_plist(dataset_));
  if (H5Pget_layout(creation) != H5D_CHUNKED) return H5Dget_storage_size(dataset_) > 0 ? 1 : 0;

  // Counting reads the whole index of chunks.
  constexpr double usual_compression = 16;
  hsize_t file_bytes = 0;
  checked(H5Fget_filesize(Hdf5Id(H5Iget_file_id(dataset_)), &file_bytes));
  const double ratio = claimed_bytes() / static_cast<double>(file_bytes);
  const double best = best_compression(creation);
  if (ratio <= std::min(best, usual_compression)) return 1;
  std::int64_t chunks = 1;
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) chunks *= divide_up(lengths_[axis], chunk_[axis]);
  hsize_t written = 0;
  checked(H5Dget_num_chunks(dataset_, Hdf5Id(H5Dget_space(dataset_)), &written));
  const double share = static_cast<double>(written) / static_cast<double>(chunks);
  return std::min(share, best / ratio);  // the chunks' own shape may be false too
}

double Hdf5Pixels::check_stored_share() const {
  constexpr double least_share = 0.01;
  constexpr double largest_unchecked_bytes = 64_MiB;
  const double share = stored_share();
  if (share >= least_share || claimed_bytes() / type_.bytes * sizeof(float) <= largest_unchecked_bytes)
    return share;
  throw Error(fmt::format("claims {:.0f} pixels, but the file holds less than 1% of them",
                          claimed_bytes() / type_.bytes));
}

ChunkRuns Hdf5Pixels::chunk_runs() const {
  // HDF5's versions disagree on whether a chunk's address includes the user block.
  if (!chunked_ || input_.user_block() > 0) return {};
  ChunkRuns chunks = chunked_->chunk_runs();
  const auto in_file = [&](ChunkRuns::Run run) { return run.offset <= input_.file().size() - run.bytes; };
  if (!std::ranges::all_of(chunks.runs, in_file)) chunks.runs.clear();
  return chunks;
}

void Hdf5Pixels::read(const ArrayPart& part) const {
  if (offset_)
    return read_part(type_, std::bind_front(&InputFile::read_at, &input_.file()), *offset_, lengths_, part);
  if (chunked_) return chunked_->read(part, std::bind_front(&Hdf5Pixels::read_through_library, this));
  if (virtual_) return virtual_->read(part);
  if (!raw_) return read_through_library(part);
  if (decodable_)
    return read_part(type_, std::bind_front(&Hdf5RawFiles::read_at, raw_.get()), 0, lengths_, part);
  read_part(NumberType(), std::bind_front(&Hdf5Pixels::read_raw_floats, this), 0, lengths_, part);
}

void Hdf5Pixels::read_raw_floats(std::int64_t offset, std::span<std::byte> floats) const {
  const std::size_t count = floats.size() / sizeof(float);
  std::vector<std::byte> stored(count * std::max<std::size_t>(type_.bytes, sizeof(float)));
  raw_->read_at(offset / 4 * type_.bytes, std::span(stored).first(count * type_.bytes));
  if (decodable_)
    return decode(type_, stored.data(), {floats.data(), PixelType::float32},
                  static_cast<std::int64_t>(count));
  with_hdf5(input_.path(), [&] {
    checked(H5Tconvert(stored_type_, H5T_NATIVE_FLOAT, count, stored.data(), nullptr, H5P_DEFAULT));
  });
  std::copy_n(stored.data(), floats.size(), floats.data());
}

void Hdf5Pixels::read_through_library(const ArrayPart& part) const {
  const Lengths counts = part.counts();
  fill_part(decodable_ ? type_ : NumberType(), part, [&](std::byte* to) {
    with_hdf5(input_.path(), [&] {
      const Hdf5Id wanted = select_part(Hdf5Id(H5Dget_space(dataset_)), part);
      announce_read(dataset_, wanted);
      checked(H5Dread(dataset_, decodable_ ? hid_t{stored_type_} : H5T_NATIVE_FLOAT,
                      make_space({counts.begin(), counts.end()}), wanted, H5P_DEFAULT, to));
    });
  });
}

void Hdf5Pixels::read_selection(hid_t wanted, std::span<float> pixels) const {
  if (!raw_) {
    announce_read(dataset_, wanted);
    checked(
        H5Dread(dataset_, H5T_NATIVE_FLOAT, make_space({pixels.size()}), wanted, H5P_DEFAULT, pixels.data()));
    return;
  }
  const std::vector<hsize_t> lengths(lengths_.begin(), lengths_.end());
  std::vector<float> step(step_of(lengths));
  const Hdf5Id step_space = make_space({step.size()});
  const auto [first, last] = bounds_of(wanted);
  for (hsize_t number = first[0]; number <= last[0]; ++number) {
    const auto start = static_cast<std::int64_t>(number * step.size());
    const Hdf5Id part(
        H5Sselect_project_intersection(select_steps(lengths, start, step.size()), step_space, wanted));
    const std::size_t count = checked(H5Sget_select_npoints(part));
    if (count == 0) continue;
    read_raw_floats(start * sizeof(float), std::as_writable_bytes(std::span(step)));
    checked(H5Dgather(part, step.data(), H5T_NATIVE_FLOAT, count * sizeof(float), pixels.data(), nullptr,
                      nullptr));
    pixels = pixels.subspan(count);
  }
}

}  // namespace imgcache::detail
