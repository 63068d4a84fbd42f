#pragma once

#include <imgcache/cache/cache.hpp>
#include <string>
#include <vector>

#include "core/crew.hpp"

// Which device each member of a crew takes, and how those on one machine share its memory and cores.

namespace imgcache::app {

/// The devices that --device names, such as "cuda:0,1" or "cuda:all". Throws UsageError or DeviceUnavailable.
std::vector<Device> parse_devices(const std::string& text);

/// Those of parse_devices(), but "auto" and "cuda" stand for all GPUs, of which each rank takes one.
Device device_of_rank(const std::string& text, detail::Crew& crew);

/// Fills in this member's part of each budget that was not given, and of the cores.
void share_machine(CacheOptions& options, const Device& device, detail::Crew& crew);

}  // namespace imgcache::app
