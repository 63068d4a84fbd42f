#pragma once

#include "io/file/descriptor.hpp"

// Copies that share blocks, or stay on the file server, where the file system can. `path` is for errors.

namespace imgcache::detail {

void copy_bytes(const Descriptor& from, std::int64_t from_offset, const Descriptor& to,
                std::int64_t to_offset, std::int64_t bytes, const std::string& path);

void copy_file(const Descriptor& from, const Descriptor& to, std::int64_t bytes, const std::string& path);

/// The mode and, as far as we may, the owner, group and access list. Nothing, if `from` does not exist.
void copy_permissions(const std::string& from, const Descriptor& to);

}  // namespace imgcache::detail
