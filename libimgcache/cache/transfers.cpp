#include "cache/transfers.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <imgcache/core/bytes.hpp>
#include <thread>
#include <vector>

namespace imgcache::detail {
namespace {

constexpr std::int64_t buffer_bytes = 16_MiB;
/// A whole chunk of a stack.
constexpr std::size_t wave_buffers = 4;
/// A wave's last buffer is still being copied when the next wave starts.
constexpr std::size_t ring_buffers = wave_buffers + 1;
/// Threads that transfer at the same time each take their own.
constexpr std::size_t most_kept_buffers = 8;
/// The driver stages a copy this small as fast as we would.
constexpr std::int64_t small_bytes = 256_KiB;

std::int64_t items_per_buffer(std::int64_t stride) {
  return std::max<std::int64_t>(buffer_bytes / stride, 1);
}

/// What one thread fills at a time: enough to hide a system call, and little to wait for at the end.
std::int64_t items_per_part(std::int64_t stride) { return std::max<std::int64_t>(512_KiB / stride, 1); }

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

/// A buffer in one transfer's hands. One too large for the ring is pageable, and serves only once.
class Transfers::Borrowed {
 public:
  Borrowed(Transfers* lender, std::unique_ptr<HostMemory> memory)
      : lender_(lender), memory_(std::move(memory)) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    if (lender_ == nullptr) return;
    const std::lock_guard lock(lender_->mutex_);
    --lender_->lent_;
    if (memory_ && lender_->ring_.size() < most_kept_buffers) lender_->ring_.push_back(std::move(memory_));
  }

  /// Pins a buffer if the ring had none to give, and waits until no work uses it.
  void prepare() {
    if (!memory_) {
      memory_ = std::make_unique<HostMemory>(buffer_bytes);
      memory_->pin(lender_->backend_);
    }
    wait();
    memory_->fences = {};
  }

  std::byte* data() const { return memory_->raw(); }
  void wait() const { memory_->fences.synchronize(true); }
  /// Call after enqueuing a copy that uses the buffer.
  void used_by(Queue& queue) {
    memory_->fences.note(queue.fence(), true);
    queue.mark();
  }

 private:
  Transfers* lender_;
  std::unique_ptr<HostMemory> memory_;
};

/// Buffers that the threads fill in one go, because waking them takes half as long as filling one buffer.
/// The parts are taken in order, so the first buffers are copied while the last are filled. Only the calling
/// thread uses the queue, whose stream may be that thread's own.
class Transfers::Wave {
 public:
  /// Takes as many of the items from `first` to `end` as it can get buffers for.
  Wave(Transfers& owner, std::int64_t first, std::int64_t end, std::int64_t stride)
      : workers_(*owner.workers_), stride_(stride), end_(first) {
    for (; buffers_ < wave_buffers && end_ < end; ++buffers_) {
      Load& load = loads_[buffers_];
      load.buffer = owner.borrow(stride, buffers_ == 0);
      if (!load.buffer) break;
      load.first = end_;
      load.missing = load.count = std::min(items_per_buffer(stride), end - end_);
      end_ += load.count;
      for (std::int64_t done = 0; done < load.count; done += items_per_part(stride))
        parts_.push_back({&load, done, std::min(items_per_part(stride), load.count - done)});
    }
  }

  std::int64_t end() const { return end_; }

  void run(Queue& queue, std::byte* to, const Fill& fill) {
    const auto caller = std::this_thread::get_id();
    std::atomic<std::size_t> next = 0;
    const auto work = [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
      try {
        for (std::size_t taken = next++; taken < parts_.size(); taken = next++) {
          const auto [load, first, count] = parts_[taken];
          fill(load->buffer->data() + first * stride_, load->first + first, count);
          load->missing -= count;
          if (std::this_thread::get_id() == caller) send_full(queue, to);
        }
      } catch (...) {
        next = parts_.size();
        throw;
      }
    };
    workers_.parallel_for(std::min<std::int64_t>(workers_.threads(), std::ssize(parts_)), 1, work);
    send_full(queue, to);
  }

 private:
  struct Load {
    std::unique_ptr<Borrowed> buffer;
    std::int64_t first = 0;
    std::int64_t count = 0;
    std::atomic<std::int64_t> missing = 0;
  };

  struct Part {
    Load* load;
    std::int64_t first;  ///< in the buffer
    std::int64_t count;
  };

  void send_full(Queue& queue, std::byte* to) {
    for (; sent_ < buffers_ && loads_[sent_].missing == 0; ++sent_) {
      Load& load = loads_[sent_];
      queue.copy(to + load.first * stride_, load.buffer->data(), load.count * stride_);
      load.buffer->used_by(queue);
      load.buffer.reset();
    }
  }

