#include <fmt/core.h>

#include "commands.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

/// A line, or nothing if there is one.
std::string why_no_gpu() {
  try {
    best_device();
  } catch (const DeviceUnavailable& reason) {
    return fmt::format("{} (jobs will fail unless they have --device cpu)\n", reason.what());
  }
  try {
    Device::cuda();
  } catch (const DeviceUnavailable& reason) {
    return fmt::format("{}\n", reason.what());
  }
  return {};
}

void run_devices(Run& run) {
  run.start();
  for (const Device& device : devices()) {
    print(fmt::format("{:<10} {:>10}  {}\n", device.id(), detail::format_bytes(device.memory_bytes()),
                      device.name()));
  }
  print(why_no_gpu());
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List the devices, best first, or say why there is no GPU",
          .example = "--quiet",
          .action = run_devices};
}

}  // namespace imgcache::app
