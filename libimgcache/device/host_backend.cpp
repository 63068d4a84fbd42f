// The CPU as a device: all work is done by the time it is enqueued.

#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <imgcache/core/bytes.hpp>
#include <mutex>
#include <unordered_map>

#include "core/host_limits.hpp"
#include "core/pages.hpp"
#include "device/host_array.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class PastMarker : public HostMarker {
 public:
  void synchronize() override {}
  bool reached() noexcept override { return true; }
};

/// Keeps the last few large blocks for reuse. Batch after batch asks for the same sizes, and malloc would
/// either fault their pages in each time or let them fragment the heap.
class Recycler {
 public:
  Recycler() = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() { trim(0); }

  void* allocate(std::int64_t bytes) {
    if (bytes < 64_KiB || bytes > 64_MiB) return allocate_host(bytes);
    const std::lock_guard lock(mutex_);
    const auto spare =
        std::find_if(spares_.begin(), spares_.end(), [&](void* block) { return sizes_[block] == bytes; });
    if (spare == spares_.end()) return sizes_.emplace(allocate_host(bytes), bytes).first->first;
    void* const block = *spare;
    spares_.erase(spare);
    return block;
  }

  void free(void* block) {
    {
      const std::lock_guard lock(mutex_);
      if (!sizes_.contains(block)) return free_host(block);
      spares_.push_front(block);
    }
    trim(8);
  }

  void trim(std::size_t kept) {
    const std::lock_guard lock(mutex_);
    for (; spares_.size() > kept; spares_.pop_back()) {
      sizes_.erase(spares_.back());
      free_host(spares_.back());
    }
  }

 private:
  std::mutex mutex_;
  std::unordered_map<void*, std::int64_t> sizes_;
  std::deque<void*> spares_;  ///< latest first
};

class HostQueue : public Queue {
 public:
  HostQueue(std::shared_ptr<Backend> backend, Recycler& memory)
      : Queue(std::move(backend)), memory_(memory) {}

  void* allocate(std::int64_t bytes) override { return memory_.allocate(bytes); }
  void free(void* memory) override { memory_.free(memory); }
  void copy(void* to, const void* from, std::int64_t bytes) override { std::memcpy(to, from, bytes); }
  void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) override { copy_box_on_host(to, from, box); }
  void clear(void* memory, std::int64_t bytes) override { std::memset(memory, 0, bytes); }
  void enqueue(std::function<void()> work) override { work(); }
  std::shared_ptr<Marker> record(bool /*timed*/) override { return std::make_shared<PastMarker>(); }
  void wait(const std::shared_ptr<Marker>& /*marker*/) override {}
  void synchronize() override {}

 private:
  Recycler& memory_;
};

class HostBackend : public Backend {
 public:
  HostBackend() : Backend({DeviceKind::cpu, "cpu", processor_name(), host_memory_bytes()}) {}

  std::int64_t free_bytes() override { return info().memory_bytes; }
  std::shared_ptr<Queue> make_queue(Priority /*priority*/) override {
    return std::make_shared<HostQueue>(shared_from_this(), memory_);
  }
  std::unique_ptr<Array> make_array(Shape extent) override { return std::make_unique<HostArray>(extent); }
  void trim() override { memory_.trim(0); }

 private:
  Recycler memory_;
};

}  // namespace

std::shared_ptr<Backend> make_host_backend() { return std::make_shared<HostBackend>(); }

}  // namespace imgcache::detail
