#pragma once

#include <string>
#include <vector>

#include "io/list_writer.hpp"
#include "io/reference_views.hpp"
#include "io/star_list.hpp"

namespace imgcache::detail {

/// The columns of a STAR file that assignments set.
class StarPoseColumns {
 public:
  /// Which columns hold the origin.
  struct Origins {
    bool angstroms = true;
    bool pixels = false;
  };

  /// `content` must outlive it.
  StarPoseColumns(const ListContent& content, Origins origins);

  const std::vector<StarField>& fields() const { return fields_; }
  /// What becomes of rot and tilt, if the user should know.
  const std::optional<std::string>& note() const { return note_; }
  /// The remark that ties the class numbers to the references, or none if they count from 1.
  const std::string& remark() const { return remark_; }

  /// One for each field, for the particle at this position. Throws InvalidArgument for a mirror.
  std::vector<std::string> values(std::int64_t position, const Assignment& assignment,
                                  double angstroms_per_pixel) const;

 private:
  std::vector<StarField> fields_;
  ReferenceViews references_;
  bool takes_poses_;
  std::optional<std::string> note_;
  std::string remark_;
};

}  // namespace imgcache::detail
