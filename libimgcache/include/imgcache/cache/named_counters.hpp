#pragma once

#include <cstdint>
#include <imgcache/cache/reports.hpp>
#include <utility>
#include <vector>

namespace imgcache {

/// Under the names that the command and Python show. Any thread may call it.
inline std::vector<std::pair<const char*, std::int64_t>> named_counters(const Counters& counters) {
  return {{"hits", counters.hits},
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
          {"bytes_written_to_disk", counters.bytes_written_to_disk}};
}

}  // namespace imgcache
