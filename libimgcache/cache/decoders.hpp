#pragma once

#include <span>
#include <vector>

#include "cache/decoding.hpp"
#include "core/compressed_images.hpp"

// The kinds of Decoding, and what they share.

namespace imgcache::detail {

std::unique_ptr<Decoding> decoding_of(DeflatedStreams streams, DeviceKind device);
std::unique_ptr<Decoding> decoding_of(EerFrames frames, DeviceKind device);
std::unique_ptr<Decoding> decoding_of(LzwPages pages, DeviceKind device);

constexpr std::int64_t aligned(std::int64_t bytes) { return (bytes + 255) / 256 * 256; }

/// One whose kernels check what they decode. Its scratch holds a flag and tables, the file's bytes with some
/// zeros after them, and then room for work.
class CheckedDecoding : public Decoding {
 public:
  std::int64_t scratch_bytes() const final { return items() + work_bytes_; }
  std::int64_t items() const final;
  std::int64_t item_bytes() const final { return 1; }
  void fill(std::byte* to, std::int64_t first, std::int64_t count) const final;
  /// It waits for the kernels.
  bool run(const Executor& executor, std::byte* scratch, std::byte* to, std::int64_t bytes) const final;

 protected:
  /// Where things are on the device.
  struct Scratch {
    int* failed;  ///< for raise_flag()
    const std::byte* tables;
    const std::byte* stored;
    std::byte* work;

    template <class T>
    const T* table(std::int64_t offset) const {
      return reinterpret_cast<const T*>(tables + offset);
    }
    template <class T>
    T* room(std::int64_t offset) const {
      return reinterpret_cast<T*>(work + offset);
    }
  };

  explicit CheckedDecoding(GatheredBytes stored);

  // These return the offsets for Scratch.
  std::int64_t add_table(std::span<const std::byte> table);
  std::int64_t add_room(std::int64_t bytes);

  virtual void launch_kernels(const Executor& executor, const Scratch& scratch, std::byte* to,
                              std::int64_t bytes) const = 0;

 private:
  GatheredBytes stored_;
  std::vector<std::byte> tables_;
  std::int64_t work_bytes_ = 0;
};

/// For many threads at once.
IMGCACHE_INLINE void raise_flag(int* flag) {  // NOLINT(readability-non-const-parameter)
#ifdef __CUDA_ARCH__
  atomicExch(flag, 1);
#else
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

/// Of runs that start at these increasing numbers, the one that holds `item`.
constexpr std::int64_t run_that_holds(const std::int64_t* starts, std::int64_t runs, std::int64_t item) {
  std::int64_t first = 0;
  while (runs > 1) {
    const std::int64_t half = runs / 2;
    if (starts[first + half] <= item) first += half;
    runs -= half;
  }
  return first;
}

}  // namespace imgcache::detail
