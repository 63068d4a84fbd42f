#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <numbers>

#include "io/file_name.hpp"
#include "io/mark.hpp"
#include "io/star_pose_columns.hpp"

namespace imgcache::detail {
namespace {

std::string loop_header(const std::vector<std::string_view>& labels) {
  std::string text = "loop_\n";
  for (std::size_t i = 0; i < labels.size(); ++i) text += fmt::format("_{} #{}\n", labels[i], i + 1);
  return text;
}

/// In quotes, if STAR would take the text for a label, a keyword, a comment or several values. An error names
/// `path`.
std::string as_value(std::string_view text, const std::string& path) {
  const auto starts_with = [&](std::string_view word) { return starts_ignoring_case(text, word); };
  constexpr std::array reserved = {"_", ";", "$", "data_", "loop_", "stop_", "save_", "global_"};
  if (text.find_first_of(" #") == std::string_view::npos && std::ranges::none_of(reserved, starts_with))
    return std::string(text);
  // Some readers end a value at any quote of its kind, and the others only at one before a space.
  for (const std::string_view ending : {"\"", "'", "\" ", "' "}) {
    if (text.find(ending) == std::string_view::npos) return fmt::format("{0}{1}{0}", ending[0], text);
  }
  throw FileError(path, "STAR cannot hold a name with both kinds of quotes before spaces");
}

/// Where a column is, after adding it if there is none.
std::size_t place_of(StarField field, const StarTable& table, std::vector<std::string_view>& labels) {
  if (const auto column = table.column(label_of(field))) return *column;
  labels.push_back(label_of(field));
  return labels.size() - 1;
}

std::string flipped_optics(const StarTable& optics) {
  std::vector<std::string_view> labels = optics.labels;
  const std::size_t flag = place_of(StarField::phase_flipped, optics, labels);
  std::string text = loop_header(labels);
  std::vector<std::string_view> cells(labels.size());
  for (std::int64_t row = 0; row < std::ssize(optics.rows); ++row) {
    optics.for_each_value(row, [&](std::size_t column, std::string_view value) { cells[column] = value; });
    cells[flag] = "1";
    text += fmt::format("{}\n", fmt::join(cells, " "));
  }
  return text;
}

/// From a STAR file: its text, with chosen rows of its images' table and new values in the poses' columns.
class StarRewriter final : public ListWriter {
 public:
  StarRewriter(OutputFile& file, const ListContent& content, const StarList& star)
      : file_(file),
        content_(content),
        star_(star),
        origins_(origins_for(star)),
        columns_(content, origins_) {
    std::vector<std::string_view> labels = star.table().labels;
    for (const StarField field : columns_.fields()) places_.push_back(place_of(field, star.table(), labels));
    // RELION 3.1 and later look in the optics table, but a row's own value comes first here.
    if (content.overrides.phase_flipped && (!star.has_optics() || star.has_column(StarField::phase_flipped)))
      fixed_.emplace_back(place_of(StarField::phase_flipped, star.table(), labels), "1");
    if (content.old != OldAssignments::kept) clear_old_assignments();
    cells_.resize(labels.size());
    pixel_size_of(0);  // fails before the work if there is none
    if (columns_.note()) add_note(*columns_.note());
    note_lost_names();
    copy_text(without_mark(star.text().text()).data(), star.table().extent.data());
    drop_columns(labels);
    file_.append(loop_header(labels));
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    star_.table().for_each_value(position,
                                 [&](std::size_t column, std::string_view value) { cells_[column] = value; });
    const std::vector<std::string> values = columns_.values(assignment, pixel_size_of(position));
    for (const auto& [place, value] : fixed_) cells_[place] = value;
    for (std::size_t i = 0; i < values.size(); ++i) cells_[places_[i]] = values[i];
    std::vector<std::string_view> row = cells_;
    drop_columns(row);
    // Without the columns before it, a value may stand where it would pass for a keyword.
    const bool moved = !dropped_.empty() && dropped_.back() == 0 && unquoted(row[0]) == row[0];
    const std::string first = moved ? as_value(row[0], content_.path) : "";
    if (moved) row[0] = first;
    file_.append(fmt::format("{}\n", fmt::join(row, " ")));
  }

