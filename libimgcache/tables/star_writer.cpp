#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numbers>
#include <set>

#include "core/eman_ctf.hpp"
#include "core/header_keys.hpp"
#include "io/file/file_name.hpp"
#include "tables/star_columns.hpp"
#include "tables/star_rewriter.hpp"

namespace imgcache::detail {
namespace {

using enum StarField;

std::vector<const StarList*> stars_among(const std::vector<const ImageList*>& lists) {
  std::vector<const StarList*> stars;
  for (const ImageList* list : lists) {
    if (const auto* star = dynamic_cast<const StarList*>(list)) stars.push_back(star);
  }
  return stars;
}

void add_labels(std::vector<std::string_view>& labels, const std::vector<StarField>& fields) {
  for (const StarField field : fields) labels.push_back(label_of(field));
}

/// From any stack but one STAR file as it is: tables of optics and particles, from its headers and from the
/// other columns of any STAR files among the inputs. The rows wait in memory, because the optics groups come
/// first.
class StarMaker final : public ListWriter {
 public:
  StarMaker(TextOutput& file, const ListContent& content)
      : file_(file),
        content_(content),
        names_(content, file.path()),
        stars_(stars_among(names_.lists())),
        first_(header_of(0)),
        contrast_(usual_contrast()),
        // A 1 beside CTFs would pass for their pixel size.
        has_pixel_size_(content.gains_ctfs && !contrast_
                            ? first_.pixel_size().value_or(placeholder_pixel_size) != placeholder_pixel_size
                            : first_.pixel_size() || !contrast_),
        columns_(content_, {has_pixel_size_, !has_pixel_size_}),
        old_origins_(fields_of_old_origins()),
        others_(stars_, taken_fields()) {
    if (columns_.note()) add_note(*columns_.note());
    if (inverts_) add_note(only_we_invert);
    if (!first_.pixel_size() || !has_pixel_size_) {
      add_note(has_pixel_size_ ? "the pixel size is not known, and is written as 1 angstrom"
                               : "the pixel size is not known, so add rlnImagePixelSize for RELION");
    }
    const auto is_mrcs = [](const std::string& path) { return lower_case_extension(path) == ".mrcs"; };
    if (const auto other = std::ranges::find_if_not(names_.files(), is_mrcs); other != names_.files().end()) {
      add_note(fmt::format("RELION reads stacks only from .mrcs files, and this names {}", *other));
    }
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    const Header header = header_of(position);
    const auto [list, list_row] = names_.listed(position);
    const auto* star = dynamic_cast<const StarList*>(list);
    const std::optional<Ctf> ctf = ctf_for_star(header, position);
    if (ctf && has_pixel_size_ && !header.pixel_size())
      refuse(position, "has a CTF but no pixel size, unlike the first");
    const double size = header.pixel_size().value_or(first_.pixel_size().value_or(placeholder_pixel_size));
    const StarOtherColumns::Cells others = others_.cells(star, list_row, star_cell(size));

    const auto [path, number] = names_(position, std::ssize(rows_));
    std::string row = fmt::format("{} {}", star_image_name(path, number), group_of(size, ctf, others));
    if (ctf) {
      count_correction(ctf->correction);
      for (const double value : {ctf->defocus_u, ctf->defocus_v, ctf->defocus_angle, ctf->phase_shift})
        row += ' ' + star_cell(value);
    }
    for (const std::string& value : columns_.values(position, assignment, size)) row += ' ' + value;
    const auto* offset = header.find<std::vector<double>>(offset_key);
    for (std::size_t axis = 0; axis < old_origins_.size(); ++axis) {
      const double pixels = offset != nullptr && offset->size() == 2 ? -(*offset)[axis] : 0;
      row += ' ' + star_cell(has_pixel_size_ ? pixels * size : pixels);
    }
    if (inverts_) row += star != nullptr && star->is_inverted(list_row) ? " 1" : " 0";
    rows_.push_back(row + others.row + '\n');
  }

