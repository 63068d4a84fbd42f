#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/image/context.hpp>
#include <vector>

// These make a new, writable stack in the context's cache, with the images' headers. Threads may call them at
// once, each with its own context.

namespace imgcache {

/// The images at these positions, in that order, and as often as they are named. Of a stack that the device
/// cannot hold, only those are read. Throws InvalidArgument for a position out of range.
Stack select(Context& context, const Stack& images, const std::vector<std::int64_t>& positions);

/// All images of these stacks, which may be of any caches. Throws InvalidArgument if there is no stack, or if
/// they differ in shape or domain.
Stack concatenate(Context& context, const std::vector<Stack>& parts);

/// The results of `process(batch, position of its first image)` for each batch in turn. A chain of operations
/// in it reads and uploads each image once, and its intermediate stacks take the memory of one batch. Throws
/// as concatenate() does.
Stack map_batches(Context& context, const Stack& images,
                  const std::function<Stack(const Stack&, std::int64_t)>& process);

}  // namespace imgcache
