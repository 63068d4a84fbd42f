#pragma once

// Internal, for the inline functions of <imgcache/image/requests.hpp>: constants, for any thread, that throw
// nothing.

namespace imgcache::detail {

/// Where pixels can be. `stored` is what they can be read from again: a file, or the zeros of a new image.
enum class Place { cpu, gpu, texture, stored };

enum class Access { read, modify, overwrite };

}  // namespace imgcache::detail
