#pragma once

#include <cstdint>
#include <imgcache/cache/reports.hpp>
#include <imgcache/device/device.hpp>
#include <imgcache/io/file_info.hpp>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/catalogue.hpp"

// The JSON that the command writes, each as a line.

namespace imgcache::app {

/// `info` is absent for an HDF5 file in which several datasets could be meant.
std::string info_json(const std::optional<FileInfo>& info, const std::vector<detail::DatasetEntry>& datasets);

/// A run that needed no cache has no budgets and no slots.
struct Stats {
  Device device;
  Counters counters;
  std::optional<std::int64_t> gpu_memory;
  std::optional<std::int64_t> slots;
  std::optional<std::int64_t> host_memory;
};

std::string stats_json(const Stats& stats);

}  // namespace imgcache::app
