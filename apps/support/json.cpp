#include "support/json.hpp"

#include <nlohmann/json.hpp>

namespace imgcache::app {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Text from files need not be UTF-8.
std::string line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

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
  const Counters& counters = stats.counters;
  return line({{"device", stats.device.id()},
               {"device_name", stats.device.name()},
               {"gpu_memory", or_null(stats.gpu_memory)},
               {"slots", or_null(stats.slots)},
               {"host_memory", or_null(stats.host_memory)},
               {"hits", counters.hits},
               {"misses", counters.misses},
               {"evictions", counters.evictions},
               {"spills", counters.spills},
               {"bytes_uploaded", counters.bytes_uploaded},
               {"bytes_downloaded", counters.bytes_downloaded},
               {"peak_bytes", counters.peak_bytes},
               {"used_bytes", counters.used_bytes},
               {"used_slots", counters.used_slots},
               {"derived_hits", counters.derived_hits},
               {"host_bytes", counters.host_bytes},
               {"peak_host_bytes", counters.peak_host_bytes},
               {"bytes_read", counters.bytes_read},
               {"bytes_written_to_disk", counters.bytes_written_to_disk}});
}

}  // namespace imgcache::app
