#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <imgcache/core/error.hpp>
#include <imgcache/device/device.hpp>
#include <optional>

#include "device/backend.hpp"
#include "device/card_support.hpp"

namespace imgcache {
namespace {

/// What shows that this process was meant to have a GPU.
std::optional<std::string> gpu_grant() {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    const char* const value = std::getenv(name);
    if (value == nullptr) continue;
    const std::string_view gpus = value;
    if (gpus.empty() || gpus.starts_with('-') || gpus == "NoDevFiles" || gpus == "none") return std::nullopt;
    return fmt::format("{}={}", name, gpus);
  }
  constexpr int most_cards = IMGCACHE_HAS_CUDA ? 16 : 0;
  for (int card = 0; card < most_cards; ++card) {
    if (std::string path = fmt::format("/dev/nvidia{}", card); std::ifstream(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

#if !IMGCACHE_HAS_CUDA
int detail::count_cuda_cards() { return 0; }

std::shared_ptr<detail::Backend> detail::make_cuda_backend(int index) {
  throw DeviceUnavailable(fmt::format("no GPU cuda:{}: imgcache was built without CUDA", index));
}
#endif

Device Device::cpu() { return Device(detail::make_host_backend()); }
Device Device::cuda(int index) { return Device(detail::make_cuda_backend(index)); }
Device Device::simulated() { return Device(detail::make_simulated_backend()); }

Device Device::parse(std::string_view id) {
  if (id == "auto") return best_device();
  if (id == "cpu") return cpu();
  if (id == "simulated") return simulated();
  if (id == "cuda") return detail::survey_gpus().first();
  if (constexpr std::string_view prefix = "cuda:"; id.starts_with(prefix)) {
    int index = -1;
    const char* end = id.data() + id.size();
    if (std::from_chars(id.data() + prefix.size(), end, index).ptr == end && index >= 0) return cuda(index);
  }
  throw InvalidArgument(fmt::format("'{}' is not a device: use auto, cpu, cuda, cuda:N or simulated", id));
}

DeviceKind Device::kind() const { return backend_->info().kind; }
const std::string& Device::id() const { return backend_->info().id; }
const std::string& Device::name() const { return backend_->info().name; }
std::int64_t Device::memory_bytes() const { return backend_->info().memory_bytes; }

Device best_device() {
  try {
    return detail::survey_gpus().first();
  } catch (const DeviceUnavailable& error) {
    // The CPU would take hundreds of times as long as the job's author expects.
    if (const auto grant = gpu_grant())
      throw DeviceUnavailable(
          fmt::format("this job was given a GPU ({}), but there is {}", *grant, error.what()));
    return Device::cpu();
  }
}

std::vector<Device> devices() {
  std::vector<Device> found = detail::survey_gpus().usable;
  found.push_back(Device::cpu());
  found.push_back(Device::simulated());
  return found;
}

}  // namespace imgcache
