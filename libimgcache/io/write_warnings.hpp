#pragma once

#include <imgcache/image/stack.hpp>
#include <string>

namespace imgcache::detail {

/// If these images are a file's, leaves a warning in their cache of what a copy at `path` would lack.
void warn_of_losses(const Stack& images, const std::string& path);

}  // namespace imgcache::detail
