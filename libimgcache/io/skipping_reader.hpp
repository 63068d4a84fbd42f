#pragma once

#include <memory>
#include <string>

#include "io/format.hpp"

namespace imgcache::detail {

/// OpenOptions::skip_bad for one file that is no list: an image that cannot be read is NaN. It is a
/// FileError once it is known that none can.
std::shared_ptr<Reader> skip_damaged_images(const std::string& path, std::shared_ptr<const Reader> reader);

}  // namespace imgcache::detail
