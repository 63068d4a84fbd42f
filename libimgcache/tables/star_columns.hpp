#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/lists/star_list.hpp"
#include "tables/list_writer.hpp"
#include "tables/reference_views.hpp"

// How values and labels are spelt in STAR output.

namespace imgcache::detail {

/// A value as it stands in a column of numbers.
std::string star_cell(double value);

/// The comment that holds these remarks, or nothing without any.
std::string star_remarks(const std::string& remarks);
/// A STAR file's text without that comment and without its mark, which a copy must not inherit.
std::string_view without_own_comments(std::string_view text);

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

/// RELION 3.0 has some of these in each row, and later versions read them only from the optics table.
bool belongs_to_optics(std::string_view label);

/// The value that changes nothing in RELION. Empty for a pixel size, which has none.
std::string_view neutral_star_value(std::string_view label);

/// The columns of several STAR files that a new one does not make itself, joined. A particle whose input
/// lacks one gets the value that changes nothing in RELION.
class StarOtherColumns {
 public:
  /// A particle's cells, each after a space.
  struct Cells {
    std::string optics;
    std::string row;
    std::string_view group_name;  ///< empty if it has none
  };

  /// `taken` are the fields that the new file makes, or leaves out.
  StarOtherColumns(const std::vector<const StarList*>& inputs, const std::vector<StarField>& taken);

  const std::vector<std::string_view>& optics_labels() const { return optics_.labels; }
  const std::vector<std::string_view>& row_labels() const { return rows_.labels; }

  /// `star` is null for a particle from another kind of input. `pixel_size` is a cell.
  Cells cells(const StarList* star, std::int64_t row, std::string_view pixel_size) const;

 private:
  struct Columns {
    std::vector<std::string_view> labels;
    std::vector<std::string_view> neutral;  ///< empty for a pixel size

    std::size_t place_of(std::string_view label);
  };

  /// Where an input's column goes.
  struct Target {
    enum class Kind { nowhere, optics, row, group_name };

    Kind kind = Kind::nowhere;
    std::size_t place = 0;
  };

  void add_table(const StarTable& table, bool of_optics, const std::vector<std::string_view>& taken);

  Columns optics_;
  Columns rows_;
  std::map<const StarTable*, std::vector<Target>> targets_;
};

}  // namespace imgcache::detail
