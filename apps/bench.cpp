#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <sstream>
#include <vector>

#include "bench/workloads.hpp"
#include "commands.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct BenchOptions {
  std::vector<std::int64_t> boxes = {64, 128, 200, 256};
  std::vector<Workload> chosen{workloads().begin(), workloads().end()};
  std::optional<std::int64_t> count;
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

Workload parse_workload(const std::string& name) {
  std::string names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", workload.name);
  }
  throw InvalidArgument(fmt::format("'{}' is not one of {}", name, names));
}

void bench(Run& run, const BenchOptions& options) {
  const std::int64_t count = options.count.value_or(run.device().kind() == DeviceKind::cuda ? 16384 : 64);
  run.start();
  for (const std::int64_t box : options.boxes) {
    BenchData data(run.cache(), run.context(), box, count, run.options().cache.threads);
    for (const Workload& workload : options.chosen) {
      print(fmt::format(R"({{"peer": "imgcache", "workload": "{}", "box": {}, "rate": {:.4g}, "unit": "{}"}})"
                        "\n",
                        workload.name, box, workload.measure(data), workload.unit));
    }
  }
  run.finish();
}

}  // namespace

Command bench_command() {
  const auto options = std::make_shared<BenchOptions>();
  return {"bench",
          "Measure the library's speed, as one JSON line a workload and box",
          "--box 128,256 --workload maps,peaks",
          {{"--box", "N,...", "Box sizes (default: 64,128,200,256)",
            set_list(options->boxes, [](const std::string& item) { return parse_integer(item, 16, 4096); })},
           {"--workload", "NAME,...", "Workloads (default: all)", set_list(options->chosen, parse_workload)},
           {"--count", "N", "Images for maps; the others take a share (default: 16384 on a GPU, else 64)",
            set_integer(options->count, 1)}},
          [options](Run& run) { bench(run, *options); }};
}

}  // namespace imgcache::app
