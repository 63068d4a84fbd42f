#pragma once

#include <imgcache/core/bytes.hpp>
#include <imgcache/core/header.hpp>

#include <cstdint>
#include <string>

// What EMAN2 says about an image's CTF elsewhere than in the usual keys.

namespace imgcache::detail {

/// What a file's name, or that of a link's target, says was done: EMAN2 marks it in no header.
CtfCorrection correction_named_by(const std::string& path);

/// For a header with a CTF: records that correction, and takes the pixel size from the CTF where "apix_x" is
/// the placeholder 1. If that has none either, the pixel size is unknown.
void complete_ctf(Header& header, CtfCorrection named);

}  // namespace imgcache::detail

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
