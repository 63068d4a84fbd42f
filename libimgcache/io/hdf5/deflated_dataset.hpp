#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/hdf5/api.hpp"
#include "io/hdf5/deflated_chunk.hpp"

namespace imgcache::detail {

/// A dataset whose chunks are deflated, and perhaps shuffled. HDF5 only fetches them; the threads that read
/// inflate them. A slab is the chunks that start at one place on the slowest axis. Reads that each need a
/// part of a slab share the work on it, and it is kept until all of it has been read.
class DeflatedDataset {
 public:
  /// Null for any other dataset, which is left to HDF5. Needs the lock. `path` and `dataset` must outlive it.
  static std::unique_ptr<DeflatedDataset> open(const std::string& path, hid_t dataset,
                                               const std::vector<hsize_t>& lengths, PixelType type);
  DeflatedDataset(const DeflatedDataset&) = delete;
  DeflatedDataset& operator=(const DeflatedDataset&) = delete;
  ~DeflatedDataset();

  /// No runs unless they can describe the dataset, and it has few chunks. Needs the lock.
  ChunkRuns chunk_runs() const;

  /// Fills `pixels` from pixel `first` on, in whole steps of the slowest axis. Call it without the lock.
  void read(std::int64_t first, std::span<float> pixels) const;

 private:
  /// Slowest first. Axes that the dataset lacks come last, and have length 1.
  using Axes = std::array<hsize_t, 4>;
  class Slab;
  class KeptSlabs;

  DeflatedDataset(const std::string& path, hid_t dataset) : path_(path), dataset_(dataset) {}

  std::size_t slab_pixels(hsize_t slab) const;
  void read_shared(hsize_t slab, std::size_t first, std::span<float> pixels, bool looks_ahead) const;
  /// Puts one of a slab's chunks in its place among the slab's `pixels`.
  void read_chunk(hsize_t slab, hsize_t chunk, float* pixels) const;
  /// Leaves `bytes` empty if the chunk was never written.
  ChunkCoding fetch(const Axes& corner, std::vector<std::byte>& bytes) const;
  /// Lets HDF5 give such a chunk the fill value.
  void read_unwritten(const Axes& corner, const Axes& extent, float* pixels) const;

  const std::string& path_;
  hid_t dataset_;
  std::size_t rank_ = 0;
  Axes lengths_{1, 1, 1, 1};
  Axes chunk_{1, 1, 1, 1};
  hsize_t chunks_in_slab_ = 1;
  PixelType type_;
  bool shuffled_ = false;
};

}  // namespace imgcache::detail
