#include "io/hdf5/chunked_dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <libdeflate.h>

#include <imgcache/core/bytes.hpp>
#include <numeric>

#include "core/portable.hpp"
#include "io/hdf5/input.hpp"

namespace imgcache::detail {
namespace {

/// Whether the filter at `place` is this one, and has this first parameter if one is given.
bool has_filter(hid_t creation, int place, H5Z_filter_t filter, std::optional<unsigned> parameter = {}) {
  unsigned first = 0;
  std::size_t count = 1;
  return H5Pget_filter2(creation, place, nullptr, &count, &first, 0, nullptr, nullptr) == filter &&
         first == parameter.value_or(first);
}

}  // namespace

/// Two buffers, which the stages of decoding take in turn.
class ChunkedDataset::Scratch {
 public:
  std::span<std::byte> next(std::int64_t bytes) {
    std::swap(buffers_[0], buffers_[1]);
    auto& [data, room] = buffers_[0];
    if (room < bytes) data = std::make_unique_for_overwrite<std::byte[]>(room = bytes);
    return {data.get(), data.get() + bytes};
  }

 private:
  std::array<std::pair<std::unique_ptr<std::byte[]>, std::int64_t>, 2> buffers_;
};

std::unique_ptr<ChunkedDataset> ChunkedDataset::open(const Hdf5Input& input, hid_t dataset,
                                                     const Lengths& lengths, const Lengths& chunk,
                                                     NumberType type) {
  if (std::accumulate(chunk.begin(), chunk.end(), 1.0 * type.bytes, std::multiplies()) >= 4_GiB)
    return nullptr;
  const Hdf5Id creation(H5Dget_create_plist(dataset));
  const int filters = H5Pget_nfilters(creation);
  const bool shuffled = filters > 0 && has_filter(creation, 0, H5Z_FILTER_SHUFFLE, type.bytes);
  const bool deflated = filters > 0 && has_filter(creation, filters - 1, H5Z_FILTER_DEFLATE);
  unsigned edges_differ = 0;
  checked(H5Pget_chunk_opts(creation, &edges_differ));
  if (filters != int{shuffled} + int{deflated} || edges_differ != 0) return nullptr;

  std::unique_ptr<ChunkedDataset> made(new ChunkedDataset(input, dataset, lengths, chunk, type));
  made->shuffled_ = shuffled;
  made->deflated_ = deflated;
  return made;
}

ChunkedDataset::ChunkedDataset(const Hdf5Input& input, hid_t dataset, Lengths lengths, Lengths chunk,
                               NumberType type)
    : input_(input),
      dataset_(dataset),
      lengths_(std::move(lengths)),
      chunk_(std::move(chunk)),
      type_(type),
      chunk_bytes_(
          std::accumulate(chunk_.begin(), chunk_.end(), std::int64_t{type.bytes}, std::multiplies())) {}

std::int64_t ChunkedDataset::chunks_along(std::size_t axis) const {
  return divide_up(lengths_[axis], chunk_[axis]);
}

ChunkRuns ChunkedDataset::chunk_runs() const {
  // HDF5 walks through the chunks to find each one, but so few cost less than opening the dataset again.
  constexpr std::int64_t most_chunks = 128;
  if (!is_deflated_in_order() || chunks_along(0) > most_chunks) return {};
  ChunkRuns found{.chunk_pixels = static_cast<std::uint32_t>(chunk_bytes_ / type_.bytes),
                  .shuffled = shuffled_};
  for (std::vector<hsize_t> corner(chunk_.size()); std::cmp_less(corner[0], lengths_[0]);
       corner[0] += chunk_[0]) {
    unsigned skipped = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    if (H5Dget_chunk_info_by_coord(dataset_, corner.data(), &skipped, &address, &bytes) < 0 || skipped != 0 ||
        !std::in_range<std::int64_t>(address) || !std::in_range<std::int32_t>(bytes)) {
      return {};
    }
    const auto offset = static_cast<std::int64_t>(address);
    if (found.runs.empty() || found.runs.back().offset != offset - found.runs.back().bytes)
      found.runs.push_back({offset});
    found.runs.back().bytes += static_cast<std::int64_t>(bytes);
  }
  found.runs.shrink_to_fit();
  return found;
}

void ChunkedDataset::read(const ArrayPart& part,
                          const std::function<void(const ArrayPart&)>& otherwise) const {
  Scratch scratch;
  for_each_block(part, chunk_, [&](const Lengths& corner, const ArrayPart& within) {
    const std::int64_t number = number_of(corner);
    ChunkPlace place = place_of(number);
    if (place.bytes == 0) return otherwise(within);
    if (read_chunk(place, within.from(corner), scratch)) {
      const std::lock_guard lock(mutex_);
      if (ChunkPlace* known = known_place(number)) *known = place;
      return;
    }
    const std::string name = with_hdf5(input_.path(), [&] { return name_of_object(dataset_); });
    throw FileError(input_.path(), fmt::format("the {}chunk at ({}) of {} is damaged",
                                               deflated_ ? "deflated " : "", fmt::join(corner, ", "), name));
  });
}

bool ChunkedDataset::is_deflated_in_order() const {
  return deflated_ && std::equal(chunk_.begin() + 1, chunk_.end(), lengths_.begin() + 1);
}

std::optional<DeflatedStreams> ChunkedDataset::streams(std::int64_t first, std::int64_t count) const {
  if (!is_deflated_in_order() || type_ != number_type(type_.kept())) return std::nullopt;
  DeflatedStreams found{.inflated_bytes = chunk_bytes_,
                        .planes = shuffled_ ? type_.bytes : 1,
                        .skipped_bytes = first * type_.bytes % chunk_bytes_};
  std::vector<ChunkPlace> places;
  const std::lock_guard lock(mutex_);
  for (std::int64_t number = first * type_.bytes / chunk_bytes_;
       number * chunk_bytes_ < (first + count) * type_.bytes; ++number) {
    const ChunkPlace* place = known_place(number);
    if (place == nullptr || !place->sound_crc) return std::nullopt;
    places.push_back(*place);
    found.longest = std::max<std::int64_t>(found.longest, place->bytes);
  }
  found.count = std::ssize(places);
  found.read = [this, places = std::move(places)](std::int64_t number, std::byte* to) {
    const ChunkPlace& place = places[number];
    input_.file().read_at(place.offset, {to, place.bytes});
    if (libdeflate_crc32(0, to, place.bytes) != place.sound_crc)
      throw FileError(input_.path(), "has changed since it was opened");
    return std::int64_t{place.bytes};
  };
  return found;
}

std::int64_t ChunkedDataset::number_of(const Lengths& corner) const {
  std::int64_t number = 0;
  for (std::size_t axis = 0; axis < corner.size(); ++axis)
    number = number * chunks_along(axis) + corner[axis] / chunk_[axis];
  return number;
}

ChunkPlace* ChunkedDataset::known_place(std::int64_t number) const {
  const std::int64_t within = number % std::int64_t{std::tuple_size_v<Places>};
  const auto found = places_.find(number - within);
  return found != places_.end() ? &found->second[within] : nullptr;
}

ChunkPlace ChunkedDataset::place_of(std::int64_t number) const {
  const std::int64_t within = number % std::int64_t{std::tuple_size_v<Places>};
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    const ChunkPlace* place = known_place(number);
    return place != nullptr ? std::optional(*place) : std::nullopt;
  };
  if (const auto place = known()) return *place;
  return with_hdf5(input_.path(), [&] {
    if (const auto place = known()) return *place;
    const Places places = find_places(number - within);
    const std::lock_guard lock(mutex_);
    if (places_.size() * sizeof(Places) >= 256_MiB) places_.clear();
    places_.emplace(number - within, places);
    return places[within];
  });
}

