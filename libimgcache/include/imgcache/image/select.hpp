#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/image/context.hpp>
#include <vector>

// Those that take a context make a new, writable stack in its cache, with the images' headers. Threads may
// call these at once, each with its own context.

namespace imgcache {

/// The images at these positions, in that order, and as often as they are named. Of a stack that the device
/// cannot hold, only those are read. Narrow pixels stay narrow. Throws InvalidArgument for a position out of
/// range.
Stack select(Context& context, const Stack& images, const std::vector<std::int64_t>& positions);

enum class HeaderReading {
  on_demand,
  now,  ///< so the copy does not keep their files open, and may replace them
};

/// All images of these stacks, which may be of any caches. Throws InvalidArgument if there is no stack, or if
/// they differ in shape or domain.
Stack concatenate(Context& context, const std::vector<Stack>& parts,
                  HeaderReading headers = HeaderReading::on_demand);

/// The same as a read-only view, which copies nothing. The stacks must be of one cache.
Stack concatenated_view(const std::vector<Stack>& parts);

/// The results of `process(batch, position of its first image)` for each batch in turn. A chain of operations
/// in it reads and uploads each image once, and its intermediate stacks take the memory of one batch. Throws
/// as concatenate() does.
Stack map_batches(Context& context, const Stack& images,
                  const std::function<Stack(const Stack&, std::int64_t)>& process);

/// The only image of a stack, whose writes reach that stack and copy nothing. Of a read-only stack or a part
/// of a chunk, it is the view that operator[] gives. Throws InvalidArgument unless there is one image.
Image as_image(const Stack& one);

}  // namespace imgcache
