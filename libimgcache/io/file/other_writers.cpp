#include "io/file/other_writers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/numbers.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

bool can_write(const fs::path& descriptor_info) {
  std::ifstream info(descriptor_info);
  int flags = O_RDONLY;
  for (std::string word; info >> word && word != "flags:";) {
  }
  info >> std::oct >> flags;
  return (flags & O_ACCMODE) != O_RDONLY;
}

}  // namespace

std::set<std::string> open_for_writing(const std::set<std::string>& paths) {
  std::set<std::string> found;
  std::error_code ignored;  // processes end, and others' are hidden
  const fs::directory_iterator end;
  for (fs::directory_iterator process("/proc", ignored); process != end; process.increment(ignored)) {
    if (to_number<std::int64_t>(process->path().filename().string()).value_or(::getpid()) == ::getpid())
      continue;
    for (fs::directory_iterator link(process->path() / "fd", ignored); link != end; link.increment(ignored)) {
      const std::string path = fs::read_symlink(*link, ignored);
      if (paths.contains(path) && can_write(process->path() / "fdinfo" / link->path().filename()))
        found.insert(path);
    }
  }
  return found;
}

}  // namespace imgcache::detail
