#include "io/hdf5/deflated_dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <imgcache/core/bytes.hpp>
#include <list>
#include <mutex>
#include <optional>

#include "core/forks.hpp"

namespace imgcache::detail {
namespace {

constexpr std::size_t largest_slab_bytes = 1_GiB;
/// For all datasets together, but two slabs are kept whatever their size.
constexpr std::size_t kept_slab_bytes = 256_MiB;
constexpr std::size_t most_kept_slabs = 128;

hsize_t chunks_along(hsize_t length, hsize_t chunk) { return (length + chunk - 1) / chunk; }

/// Whether the filter at `place` is this one, and has this first parameter if one is given.
bool has_filter(hid_t creation, int place, H5Z_filter_t filter, std::optional<unsigned> parameter = {}) {
  unsigned first = 0;
  std::size_t count = 1;
  return H5Pget_filter2(creation, place, nullptr, &count, &first, 0, nullptr, nullptr) == filter &&
         first == parameter.value_or(first);
}

}  // namespace

/// A slab's pixels, which any thread may help to inflate.
class DeflatedDataset::Slab {
 public:
  Slab(const DeflatedDataset& dataset, hsize_t number)
      : dataset_(dataset),
        number_(number),
        unread_(static_cast<std::int64_t>(dataset.slab_pixels(number))),
        pixels_(std::make_unique_for_overwrite<float[]>(unread_)),
        unfinished_(dataset.chunks_in_slab_) {}

  /// Inflates a chunk, unless all are taken.
  bool help() {
    const hsize_t chunk = next_++;
    if (chunk >= dataset_.chunks_in_slab_) return false;
    std::exception_ptr failure;
    try {
      dataset_.read_chunk(number_, chunk, pixels_.get());
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_.swap(failure);
    if (--unfinished_ == 0) finished_.notify_all();
    return true;
  }

  bool is_finished() const { return unfinished_ == 0; }

  /// Waits for the helpers, and returns whether as many pixels as the slab has have now been read.
  bool copy_out(std::size_t first, std::span<float> pixels) {
    {
      std::unique_lock lock(mutex_);
      finished_.wait(lock, [&] { return is_finished(); });
      if (failure_) std::rethrow_exception(failure_);
    }
    std::copy_n(pixels_.get() + first, pixels.size(), pixels.data());
    return (unread_ -= std::ssize(pixels)) <= 0;
  }

 private:
  const DeflatedDataset& dataset_;
  hsize_t number_;
  std::atomic<std::int64_t> unread_;
  std::unique_ptr<float[]> pixels_;
  std::atomic<hsize_t> next_ = 0;
  std::atomic<hsize_t> unfinished_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr failure_;
};

/// One for the process, so that a list of many files keeps no more than one file does.
class DeflatedDataset::KeptSlabs {
 public:
  static KeptSlabs& instance() {
    static auto* slabs = new KeptSlabs;  // never destroyed, because a static stack may close later
    return *slabs;
  }

  /// Null if it is not `needed`, and has just been read.
  std::shared_ptr<Slab> get(const DeflatedDataset& dataset, hsize_t number, bool needed) {
    const std::lock_guard lock(mutex_);
    auto found = find(dataset, number);
    if (found != kept_.end() && !found->slab) {
      if (!needed) return nullptr;
      // Another pass has begun, which will need the other slabs again too.
      kept_.remove_if([&](const Kept& kept) { return kept.dataset == &dataset && !kept.slab; });
      found = kept_.end();
    }
    if (found == kept_.end()) {
      kept_.push_front({&dataset, number});
    } else {
      kept_.splice(kept_.begin(), kept_, found);
    }
    if (!kept_.front().slab) {
      kept_.front().slab = std::make_shared<Slab>(dataset, number);
      trim();
    }
    return kept_.front().slab;
  }

  void release(const DeflatedDataset& dataset, hsize_t number) {
    const std::lock_guard lock(mutex_);
    if (const auto found = find(dataset, number); found != kept_.end()) found->slab.reset();
  }

  void forget(const DeflatedDataset& dataset) {
    const std::lock_guard lock(mutex_);
    kept_.remove_if([&](const Kept& kept) { return kept.dataset == &dataset; });
  }

 private:
  struct Kept {
    const DeflatedDataset* dataset;
    hsize_t number;
    std::shared_ptr<Slab> slab{};  ///< null once it has been read
  };

  std::list<Kept>::iterator find(const DeflatedDataset& dataset, hsize_t number) {
    return std::ranges::find_if(
        kept_, [&](const Kept& kept) { return kept.dataset == &dataset && kept.number == number; });
  }

