#include "io/file_copy.hpp"

#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <tuple>
#include <vector>

namespace imgcache::detail {
namespace {

void copy_permissions(int from, int to, const std::string& path) {
  struct stat status {};
  if (::fstat(from, &status) != 0) throw_errno(path, "cannot read");
  if (::fchown(to, status.st_uid, status.st_gid) != 0) std::ignore = ::fchown(to, -1, status.st_gid);
  ::fchmod(to, status.st_mode & ACCESSPERMS);  // fails only where files have no modes of their own
  constexpr const char* access_list = "system.posix_acl_access";
  std::vector<char> value(XATTR_SIZE_MAX);
  const ssize_t size = ::fgetxattr(from, access_list, value.data(), value.size());
  if (size > 0) ::fsetxattr(to, access_list, value.data(), size, 0);
}

}  // namespace

void copy_bytes(const Descriptor& from, std::int64_t from_offset, const Descriptor& to,
                std::int64_t to_offset, std::int64_t bytes, const std::string& path) {
  const std::int64_t end = from_offset + bytes;
  while (from_offset < end) {
    if (::copy_file_range(from.get(), &from_offset, to.get(), &to_offset, end - from_offset, 0) <= 0) break;
  }
  // Whatever stopped that, the plain way either works or tells the cause.
  std::vector<std::byte> buffer;
  for (; from_offset < end; from_offset += std::ssize(buffer), to_offset += std::ssize(buffer)) {
    buffer.resize(std::min<std::int64_t>(end - from_offset, 4_MiB));
    if (from.read_at(from_offset, buffer, path) < buffer.size()) throw FileError(path, "is truncated");
    to.write_at(to_offset, buffer, path);
  }
}

void copy_file(const Descriptor& from, const Descriptor& to, std::int64_t bytes, const std::string& path) {
  copy_permissions(from.get(), to.get(), path);
  if (::ioctl(to.get(), FICLONE, from.get()) != 0) copy_bytes(from, 0, to, 0, bytes, path);
}

}  // namespace imgcache::detail
