#pragma once

#include <vector>

#include "tables/list_writer.hpp"

namespace imgcache::detail {

/// Restates assignments as lists mean them: in RELION's order of rows, and against the projections that the
/// references show.
class ReferenceViews {
 public:
  explicit ReferenceViews(const ListContent& content);

  /// Whether the references are projections of known directions.
  bool has_directions() const { return has_directions_; }
  /// A reference's rlnClassNumber.
  std::int64_t class_number(std::int64_t reference) const;
  /// Those of all references, or nothing if they count from 1.
  std::optional<std::string> unusual_class_numbers() const;

  /// The assignment of the particle at this position, with its pose for a list and with its view, whose pose
  /// includes the reference's own. Without a direction, that may be mirrored.
  Assignment restate(std::int64_t position, Assignment assignment) const;

 private:
  const ListContent& content_;
  std::vector<View> views_;                  ///< by position; none if the references say nothing
  std::vector<std::int64_t> class_numbers_;  ///< none unless they are STAR
  bool has_directions_ = false;
};

}  // namespace imgcache::detail
