#include "crew/launch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "crew/mpi_crew.hpp"
#include "crew/resources.hpp"
#include "crew/thread_crew.hpp"

namespace imgcache::app {
namespace {

void run_member(const Command& command, CommonOptions options, const Device& device, detail::Crew& crew) {
  if (crew.size() > 1) share_machine(options.cache, device, crew);
  Run run(std::move(options), device, crew);
  command.action(run);
  run.finish();
}

std::vector<Device> devices_for(const Command& command, const std::string& text) {
  try {
    return parse_devices(text);
  } catch (const DeviceUnavailable& error) {
    if (text != "auto") throw;
    if (!command.traits.computes) return {Device::cpu()};
    throw DeviceUnavailable(fmt::format("{} (--device cpu works without it)", error.what()));
  }
}

/// What was given for the process is divided among its threads.
CommonOptions part_of_process(CommonOptions options, int members) {
  CacheOptions& cache = options.cache;
  if (cache.host_memory) cache.host_memory = std::max<std::int64_t>(*cache.host_memory / members, 1);
  if (cache.threads > 0) cache.threads = std::max(cache.threads / members, 1);
  return options;
}

}  // namespace

void launch(const Command& command, const CommonOptions& options) {
  if (options.mpi) {
    return run_on_ranks([&](detail::Crew& crew) {
      run_member(command, options, device_of_rank(options.device, crew), crew);
    });
  }
  const std::vector<Device> devices = devices_for(command, options.device);
  const int members = command.traits.shares ? static_cast<int>(devices.size()) : 1;
  if (devices.size() > 1 && members == 1 && command.traits.computes)
    inform(fmt::format("note: {} uses only the first device", command.name));
  run_on_threads(members, [&](detail::Crew& crew) {
    run_member(command, part_of_process(options, members), devices[crew.member()], crew);
  });
}

}  // namespace imgcache::app
