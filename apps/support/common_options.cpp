#include "support/common_options.hpp"

#include <fmt/core.h>

#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

namespace imgcache::app {
namespace {

Setter set_budget(std::optional<std::int64_t>& bytes) {
  return [&bytes](const std::string& text) {
    bytes = parse_bytes(text);
    if (bytes == 0) throw InvalidArgument("the budget must be at least one byte");
  };
}

}  // namespace

std::vector<Flag> resource_flags(CommonOptions& options, const Traits& traits) {
  constexpr int most_threads = 4096;
  const auto set_device = [&options](const std::string& text) { options.device = text; };
  const auto set_policy = [&options](const std::string& text) {
    make_policy(text);
    options.policy = text;
  };
  std::vector<Flag> flags = {
      offering("auto cpu cuda",
               {"--device", "ID",
                traits.shares ? "auto (default), cpu, cuda or cuda:N; or several GPUs: cuda:0,1 or cuda:all"
                              : "auto (default), cpu, cuda or cuda:N",
                set_device}),
      {"--gpu-memory", "SIZE", "The cache's budget, such as 512M or 2G; default: 80% of what is free",
       set_budget(options.cache.gpu_memory)},
      {"--slots", "N",
       fmt::format("The most images or chunks of stacks in the cache; default: {}", options.cache.slots),
       set_integer(options.cache.slots, 1)},
      offering("ring lru scan",
               {"--policy", "NAME",
                "What leaves the device first: ring, lru or scan; default: chosen for the job", set_policy}),
      {"--host-memory", "SIZE",
       "The budget for images in host memory; default: half of it, or a quarter without a GPU",
       set_budget(options.cache.host_memory)},
      {"--spill-dir", "DIR", "Where images beyond both budgets go; default: $TMPDIR or /var/tmp",
       set_path(options.cache.spill_dir)},
      {"--threads", "N", "CPU threads; default, or 0: one for each core that the job may use",
       set_integer(options.cache.threads, 0, most_threads)},
      {"--stats", "FILE.json", "Write the cache's counters", set_path(options.stats)},
  };
  if (traits.shares)
    flags.push_back(toggle("--mpi", "Share the images among the ranks of mpirun or srun", options.mpi));
  for (Flag& flag : flags) {
    flag.shapes_result = false;
    flag.hidden = !traits.computes && !traits.writes;
  }
  return flags;
}

std::vector<Flag> common_flags(CommonOptions& options, const Traits& traits) {
  std::vector<Flag> flags = {toggle("-q,--quiet", "Tell only warnings and errors", options.quiet)};
  flags.push_back(toggle("--force",
                         "Replace datasets, and files that no option names, even if this subcommand did not "
                         "write them",
                         options.write.force));
  flags.back().hidden = !traits.writes;
  if (traits.resumes)
    flags.push_back(toggle(
        "--resume", "Go on from the progress that this same command saved, if there is any", options.resume));
  for (Flag& flag : flags) flag.shapes_result = false;
  flags.insert(flags.begin(), {"--images", "A:B", "Only the images numbered from A up to, not including, B",
                               set_range(options.images)});
  flags.front().hidden = !traits.reads && !traits.writes;
  return flags;
}

}  // namespace imgcache::app
