#include "cache/transfers.hpp"

#include <algorithm>
#include <chrono>
#include <imgcache/core/bytes.hpp>

#include "core/portable.hpp"

namespace imgcache::detail {
namespace {

constexpr std::int64_t buffer_bytes = 16_MiB;
constexpr std::size_t ring_buffers = 4;
/// Threads that transfer at the same time each take their own.
constexpr std::size_t most_kept_buffers = 8;
/// The driver stages a copy this small as fast as we would.
constexpr std::int64_t small_bytes = 256_KiB;

std::int64_t items_per_buffer(std::int64_t stride) {
  return std::max<std::int64_t>(buffer_bytes / bytes_of<float>(stride), 1);
}

/// Runs a copy that the host waits for, and tells the model how long it took.
template <class Copy>
void timed(CostModel& costs, Link link, std::int64_t bytes, Copy copy) {
  const auto start = std::chrono::steady_clock::now();
  copy();
  costs.observe(link, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

/// A buffer that no work uses any more. One too large for the ring is pageable, and serves only once.
class Transfers::Borrowed {
 public:
  Borrowed(Transfers& owner, std::int64_t stride) : owner_(owner) {
    if (bytes_of<float>(stride) > buffer_bytes) {
      memory_ = std::make_unique<HostMemory>(bytes_of<float>(stride));
      return;
    }
    {
      const std::lock_guard lock(owner.mutex_);
      auto& ring = owner.ring_;
      auto found =
          std::find_if(ring.begin(), ring.end(), [](const auto& each) { return each->fences.reached(); });
      if (found == ring.end() && ring.size() >= ring_buffers) found = ring.begin();
      if (found != ring.end()) {
        memory_ = std::move(*found);
        ring.erase(found);
      }
    }
    if (!memory_) {
      memory_ = std::make_unique<HostMemory>(buffer_bytes);
      memory_->pin(owner.backend_);
    }
    memory_->fences.synchronize(true);
    memory_->fences = {};
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    const std::lock_guard lock(owner_.mutex_);
    if (memory_->bytes() == buffer_bytes && owner_.ring_.size() < most_kept_buffers)
      owner_.ring_.push_back(std::move(memory_));
  }

  float* data() const { return memory_->data(); }
  void wait() const { memory_->fences.synchronize(true); }
  /// Call after enqueuing a copy that uses the buffer.
  void used_by(Queue& queue) {
    memory_->fences.note(queue.fence(), true);
    queue.mark();
  }

 private:
  Transfers& owner_;
  std::unique_ptr<HostMemory> memory_;
};

Transfers::Transfers(Backend& backend, std::shared_ptr<Workers> workers, CostModel& costs)
    : backend_(backend),
      costs_(costs),
      shares_host_memory_(backend.info().kind == DeviceKind::cpu),
      workers_(std::move(workers)),
      downloads_(backend.make_queue()) {}

bool Transfers::uploads_directly(const HostMemory& from) const {
  return from.pinned() || from.bytes() <= small_bytes;
}

void Transfers::stage_up(Queue& queue, float* to, std::int64_t count, std::int64_t stride,
                         const std::function<void(float*, std::int64_t, std::int64_t)>& fill) {
  if (shares_host_memory_) return fill(to, 0, count);
  const std::int64_t step = items_per_buffer(stride);
  for (std::int64_t first = 0; first < count; first += step) {
    const std::int64_t items = std::min(step, count - first);
    Borrowed buffer(*this, stride);
    fill(buffer.data(), first, items);
    queue.copy(to + first * stride, buffer.data(), bytes_of<float>(items * stride));
    buffer.used_by(queue);
  }
}

void Transfers::upload(Queue& queue, float* to, const HostMemory& from) {
  if (uploads_directly(from)) return queue.copy(to, from.data(), from.bytes());
  const auto fill = [&](float* buffer, std::int64_t first, std::int64_t count) {
    const std::int64_t bytes = bytes_of<float>(count);
    timed(costs_, Link::host, bytes, [&] { workers_->copy(buffer, from.data() + first, bytes); });
  };
  stage_up(queue, to, from.bytes() / bytes_of<float>(1), 1, fill);
}

void Transfers::load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
                     float* to) {
  workers_->parallel_for(count, 512_KiB / bytes_of<float>(stride), [&](std::int64_t begin, std::int64_t end) {
    if (source != nullptr) {
      source->read(first + begin, end - begin, to + begin * stride);
    } else {
      std::fill(to + begin * stride, to + end * stride, 0.0F);
    }
  });
}

void Transfers::load_to_device(Queue& queue, const Source& source, std::int64_t first, std::int64_t count,
                               std::int64_t stride, float* to) {
  stage_up(queue, to, count, stride, [&](float* buffer, std::int64_t done, std::int64_t images) {
    load(&source, first + done, images, stride, buffer);
  });
}

void Transfers::load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
                     const Sink& sink) {
  const std::int64_t step = std::min(items_per_buffer(stride), count);
  const HostMemory buffer(bytes_of<float>(step * stride));
  for (std::int64_t done = 0; done < count; done += step) {
    const std::int64_t images = std::min(step, count - done);
    load(source, first + done, images, stride, buffer.data());
    sink(buffer.data(), done, images);
  }
}

void Transfers::download(HostMemory& to, const DeviceMemory& from) {
  // Waiting here, not on the queue, keeps one slow writer from holding up every other download.
  from.fences.synchronize(false);
  timed(costs_, Link::download, to.bytes(), [&] {
    if (to.pinned() || to.bytes() <= small_bytes) {
      downloads_->copy(to.data(), from.data(), to.bytes());
      return downloads_->record()->synchronize();
    }
    download(from, 0, to.bytes() / bytes_of<float>(1), 1,
             [&](const float* pixels, std::int64_t first, std::int64_t count) {
               workers_->copy(to.data() + first, pixels, bytes_of<float>(count));
             });
  });
}

void Transfers::download(const DeviceMemory& from, std::int64_t first, std::int64_t count,
                         std::int64_t stride, const Sink& sink) {
  from.fences.synchronize(false);
  const float* pixels = from.data() + first * stride;
  if (shares_host_memory_) return sink(pixels, 0, count);

  const std::int64_t step = items_per_buffer(stride);
  const auto start = [&](std::int64_t done) {
    auto buffer = std::make_unique<Borrowed>(*this, stride);
    downloads_->copy(buffer->data(), pixels + done * stride,
                     bytes_of<float>(std::min(step, count - done) * stride));
    buffer->used_by(*downloads_);
    return buffer;
  };
  std::unique_ptr<Borrowed> next = start(0);
  try {
    for (std::int64_t done = 0; done < count; done += step) {
      const std::unique_ptr<Borrowed> current = std::move(next);
      current->wait();
      if (done + step < count) next = start(done + step);
      sink(current->data(), done, std::min(step, count - done));
    }
  } catch (...) {
    if (next) next->wait();  // the caller notes no fence, so no copy may still be reading
    throw;
  }
}

}  // namespace imgcache::detail
