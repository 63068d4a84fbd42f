#pragma once

#include <cstdint>
#include <imgcache/core/bytes.hpp>

// Image i of an EMAN HDF file is the dataset /MDF/images/<i>/image, and its header is on the group <i>.

namespace imgcache::detail::eman {

constexpr const char* root_group = "/MDF";
constexpr const char* images_group = "/MDF/images";
constexpr const char* pixels_dataset = "image";

constexpr const char* key_prefix = "EMAN.";
/// For values that EMAN2 would misread. It passes over attributes without its own prefix.
constexpr const char* foreign_key_prefix = "imgcache.";

/// EMAN2 refuses a file with more.
constexpr std::int64_t most_images = (1 << 20) - 1;

/// As HDF5 counts it. Decoded, the entries take some twenty times as much.
constexpr std::int64_t metadata_cache_bytes = 512_KiB;

}  // namespace imgcache::detail::eman
