#pragma once

#include <imgcache/image/stack.hpp>
#include <optional>
#include <vector>

// Makes one stack, with headers, of one or more of one shape.

namespace imgcache::python {

/// Whether its images lie in more than one chunk.
bool is_scattered(const Stack& images);

/// For stacks of one cache. It shares their chunks, and copies nothing.
Stack concatenate(const std::vector<Stack>& parts);

/// A copy that keeps neither them nor their files. They may be of any caches. A given pixel size wins.
Stack copy_stacks(Cache& cache, const std::vector<Stack>& parts, std::optional<double> pixel_size);

}  // namespace imgcache::python
