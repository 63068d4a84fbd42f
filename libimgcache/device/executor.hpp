#pragma once

#include <memory>

#include "core/workers.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {

/// Where kernels run: in a queue's order, or at once on the host if there is no queue.
struct Executor {
  Queue* queue = nullptr;
  std::shared_ptr<Workers> workers;

  DeviceKind kind() const { return queue != nullptr ? queue->backend().info().kind : DeviceKind::cpu; }

  /// There must be a queue.
  const DeviceInfo& device() const { return queue->backend().info(); }

  /// Runs `body(begin, end)` over [0, count) on the CPU's threads; `work` is an item's cost in pixels.
  void on_host(std::int64_t count, std::int64_t work, Workers::Body body) const {
    constexpr std::int64_t pixels_worth_a_thread = 16384;
    auto loop = [pool = workers, count, grain = pixels_worth_a_thread / (work + 1), body = std::move(body)] {
      pool->parallel_for(count, grain, body);
    };
    if (queue != nullptr) {
      queue->enqueue(std::move(loop));
    } else {
      loop();
    }
  }
};

}  // namespace imgcache::detail
