#pragma once

// Constants, for any thread; nothing here throws.

// CUDA's own handle type, declared here so that users of this header need no CUDA headers.
struct cudaArray;

namespace imgcache {

/// How a texture reads between pixels. The hardware's linear weights have 8 bits.
enum class Filter { point, linear };

}  // namespace imgcache
