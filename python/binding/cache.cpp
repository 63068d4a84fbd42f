#include <imgcache/cache/named_counters.hpp>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/printable.hpp>
#include <imgcache/image/external.hpp>
#include <imgcache/io/stack_file.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

void make_cache(Cache* cache, const nb::kwargs& keywords) {
  CacheOptions options;
  std::string device;
  std::optional<std::string> policy;
  read(keywords, "device", device);
  read(keywords, "gpu_memory", options.gpu_memory);
  read(keywords, "slots", options.slots);
  read(keywords, "policy", policy);
  read(keywords, "host_memory", options.host_memory);
  read(keywords, "spill_dir", options.spill_dir);
  read(keywords, "threads", options.threads);
  options.log = [](const std::string& line) { logged_lines().push_back(line); };
  const WithoutGil released;
  options.device = Device::parse(device);
  if (policy) options.policy = make_policy(*policy);
  new (cache) Cache(std::move(options));
}

nb::dict counters_of(const Cache& cache) {
  nb::dict named;
  for (const auto& [name, value] : named_counters(cache.counters())) named[name] = value;
  return named;
}

std::vector<std::string> take_warnings(Cache& cache) {
  log_warnings(cache);
  return std::exchange(logged_lines(), {});
}

}  // namespace

void bind_cache(nb::module_& module) {
  nb::class_<Cache>(module, "Cache")
      .def("__init__", make_cache)
      .def("device", [](const Cache& cache) { return cache.device().id(); })
      .def("gpu_memory", &Cache::gpu_memory)
      .def("slots", &Cache::slots)
      .def("host_memory", &Cache::host_memory)
      .def("set_gpu_memory", &Cache::set_gpu_memory, Released())
      .def("set_slots", &Cache::set_slots, Released())
      .def("set_host_memory", &Cache::set_host_memory, Released())
      .def("flush", &Cache::flush, Released())
      .def("forget_derived", &Cache::forget_derived, Released())
      .def("counters", counters_of)
      .def("take_warnings", take_warnings)
      .def("dump", &Cache::dump);

  nb::class_<Context>(module, "Context")
      .def(nb::init<Cache&>())
      .def("stream",
           [](const Context& context) { return reinterpret_cast<std::uintptr_t>(context.stream().native()); })
      .def("synchronize", finish_work, Released());

  module.def("printable", [](const std::string& text) { return printable(text); });
  module.def("parse_bytes", [](const std::string& text) { return parse_bytes(text); });
  module.def(
      "devices",
      [] {
        std::vector<std::string> ids;
        for (const Device& device : devices()) ids.push_back(device.id());
        return ids;
      },
      Released());
}

}  // namespace imgcache::python
