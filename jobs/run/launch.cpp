#include "run/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/interruption.hpp>

#include "boxes/open_boxes.hpp"
#include "ranks/resources.hpp"
#include "ranks/threads.hpp"

namespace imgcache::jobs {
namespace {

std::vector<Device> devices_for(const JobKind& kind, const std::string& text, Log& log) {
  try {
    return parse_devices(text, log);
  } catch (const DeviceUnavailable& error) {
    if (text != "auto") throw;
    if (!kind.computes) return {Device::cpu()};
    throw DeviceUnavailable(fmt::format("{} (--device cpu works without it)", error.what()));
  }
}

/// What was given for the process is divided among its threads.
RunOptions part_of_process(RunOptions options, int parts) {
  if (options.host_memory) options.host_memory = std::max<std::int64_t>(*options.host_memory / parts, 1);
  if (options.threads > 0) options.threads = std::max(options.threads / parts, 1);
  return options;
}

}  // namespace

void check_run_options(const JobKind& kind, const RunOptions& options) {
  const auto [first, last] = options.images;
  if (first < 0 || (last && *last <= first))
    throw UsageError(fmt::format("--images {} is empty or starts below 0", to_string(options.images)));
  if (options.open.volume && options.open.stack) throw UsageError("--volume and --stack exclude each other");
  if (options.write.float16 &&
      (options.same_type || options.write.type.value_or(PixelType::float16) != PixelType::float16))
    throw UsageError("--float16 and --type contradict each other");
  if (!kind.has_tasks && (options.each || options.update || options.dry_run))
    throw UsageError(fmt::format("{} does not take --each, --update or --dry-run", kind.name));
  check_box_options(options.boxes);
  if (options.threads < 0) throw UsageError("--threads must not be negative");
  if (options.communicator != nullptr && options.communicator->size() > 1 && !kind.shares)
    throw UsageError(
        fmt::format("{} cannot be shared among ranks{}", kind.name, kind.has_tasks ? " without --each" : ""));
}

JobSummary launch(const JobKind& kind, const RunOptions& options, const std::function<void(Run&)>& work) {
  const Timeline::Clock::time_point started = Timeline::Clock::now();
  check_run_options(kind, options);
  Log log(options.log);
  JobSummary summary;
  const auto run_rank = [&](RunOptions own, const Device& device, Communicator& ranks) {
    own.write.producer = kind.name;
    if (ranks.size() > 1) share_machine(own, device, ranks);
    Run run(own, device, ranks, log, started);
    const Interruption interruption([&] { run.check(); }, [&](const std::string& line) { log.alert(line); });
    run.check();
    work(run);
    run.complete();
    run.commit();
    if (run.is_root()) summary = run.summary();
  };

  if (Communicator* ranks = options.communicator) {
    run_rank(options, device_of_rank(options.device, *ranks, log), *ranks);
  } else {
    const std::vector<Device> devices = devices_for(kind, options.device, log);
    const int size = kind.shares ? static_cast<int>(devices.size()) : 1;
    if (devices.size() > 1 && size == 1 && kind.computes)
      log.note(fmt::format("{} uses only the first device", kind.name));
    run_on_threads(size, [&](Communicator& threads) {
      run_rank(part_of_process(options, size), devices[threads.rank()], threads);
    });
  }
  summary.messages = log.messages();
  return summary;
}

}  // namespace imgcache::jobs
