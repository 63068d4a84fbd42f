#include "device/simulator.hpp"

#include <algorithm>
#include <cstring>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "core/host_limits.hpp"
#include "core/pages.hpp"
#include "core/portable.hpp"
#include "device/host_array.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {
namespace {

constexpr int nan_byte = 0xFF;

void merge(auto& clock, const auto& other) {
  for (const auto& [lane, tick] : other) clock[lane] = std::max(clock[lane], tick);
}

}  // namespace

void Simulator::Lane::run_through(std::uint64_t count) {
  while (enqueued - pending.size() < count) {
    const auto operation = std::move(pending.front());
    pending.pop_front();
    operation();
  }
}

class Simulator::SimulatedMarker : public HostMarker {
 public:
  SimulatedMarker(std::shared_ptr<Simulator> device, std::shared_ptr<Lane> its_lane, std::uint64_t operations)
      : lane(std::move(its_lane)), position(operations), clock(lane->clock), device_(std::move(device)) {}

  void synchronize() override {
    const std::lock_guard lock(device_->mutex_);
    lane->run_through(position);
    merge(device_->host_clock_, clock);
    device_->check_alive();
  }

  bool reached() noexcept override {
    const std::lock_guard lock(device_->mutex_);
    if (lane->enqueued - lane->pending.size() < position) return false;
    merge(device_->host_clock_, clock);
    return true;
  }

  const std::shared_ptr<Lane> lane;
  const std::uint64_t position;
  const Simulator::Clock clock;

 private:
  std::shared_ptr<Simulator> device_;
};

class Simulator::SimulatedArray : public HostArray {
 public:
  SimulatedArray(std::shared_ptr<Simulator> device, Shape extent)
      : HostArray(extent), device_(std::move(device)) {}
  ~SimulatedArray() override {
    const std::lock_guard lock(device_->mutex_);
    device_->retire(pixels(), {});
  }

 private:
  std::shared_ptr<Simulator> device_;
};

class Simulator::SimulatedQueue : public Queue {
 public:
  SimulatedQueue(const std::shared_ptr<Simulator>& device, int id) : Queue(device), device_(device) {
    lane_->id = id;
    lane_->clock[id] = 1;
    std::erase_if(device->lanes_, [](const auto& lane) { return lane.expired(); });
    device->lanes_.push_back(lane_);
  }
  ~SimulatedQueue() override {
    const std::lock_guard lock(device_->mutex_);
    lane_->run_through(lane_->enqueued);
  }

  void* allocate(std::int64_t bytes) override {
    const std::lock_guard lock(device_->mutex_);
    device_->admit(bytes);
    void* memory = std::memset(allocate_host(bytes), nan_byte, bytes);
    device_->charge(memory, bytes);
    device_->use(*lane_, memory, bytes, true);
    return memory;
  }

  void free(void* memory) override {
    const std::lock_guard lock(device_->mutex_);
    const auto found = device_->find(memory);
    if (found == device_->allocations_.end())
      return device_->report("a free of memory that is not allocated");
    const std::int64_t bytes = found->second.bytes;
    device_->retire(memory, lane_->clock);
    device_->unfreed_bytes_ += bytes;
    push([memory, bytes, device = device_.get()] {
      free_host(std::memset(memory, nan_byte, bytes));
      device->unfreed_bytes_ -= bytes;
    });
  }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    submit(to, from, bytes, [=] { std::memcpy(to, from, bytes); });
  }

  void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) override {
    submit(host_pixels(to), host_pixels(from), 1, [=] { copy_box_on_host(to, from, box); });
  }

  void clear(void* memory, std::int64_t bytes) override {
    submit(memory, memory, bytes, [=] { std::memset(memory, 0, bytes); });
  }

  void enqueue(std::function<void()> work) override { submit(nullptr, nullptr, 0, std::move(work)); }

  void declare_use(const void* memory, bool writes) override {
    const std::lock_guard lock(device_->mutex_);
    device_->use(*lane_, memory, 1, writes);
  }

  std::shared_ptr<Marker> record(bool timed) override {
    const std::lock_guard lock(device_->mutex_);
    auto marker = std::make_shared<SimulatedMarker>(device_, lane_, lane_->enqueued + int{timed});
    if (timed) push([time = marker->time] { *time = HostMarker::Clock::now(); });
    ++lane_->clock[lane_->id];
    return marker;
  }

  void wait(const std::shared_ptr<Marker>& marker) override {
    const auto& point = static_cast<const SimulatedMarker&>(*marker);
    const std::lock_guard lock(device_->mutex_);
    merge(lane_->clock, point.clock);
    push([lane = point.lane, position = point.position] { lane->run_through(position); });
  }

  void synchronize() override { record(false)->synchronize(); }

 private:
  void submit(const void* to, const void* from, std::int64_t bytes, std::function<void()> work) {
    const std::lock_guard lock(device_->mutex_);
    if (device_->next_call_fails()) throw DeviceError("simulated: a copy or kernel failed on request");
    const bool from_device = device_->use(*lane_, from, bytes, false);
    const bool to_device = device_->use(*lane_, to, bytes, true);
    device_->check_alive();
    device_->tally_.uploads += static_cast<int>(to_device && !from_device);
    device_->tally_.downloads += static_cast<int>(from_device && !to_device);
    push(std::move(work));
  }

  void push(std::function<void()> work) {
    lane_->pending.push_back(std::move(work));
    ++lane_->enqueued;
    // Bounds the memory that deferring takes. The host learns nothing from this, as on a real GPU.
    if (lane_->pending.size() > 1024 || device_->unfreed_bytes_ > 256_MiB)
      lane_->run_through(lane_->enqueued);
  }

  std::shared_ptr<Simulator> device_;
  std::shared_ptr<Lane> lane_ = std::make_shared<Lane>();
};

