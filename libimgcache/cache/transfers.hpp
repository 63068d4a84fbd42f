#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "cache/cost_model.hpp"
#include "cache/entry.hpp"
#include "core/workers.hpp"

namespace imgcache::detail {

/// Moves pixels between files, the host and the device. Pinning is slow, so large transfers pass through a
/// small ring of pinned buffers, one being filled while another is copied. Safe to use from any thread.
/// Callers order their queue after the memory's fences, and note the new ones.
class Transfers {
 public:
  /// Receives `count` images, the first of which is `first` images into the transfer.
  using Sink = std::function<void(const float* pixels, std::int64_t first, std::int64_t count)>;

  Transfers(Backend& backend, std::shared_ptr<Workers> workers, CostModel& costs);

  /// Whether upload() reads the host's memory in the queue's order, not before it returns.
  bool uploads_directly(const HostMemory& from) const;
  void upload(Queue& queue, float* to, const HostMemory& from);

  /// Reads images from a source; a null one gives zeros.
  void load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride, float* to);
  void load_to_device(Queue& queue, const Source& source, std::int64_t first, std::int64_t count,
                      std::int64_t stride, float* to);

  // These wait for the memory's writer, and return when they are done.
  void download(HostMemory& to, const DeviceMemory& from);
  void download(const DeviceMemory& from, std::int64_t first, std::int64_t count, std::int64_t stride,
                const Sink& sink);
  void load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
            const Sink& sink);

 private:
  class Borrowed;
  /// Sends `count` items of `stride` floats, which `fill(buffer, first, count)` provides piece by piece.
  void stage_up(Queue& queue, float* to, std::int64_t count, std::int64_t stride,
                const std::function<void(float*, std::int64_t, std::int64_t)>& fill);

  Backend& backend_;
  CostModel& costs_;
  bool shares_host_memory_;
  std::shared_ptr<Workers> workers_;
  std::shared_ptr<Queue> downloads_;
  std::mutex mutex_;
  std::deque<std::unique_ptr<HostMemory>> ring_;
};

}  // namespace imgcache::detail
