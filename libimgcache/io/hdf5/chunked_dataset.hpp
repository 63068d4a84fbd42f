#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/deflated_streams.hpp"
#include "io/array/array_part.hpp"
#include "io/hdf5/chunk_finder.hpp"
#include "io/hdf5/deflated_chunk.hpp"

namespace imgcache::detail {

class Hdf5Input;

/// A dataset whose chunks are plain, shuffled, deflated or both. HDF5 only finds them; the threads that need
/// them read and inflate them.
class ChunkedDataset {
 public:
  /// Null for any other dataset, which is left to HDF5. Needs the lock. `input` and `dataset` must outlive
  /// it.
  static std::unique_ptr<ChunkedDataset> open(const Hdf5Input& input, hid_t dataset, const Lengths& lengths,
                                              const Lengths& chunk, NumberType type);

  bool is_filtered() const { return shuffled_ || deflated_; }
  /// No runs unless they can describe the dataset, and it has few chunks. Needs the lock.
  ChunkRuns chunk_runs() const;

  /// For these pixels, counted in the dataset's order. Nothing unless read() has inflated all of their
  /// chunks.
  std::optional<DeflatedStreams> streams(std::int64_t first, std::int64_t count) const;

  /// Leaves to `otherwise` what lies in chunks that it cannot find. Call it without the lock.
  void read(const ArrayPart& part, const std::function<void(const ArrayPart&)>& otherwise) const;

 private:
  class Scratch;
  /// Of consecutive chunks. They are found together, as passing the lock from core to core is slow.
  using Places = std::array<ChunkPlace, 64>;

  ChunkedDataset(const Hdf5Input& input, hid_t dataset, Lengths lengths, Lengths chunk, NumberType type);

  std::int64_t chunks_along(std::size_t axis) const;
  /// Whether each chunk is deflated, and holds consecutive pixels.
  bool is_deflated_in_order() const;
  std::int64_t number_of(const Lengths& corner) const;
  /// Null if it has not been found. Needs the mutex.
  ChunkPlace* known_place(std::int64_t number) const;
  ChunkPlace place_of(std::int64_t number) const;
  Places find_places(std::int64_t first) const;
  /// `within` counts from the chunk's corner. False if the chunk is damaged; otherwise it may give `place`
  /// its CRC.
  bool read_chunk(ChunkPlace& place, const ArrayPart& within, Scratch& scratch) const;

  const Hdf5Input& input_;
  hid_t dataset_;
  Lengths lengths_;
  Lengths chunk_;
  NumberType type_;
  std::int64_t chunk_bytes_;
  bool shuffled_ = false;
  bool deflated_ = false;
  mutable std::optional<Hdf5Id> opened_again_;  // guarded by HDF5's lock
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::int64_t, Places> places_;  ///< by the number of the first
};

}  // namespace imgcache::detail
