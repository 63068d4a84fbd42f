#pragma once

#include <cstdint>
#include <vector>

#include "classify/quality.hpp"

// Left alone, some classes die out, and many are spent on junk. Moves give up a class to split another.

namespace imgcache::detail {

struct ClassMove {
  std::int64_t freed;
  std::int64_t split;
};

std::vector<ClassMove> choose_moves(const ClassViews& views, std::int64_t iteration);

}  // namespace imgcache::detail