  void trim() {
    if (kept_.size() > most_kept_slabs) kept_.pop_back();
    std::size_t bytes = 0;
    int slabs = 0;
    for (Kept& kept : kept_) {
      if (!kept.slab) continue;
      bytes += kept.dataset->slab_pixels(kept.number) * sizeof(float);
      if (++slabs > 2 && bytes > kept_slab_bytes) kept.slab.reset();
    }
  }

  ProcessMutex mutex_;
  std::list<Kept> kept_;  ///< the latest used first
};

std::unique_ptr<DeflatedDataset> DeflatedDataset::open(const std::string& path, hid_t dataset,
                                                       const std::vector<hsize_t>& lengths, PixelType type) {
  const Hdf5Id creation(H5Dget_create_plist(dataset));
  if (lengths.size() > Axes().size() || H5Pget_layout(creation) != H5D_CHUNKED) return nullptr;
  const int filters = H5Pget_nfilters(creation);
  const bool shuffled = filters == 2 && has_filter(creation, 0, H5Z_FILTER_SHUFFLE, type.bytes);
  if (filters != 1 + int{shuffled} || !has_filter(creation, filters - 1, H5Z_FILTER_DEFLATE)) return nullptr;
  unsigned options = 0;
  checked(H5Pget_chunk_opts(creation, &options));
  if (options != 0) return nullptr;  // chunks at the edges are then stored otherwise

  std::unique_ptr<DeflatedDataset> made(new DeflatedDataset(path, dataset));
  made->rank_ = lengths.size();
  made->type_ = type;
  made->shuffled_ = shuffled;
  std::ranges::copy(lengths, made->lengths_.begin());
  checked(H5Pget_chunk(creation, static_cast<int>(lengths.size()), made->chunk_.data()));
  double slab_bytes = sizeof(float);
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    const hsize_t chunk = made->chunk_[axis];
    if (chunk == 0) return nullptr;
    const hsize_t chunks = axis == 0 ? 1 : chunks_along(lengths[axis], chunk);
    made->chunks_in_slab_ *= chunks;
    slab_bytes *= static_cast<double>(chunks) * static_cast<double>(chunk);
  }
  if (slab_bytes > largest_slab_bytes) return nullptr;
  return made;
}

DeflatedDataset::~DeflatedDataset() { KeptSlabs::instance().forget(*this); }

std::size_t DeflatedDataset::slab_pixels(hsize_t slab) const {
  return std::min(chunk_[0], lengths_[0] - slab * chunk_[0]) * lengths_[1] * lengths_[2] * lengths_[3];
}

ChunkRuns DeflatedDataset::chunk_runs() const {
#if H5_VERSION_GE(1, 10, 5)
  // HDF5 walks through the chunks to find each one.
  constexpr hsize_t most_chunks = 128;
  if (!std::equal(chunk_.begin() + 1, chunk_.end(), lengths_.begin() + 1) ||
      chunks_along(lengths_[0], chunk_[0]) > most_chunks)
    return {};
  ChunkRuns found{.chunk_pixels = static_cast<std::uint32_t>(chunk_[0] * chunk_[1] * chunk_[2] * chunk_[3]),
                  .shuffled = shuffled_};
  for (Axes corner{}; corner[0] < lengths_[0]; corner[0] += chunk_[0]) {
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
#else
  return {};
#endif
}

void DeflatedDataset::read(std::int64_t first, std::span<float> pixels) const {
  const std::size_t full_slab = slab_pixels(0);
  const bool looks_ahead = pixels.size() < full_slab;
  std::size_t skipped = first % full_slab;
  for (hsize_t slab = first / full_slab; !pixels.empty(); ++slab, skipped = 0) {
    const auto part = pixels.first(std::min(pixels.size(), slab_pixels(slab) - skipped));
    if (part.size() == slab_pixels(slab)) {
      for (hsize_t chunk = 0; chunk < chunks_in_slab_; ++chunk) read_chunk(slab, chunk, part.data());
    } else {
      read_shared(slab, skipped, part, looks_ahead);
    }
    pixels = pixels.subspan(part.size());
  }
}

void DeflatedDataset::read_shared(hsize_t slab, std::size_t first, std::span<float> pixels,
                                  bool looks_ahead) const {
  KeptSlabs& kept = KeptSlabs::instance();
  const std::shared_ptr<Slab> wanted = kept.get(*this, slab, true);
  while (wanted->help()) continue;

  // Many threads may want one large chunk. Rather than wait, they start on those that a sweep needs next.
  const hsize_t reach = std::min(most_kept_slabs, kept_slab_bytes / (slab_pixels(0) * sizeof(float))) / 2;
  const hsize_t end = looks_ahead ? std::min(slab + 1 + reach, chunks_along(lengths_[0], chunk_[0])) : 0;
  for (hsize_t next = slab + 1; next < end && !wanted->is_finished();) {
    const std::shared_ptr<Slab> later = kept.get(*this, next, false);
    if (!later || !later->help()) ++next;
  }
  try {
    if (wanted->copy_out(first, pixels)) kept.release(*this, slab);
  } catch (...) {
    kept.release(*this, slab);  // the failure may pass
    throw;
  }
}

void DeflatedDataset::read_chunk(hsize_t slab, hsize_t chunk, float* pixels) const {
  Axes corner{slab * chunk_[0]};
  for (std::size_t axis = corner.size() - 1; axis > 0; --axis) {
    const hsize_t chunks = chunks_along(lengths_[axis], chunk_[axis]);
    corner[axis] = chunk % chunks * chunk_[axis];
    chunk /= chunks;
  }
  Axes extent{};
  for (std::size_t axis = 0; axis < extent.size(); ++axis)
    extent[axis] = std::min(chunk_[axis], lengths_[axis] - corner[axis]);

  std::vector<std::byte> bytes;
  const ChunkCoding stored = fetch(corner, bytes);
  if (bytes.empty()) return read_unwritten(corner, extent, pixels);
  if (!unpack_chunk(stored, chunk_[0] * chunk_[1] * chunk_[2] * chunk_[3], bytes)) {
    const std::string name = with_hdf5(path_, [&] { return name_of_object(dataset_); });
    throw FileError(path_, fmt::format("the deflated chunk at ({}) of {} is damaged",
                                       fmt::join(std::span(corner).first(rank_), ", "), name));
  }

  // Row by row along the dataset's last axis.
  const hsize_t row = std::exchange(extent[rank_ - 1], 1);
  for (hsize_t i = 0; i < extent[0]; ++i) {
    for (hsize_t j = 0; j < extent[1]; ++j) {
      for (hsize_t k = 0; k < extent[2]; ++k) {
        const hsize_t from = ((i * chunk_[1] + j) * chunk_[2] + k) * chunk_[3];
        const hsize_t to =
            ((i * lengths_[1] + corner[1] + j) * lengths_[2] + corner[2] + k) * lengths_[3] + corner[3];
        decode(type_, bytes.data() + from * type_.bytes, {pixels + to, row});
      }
    }
  }
}

ChunkCoding DeflatedDataset::fetch(const Axes& corner, std::vector<std::byte>& bytes) const {
  std::uint32_t skipped = 0;
  with_hdf5(path_, [&] {
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_, corner.data(), &size) < 0 || size == 0) return;
    // Deflating adds little at worst, so a larger size is from a damaged index.
    const hsize_t inflated = chunk_[0] * chunk_[1] * chunk_[2] * chunk_[3] * type_.bytes;
    if (size > 2 * inflated + 64_KiB)
      throw Error("the index of chunks of " + name_of_object(dataset_) + " is damaged");
    bytes.resize(size);
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room = bytes.size();
    checked(H5Dread_chunk2(dataset_, H5P_DEFAULT, corner.data(), &skipped, bytes.data(), &room));
#else
    checked(H5Dread_chunk(dataset_, H5P_DEFAULT, corner.data(), &skipped, bytes.data()));
#endif
  });
  // It has a bit for each filter that was left out of this chunk.
  return {type_, shuffled_ && (skipped & 1U) == 0, (skipped & (shuffled_ ? 2U : 1U)) == 0};
}

void DeflatedDataset::read_unwritten(const Axes& corner, const Axes& extent, float* pixels) const {
  with_hdf5(path_, [&] {
    const auto select = [&](hid_t space, const Axes& start) {
      checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
    };
    std::vector<hsize_t> slab_lengths(lengths_.begin(), lengths_.begin() + rank_);
    slab_lengths[0] = extent[0];
    const Hdf5Id in_slab = make_space(slab_lengths);
    const Hdf5Id in_file(H5Dget_space(dataset_));
    select(in_slab, {0, corner[1], corner[2], corner[3]});
    select(in_file, corner);
    announce_read(dataset_, in_file);
    checked(H5Dread(dataset_, H5T_NATIVE_FLOAT, in_slab, in_file, H5P_DEFAULT, pixels));
  });
}

}  // namespace imgcache::detail
