#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <string_view>

// Plain values, which threads may share as long as none changes them. Nothing here throws.

namespace imgcache {

/// Whether an image has a result, or why not.
enum class Status {
  ok,
  blank,  ///< it has one value throughout
  not_finite,
  unreadable,  ///< its file is damaged. Processors cannot know that, and say `not_finite`.
  no_pose,     ///< only in a table, whose row for it has none
  no_match,    ///< it shows nothing of what it was compared with
  rejected,    ///< an earlier round of a classification put it in a class that was not good
};

constexpr std::string_view to_string(Status status) {
  return status == Status::ok           ? "ok"
         : status == Status::blank      ? "blank"
         : status == Status::not_finite ? "not_finite"
         : status == Status::unreadable ? "unreadable"
         : status == Status::no_pose    ? "no_pose"
         : status == Status::no_match   ? "no_match"
                                        : "rejected";
}

/// One particle's result: a row of a table of poses.
struct Alignment {
  std::int64_t reference = -1;  ///< position in the references; -1 if there is none
  Pose pose;                    ///< 0 <= alpha < 360
  double score = 0;             ///< the normalised correlation, -1 to 1, within the mask
  Status status = Status::ok;
};

}  // namespace imgcache
