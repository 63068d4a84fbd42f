#pragma once

#include <imgcache/device/device.hpp>
#include <imgcache/jobs/run.hpp>
#include <string>
#include <vector>

#include "run/messages.hpp"

// Which device each rank takes, and how those on one machine share its memory and cores.

namespace imgcache::jobs {

/// The devices that text such as "cuda:0,1" or "cuda:all" names. Throws UsageError or DeviceUnavailable.
std::vector<Device> parse_devices(const std::string& text, Log& log);

/// Those of parse_devices(), but "auto" and "cuda" stand for all GPUs, of which each rank takes one.
Device device_of_rank(const std::string& text, Communicator& ranks, Log& log);

/// Fills in this rank's part of each budget that was not given, and of the cores.
void share_machine(RunOptions& options, const Device& device, Communicator& ranks);

}  // namespace imgcache::jobs
