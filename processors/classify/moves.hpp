#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "classify/misfits.hpp"
#include "classify/quality.hpp"

// Left alone, some classes die out, and many are spent on junk. So there are spare classes while they are
// learnt: junk needs them, or it would join the molecules, but they are merged in the end.

namespace imgcache::detail {

std::int64_t spare_classes(std::int64_t wanted);

struct ClassMove {
  std::int64_t freed;
  std::int64_t split = -1;  ///< or -1, to leave the freed class empty

  bool operator==(const ClassMove&) const = default;
};

/// Gives the misfits of some classes.
using MisfitsOf = std::function<std::vector<Misfit>(const std::vector<std::int64_t>&)>;

/// Towards as many classes of molecules as a result with `wanted` classes has room for, each with one view.
std::vector<ClassMove> choose_moves(const std::vector<ClassShape>& shapes, const MisfitsOf& misfits_of,
                                    std::int64_t wanted);

/// For each class, the one that it joins, which is itself for `wanted` of them. Faint junk is merged first.
std::vector<std::int64_t> choose_mergers(const std::vector<ClassShape>& shapes, std::int64_t wanted);

}  // namespace imgcache::detail
