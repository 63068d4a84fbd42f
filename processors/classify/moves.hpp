#pragma once

#include <cstdint>
#include <span>
#include <vector>

// K-means ends with two views in one class and one view in two. Moves give up a class to split another.

namespace imgcache::detail {

struct ClassMove {
  std::int64_t freed;
  std::int64_t split;
};

/// A class's likest other class, and their correlation.
struct NearestClass {
  std::int64_t other = -1;
  double correlation = 0;
};

/// Frees the classes that are all but empty, and then, if `likest` has one for each class, those that are
/// nearly the same as another. Each splits one of the largest.
std::vector<ClassMove> choose_moves(std::span<const std::int64_t> sizes,
                                    std::span<const NearestClass> likest);

}  // namespace imgcache::detail