  void finish() override {
    copy_text(std::to_address(star_.table().extent.end()), std::to_address(star_.text().text().end()));
  }

 private:
  void clear_old_assignments() {
    using enum StarField;
    for (const StarField field :
         {class_number, score, rot, tilt, psi, origin_x_angstroms, origin_y_angstroms, origin_x, origin_y}) {
      const auto column = star_.table().column(label_of(field));
      if (!column || std::ranges::count(places_, *column) > 0) continue;
      if (content_.old == OldAssignments::dropped) {
        dropped_.push_back(*column);
      } else if (field != class_number && field != score) {
        fixed_.emplace_back(*column, star_cell(0));
      }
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
      if (!content_.overrides.phase_flipped || start < begin || start >= end) continue;
      file_.append({begin, start});
      file_.append(flipped_optics(optics));
      begin = start + optics.extent.size();
    }
    file_.append({begin, end});
  }

  /// RELION 3.1 and later read only angstroms, so a file with their optics table gets those too.
  static StarPoseColumns::Origins origins_for(const StarList& star) {
    const bool angstroms = star.has_column(StarField::origin_x_angstroms) ||
                           star.has_column(StarField::origin_y_angstroms) ||
                           (star.has_optics() && star.numbers(0).pixel_size());
    return {angstroms,
            !angstroms || star.has_column(StarField::origin_x) || star.has_column(StarField::origin_y)};
  }

  /// The file's own comes first, because its readers will divide by that.
  double pixel_size_of(std::int64_t row) const {
    if (!content_.poses || !origins_.angstroms) return 1;
    auto size = star_.numbers(row).pixel_size();
    if (!size) size = content_.overrides.pixel_size;
    if (!size && content_.reader != nullptr) size = content_.reader->header(row).pixel_size();
    if (!size) star_.fail(row, "the origin is in angstroms, but there is no pixel size (rlnImagePixelSize)");
    return *size;
  }

  void note_lost_names() {
    const std::string_view name = star_.files()[0];
    const auto found = ListedPaths(content_.path).find(name);
    if (!found || ListedPaths(file_.path()).find(name)) return;
    add_note(fmt::format("the images keep their names, so use this file in or from {}",
                         found->substr(0, found->size() - name.size())));
  }

  OutputFile& file_;
  ListContent content_;
  const StarList& star_;
  StarPoseColumns::Origins origins_;
  StarPoseColumns columns_;
  std::vector<std::size_t> places_;                         ///< of the poses' columns
  std::vector<std::pair<std::size_t, std::string>> fixed_;  ///< columns with one value in all rows
  std::vector<std::size_t> dropped_;                        ///< columns, the last first
  std::vector<std::string_view> cells_;
};

/// From any other stack: tables of optics and particles, from its headers. The rows wait in memory, because
/// the optics groups come first.
class StarMaker final : public ListWriter {
 public:
  StarMaker(OutputFile& file, const ListContent& content)
      : file_(file), content_(content), names_(content), columns_(content, {}) {
    const Header first = header_of(0);
    if (const auto ctf = ctf_of(first, 0)) contrast_ = ctf->amplitude_contrast;
    if (columns_.note()) add_note(*columns_.note());
    first_pixel_size_ = first.pixel_size().value_or(1);
    if (!first.pixel_size()) add_note("the pixel size is not known, and is written as 1 angstrom");
    if (names_.has_list("star")) {
      add_note(
          "of several inputs, STAR files give their images' names, optics and CTFs, but no other columns");
    }
    const auto is_mrcs = [](const std::string& path) { return lower_case_extension(path) == ".mrcs"; };
    if (const auto other = std::ranges::find_if_not(names_.files(), is_mrcs); other != names_.files().end()) {
      add_note(fmt::format("RELION reads stacks only from .mrcs files, and this names {}", *other));
    }
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    const Header header = header_of(position);
    const double pixel_size = header.pixel_size().value_or(first_pixel_size_);
    const auto ctf = ctf_of(header, position);
    if (ctf.has_value() != contrast_.has_value()) {
      throw FileError(content_.path,
                      fmt::format("image {} has {} CTF, unlike the first; STAR needs one for all or none",
                                  content_.reader->index(position), ctf ? "a" : "no"));
    }
    const Shape shape = content_.reader->info().shape;
    std::string optics = fmt::format("{} {} {}", star_cell(pixel_size), shape.nx, std::max(shape.rank(), 2));
    // RELION needs a voltage and a Cs even without a CTF.
    const Ctf scope = ctf.value_or(Ctf());
    optics += fmt::format(" {} {} {}", star_cell(scope.voltage), star_cell(scope.spherical_aberration),
                          star_cell(contrast_.value_or(scope.amplitude_contrast)));
    if (ctf) {
      optics += fmt::format(" {:d} {:d}", ctf->correction == CtfCorrection::phase_flipped,
                            ctf->correction == CtfCorrection::premultiplied);
    }
    const std::size_t group = groups_.try_emplace(std::move(optics), groups_.size() + 1).first->second;

    std::string row = fmt::format("{} {}", name_of(position), group);
    if (ctf) {
      // EMAN2 folds a phase shift into the contrast, which would make an optics group of each particle.
      const double more_phase =
          (std::asin(ctf->amplitude_contrast) - std::asin(*contrast_)) * 180 / std::numbers::pi;
      for (const double value :
           {ctf->defocus_u, ctf->defocus_v, ctf->defocus_angle, ctf->phase_shift + more_phase}) {
        row += ' ' + star_cell(value);
      }
    }
    for (const std::string& value : columns_.values(assignment, pixel_size)) row += ' ' + value;
    rows_.push_back(row + '\n');
  }

