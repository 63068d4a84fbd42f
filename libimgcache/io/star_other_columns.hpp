#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/star_list.hpp"

namespace imgcache::detail {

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
