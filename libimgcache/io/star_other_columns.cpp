#include "io/star_other_columns.hpp"

#include <algorithm>

namespace imgcache::detail {
namespace {

constexpr std::string_view group_name_label = "rlnOpticsGroupName";

template <class Labels>
bool is_among(std::string_view label, const Labels& labels) {
  return std::ranges::any_of(labels,
                             [&](std::string_view other) { return equal_ignoring_case(label, other); });
}

/// RELION 3.0 has these in each row, and later versions read them only from the optics table.
bool belongs_to_optics(std::string_view label) {
  return is_among(label, std::array{"rlnBeamTiltX", "rlnBeamTiltY", "rlnMicrographPixelSize",
                                    "rlnMicrographOriginalPixelSize"});
}

std::string_view neutral_value(std::string_view label) {
  if (label.ends_with("PixelSize")) return "";
  if (is_among(label, std::array{"rlnCtfScalefactor", "rlnNormCorrection", "rlnMagMat00", "rlnMagMat11",
                                 "rlnMagnificationCorrection"}))
    return "1";
  if (label.ends_with("Zernike")) return "[0]";
  return label.ends_with("Name") || label.ends_with("Image") ? "None" : "0";
}

}  // namespace

std::size_t StarOtherColumns::Columns::place_of(std::string_view label) {
  const auto found =
      std::ranges::find_if(labels, [&](auto other) { return equal_ignoring_case(label, other); });
  if (found != labels.end()) return found - labels.begin();
  labels.push_back(label);
  neutral.push_back(neutral_value(label));
  return labels.size() - 1;
}

StarOtherColumns::StarOtherColumns(const std::vector<const StarList*>& inputs,
                                   const std::vector<StarField>& taken) {
  std::vector<std::string_view> labels = {"rlnImageName"};
  for (const StarField field : taken) labels.push_back(label_of(field));
  for (const StarList* star : inputs) {
    for (const StarTable& table : star->optics_tables()) add_table(table, true, labels);
    add_table(star->table(), false, labels);
  }
}

void StarOtherColumns::add_table(const StarTable& table, bool of_optics,
                                 const std::vector<std::string_view>& taken) {
  using enum Target::Kind;
  std::vector<Target>& targets = targets_[&table];
  targets.clear();  // of an input that is given twice
  for (const std::string_view label : table.labels) {
    if (equal_ignoring_case(label, group_name_label)) {
      targets.push_back({group_name});
    } else if (is_among(label, taken)) {
      targets.push_back({nowhere});
    } else if (of_optics || belongs_to_optics(label)) {
      targets.push_back({optics, optics_.place_of(label)});
    } else {
      targets.push_back({row, rows_.place_of(label)});
    }
  }
}

StarOtherColumns::Cells StarOtherColumns::cells(const StarList* star, std::int64_t row,
                                                std::string_view pixel_size) const {
  Cells cells;
  std::vector<std::string_view> optics = optics_.neutral;
  std::vector<std::string_view> own = rows_.neutral;
  const auto copy = [&](const StarTable& table, std::int64_t table_row) {
    const std::vector<Target>& targets = targets_.at(&table);
    table.for_each_value(table_row, [&](std::size_t column, std::string_view value) {
      const auto [kind, place] = targets[column];
      if (kind == Target::Kind::optics) optics[place] = value;
      if (kind == Target::Kind::row) own[place] = value;
      if (kind == Target::Kind::group_name) cells.group_name = unquoted(value);
    });
  };
  if (star != nullptr && star->has_optics()) std::apply(copy, star->optics_row(row));
  if (star != nullptr) copy(star->table(), row);
  for (const auto& [values, text] : {std::pair{&optics, &cells.optics}, {&own, &cells.row}}) {
    for (const std::string_view value : *values) text->append(" ").append(value.empty() ? pixel_size : value);
  }
  return cells;
}

}  // namespace imgcache::detail
