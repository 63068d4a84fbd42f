#pragma once

#include "io/file/input_file.hpp"
#include "io/hdf5/driver.hpp"

namespace imgcache::detail {

struct ChunkPlace {
  std::int64_t offset = 0;
  std::uint32_t bytes = 0;                   ///< 0 if it was never written, or cannot be found
  std::uint32_t skipped_filters = 0;         ///< a bit for each that was left out of it
  std::optional<std::uint32_t> sound_crc{};  ///< of its stored bytes, once they have been inflated
};

/// Says where chunks lie, so that many threads can read them without the lock. HDF5's own call for that walks
/// through all earlier chunks. So this opens the file once more, has HDF5 read the chunk, and only notes
/// where that would be. Everything here needs the lock.
class ChunkFinder final : public Hdf5Storage {
 public:
  /// `file` must outlive it.
  explicit ChunkFinder(const InputFile& file);
  ~ChunkFinder() override { id_ = Hdf5Id(); }

  /// The same dataset as one that was opened otherwise; no id if that fails.
  Hdf5Id open_again(hid_t dataset) const;
  ChunkPlace find(hid_t opened_again, const std::vector<hsize_t>& corner);

  std::int64_t initial_size() const override { return file_.size(); }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override;
  void read_raw_data(std::int64_t offset, std::span<std::byte> bytes) override;
  void write_at(std::int64_t /*offset*/, std::span<const std::byte> /*bytes*/) override {}
  void resize(std::int64_t /*bytes*/) override {}

 private:
  const InputFile& file_;
  Hdf5Id id_;
  ChunkPlace* wanted_ = nullptr;
};

}  // namespace imgcache::detail
