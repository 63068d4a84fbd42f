// The CPU as a device: all work is done by the time it is enqueued.

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/pages.hpp"
#include "core/workers.hpp"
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

class HostQueue : public Queue {
 public:
  using Queue::Queue;

  void* allocate(std::int64_t bytes) override { return allocate_host(bytes); }
  void free(void* memory) override { std::free(memory); }
  void copy(void* to, const void* from, std::int64_t bytes) override { std::memcpy(to, from, bytes); }
  void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) override { copy_box_on_host(to, from, box); }
  void clear(void* memory, std::int64_t bytes) override { std::memset(memory, 0, bytes); }
  void enqueue(std::function<void()> work) override { work(); }
  std::shared_ptr<Marker> record(bool /*timed*/) override { return std::make_shared<PastMarker>(); }
  void wait(const std::shared_ptr<Marker>& /*marker*/) override {}
  void synchronize() override {}
};

class HostBackend : public Backend {
 public:
  HostBackend() : Backend({DeviceKind::cpu, "cpu", processor_name(), host_memory_bytes()}) {}

  std::int64_t free_bytes() override { return info().memory_bytes; }
  std::shared_ptr<Queue> make_queue(Priority /*priority*/) override {
    return std::make_shared<HostQueue>(shared_from_this());
  }
  std::unique_ptr<Array> make_array(Shape extent) override { return std::make_unique<HostArray>(extent); }
};

}  // namespace

std::shared_ptr<Backend> make_host_backend() { return std::make_shared<HostBackend>(); }

}  // namespace imgcache::detail