  void finish() override {
    file_.append(star_remarks(names_.home() + columns_.remark()));
    copy_other_tables();
    write_optics();
    std::vector<std::string_view> labels = {"rlnImageName", label_of(optics_group)};
    if (contrast_) add_labels(labels, {defocus_u, defocus_v, defocus_angle, phase_shift});
    add_labels(labels, columns_.fields());
    add_labels(labels, old_origins_);
    if (inverts_) add_labels(labels, {inverted});
    labels.insert(labels.end(), others_.row_labels().begin(), others_.row_labels().end());
    file_.append("\n# version 30001\n\ndata_particles\n\n" + star_loop_header(labels));
    for (; !rows_.empty(); rows_.pop_front()) file_.append(rows_.front());
  }

 private:
  struct Group {
    std::string_view name;  ///< in its input
    std::string cells;
    bool corrected = false;

    auto operator<=>(const Group&) const = default;
  };

  /// The amplitude contrast of CTFs that have only EMAN2's one phase. Nothing if there are no CTFs.
  std::optional<double> usual_contrast() const {
    constexpr double most_without_phase_plate = 0.5;
    const auto ctf = ctf_of(first_, 0);
    if (!ctf) return std::nullopt;
    const bool plain = ctf->phase_shift == 0 && ctf->amplitude_contrast <= most_without_phase_plate;
    return plain ? ctf->amplitude_contrast : Ctf().amplitude_contrast;
  }

  /// Inputs may have origins in either unit, so those that stay are written anew.
  std::vector<StarField> fields_of_old_origins() const {
    const auto has_origins = [](const StarList* star) {
      return star->has_column(origin_x) || star->has_column(origin_x_angstroms);
    };
    if (content_.poses || content_.old == OldAssignments::dropped ||
        std::ranges::none_of(stars_, has_origins))
      return {};
    return has_pixel_size_ ? std::vector{origin_x_angstroms, origin_y_angstroms}
                           : std::vector{origin_x, origin_y};
  }

  std::vector<StarField> taken_fields() const {
    std::vector<StarField> fields = fields_in_headers();
    const auto add = [&](const std::vector<StarField>& more) {
      fields.insert(fields.end(), more.begin(), more.end());
    };
    if (!has_pixel_size_) add({micrograph_pixel_size, movie_pixel_size});
    if (content_.old == OldAssignments::dropped) add({class_number, score, rot, tilt, psi});
    add(columns_.fields());
    return fields;
  }

  Header header_of(std::int64_t position) const {
    Header header = content_.new_header ? content_.new_header(position) : content_.reader->header(position);
    content_.overrides.apply(header);
    return header;
  }

  [[noreturn]] void refuse(std::int64_t position, const std::string& cause) const {
    throw FileError(content_.path, fmt::format("image {} {}", content_.reader->index(position), cause));
  }

  std::optional<Ctf> ctf_of(const Header& header, std::int64_t position) const {
    try {
      return content_.ctfs ? header.ctf() : std::nullopt;
    } catch (const InvalidArgument& error) {
      throw FileError(content_.path,
                      fmt::format("image {}: {}", content_.reader->index(position), error.what()));
    }
  }

  /// EMAN2 folds a phase shift into the contrast, which would make an optics group of each particle, and
  /// RELION takes no negative contrast.
  std::optional<Ctf> ctf_for_star(const Header& header, std::int64_t position) const {
    std::optional<Ctf> ctf = ctf_of(header, position);
    if (ctf.has_value() != contrast_.has_value())
      refuse(position,
             fmt::format("has {} CTF, unlike the first; STAR needs one for all or none", ctf ? "a" : "no"));
    const bool is_parted = header.find<Ctf>(ctf_key) != nullptr || header.contains(contrast_key);
    if (!ctf || (ctf->amplitude_contrast >= 0 && is_parted)) return ctf;
    const double contrast = contrast_.value();
    ctf->phase_shift += (std::asin(ctf->amplitude_contrast) - std::asin(contrast)) * 180 / std::numbers::pi;
    ctf->amplitude_contrast = contrast;
    return ctf;
  }

