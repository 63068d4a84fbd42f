#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <sstream>
#include <vector>

#include "bench/bench_files.hpp"
#include "bench/workloads.hpp"
#include "commands.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

constexpr std::string_view all_operations = "operations";

struct BenchOptions {
  std::vector<std::int64_t> boxes = {64, 128, 200, 256};
  std::vector<std::string> chosen;  ///< empty: all but the operations and those of drift and matching
  std::optional<std::int64_t> count;
  std::string particles;
  std::string references;
  bool once = false;
};

/// Replaces `list` by the items of a comma-separated text.
template <class List, class Parse>
Setter set_list(List& list, Parse parse) {
  return [&list, parse](const std::string& text) {
    list.clear();
    std::istringstream items(text);
    for (std::string item; std::getline(items, item, ',');) list.push_back(parse(item));
    if (list.empty()) throw InvalidArgument("the list is empty");
  };
}

std::string parse_workload(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  for (const CacheWorkload& workload : cache_workloads()) names.push_back(workload.name);
  for (const FileWorkload& workload : file_workloads()) names.push_back(workload.name);
  for (const FileWorkload& workload : raw_workloads()) names.push_back(workload.name);
  for (const CacheWorkload& workload : drift_workloads()) names.push_back(workload.name);
  for (const CacheWorkload& workload : match_workloads()) names.push_back(workload.name);
  names.push_back(all_operations);
  for (const OperationWorkload& workload : operation_workloads()) names.push_back(workload.name);
  if (std::find(names.begin(), names.end(), name) != names.end()) return name;
  throw InvalidArgument(fmt::format("'{}' is not one of {}", name, fmt::join(names, ", ")));
}

void print_rate(std::string_view workload, std::int64_t box, double rate, std::string_view unit) {
  print(fmt::format(R"({{"peer": "imgcache", "workload": "{}", "box": {}, "rate": {:.4g}, "unit": "{}"}})",
                    workload, box, rate, unit) +
        "\n");
}

void bench_operations(const BenchOptions& options, std::int64_t count, Cache& cache, Context& context) {
  const auto is_named = [&](std::string_view name) { return std::ranges::count(options.chosen, name) > 0; };
  for (const std::int64_t box : options.boxes) {
    std::optional<Stack> images;
    for (const OperationWorkload& workload : operation_workloads()) {
      if (!is_named(all_operations) && !is_named(workload.name)) continue;
      if (!images) images = operation_input(cache, context, box, count);
      print_rate(workload.name, box, measure_operation(workload, context, *images), "images/s");
    }
  }
}

void bench_own_files(const BenchOptions& options, Cache& cache, Context& context) {
  if (options.particles.empty() || options.references.empty() || !options.chosen.empty() ||
      options.boxes != BenchOptions().boxes)
    throw InvalidArgument("--particles and --references go together, and without --workload or --box");
  const Stack all = open_stack(cache, options.particles);
  const Stack particles = all.slice(0, std::min(all.size(), options.count.value_or(all.size())));
  const double rate =
      measure_alignment(context, particles, open_stack(cache, options.references), options.once);
  print_rate("align", particles.shape().nx, rate, "pairs/s");
}

void bench(const BenchOptions& options, int threads, Cache& cache, Context& context) {
  if (!options.particles.empty() || !options.references.empty())
    return bench_own_files(options, cache, context);
  const Device& device = cache.device();
  const BenchSetting setting{device, options.count.value_or(device.kind() == DeviceKind::cuda ? 16384 : 64),
                             threads};
  const auto is_chosen = [&](const auto& workload) {
    return options.chosen.empty() ||
           std::count(options.chosen.begin(), options.chosen.end(), workload.name) > 0;
  };
  const auto measure = [&](const auto& all, auto& input, std::int64_t box) {
    for (const auto& workload : all) {
      if (is_chosen(workload)) print_rate(workload.name, box, workload.measure(input), workload.unit);
    }
  };
  for (const std::int64_t box : options.boxes) {
    if (std::none_of(workloads().begin(), workloads().end(), is_chosen)) break;
    BenchData data(cache, context, box, setting.count, setting.threads);
    data.once = options.once;
    measure(workloads(), data, box);
  }
  bench_operations(options, setting.count, cache, context);
  measure(cache_workloads(), setting, 0);
  if (!options.chosen.empty()) {
    measure(drift_workloads(), setting, 0);
    measure(match_workloads(), setting, 0);
  }
  BenchFiles files(setting);
  measure(file_workloads(), files, 0);
  measure(raw_workloads(), files, 0);
}

}  // namespace

Command bench_command() {
  const auto options = std::make_shared<BenchOptions>();
  const auto action = [options](const RunOptions& how) {
    run(CustomJob{std::bind_front(bench, *options, how.threads), "bench"}, how);
  };
  return {"bench",
          "Measure the library's speed, as one JSON line a workload and box",
          "--box 128,256 --workload maps,peaks",
          {{"--box", "N,...", "Box sizes; default: 64,128,200,256",
            set_list(options->boxes, [](const std::string& item) { return parse_integer(item, 16, 4096); })},
           {"--workload", "NAME,...", "Workloads; default: all but lapse, movie and `operations`",
            set_list(options->chosen, parse_workload)},
           {"--count", "N", "Images for maps; the others take a share; default: 16384 on a GPU, else 64",
            set_integer(options->count, 1)},
           {"--particles", "FILE", "Time `align` on these particles instead, with shifts to box/16",
            set_path(options->particles)},
           {"--references", "FILE", "The references for --particles", set_path(options->references)},
           hidden(toggle("--once", "Run each workload of a box once, with no warm-up, for a profiler",
                         options->once))},
          action,
          {.computes = true}};
}

}  // namespace imgcache::app
