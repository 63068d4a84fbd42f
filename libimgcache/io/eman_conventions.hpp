#pragma once

#include <imgcache/core/header.hpp>
#include <string>

// What EMAN2 says about an image's CTF elsewhere than in the usual keys.

namespace imgcache::detail {

/// What a file's name, or that of a link's target, says was done: EMAN2 marks it in no header.
CtfCorrection correction_named_by(const std::string& path);

/// For a header with a CTF: records that correction, and takes the pixel size from the CTF where "apix_x" is
/// the placeholder 1. If that has none either, the pixel size is unknown.
void complete_ctf(Header& header, CtfCorrection named);

}  // namespace imgcache::detail
