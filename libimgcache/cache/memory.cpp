#include "cache/memory.hpp"

#include <algorithm>
#include <utility>

#include "core/pages.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {

void Fences::note(const Fence& fence, bool writes) {
  if (writes) {
    writer_ = fence;
    readers_.clear();
    return;
  }
  // In place, as counting the queue's owners anew would slow a loop of small calls.
  if (!readers_.empty() && fence.covers(readers_.back())) {
    readers_.back() = fence;
    return;
  }
  // Threads that share a stream may bring its fences in any order.
  if (std::ranges::any_of(readers_, [&](const Fence& old) { return old.covers(fence); })) return;
  // Finished ones go when many streams have read.
  constexpr std::size_t many = 8;
  const bool crowded = readers_.size() >= many;
  const auto covered = [&](const Fence& old) { return fence.covers(old) || (crowded && old.reached()); };
  readers_.erase(std::remove_if(readers_.begin(), readers_.end(), covered), readers_.end());
  readers_.push_back(fence);
}

void Fences::order(Queue& queue, bool writes) const {
  queue.wait(writer_);
  if (!writes) return;
  for (const Fence& reader : readers_) queue.wait(reader);
}

void Fences::synchronize(bool writes) const {
  writer_.synchronize();
  if (!writes) return;
  for (const Fence& reader : readers_) reader.synchronize();
}

void Fences::drain() const noexcept {
  retry_in_destructor([&] { synchronize(true); });
}

bool Fences::reached() const {
  return writer_.reached() &&
         std::all_of(readers_.begin(), readers_.end(), [](const Fence& reader) { return reader.reached(); });
}

HostMemory::HostMemory(std::int64_t bytes)
    : data_(static_cast<float*>(allocate_host(bytes))), bytes_(bytes) {}

HostMemory::HostMemory(float* data, std::int64_t bytes, Backend& backend)
    : data_(data), bytes_(bytes), borrowed_(true), backend_(backend.shared_from_this()) {}

HostMemory::~HostMemory() {
  fences.drain();
  if (pinned_) backend_->unlock_pages(data_);
  if (!borrowed_) free_host(data_);
}

bool HostMemory::could_pin() const { return !borrowed_ && !pinned_ && bytes_ >= page_bytes; }

void HostMemory::pin(Backend& backend) {
  if (!could_pin() || !backend.lock_pages(data_, bytes_)) return;
  backend_ = backend.shared_from_this();
  pinned_ = true;
}

DeviceMemory::DeviceMemory(Queue& queue, std::int64_t bytes, std::shared_ptr<Queue> fallback)
    : data_(static_cast<float*>(queue.allocate(bytes))), bytes_(bytes), fallback_(std::move(fallback)) {
  fences.note(queue.fence(), true);
}

DeviceMemory::DeviceMemory(float* data, std::int64_t bytes, std::function<void(float*)> deleter)
    : data_(data), bytes_(bytes), deleter_(std::move(deleter)) {}

void DeviceMemory::free_on(Queue* queue) noexcept {
  float* const data = std::exchange(data_, nullptr);
  if (data == nullptr) return;
  if (adopted()) {
    fences.drain();
    // Not retried: it may have freed the memory before it threw.
    try {
      if (deleter_) deleter_(data);
    } catch (
        ...) {  // NOLINT(bugprone-empty-catch): clean-up must not replace the error that may have led to it
    }
    return;
  }
  if (queue == nullptr) queue = fences.latest().queue() ? fences.latest().queue().get() : fallback_.get();
  retry_in_destructor([&] {
    fences.order(*queue, true);
    queue->recycle(data, bytes_);
  });
}

std::int64_t ArrayMemory::bytes() const { return bytes_of<float>(array->extent().size()); }

const void* ArrayMemory::address() const {
  return reinterpret_cast<const void*>(array->texture(Filter::point));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace imgcache::detail