  Workers& workers_;
  std::int64_t stride_;
  std::int64_t end_;
  std::array<Load, wave_buffers> loads_;
  std::size_t buffers_ = 0;
  std::size_t sent_ = 0;
  std::vector<Part> parts_;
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

std::unique_ptr<Transfers::Borrowed> Transfers::borrow(std::int64_t stride, bool needed) {
  if (stride > buffer_bytes)
    return needed ? std::make_unique<Borrowed>(nullptr, std::make_unique<HostMemory>(stride)) : nullptr;

  std::unique_lock lock(mutex_);
  auto found =
      std::find_if(ring_.begin(), ring_.end(), [](const auto& each) { return each->fences.reached(); });
  if (found == ring_.end() && ring_.size() + lent_ >= ring_buffers) {
    if (!needed) return nullptr;
    found = ring_.begin();
  }
  auto buffer = std::make_unique<Borrowed>(this, found != ring_.end() ? std::move(*found) : nullptr);
  if (found != ring_.end()) ring_.erase(found);
  ++lent_;
  lock.unlock();
  buffer->prepare();
  return buffer;
}

void Transfers::fill_in_parts(std::byte* to, std::int64_t count, std::int64_t stride, const Fill& fill) {
  workers_->parallel_for(count, items_per_part(stride), [&](std::int64_t begin, std::int64_t end) {
    fill(to + begin * stride, begin, end - begin);
  });
}

double Transfers::stage_up(Queue& queue, std::byte* to, std::int64_t count, std::int64_t stride,
                           const Fill& fill) {
  if (shares_host_memory_) return seconds_of([&] { fill_in_parts(to, count, stride, fill); });
  double seconds = 0;
  for (std::int64_t first = 0; first < count;) {
    Wave wave(*this, first, count, stride);
    seconds += seconds_of([&] { wave.run(queue, to, fill); });
    first = wave.end();
  }
  return seconds;
}

void Transfers::upload(Queue& queue, std::byte* to, const HostMemory& from) {
  if (uploads_directly(from)) return queue.copy(to, from.raw(), from.bytes());
  const auto fill = [&](std::byte* buffer, std::int64_t first, std::int64_t count) {
    std::copy_n(from.raw() + first, count, buffer);
  };
  costs_.observe(Link::host, from.bytes(), stage_up(queue, to, from.bytes(), 1, fill));
}

void Transfers::read_source(const Source& source, std::int64_t first, std::int64_t count, std::int64_t stride,
                            const std::function<void(std::int64_t, std::int64_t, const Fill&)>& transfer) {
  const SourceItems small = source.by_item();
  const bool divides = items_per_part(stride) == 1 && small.source != nullptr;
  const Source& items = divides ? *small.source : source;
  const std::int64_t per_image = divides ? stride / size_of(source.encoding().type) / small.pixels : 1;
  source.verify();
  transfer(count * per_image, stride / per_image, [&](std::byte* to, std::int64_t done, std::int64_t more) {
    items.read(first * per_image + done, more, to);
  });
  source.verify();
  if (source.is_file()) bytes_read_ += count * stride;
}

void Transfers::load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
                     std::byte* to) {
  const auto transfer = [&](std::int64_t items, std::int64_t bytes, const Fill& fill) {
    fill_in_parts(to, items, bytes, fill);
  };
  if (source != nullptr) return read_source(*source, first, count, stride, transfer);
  transfer(count * stride, 1, [](std::byte* part, std::int64_t /*first*/, std::int64_t bytes) {
    std::fill_n(part, bytes, std::byte{0});
  });
}

void Transfers::load_to_device(Queue& queue, const Source& source, std::int64_t first, std::int64_t count,
                               std::int64_t stride, std::byte* to) {
  read_source(source, first, count, stride, [&](std::int64_t items, std::int64_t bytes, const Fill& fill) {
    stage_up(queue, to, items, bytes, fill);
  });
}

bool Transfers::decode_on_device(Queue& queue, const Source& source, const Decoding& decoding, std::byte* to,
                                 std::int64_t bytes) {
  const auto free = [&](void* memory) { retry_in_destructor([&] { queue.free(memory); }); };
  const std::unique_ptr<std::byte, decltype(free)> scratch(
      static_cast<std::byte*>(queue.allocate(decoding.scratch_bytes())), free);
  source.verify();
  stage_up(queue, scratch.get(), decoding.items(), decoding.item_bytes(),
           std::bind_front(&Decoding::fill, &decoding));
  source.verify();
  if (!decoding.run({&queue, workers_}, scratch.get(), to, bytes)) return false;
  bytes_read_ += bytes;
  return true;
}

void Transfers::load(const Source* source, std::int64_t first, std::int64_t count, std::int64_t stride,
                     const Sink& sink) {
  const std::int64_t step = std::min(items_per_buffer(stride), count);
  const HostMemory buffer(step * stride);
  for (std::int64_t done = 0; done < count; done += step) {
    const std::int64_t images = std::min(step, count - done);
    load(source, first + done, images, stride, buffer.raw());
    sink(buffer.raw(), done, images);
  }
}

void Transfers::download(HostMemory& to, const DeviceMemory& from) {
  // Waiting here, not on the queue, keeps one slow writer from holding up every other download.
  from.fences.synchronize(false);
  const double seconds = seconds_of([&] {
    if (to.pinned() || to.bytes() <= small_bytes) {
      downloads_->copy(to.raw(), from.raw(), to.bytes());
      return downloads_->record()->synchronize();
    }
    download(from, 0, to.bytes(), 1, [&](const std::byte* pixels, std::int64_t first, std::int64_t count) {
      workers_->copy(to.raw() + first, pixels, count);
    });
  });
  costs_.observe(Link::download, to.bytes(), seconds);
}

void Transfers::download(const DeviceMemory& from, std::int64_t first, std::int64_t count,
                         std::int64_t stride, const Sink& sink) {
  from.fences.synchronize(false);
  const std::byte* pixels = from.raw() + first * stride;
  if (shares_host_memory_) return sink(pixels, 0, count);

  const std::int64_t step = items_per_buffer(stride);
  const auto start = [&](std::int64_t done) {
    auto buffer = borrow(stride);
    downloads_->copy(buffer->data(), pixels + done * stride, std::min(step, count - done) * stride);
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
