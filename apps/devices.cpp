#include <fmt/core.h>

#include "commands.hpp"
#include "device/card_support.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

/// A line for each card that cannot be used, or one if there is none.
std::string missing_gpus() {
  try {
    best_device();
  } catch (const DeviceUnavailable& reason) {
    return fmt::format("{} (jobs will fail unless they have --device cpu)\n", reason.what());
  }
  std::string lines;
  for (const std::string& refusal : detail::survey_gpus().refusals) lines += refusal + "\n";
  return lines;
}

void run_devices(Run& run) {
  run.start();
  for (const Device& device : devices()) {
    print(
        fmt::format("{:<10} {:>10}  {}\n", device.id(), format_bytes(device.memory_bytes()), device.name()));
  }
  print(missing_gpus());
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List the devices, best first, or say why there is no GPU",
          .example = "--quiet",
          .action = run_devices};
}

}  // namespace imgcache::app
