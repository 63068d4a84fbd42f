#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace imgcache {

namespace detail {
class Backend;
struct Internals;
}  // namespace detail

enum class DeviceKind { cpu, cuda, simulated };

/// Where a cache keeps its "GPU" copies and runs its work. A shared handle; safe to use from any thread.
class Device {
 public:
  /// Host memory and the CPU's cores.
  static Device cpu();
  /// Throws DeviceUnavailable, with the reason, if there is no such GPU.
  static Device cuda(int index = 0);
  /// A strict stand-in for a GPU, for tests: it defers all work and rejects accesses that nothing orders.
  static Device simulated();
  /// "auto", "cpu", "cuda", "cuda:N" or "simulated". Throws InvalidArgument or DeviceUnavailable.
  static Device parse(std::string_view id);

  DeviceKind kind() const;
  /// What parse() takes, such as "cuda:0".
  const std::string& id() const;
  /// The hardware, such as "NVIDIA H200".
  const std::string& name() const;
  /// All that it has, free or not.
  std::int64_t memory_bytes() const;

 private:
  friend struct detail::Internals;
  explicit Device(std::shared_ptr<detail::Backend> backend) : backend_(std::move(backend)) {}
  std::shared_ptr<detail::Backend> backend_;
};

/// The first GPU, or else the CPU. Throws DeviceUnavailable if the process was given a GPU, as by Slurm or
/// CUDA_VISIBLE_DEVICES, and cannot use it.
Device best_device();

/// The GPUs, then the CPU, then the simulated device.
std::vector<Device> devices();

}  // namespace imgcache
