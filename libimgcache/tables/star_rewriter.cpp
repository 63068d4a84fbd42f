#include "tables/star_rewriter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/header_keys.hpp"
#include "tables/star_columns.hpp"

namespace imgcache::detail {
namespace {

/// Where a column is, after adding it if there is none.
std::size_t place_of(StarField field, const StarTable& table, std::vector<std::string_view>& labels) {
  if (const auto column = table.column(label_of(field))) return *column;
  labels.push_back(label_of(field));
  return labels.size() - 1;
}

class StarRewriter final : public ListWriter {
 public:
  StarRewriter(TextOutput& file, const ListContent& content, const StarList& star)
      : file_(file),
        content_(content),
        star_(star),
        names_(content, file.path()),
        origins_(origins_for(star)),
        columns_(content_, origins_) {
    std::vector<std::string_view> labels = star.table().labels;
    for (const StarField field : columns_.fields()) places_.push_back(place_of(field, star.table(), labels));
    find_corrections();
    // RELION 3.1 and later look in the optics table, but a row's own value comes first here.
    for (const auto& [field, value] : corrections_) {
      if (!star.has_optics() || star.has_column(field))
        fixed_.emplace_back(place_of(field, star.table(), labels), value);
    }
    if (content.old == OldAssignments::dropped) find_old_assignments();
    if (star.inverts_any() && content.new_stack)
      fixed_.emplace_back(place_of(StarField::inverted, star.table(), labels), "0");
    if (star.inverts_any() && !content.new_stack) add_note(only_we_invert);
    cells_.resize(labels.size());
    pixel_size_of(0);  // fails before the work if there is none
    if (columns_.note()) add_note(*columns_.note());

    file_.append(star_remarks(names_.home() + class_remark()));
    copy_text(without_own_comments(star.text().text()).data(), star.table().extent.data());
    drop_columns(labels);
    file_.append(star_loop_header(labels));
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    star_.table().for_each_value(position,
                                 [&](std::size_t column, std::string_view value) { cells_[column] = value; });
    const std::vector<std::string> values = columns_.values(position, assignment, pixel_size_of(position));
    for (const auto& [place, value] : fixed_) cells_[place] = value;
    for (std::size_t i = 0; i < values.size(); ++i) cells_[places_[i]] = values[i];
    const std::optional<std::string> name = new_name(position);
    if (name) cells_[star_.name_column()] = *name;
    std::vector<std::string_view> row = cells_;
    drop_columns(row);
    // Without the columns before it, a value may stand where it would pass for a keyword.
    const bool moved = !dropped_.empty() && dropped_.back() == 0 && unquoted(row[0]) == row[0];
    const std::string first = moved ? star_value(row[0], content_.path) : "";
    if (moved) row[0] = first;
    file_.append(fmt::format("{}\n", fmt::join(row, " ")));
    ++rows_;

    if (const auto ctf = star_.numbers(position).ctf())
      count_correction(flips_ && ctf->correction == CtfCorrection::none ? CtfCorrection::phase_flipped
                                                                        : ctf->correction);
  }

  void finish() override {
    copy_text(std::to_address(star_.table().extent.end()), std::to_address(star_.text().text().end()));
  }

 private:
  /// What the user or the stacks' names say, and the file does not.
  void find_corrections() {
    const StarRow first = star_.numbers(0);
    const auto stated = first.ctf();
    const auto known = content_.reader != nullptr ? content_.reader->optics(0).ctf() : std::nullopt;
    flips_ =
        content_.overrides.phase_flipped || (stated && known && stated->correction == CtfCorrection::none &&
                                             known->correction == CtfCorrection::phase_flipped);
    if (flips_) corrections_.emplace_back(StarField::phase_flipped, "1");
    if (const auto size = content_.overrides.pixel_size; size && !first.stated_pixel_size()) {
      corrections_.emplace_back(StarField::pixel_size, star_cell(*size));
      new_pixel_size_ = size;
    }
    // A new stack would not contradict the micrographs' size, which would then pass for the images'.
    if (content_.new_stack && first.pixel_size() && !content_.pixel_size()) {
      throw FileError(
          content_.path,
          "its micrographs' pixel size is not its stacks'; add rlnImagePixelSize to say which holds");
    }
  }

