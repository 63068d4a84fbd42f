#pragma once

#include <imgcache/image/stack.hpp>
#include <optional>
#include <string_view>

namespace imgcache::detail {

/// In angstroms. Rings are seldom seen beyond the resolution of such pixels.
constexpr double finest_ctf_pixel = 1.4;

/// The one that is given, or else the first image's. Throws InvalidArgument if there is none.
double given_pixel_size(std::string_view operation, const Stack& images, std::optional<double> given);

}  // namespace imgcache::detail
