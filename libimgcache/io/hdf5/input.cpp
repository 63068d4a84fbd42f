#include "io/hdf5/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <functional>
#include <imgcache/core/bytes.hpp>
#include <limits>
#include <numeric>
#include <string_view>

#include "io/file/file_stamp.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/raw_files.hpp"
#include "io/hdf5/virtual_dataset.hpp"

namespace imgcache::detail {
namespace {

using Kind = PixelType::Kind;

PixelType describe(hid_t type) {
  const H5T_class_t type_class = H5Tget_class(type);
  const Kind kind = type_class == H5T_FLOAT                                           ? Kind::floating
                    : type_class == H5T_BITFIELD || H5Tget_sign(type) == H5T_SGN_NONE ? Kind::unsigned_integer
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

std::string file_of(hid_t object) {
  std::string name(checked(H5Fget_name(object, nullptr, 0)), '\0');
  checked(H5Fget_name(object, name.data(), name.size() + 1));
  return name;
}

/// False for an object that an external link leads to.
bool lies_in(const Hdf5Input& input, hid_t object) { return file_of(object) == input.path(); }

/// For files that do not name their filters. These are from The HDF Group's registry.
std::string_view usual_name(H5Z_filter_t filter) {
  constexpr std::pair<H5Z_filter_t, std::string_view> names[] = {
      {H5Z_FILTER_SZIP, "szip"}, {307, "bzip2"}, {32000, "lzf"},  {32001, "blosc"}, {32004, "lz4"},
      {32008, "bitshuffle"},     {32013, "zfp"}, {32015, "zstd"}, {32026, "blosc2"}};
  const auto* found = std::ranges::find(names, filter, [](const auto& known) { return known.first; });
  return found != std::end(names) ? found->second : "unnamed";
}

void require_filters(hid_t creation) {
  for (int place = 0; place < H5Pget_nfilters(creation); ++place) {
    std::array<char, 80> name{};
    std::size_t parameters = 0;
    const H5Z_filter_t filter = checked(H5Pget_filter2(creation, place, nullptr, &parameters, nullptr,
                                                       name.size() - 1, name.data(), nullptr));
    if (H5Zfilter_avail(filter) > 0) continue;
    const std::string_view given = name.data();
    throw Error(
        fmt::format("needs the HDF5 filter {} (number {}); install its plugin, or set HDF5_PLUGIN_PATH",
                    given.empty() || given.starts_with("Unknown") ? usual_name(filter) : given, filter));
  }
}

/// The most bytes of pixels that one stored byte can stand for.
double best_compression(hid_t creation) {
  double best = 1;
  for (int place = 0; place < H5Pget_nfilters(creation); ++place) {
    const H5Z_filter_t filter =
        checked(H5Pget_filter2(creation, place, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (filter == H5Z_FILTER_SHUFFLE || filter == H5Z_FILTER_FLETCHER32) continue;
    if (filter != H5Z_FILTER_DEFLATE) return std::numeric_limits<double>::infinity();
    best *= best_deflation;
  }
  return best;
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
      throw Error("is open for writing in another program");
    checked(H5Pset_file_locking(access, false, true));  // cluster file systems often have no locks
    opened = H5Fopen(path().c_str(), H5F_ACC_RDONLY, access);
    if (opened < 0) throw Error(hdf5_failure());
  }
  id_ = Hdf5Id(opened);
  checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(id_)), &user_block_));
}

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

Hdf5Pixels::Hdf5Pixels(const Hdf5Input& input, Hdf5Id dataset, Hdf5Links& links)
    : input_(input),
      dataset_(std::move(dataset)),
      stored_type_(H5Dget_type(dataset_)),
      lengths_(lengths_of(Hdf5Id(H5Dget_space(dataset_)))),
      type_(describe(stored_type_)),
      decodable_(is_standard(stored_type_, type_)) {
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
  if (decodable_) deflated_ = DeflatedDataset::open(input_.path(), dataset_, lengths_, type_);
  if (deflated_) return;
  const Hdf5Id creation(H5Dget_create_plist(dataset_));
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
  std::vector<hsize_t> chunk(lengths_.size());
  checked(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
  hsize_t chunks = 1;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    chunks *= (lengths_[axis] - 1) / std::max<hsize_t>(chunk[axis], 1) + 1;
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
  if (!deflated_ || input_.user_block() > 0 || !lies_in(input_, dataset_)) return {};
  ChunkRuns chunks = deflated_->chunk_runs();
  const auto in_file = [&](ChunkRuns::Run run) { return run.offset <= input_.file().size() - run.bytes; };
  if (!std::ranges::all_of(chunks.runs, in_file)) chunks.runs.clear();
  return chunks;
}

void Hdf5Pixels::read(std::int64_t first, std::span<float> pixels) const {
  if (offset_) return read_pixels(input_.file(), *offset_ + first * type_.bytes, type_, pixels);
  if (deflated_) return deflated_->read(first, pixels);
  if (virtual_) return virtual_->read(first, pixels);
  if (raw_) return read_raw(first, pixels);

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

void Hdf5Pixels::read_raw(std::int64_t first, std::span<float> pixels) const {
  std::vector<std::byte> stored(pixels.size() * std::max<std::size_t>(type_.bytes, sizeof(float)));
  raw_->read_at(first * type_.bytes, std::span(stored).first(pixels.size() * type_.bytes));
  if (decodable_) return decode(type_, stored.data(), pixels);
  with_hdf5(input_.path(), [&] {
    checked(H5Tconvert(stored_type_, H5T_NATIVE_FLOAT, pixels.size(), stored.data(), nullptr, H5P_DEFAULT));
  });
  decode(PixelType(), stored.data(), pixels);
}

void Hdf5Pixels::read_through_library(std::int64_t first, std::size_t count, hid_t memory_type,
                                      void* to) const {
  std::vector<hsize_t> extent = lengths_;
  extent[0] = count / step_of(lengths_);
  const Hdf5Id wanted = select_steps(lengths_, first, count);
  announce_read(dataset_, wanted);
  checked(H5Dread(dataset_, memory_type, make_space(extent), wanted, H5P_DEFAULT, to));
}

void Hdf5Pixels::read_selection(hid_t wanted, std::span<float> pixels) const {
  if (!raw_) {
    announce_read(dataset_, wanted);
    checked(
        H5Dread(dataset_, H5T_NATIVE_FLOAT, make_space({pixels.size()}), wanted, H5P_DEFAULT, pixels.data()));
    return;
  }
  std::vector<float> step(step_of(lengths_));
  const Hdf5Id step_space = make_space({step.size()});
  const auto [first, last] = bounds_of(wanted);
  for (hsize_t number = first[0]; number <= last[0]; ++number) {
    const auto start = static_cast<std::int64_t>(number * step.size());
    const Hdf5Id part(
        H5Sselect_project_intersection(select_steps(lengths_, start, step.size()), step_space, wanted));
    const std::size_t count = checked(H5Sget_select_npoints(part));
    if (count == 0) continue;
    read_raw(start, step);
    checked(H5Dgather(part, step.data(), H5T_NATIVE_FLOAT, count * sizeof(float), pixels.data(), nullptr,
                      nullptr));
    pixels = pixels.subspan(count);
  }
}

}  // namespace imgcache::detail
