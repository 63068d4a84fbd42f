#include "io/file/file_copy.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <vector>

#include "core/interruption.hpp"
#include "core/leftovers.hpp"

namespace imgcache::detail {
namespace {

constexpr const char* access_list_attribute = "system.posix_acl_access";

}  // namespace

void copy_permissions(const std::string& from, const Descriptor& to) {
  struct stat status {};
  if (::stat(from.c_str(), &status) != 0) return;
  const bool same_group =
      ::fchown(to.get(), status.st_uid, status.st_gid) == 0 || ::fchown(to.get(), -1, status.st_gid) == 0;
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = ::getxattr(from.c_str(), access_list_attribute, list.data(), list.size());
  if (size > 0 && same_group && ::fsetxattr(to.get(), access_list_attribute, list.data(), size, 0) == 0)
    return;
  ::fremovexattr(to.get(), access_list_attribute);  // the folder's default may grant more
  mode_t mode = status.st_mode & ACCESSPERMS;
  // Another group gets only what everyone has.
  if (!same_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  ::fchmod(to.get(), mode);  // fails only where files have no modes of their own
}

void copy_bytes(const Descriptor& from, std::int64_t from_offset, const Descriptor& to,
                std::int64_t to_offset, std::int64_t bytes, const std::string& path) {
  const std::int64_t end = from_offset + bytes;
  while (from_offset < end) {
    Interruption::check();
    const UninterruptedChange change;
    const std::int64_t step = std::min<std::int64_t>(end - from_offset, 32_MiB);
    if (::copy_file_range(from.get(), &from_offset, to.get(), &to_offset, step, 0) <= 0) break;
    ::sync_file_range(to.get(), 0, 0, SYNC_FILE_RANGE_WRITE);  // leaves little for the final fsync
  }
  // Whatever stopped that, the plain way either works or tells the cause.
  std::vector<std::byte> buffer;
  for (; from_offset < end; from_offset += std::ssize(buffer), to_offset += std::ssize(buffer)) {
    Interruption::check();
    const UninterruptedChange change;
    buffer.resize(std::min<std::int64_t>(end - from_offset, 4_MiB));
    if (from.read_at(from_offset, buffer, path) < buffer.size()) throw FileError(path, "is truncated");
    to.write_at(to_offset, buffer, path);
  }
}

void copy_file(const Descriptor& from, const Descriptor& to, std::int64_t bytes, const std::string& path) {
  if (::ioctl(to.get(), FICLONE, from.get()) != 0) copy_bytes(from, 0, to, 0, bytes, path);
}

}  // namespace imgcache::detail