ChunkedDataset::Places ChunkedDataset::find_places(std::int64_t first) const {
  ChunkFinder& finder = input_.chunk_finder();
  if (!opened_again_) opened_again_ = finder.open_again(dataset_);
  Places places;
  std::vector<hsize_t> corner(chunk_.size());
  for (std::int64_t i = 0; i < std::ssize(places) && opened_again_->is_valid(); ++i) {
    std::int64_t rest = first + i;
    for (std::size_t axis = corner.size(); axis-- > 0; rest /= chunks_along(axis))
      corner[axis] = rest % chunks_along(axis) * chunk_[axis];
    if (rest > 0) break;
    places[i] = finder.find(*opened_again_, corner);
  }
  return places;
}

bool ChunkedDataset::read_chunk(ChunkPlace& place, const ArrayPart& within, Scratch& scratch) const {
  const bool shuffled = shuffled_ && (place.skipped_filters & 1U) == 0 && type_.bytes > 1;
  const bool deflated = deflated_ && (place.skipped_filters & (shuffled_ ? 2U : 1U)) == 0;
  // Deflating adds little at worst.
  const bool is_plausible =
      deflated ? place.bytes <= 2 * chunk_bytes_ + 64_KiB && place.bytes >= chunk_bytes_ / best_deflation
               : place.bytes == chunk_bytes_;
  if (!is_plausible) return false;
  if (!shuffled && !deflated) {
    read_part(type_, std::bind_front(&InputFile::read_at, &input_.file()), place.offset, chunk_, within);
    return true;
  }

  const bool is_as_wanted =
      within.counts() == chunk_ && within.is_dense() && type_ == number_type(within.to.type);
  const auto room = [&](bool is_last) {
    return is_last && is_as_wanted ? std::span(within.to.data, chunk_bytes_) : scratch.next(chunk_bytes_);
  };
  std::span<std::byte> bytes = scratch.next(place.bytes);
  input_.file().read_at(place.offset, bytes);
  if (deflated) {
    std::span<const std::byte> stored = std::exchange(bytes, room(!shuffled));
    const bool suits_gpu = place.skipped_filters == 0 && is_deflated_in_order();
    const std::uint32_t crc = suits_gpu ? libdeflate_crc32(0, stored.data(), stored.size()) : 0;
    if (!inflate_next(stored, bytes)) return false;
    if (suits_gpu && stored.empty()) place.sound_crc = crc;
  }
  if (shuffled) {
    const std::span<const std::byte> planes = std::exchange(bytes, room(true));
    unshuffle(type_.bytes, planes, bytes.data());
  }
  if (!is_as_wanted) copy_part(type_, bytes.data(), chunk_, within);
  return true;
}

}  // namespace imgcache::detail
