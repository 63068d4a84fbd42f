#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

// Plain values; nothing here throws. Progress is called on the thread of the call that it reports.

namespace imgcache {

/// Whether an image could be compared with others. A blank image has one value throughout. Processors
/// never give `unreadable`: it is for callers who know that an image is NaN because its file is damaged.
enum class Status { ok, blank, not_finite, unreadable };

constexpr std::string_view to_string(Status status) {
  return status == Status::ok           ? "ok"
         : status == Status::blank      ? "blank"
         : status == Status::not_finite ? "not_finite"
                                        : "unreadable";
}

/// Told now and then how many of a call's images are done. It may throw to stop the call.
using Progress = std::function<void(std::int64_t done)>;

}  // namespace imgcache