  void finish() override {
    using enum StarField;
    std::vector<std::string_view> labels = {"rlnOpticsGroupName"};
    add_labels(labels, {optics_group, pixel_size, box});
    labels.emplace_back("rlnImageDimensionality");
    add_labels(labels, {voltage, spherical_aberration, amplitude_contrast});
    if (contrast_) add_labels(labels, {phase_flipped, premultiplied});
    file_.append("# version 30001\n\ndata_optics\n\n" + loop_header(labels));
    std::vector<std::string> lines(groups_.size());
    for (const auto& [values, group] : groups_)
      lines[group - 1] = fmt::format("opticsGroup{0} {0} {1}\n", group, values);
    for (const std::string& line : lines) file_.append(line);

    labels = {"rlnImageName", label_of(optics_group)};
    if (contrast_) add_labels(labels, {defocus_u, defocus_v, defocus_angle, phase_shift});
    add_labels(labels, columns_.fields());
    file_.append("\n# version 30001\n\ndata_particles\n\n" + loop_header(labels));
    for (; !rows_.empty(); rows_.pop_front()) file_.append(rows_.front());
  }

 private:
  static void add_labels(std::vector<std::string_view>& labels, const std::vector<StarField>& fields) {
    for (const StarField field : fields) labels.push_back(label_of(field));
  }

  Header header_of(std::int64_t position) const {
    Header header = content_.reader->header(position);
    content_.overrides.apply(header);
    return header;
  }

  std::optional<Ctf> ctf_of(const Header& header, std::int64_t position) const {
    try {
      return header.ctf();
    } catch (const InvalidArgument& error) {
      throw FileError(content_.path,
                      fmt::format("image {}: {}", content_.reader->index(position), error.what()));
    }
  }

  std::string name_of(std::int64_t position) const {
    const auto [path, number] = names_(position);
    return as_value(fmt::format("{:06}@{}", number + 1, path), path);
  }

  OutputFile& file_;
  ListContent content_;
  ParticleNames names_;
  StarPoseColumns columns_;
  double first_pixel_size_ = 1;                ///< stands in for those that are unknown
  std::optional<double> contrast_;             ///< the first particle's, if it has a CTF
  std::map<std::string, std::size_t> groups_;  ///< from their values to their numbers
  std::deque<std::string> rows_;
};

}  // namespace

std::unique_ptr<ListWriter> open_star_writer(OutputFile& file, const ListContent& content) {
  if (const auto* star = dynamic_cast<const StarList*>(content.list.get())) {
    return std::make_unique<StarRewriter>(file, content, *star);
  }
  return std::make_unique<StarMaker>(file, content);
}

}  // namespace imgcache::detail
