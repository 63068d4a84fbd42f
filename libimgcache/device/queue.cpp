#include "device/queue.hpp"

#include <algorithm>

namespace imgcache::detail {

static std::atomic<std::uint64_t> last_queue_id = 0;

std::shared_ptr<Marker> Fence::marker() const { return queue_ ? queue_->marker_for(sequence_) : marker_; }

void Fence::synchronize() const {
  if (const auto event = marker()) event->synchronize();
}

bool Fence::reached() const noexcept {
  std::shared_ptr<Marker> event;
  retry_in_destructor([&] { event = marker(); });
  return !event || event->reached();
}

Queue::Queue(std::shared_ptr<Backend> backend) : backend_(std::move(backend)), id_(++last_queue_id) {}

Fence Queue::fence() noexcept {  // NOLINT(bugprone-exception-escape): every queue is shared
  Fence fence;
  if (borrowed_) {
    retry_in_destructor([&] { fence.marker_ = record(); });
  } else {
    fence.queue_ = shared_from_this();
    fence.sequence_ = ++sequence_;
  }
  return fence;
}

void Queue::wait(const Fence& fence) {
  if (fence.queue_.get() == this) return;
  const auto event = fence.marker();
  // A user's handle may stand for a different stream in each thread.
  if (!event || (event->awaited_by_ == id_ && !borrowed_)) return;
  wait(event);
  event->awaited_by_ = id_;
}

bool Queue::has_settled(const Fence& fence) const {
  // A wait for another queue holds back every later kernel. A user's stream may be this one.
  return !borrowed_ && !fence.marker_ && (fence.queue_.get() != this || fence.sequence_ <= settled_);
}

std::shared_ptr<Marker> Queue::marker_for(std::uint64_t sequence) {
  // Older fences share the oldest mark that is kept, which is later than they need and so safe.
  constexpr std::size_t kept_marks = 32;
  const std::lock_guard lock(marks_mutex_);
  const auto covering =
      std::find_if(marks_.begin(), marks_.end(), [&](const Mark& mark) { return mark.sequence >= sequence; });
  if (covering != marks_.end()) return covering->marker;
  const std::uint64_t covered = sequence_;  // read first: another thread may add fences while we record
  marks_.push_back({covered, record()});
  if (marks_.size() > kept_marks) marks_.pop_front();
  return marks_.back().marker;
}

}  // namespace imgcache::detail