  std::size_t group_of(double size, const std::optional<Ctf>& ctf, const StarOtherColumns::Cells& others) {
    const Shape shape = content_.new_shape.value_or(content_.reader->info().shape);
    const Ctf scope = ctf.value_or(Ctf());  // RELION needs a voltage and a Cs even without a CTF
    std::string cells = has_pixel_size_ ? star_cell(size) + ' ' : "";
    cells += fmt::format("{} {} {} {} {}", shape.nx, std::max(shape.rank(), 2), star_cell(scope.voltage),
                         star_cell(scope.spherical_aberration), star_cell(scope.amplitude_contrast));
    if (ctf) {
      cells += fmt::format(" {:d} {:d}", ctf->correction == CtfCorrection::phase_flipped,
                           ctf->correction == CtfCorrection::premultiplied);
    }
    const Group group{others.group_name, cells + others.optics, scope.correction == CtfCorrection::corrected};
    return groups_.try_emplace(group, groups_.size() + 1).first->second;
  }

  void write_optics() {
    std::vector<const Group*> groups(groups_.size());
    for (const auto& [group, number] : groups_) groups[number - 1] = &group;
    const bool any_corrected = std::ranges::any_of(groups, &Group::corrected);  // RELION 3 lacks the column

    std::vector<std::string_view> labels = {"rlnOpticsGroupName", label_of(optics_group)};
    if (has_pixel_size_) add_labels(labels, {pixel_size});
    add_labels(labels, {box, dimensionality, voltage, spherical_aberration, amplitude_contrast});
    if (contrast_) add_labels(labels, {phase_flipped, premultiplied});
    labels.insert(labels.end(), others_.optics_labels().begin(), others_.optics_labels().end());
    if (any_corrected) add_labels(labels, {corrected});
    file_.append("# version 30001\n\ndata_optics\n\n" + star_loop_header(labels));

    std::set<std::string> names;  // RELION joins groups of one name
    for (std::size_t number = 1; const Group* group : groups) {
      std::string name =
          group->name.empty() ? fmt::format("opticsGroup{}", number) : std::string(group->name);
      while (!names.insert(name).second) name += fmt::format("_{}", number);
      file_.append(fmt::format("{} {} {}{}\n", star_value(name, content_.path), number++, group->cells,
                               any_corrected ? fmt::format(" {:d}", group->corrected) : ""));
    }
  }

  /// Of tables with one name, the first.
  void copy_other_tables() {
    std::set<std::string_view> names = {"particles"};
    for (const StarList* star : stars_) {
      for (const StarTable& table : star->other_tables()) {
        if (names.insert(table.name).second)
          file_.append(fmt::format("# version 30001\n\ndata_{}\n\n{}\n", table.name, table.extent));
      }
    }
  }

  TextOutput& file_;
  ListContent content_;
  ParticleNames names_;
  std::vector<const StarList*> stars_;
  bool inverts_ = !content_.new_stack && std::ranges::any_of(stars_, &StarList::inverts_any);
  Header first_;
  std::optional<double> contrast_;
  bool has_pixel_size_;
  StarPoseColumns columns_;
  std::vector<StarField> old_origins_;
  StarOtherColumns others_;
  std::map<Group, std::size_t> groups_;  ///< their numbers
  std::deque<std::string> rows_;
};

}  // namespace

std::unique_ptr<ListWriter> open_star_writer(TextOutput& file, const ListContent& content) {
  if (const auto* star = dynamic_cast<const StarList*>(content.list.get());
      star != nullptr && !content.new_shape)
    return open_star_rewriter(file, content, *star);
  return std::make_unique<StarMaker>(file, content);
}

}  // namespace imgcache::detail
