#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/jobs/simulation.hpp>
#include <imgcache/processors.hpp>
#include <span>
#include <string_view>

namespace imgcache::app {

/// Simulated particles and references of one box size, already on the device.
struct BenchData {
  BenchData(Cache& its_cache, Context& its_context, std::int64_t box, std::int64_t count, int threads);

  Cache& cache;
  Context& context;
  Simulation simulation;
  Stack particles;
  Stack references;
  bool once = false;  ///< no warm-up, no repeats and no exact search, so that a profiler sees the work alone
};

class BenchFiles;

struct BenchSetting {
  Device device;
  std::int64_t count = 0;
  int threads = 0;
};

template <class Input>
struct Measurement {
  std::string_view name;
  std::string_view unit;
  /// Times the work through the public interface, checks its result, and returns the rate.
  double (*measure)(Input& input);
};

using Workload = Measurement<BenchData>;
using CacheWorkload = Measurement<const BenchSetting>;
using FileWorkload = Measurement<BenchFiles>;

/// An everyday operation, which bench/operations.py compares with the copy rate or with PyTorch.
struct OperationWorkload {
  std::string_view name;
  Stack (*run)(Context& context, const Stack& images);
};

std::span<const OperationWorkload> operation_workloads();

/// Noise with CTFs, already on the device: `count` images of 128 pixels, or as many pixels in another box.
Stack operation_input(Cache& cache, Context& context, std::int64_t box, std::int64_t count);

/// Checks the result against the CPU's, and returns the images a second.
double measure_operation(const OperationWorkload& workload, Context& context, const Stack& images);

std::span<const Workload> workloads();
std::span<const CacheWorkload> cache_workloads();
std::span<const CacheWorkload> drift_workloads();
std::span<const CacheWorkload> match_workloads();
std::span<const FileWorkload> file_workloads();
std::span<const FileWorkload> raw_workloads();

/// The pairs a second of `align` on a user's own particles and references, once they are on the device.
double measure_alignment(Context& context, const Stack& particles, const Stack& references, bool once);

/// Throws unless `right`.
void check_result(bool right, std::string_view workload);

/// The median time of `work` and all that it enqueues, after one run to warm up. `reset` is not timed.
double median_seconds(Context& context, const std::function<void()>& work,
                      const std::function<void()>& reset = {}, int repeats = 5);

}  // namespace imgcache::app
