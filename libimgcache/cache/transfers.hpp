#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "cache/cost_model.hpp"
#include "cache/decoding.hpp"
#include "cache/entry.hpp"
#include "core/workers.hpp"

namespace imgcache::detail {

/// Moves pixels between files, the host and the device. Pinning is slow, so large transfers pass through a
/// small ring of pinned buffers, some being filled while others are copied. Safe to use from any thread.
/// Callers order their queue after the memory's fences, and note the new ones. A `stride` is the bytes
/// of one image.
class Transfers {
 public:
  /// Receives `count` images, the first of which is `first` images into the transfer.
  using Sink = std::function<void(const std::byte* pixels, std::int64_t first, std::int64_t count)>;

  Transfers(Backend& backend, std::shared_ptr<Workers> workers, CostModel& costs);

  /// Whether upload() reads the host's memory in the queue's order, not before it returns.
  bool uploads_directly(const HostMemory& from) const;
  void upload(Queue& queue, std::byte* to, const HostMemory& from);

  /// Reads images from a source; a null one gives zeros.
  void load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride, std::byte* to);
  void load_to_device(Queue& queue, const Source& source, std::int64_t first, std::int64_t count,
                      std::int64_t stride, std::byte* to);
  /// False if it has to be left to load_to_device(). The caller has made room for the scratch.
  bool decode_on_device(Queue& queue, const Source& source, const Decoding& decoding, std::byte* to,
                        std::int64_t bytes);

  // These wait for the memory's writer, and return when they are done.
  void download(HostMemory& to, const DeviceMemory& from);
  void download(const DeviceMemory& from, std::int64_t first, std::int64_t count, std::int64_t stride,
                const Sink& sink);
  void load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
            const Sink& sink);

  /// Of the pixels that came from files.
  std::int64_t bytes_read() const { return bytes_read_; }

 private:
  class Borrowed;
  class Wave;
  /// Provides `count` items from item `first` on. Many threads call it at once.
  using Fill = std::function<void(std::byte* to, std::int64_t first, std::int64_t count)>;

  /// Null if it is not `needed` and would mean waiting, or pinning more than the ring holds.
  std::unique_ptr<Borrowed> borrow(std::int64_t stride, bool needed = true);
  void fill_in_parts(std::byte* to, std::int64_t count, std::int64_t stride, const Fill& fill);
  /// Sends `count` items of `stride` bytes, and returns the seconds that filling took.
  double stage_up(Queue& queue, std::byte* to, std::int64_t count, std::int64_t stride, const Fill& fill);
  /// Gives `transfer` the images as items to fill, and checks the source before and after.
  void read_source(const Source& source, std::int64_t first, std::int64_t count, std::int64_t stride,
                   const std::function<void(std::int64_t items, std::int64_t bytes, const Fill&)>& transfer);

  Backend& backend_;
  CostModel& costs_;
  bool shares_host_memory_;
  std::shared_ptr<Workers> workers_;
  std::shared_ptr<Queue> downloads_;
  std::atomic<std::int64_t> bytes_read_ = 0;
  std::mutex mutex_;
  std::deque<std::unique_ptr<HostMemory>> ring_;  ///< the buffers that nobody has borrowed, oldest first
  std::size_t lent_ = 0;
};

}  // namespace imgcache::detail
