#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// What this process may use of its machine. On a cluster that is much less than the machine has.

namespace imgcache::detail {

struct CgroupLimits {
  std::optional<std::int64_t> memory_bytes;
  std::optional<double> cores;
};

/// The tightest limits of the process's control groups, of version 1 or 2, and of those above them.
/// `root` is where /proc and /sys are.
CgroupLimits cgroup_limits(const std::filesystem::path& root = "/");

/// The cores of the CPU affinity, or fewer if the control group's quota allows fewer.
int usable_cores();

/// What the process may still map under `ulimit -v` and `ulimit -d`; nothing without such a limit.
/// A signal handler may call it.
std::optional<std::int64_t> address_space_left();

/// For libraries that abort or spin where memory cannot be had. Throws OutOfMemory unless so much is left.
void require_address_space(std::int64_t bytes, const char* purpose);

/// False if a limit on the number of threads may be met, as under `ulimit -u`.
bool threads_are_available();

/// The physical memory, or the control group's limit, or what address_space_left() leaves for images.
std::int64_t host_memory_bytes();

}  // namespace imgcache::detail
