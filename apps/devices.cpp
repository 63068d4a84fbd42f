#include <fmt/core.h>

#include "commands.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

void run_devices(Run& run) {
  run.start();
  for (const Device& device : devices()) {
    print(fmt::format("{:<10} {:>10}  {}\n", device.id(), detail::format_bytes(device.memory_bytes()),
                      device.name()));
  }
  try {
    Device::cuda();
  } catch (const DeviceUnavailable& reason) {
    print(fmt::format("{}\n", reason.what()));
  }
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List the devices, best first, or say why there is no GPU",
          .example = "--device cuda",
          .action = run_devices};
}

}  // namespace imgcache::app