  /// Classes that stay keep the input's.
  std::string class_remark() const {
    if (content_.classes) return columns_.remark();
    const auto numbers = star_.remark(class_numbers_remark);
    return numbers && content_.old == OldAssignments::kept ? format_remark(class_numbers_remark, *numbers)
                                                           : "";
  }

  /// Nothing if the old one holds.
  std::optional<std::string> new_name(std::int64_t position) const {
    const ListedImage image = star_.image(position);
    const auto [file, number] = names_(position, rows_);
    if (content_.new_stack) return star_image_name(file, number);
    if (file == star_.files()[image.file]) return std::nullopt;
    return image.number == ListedImage::only ? star_value(file, file) : star_image_name(file, number);
  }

  void find_old_assignments() {
    using enum StarField;
    for (const StarField field :
         {class_number, score, rot, tilt, psi, origin_x_angstroms, origin_y_angstroms, origin_x, origin_y}) {
      const auto column = star_.table().column(label_of(field));
      if (column && std::ranges::count(places_, *column) == 0) dropped_.push_back(*column);
    }
    std::ranges::sort(dropped_, std::greater());
  }

  void drop_columns(std::vector<std::string_view>& row) const {
    for (const std::size_t column : dropped_) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }

  /// A part of the input outside the images' table.
  void copy_text(const char* begin, const char* end) {
    for (const StarTable& optics : star_.optics_tables()) {
      const char* const start = optics.extent.data();
      if (corrections_.empty() || start < begin || start >= end) continue;
      file_.append({begin, start});
      write_corrected(optics);
      begin = start + optics.extent.size();
    }
    file_.append({begin, end});
  }

  void write_corrected(const StarTable& optics) {
    std::vector<std::string_view> labels = optics.labels;
    std::vector<std::size_t> places;
    for (const auto& [field, value] : corrections_) places.push_back(place_of(field, optics, labels));
    file_.append(star_loop_header(labels));
    std::vector<std::string_view> cells(labels.size());
    for (std::int64_t row = 0; row < std::ssize(optics.rows); ++row) {
      optics.for_each_value(row, [&](std::size_t column, std::string_view value) { cells[column] = value; });
      for (std::size_t i = 0; i < places.size(); ++i) cells[places[i]] = corrections_[i].second;
      file_.append(fmt::format("{}\n", fmt::join(cells, " ")));
    }
  }

  /// RELION 3.1 and later read only angstroms, so a file with their optics table gets those too.
  StarPoseColumns::Origins origins_for(const StarList& star) const {
    const bool angstroms =
        star.has_column(StarField::origin_x_angstroms) || star.has_column(StarField::origin_y_angstroms) ||
        (star.has_optics() && (star.numbers(0).pixel_size() || content_.overrides.pixel_size));
    return {angstroms,
            !angstroms || star.has_column(StarField::origin_x) || star.has_column(StarField::origin_y)};
  }

  /// That which the output states comes first, because its readers will divide by that.
  double pixel_size_of(std::int64_t row) const {
    if (!content_.poses || !origins_.angstroms) return 1;
    auto size = new_pixel_size_ ? new_pixel_size_ : star_.numbers(row).pixel_size();
    if (!size && content_.reader != nullptr) size = content_.reader->optics(row).pixel_size();
    if (!size)
      star_.fail(row,
                 "the origin is in angstroms, but there is no pixel size; add rlnImagePixelSize, or give "
                 "--pixel-size");
    return *size;
  }

  TextOutput& file_;
  ListContent content_;
  const StarList& star_;
  ParticleNames names_;
  StarPoseColumns::Origins origins_;
  StarPoseColumns columns_;
  std::vector<std::pair<StarField, std::string>> corrections_;  ///< for all optics groups
  bool flips_ = false;
  std::optional<double> new_pixel_size_;
  std::vector<std::size_t> places_;                         ///< of the poses' columns
  std::vector<std::pair<std::size_t, std::string>> fixed_;  ///< columns with one value in all rows
  std::vector<std::size_t> dropped_;                        ///< columns, the last first
  std::vector<std::string_view> cells_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<ListWriter> open_star_rewriter(TextOutput& file, const ListContent& content,
                                               const StarList& star) {
  return std::make_unique<StarRewriter>(file, content, star);
}

}  // namespace imgcache::detail
