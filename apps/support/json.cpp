#include "support/json.hpp"

#include <nlohmann/json.hpp>

#include "cache/named_counters.hpp"

namespace imgcache::app {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Text from files need not be UTF-8. Plain ASCII has no controls for a terminal.
std::string line(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'; }

Json to_json(const FileInfo& info) {
  return {{"count", info.count},
          {"nx", info.shape.nx},
          {"ny", info.shape.ny},
          {"nz", info.shape.nz},
          {"pixel_size", or_null(info.pixel_size)},
          {"format", info.format},
          {"pixel_type", info.pixel_type}};
}

Json to_json(const detail::DatasetEntry& entry) {
  if (!entry.problem.empty()) return {{"name", entry.name}, {"problem", entry.problem}};
  return {{"name", entry.name}, {"shape", entry.lengths}, {"type", entry.type}};
}

}  // namespace

std::string info_json(const std::optional<FileInfo>& info,
                      const std::vector<detail::DatasetEntry>& datasets) {
  Json json = info ? to_json(*info) : Json{{"format", "hdf5"}};
  for (const detail::DatasetEntry& entry : datasets) json["datasets"].push_back(to_json(entry));
  return line(json);
}

std::string stats_json(const Stats& stats) {
  Json object({{"device", stats.device.id()},
               {"device_name", stats.device.name()},
               {"gpu_memory", or_null(stats.gpu_memory)},
               {"slots", or_null(stats.slots)},
               {"host_memory", or_null(stats.host_memory)}});
  for (const auto& [name, value] : detail::named_counters(stats.counters)) object[name] = value;
  return line(object);
}

}  // namespace imgcache::app