Simulator::Simulator()
    : Backend({DeviceKind::simulated, "simulated", "simulated GPU", host_memory_bytes()}),
      capacity_(info().memory_bytes) {}

std::int64_t Simulator::free_bytes() {
  const std::lock_guard lock(mutex_);
  return std::max<std::int64_t>(capacity_ - tally_.live_bytes, 0);
}

std::shared_ptr<Queue> Simulator::make_queue(Priority /*priority*/) {
  const std::lock_guard lock(mutex_);
  return std::make_shared<SimulatedQueue>(std::static_pointer_cast<Simulator>(shared_from_this()),
                                          ++last_lane_);
}

std::unique_ptr<Array> Simulator::make_array(Shape extent) {
  const std::lock_guard lock(mutex_);
  admit(bytes_of<float>(extent.size()));
  auto array =
      std::make_unique<SimulatedArray>(std::static_pointer_cast<Simulator>(shared_from_this()), extent);
  charge(array->pixels(), bytes_of<float>(extent.size()));
  ++tally_.arrays_made;
  return array;
}

void Simulator::synchronize() {
  const std::lock_guard lock(mutex_);
  for (const auto& weak : lanes_) {
    const auto lane = weak.lock();
    if (!lane) continue;
    lane->run_through(lane->enqueued);
    merge(host_clock_, lane->clock);
    ++lane->clock[lane->id];
  }
  check_alive();
}

bool Simulator::lock_pages(void* memory, std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto* start = static_cast<const char*>(memory);
  const auto next = locked_pages_.lower_bound(start + bytes);
  if (next != locked_pages_.begin() && std::prev(next)->first + std::prev(next)->second > start) return false;
  locked_pages_.emplace(start, bytes);
  return true;
}

void Simulator::unlock_pages(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  locked_pages_.erase(static_cast<const char*>(memory));
}

bool Simulator::is_locked(const void* memory, std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto* start = static_cast<const char*>(memory);
  const auto next = locked_pages_.upper_bound(start);
  return next != locked_pages_.begin() && std::prev(next)->first + std::prev(next)->second >= start + bytes;
}

Simulator::Tally Simulator::tally() {
  const std::lock_guard lock(mutex_);
  return tally_;
}

void Simulator::fail_call(std::int64_t n) {
  const std::lock_guard lock(mutex_);
  failing_call_ = tally_.calls + n;
}

void Simulator::set_capacity(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  capacity_ = bytes;
}

void Simulator::check_alive() const {
  if (!tally_.fault.empty()) throw DeviceLost("simulated: fatal: " + tally_.fault);
}

bool Simulator::next_call_fails() {
  check_alive();
  return ++tally_.calls == failing_call_;
}

void Simulator::admit(std::int64_t bytes) {
  if (next_call_fails() || tally_.live_bytes + bytes > capacity_) {
    throw OutOfMemory("simulated: no room for " + format_bytes(bytes));
  }
}

void Simulator::charge(const void* memory, std::int64_t bytes) {
  allocations_[static_cast<const char*>(memory)] = {.bytes = bytes};
  tally_.live_bytes += bytes;
  tally_.peak_bytes = std::max(tally_.peak_bytes, tally_.live_bytes);
}

Simulator::Allocations::iterator Simulator::find(const void* memory) {
  const auto* address = static_cast<const char*>(memory);
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return allocations_.end();
  --found;
  return address < found->first + found->second.bytes ? found : allocations_.end();
}

bool Simulator::passed(const Clock& accesses, const Clock& now) const {
  return std::all_of(accesses.begin(), accesses.end(), [&](const auto& access) {
    const auto knows = [&](const Clock& clock) {
      const auto found = clock.find(access.first);
      return found != clock.end() && found->second >= access.second;
    };
    return knows(now) || knows(host_clock_);
  });
}

bool Simulator::use(Lane& lane, const void* memory, std::int64_t bytes, bool writes) {
  const auto found = find(memory);
  if (found == allocations_.end()) return false;
  auto& [start, allocation] = *found;
  if (static_cast<const char*>(memory) + bytes > start + allocation.bytes)
    report("an access past an allocation");
  if (!passed(allocation.writes, lane.clock)) report("an access that no event orders after a write");
  if (writes && !passed(allocation.reads, lane.clock)) report("a write that no event orders after a read");
  if (writes) allocation = {.bytes = allocation.bytes};
  (writes ? allocation.writes : allocation.reads)[lane.id] = lane.clock[lane.id];
  return true;
}

void Simulator::retire(const void* memory, const Clock& now) {
  const auto found = find(memory);
  if (!passed(found->second.writes, now) || !passed(found->second.reads, now)) {
    report("a free that no event orders after the last access");
  }
  tally_.live_bytes -= found->second.bytes;
  allocations_.erase(found);
}

void Simulator::report(const std::string& fault) {
  if (tally_.fault.empty()) tally_.fault = fault;
}

std::shared_ptr<Backend> make_simulated_backend() { return std::make_shared<Simulator>(); }

}  // namespace imgcache::detail
