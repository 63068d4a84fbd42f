#include "core/host_limits.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <limits>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

/// An empty controller stands for version 2, which lists none.
bool lists(const std::string& names, const std::string& controller) {
  return ("," + names + ",").find("," + controller + ",") != std::string::npos;
}

std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, names, path;
       std::getline(groups, id, ':') && std::getline(groups, names, ':') && std::getline(groups, path);) {
    if (lists(names, controller)) return path;
  }
  return std::nullopt;
}

/// The folders of the process's group and of those above it, as far as they are mounted.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller) {
  const auto group = own_group(root, controller);
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; group && std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string ignored;
    std::string top;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> ignored >> ignored >> ignored >> top >> mount_point;
    while (fields >> ignored && ignored != "-") continue;
    fields >> type >> ignored >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) continue;

    std::vector<fs::path> folders = {root / fs::path(mount_point).relative_path()};
    for (const fs::path& name : group->lexically_relative(top)) {
      if (name == "..") break;  // a container sees its own group as the top
      folders.push_back(folders.back() / name);
    }
    return folders;
  }
  return {};
}

/// The file's first two numbers. A word, such as "max", and all after it are 0.
std::array<std::int64_t, 2> numbers_in(const fs::path& path) {
  std::array<std::int64_t, 2> numbers{};
  std::ifstream(path) >> numbers[0] >> numbers[1];
  return numbers;
}

/// The fields of /proc/self/statm, in bytes.
std::array<std::int64_t, 6> mapped_bytes() {
  std::array<char, 256> text{};
  const int file = ::open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  const char* const end = text.data() + std::max<ssize_t>(::read(file, text.data(), text.size()), 0);
  ::close(file);
  std::array<std::int64_t, 6> fields{};
  const char* next = text.data();
  for (std::int64_t& field : fields) {
    if (next < end) next = std::from_chars(next, end, field).ptr + 1;
    field *= sysconf(_SC_PAGESIZE);
  }
  return fields;
}

const CgroupLimits& own_limits() {
  static const CgroupLimits limits = cgroup_limits();
  return limits;
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const auto limit_memory = [&](const fs::path& path) {
    const std::int64_t bytes = numbers_in(path)[0];
    if (bytes > 0) limits.memory_bytes = std::min(bytes, limits.memory_bytes.value_or(bytes));
  };
  const auto limit_cores = [&](std::int64_t quota, std::int64_t period) {
    if (quota <= 0 || period <= 0) return;
    const double cores = static_cast<double>(quota) / static_cast<double>(period);
    limits.cores = std::min(cores, limits.cores.value_or(cores));
  };
  for (const fs::path& folder : group_folders(root, "")) {
    limit_memory(folder / "memory.max");
    limit_memory(folder / "memory.high");
    const auto [quota, period] = numbers_in(folder / "cpu.max");
    limit_cores(quota, period);
  }
  for (const fs::path& folder : group_folders(root, "memory")) limit_memory(folder / "memory.limit_in_bytes");
  for (const fs::path& folder : group_folders(root, "cpu"))
    limit_cores(numbers_in(folder / "cpu.cfs_quota_us")[0], numbers_in(folder / "cpu.cfs_period_us")[0]);
  return limits;
}

int usable_cores() {
  cpu_set_t affinity;
  const double cores = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                           ? CPU_COUNT(&affinity)
                           : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, static_cast<int>(std::ceil(std::min(cores, own_limits().cores.value_or(cores)))));
}

std::optional<std::int64_t> address_space_left() {
  std::optional<std::int64_t> least;
  for (const auto& [resource, field] : {std::pair{RLIMIT_AS, 0}, std::pair{RLIMIT_DATA, 5}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > std::numeric_limits<std::int64_t>::max())
      continue;
    const auto left =
        std::max<std::int64_t>(static_cast<std::int64_t>(limit.rlim_cur) - mapped_bytes()[field], 0);
    least = std::min(left, least.value_or(left));
  }
  return least;
}

void require_address_space(std::int64_t bytes, const char* purpose) {
  const auto left = address_space_left();
  if (!left || *left >= bytes) return;
  throw OutOfMemory(fmt::format("{} needs {}, but the limit on the process's memory leaves {}", purpose,
                                format_bytes(bytes), format_bytes(*left)));
}

bool threads_are_available() {
  constexpr rlim_t plenty = 8192;
  rlimit limit{};
  return getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur >= plenty;
}

std::int64_t host_memory_bytes() {
  const std::int64_t physical = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const std::int64_t allowed = std::min(physical, own_limits().memory_bytes.value_or(physical));
  const auto left = address_space_left();
  if (!left) return allowed;
  // The BLAS and the threads map much that they hardly use.
  return std::min(allowed, std::max<std::int64_t>({*left / 3 * 2 - 192_MiB, *left / 3, 1_MiB}));
}

}  // namespace imgcache::detail
