#include "ranks/resources.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <sstream>

#include "cache/default_budgets.hpp"
#include "core/collectives.hpp"
#include "core/internals.hpp"
#include "core/packing.hpp"
#include "device/card_support.hpp"

namespace imgcache::jobs {
namespace {

std::vector<Device> all_gpus(Log& log) {
  const detail::GpuSurvey gpus = detail::survey_gpus();
  gpus.first();  // says why, if there is none
  for (const std::string& refusal : gpus.refusals) log.warning(refusal);
  return gpus.usable;
}

std::vector<Device> listed_devices(const std::string& text) {
  std::vector<Device> listed;
  std::istringstream names(text + ',');
  for (std::string name; std::getline(names, name, ',');) {
    const bool continues = text.starts_with("cuda:") && !listed.empty() && !name.starts_with("cuda:");
    listed.push_back(Device::parse(continues ? "cuda:" + name : name));
    if (listed.back().kind() != listed.front().kind())
      throw InvalidArgument(
          fmt::format("'{}' mixes kinds of device, and the slower would set the pace", text));
  }
  return listed;
}

/// What a rank uses of its machine.
struct MachineUse {
  int machine;
  std::array<char, 16> card;
  cpu_set_t cores;
};

}  // namespace

std::vector<Device> parse_devices(const std::string& text, Log& log) {
  try {
    return text == "cuda:all" ? all_gpus(log) : listed_devices(text);
  } catch (const InvalidArgument& error) {
    throw UsageError(fmt::format("--device: {}", error.what()));
  }
}

Device device_of_rank(const std::string& text, Communicator& ranks, Log& log) {
  const std::string machine = std::to_string(ranks.machine());
  const std::vector<std::string> machines = detail::all_gather(ranks, machine);
  const auto local_rank = std::count(machines.begin(), machines.begin() + ranks.rank(), machine);

  std::vector<Device> offered = parse_devices(text, log);
  if ((text == "auto" || text == "cuda") && offered.front().kind() == DeviceKind::cuda)
    offered = all_gpus(log);
  return offered[local_rank % offered.size()];
}

void share_machine(RunOptions& options, const Device& device, Communicator& ranks) {
  detail::Backend& backend = *detail::Internals::backend(device);
  const std::int64_t device_budget = detail::default_device_budget(backend);  // before any rank takes some
  MachineUse own{ranks.machine(), backend.info().uuid, {}};
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  detail::Packer packer;
  packer.put(own);

  int on_machine = 0;
  int on_card = 0;
  int on_cores = 0;
  for (const std::string& message : detail::all_gather(ranks, packer.bytes)) {
    MachineUse other = detail::Unpacker(message).take<MachineUse>();
    if (other.machine != own.machine) continue;
    CPU_AND(&other.cores, &other.cores, &own.cores);
    ++on_machine;
    if (other.card == own.card) ++on_card;
    if (CPU_COUNT(&other.cores) > 0) ++on_cores;
  }
  if (!options.gpu_memory) options.gpu_memory = device_budget / std::max(on_card, 1);
  if (!options.host_memory)
    options.host_memory = detail::default_host_budget(backend) / std::max(on_machine, 1);
  if (options.threads == 0) options.threads = std::max(detail::usable_cores() / std::max(on_cores, 1), 1);
}

}  // namespace imgcache::jobs
