#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/cache/policy.hpp>
#include <imgcache/cache/reports.hpp>
#include <imgcache/device/device.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace imgcache {

namespace detail {
class Store;
}  // namespace detail

struct CacheOptions {
  /// Default: best_device(), which may throw DeviceUnavailable.
  std::optional<Device> device{};
  /// The budget, in bytes, for device memory: images, textures, scratch and FFT work areas.
  /// Default: 80% of what is free on a GPU, or half of the host's memory on the other devices.
  std::optional<std::int64_t> gpu_memory{};
  /// How many images or chunks of stacks may be on the device at once.
  std::int64_t slots = 65536;
  /// Default: "ring", until a stack of several chunks is first swept, and "scan" from then on.
  std::shared_ptr<EvictionPolicy> policy{};
  /// The budget for images in host memory. Beyond it, pixels fall back to their file or go to a spill file.
  /// Default: half of the host's memory, or a quarter where the device is the host too.
  std::optional<std::int64_t> host_memory{};
  /// The folder of the spill file, which has no name and so ends with the process. Default: $TMPDIR or
  /// /var/tmp.
  std::string spill_dir{};
  /// CPU threads for reading files and for work on the CPU. 0: one for each core that the process may use.
  int threads = 0;
  /// Called after an image's only copy was moved off the device, on the thread whose call
  /// caused that. It may use the cache. What it throws reaches that caller, and no pixels are lost.
  std::function<void(const Spill&)> on_spill{};
  /// Takes warnings, a line each, under the rules of on_spill. Default: standard error.
  std::function<void(const std::string&)> log{};
  /// How many of the latest events trace() keeps.
  std::int64_t trace_length = 0;
};

/// Keeps images on one device, within a number of slots and a budget of bytes. Safe to use from any thread.
/// Images, stacks and contexts may outlive their cache; they go on working, without callbacks or prefetching.
class Cache {
 public:
  Cache() : Cache(CacheOptions{}) {}
  /// Throws InvalidArgument unless there is at least one slot and each budget has a byte, and FileError if a
  /// given spill_dir cannot be written.
  explicit Cache(CacheOptions options);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  const Device& device() const;
  std::int64_t gpu_memory() const;
  std::int64_t slots() const;
  std::int64_t host_memory() const;

  // These evict what no longer fits. What is locked stays until it is unlocked and its room is needed.
  // They throw InvalidArgument for less than 1.
  void set_gpu_memory(std::int64_t bytes);
  void set_slots(std::int64_t slots);
  void set_host_memory(std::int64_t bytes);

  /// Evicts everything that is not locked, and gives the device's memory back to other programs.
  void flush();

  Counters counters() const;
  /// A table of the occupied slots, for people to read.
  std::string dump() const;
  /// The latest events, oldest first.
  std::vector<TraceEvent> trace() const;

  /// Drops remembered results, such as footprints.
  void forget_derived();

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::Store> store_;
};

}  // namespace imgcache
