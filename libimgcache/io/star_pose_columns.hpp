#pragma once

#include <string>
#include <vector>

#include "io/list_writer.hpp"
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

  StarPoseColumns(const ListContent& content, Origins origins);

  const std::vector<StarField>& fields() const { return fields_; }
  /// What becomes of rot and tilt, if the user should know.
  const std::optional<std::string>& note() const { return note_; }

  /// One for each field. Throws InvalidArgument for a mirror.
  std::vector<std::string> values(const Assignment& assignment, double angstroms_per_pixel) const;

 private:
  struct Reference {
    std::int64_t class_number = 0;
    double rot = 0;
    double tilt = 0;
  };

  std::vector<StarField> fields_;
  std::vector<Reference> references_;  ///< none unless they are STAR
  bool takes_poses_;
  std::optional<std::string> note_;
};

/// A value as it stands in a column of numbers.
std::string star_cell(double value);

}  // namespace imgcache::detail
