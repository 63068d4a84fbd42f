#include "boxes/box_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/interruption.hpp>
#include <set>

#include "boxes/pick_values.hpp"
#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "extract/cutter.hpp"
#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/star_list.hpp"
#include "micrographs/micrograph_list.hpp"
#include "tables/named_files.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {

using detail::star_cell;

std::shared_ptr<const detail::Reader> BoxPlaces::File::open() const {
  if (kept) return kept;
  const auto now = state ? detail::FileState::of(path) : std::nullopt;
  if (now && !now->continues(*state)) throw FileError(path, "has changed since its picks were opened");
  return detail::open_reader(path, options);
}

class BoxList::State {
 public:
  State(const Table& picks, std::vector<PickFile> files, const GivenMicrographs& given, BoxOptions options,
        OpenOptions open, BoxPlaces& places)
      : files_(std::move(files)),
        given_(given),
        options_(std::move(options)),
        open_(std::move(open)),
        places_(places),
        values_(picks, given) {
    for (std::int64_t row = 0; row < values_.size(); ++row) {
      if (row % 4096 == 0) Interruption::check();
      try {
        add_box(row);
      } catch (const InvalidArgument& error) {
        refuse(row, error.what());
      }
    }
    if (outside_ > 0)
      skipped.push_back(fmt::format("{}: {} of its boxes lie outside their micrographs, and are left out",
                                    files_[0].path, outside_));
    if (places_.boxes.empty()) throw FileError(files_[0].path, "has no boxes left: " + skipped.at(0));
    if (values_.has_old_corrections())
      notes.emplace_back("its particles were phase-flipped or premultiplied, which the new boxes are not");
  }

  std::optional<double> pixel_size() const { return sizes_[0]; }

  std::optional<Contrast> contrast() const {
    return values_.find(detail::contrast_label).text(at(0)) == "bright" ? std::optional(Contrast::bright)
                                                                        : std::nullopt;
  }

  detail::TextFile star(const ExtractOptions& cutting) const {
    std::string text = "# version 30001\n\ndata_optics\n\n";
    const std::vector<std::int32_t> groups = write_optics(cutting, text);
    std::vector<std::string_view> labels = {coordinate_x_label, coordinate_y_label, "rlnImageName",
                                            micrograph_label, "rlnOpticsGroup"};
    if (has_origins()) labels.insert(labels.end(), {"rlnOriginXAngst", "rlnOriginYAngst"});
    for (const PickValues::Source& column : values_.kept_in_rows()) labels.push_back(column.label);
    text += "\n# version 30001\n\ndata_particles\n\n" + detail::star_loop_header(labels);
    const std::size_t first_row = text.size();
    for (std::size_t box = 0; box < rows_.size(); ++box) {
      if (box % 4096 == 0) Interruption::check();
      // Growing by doubling would take thrice the memory.
      if (box == 64) text.reserve(text.size() + (text.size() - first_row) / 56 * rows_.size());
      const PickValues::Row row = at(box);
      const std::int32_t field = places_.boxes[box].field;
      const double size = sizes_[field].value_or(detail::placeholder_pixel_size);
      const auto [x, y] = placed(row, sizes_[field]);
      const auto file = file_of(row.pick);
      text += fmt::format("{} {} {} {} {}", star_cell(x.coordinate), star_cell(y.coordinate),
                          detail::star_image_name(file->path, row.pick - file->first), fields_[field].cell,
                          groups[box]);
      if (has_origins())
        text += fmt::format(" {} {}", star_cell(x.origin * size), star_cell(y.origin * size));
      for (const PickValues::Source& column : values_.kept_in_rows()) text += ' ' + cell_of(column, row);
      text += '\n';
    }
    return {files_[0].path, std::move(text), first_row};
  }

  std::vector<std::string> notes;
  std::vector<std::string> skipped;

 private:
  /// What the list needs of a micrograph.
  struct Named {
    std::string cell;
    std::int64_t listed = -1;  ///< its row among those given
    bool is_top_first = false;
  };

  /// Along one axis, in the micrograph's pixels.
  struct Placed {
    double coordinate = 0;
    double origin = 0;
  };

  PickValues::Row at(std::size_t box) const {
    return values_.row(rows_[box], fields_[places_.boxes[box].field].listed);
  }

  std::vector<PickFile>::const_iterator file_of(std::int64_t row) const {
    return std::ranges::upper_bound(files_, row, {}, &PickFile::first) - 1;
  }

  [[noreturn]] void refuse(std::int64_t row, const std::string& cause) const {
    throw FileError(file_of(row)->path, fmt::format("row {}: {}", row - file_of(row)->first + 1, cause));
  }

  std::string cell_of(const PickValues::Source& column, const PickValues::Row& row) const {
    return detail::star_value(column.text(row), files_[0].path);
  }

  bool has_origins() const {
    return origins_[0] || angstrom_origins_[0] || origins_[1] || angstrom_origins_[1];
  }

  void add_box(std::int64_t pick) {
    const std::optional<std::int32_t> field = field_of(pick);
    if (!field) return;
    const auto [x, y] = placed(values_.row(pick, fields_[*field].listed), sizes_[*field]);
    BoxPlaces::Field& micrograph = places_.fields[*field];
    if (!detail::touches_image(micrograph.shape, options_.box, x.coordinate, y.coordinate)) {
      if (open_.skip_bad) return void(++outside_);
      refuse(pick,
             fmt::format("the box at {:g}, {:g} lies outside {}, of {} (--skip-bad leaves such out)",
                         x.coordinate, y.coordinate, fields_[*field].cell, to_string(micrograph.shape)));
    }
    if (places_.boxes.empty() || places_.boxes.back().field != *field) ++micrograph.runs;
    micrograph.last_box = std::ssize(places_.boxes);
    places_.boxes.push_back({*field, detail::centre_pixel(x.coordinate), detail::centre_pixel(y.coordinate)});
    rows_.push_back(pick);
  }

  std::array<Placed, 2> placed(const PickValues::Row& row, std::optional<double> size) const {
    std::array<Placed, 2> axes;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      auto& [coordinate, origin] = axes[axis];
      const auto stated = coordinates_[axis].number(row);
      if (!stated) throw InvalidArgument(coordinates_[axis].label + " is missing");
      coordinate = detail::rounded(*stated, 6);  // as it is written
      if (angstrom_origins_[axis]) {
        origin = angstrom_origins_[axis].number(row).value_or(0) / size.value_or(1);
      } else if (origins_[axis]) {
        const auto old_size = values_.particle_pixel_size(row);
        origin = origins_[axis].number(row).value_or(0) * (old_size && size ? *old_size / *size : 1);
      }
      if (!options_.recentre) continue;
      const double shift = std::round(origin);
      const double centre = std::trunc(coordinate) - shift;
      coordinate = std::trunc(coordinate - shift) == centre ? coordinate - shift : centre;
      origin -= shift;
    }
    return axes;
  }

  /// Nothing if the micrograph is skipped.
  std::optional<std::int32_t> field_of(std::int64_t pick) {
    const PickValues::Row row = values_.row(pick, -1);
    const std::string_view name = names_.text(row);
    const std::string_view order = orders_.text(row);
    const auto [place, is_new] = fields_by_name_.try_emplace({name, order});
    if (!is_new) return place->second;
    Interruption::check();
    // STAR follows RELION. Otherwise the order is the table's, as its coordinates are for that.
    const auto rows = order == "usual" ? open_.tiff_rows : parse_tiff_rows(order).value_or(TiffRows::bottom);
    try {
      place->second = add_field(pick, std::string(name), rows);
    } catch (const FileError& error) {
      if (!open_.skip_bad) refuse(pick, error.what());
      skipped.push_back(fmt::format("{}; its picks are left out", error.what()));
    }
    return place->second;
  }

  std::int32_t add_field(std::int64_t pick, const std::string& name, std::optional<TiffRows> rows) {
    Named named;
    if (!given_.path().empty()) {
      const auto listed = given_.row_of(name);
      if (!listed && given_.is_list()) throw FileError(name, "is not among those of " + given_.path());
      named.listed = listed.value_or(-1);
    }
    Micrograph micrograph = micrograph_named(name);
    if (named.listed >= 0) {
      // That is the file that the user has chosen, if both are there.
      const std::string own(
          detail::file_in_star_name(given_.table().rows[micrograph_label].text(named.listed)));
      if (here_.find(own)) micrograph.file = own;
    }
    if (!here_.find(micrograph.file)) {
      throw FileError(micrograph.file,
                      "cannot be found from the working folder, the table's folder or any above that; "
                      "--micrographs can name it");
    }
    const auto [file, reader] = open_file(micrograph.file, rows);
    const FileInfo& info = reader->info();
    if (info.shape.rank() != 2)
      throw FileError(micrograph.file, fmt::format("holds images of {}, not 2D ones", to_string(info.shape)));
    if (!micrograph.number && info.count != 1) {
      throw FileError(micrograph.file,
                      fmt::format("holds {} images; say which is meant, as in 1@{}, or with a column index",
                                  info.count, micrograph.file));
    }
    const auto position = !micrograph.number       ? 0
                          : *micrograph.number < 0 ? std::nullopt
                                                   : detail::position_of_number(*reader, *micrograph.number);
    if (!position)
      throw FileError(micrograph.file, fmt::format("has no image {}, counted from 0", *micrograph.number));
    if (info.count == 1 && !micrograph_named(micrograph.file).number) micrograph.number.reset();

    const Header header = reader->header(*position);
    named.cell = detail::star_value(micrograph.name(), files_[0].path);
    named.is_top_first = info.tiff_rows == TiffRows::top;
    sizes_.push_back(size_of(values_.row(pick, named.listed), header.pixel_size(), micrograph.file));
    fields_.push_back(std::move(named));
    places_.fields.push_back({file, *position, info.shape, header.contains(detail::bottom_up_key)});
    return static_cast<std::int32_t>(fields_.size() - 1);
  }

  std::pair<std::size_t, std::shared_ptr<const detail::Reader>> open_file(const std::string& path,
                                                                          std::optional<TiffRows> rows) {
    const auto known = files_by_path_.find({path, rows});
    if (known != files_by_path_.end()) {
      if (known->second != latest_.first) latest_ = {known->second, places_.files[known->second].open()};
      return latest_;
    }
    BoxPlaces::File file{path, open_};
    file.options.stack = true;
    file.options.volume = file.options.skip_bad = false;
    file.options.tiff_rows = rows;
    const bool is_dataset = !detail::split_file_name(path).dataset.empty();
    if (!is_dataset) file.state = detail::FileState::of(path);
    latest_ = {places_.files.size(), file.open()};
    constexpr int most_kept = 256;
    if (is_dataset && ++datasets_ <= most_kept) file.kept = latest_.second;
    places_.read.add(path);
    std::ranges::copy(latest_.second->linked_files(), std::back_inserter(places_.read.paths));
    files_by_path_.emplace(std::pair(path, rows), places_.files.size());
    places_.files.push_back(std::move(file));
    return latest_;
  }

  /// RELION's particles do not state their micrographs' pixel size, so it may be the header's.
  std::optional<double> size_of(const PickValues::Row& row, std::optional<double> in_header,
                                const std::string& file) {
    if (options_.pixel_size) return options_.pixel_size;
    if (const auto stated = values_.micrograph_pixel_size(row)) return stated;
    if (in_header && *in_header != detail::placeholder_pixel_size) return detail::rounded(*in_header, 6);
    auto other = values_.particle_pixel_size(row);
    if (!other) other = values_.find(movie_pixel_label).positive(row);
    if (other ? other != in_header : !in_header && (values_.has_ctf(row) || angstrom_origins_[0])) {
      throw InvalidArgument(fmt::format(
          "the pixel size of {} is not known; give --micrographs or --micrograph-pixel-size", file));
    }
    if (!in_header && notes.empty())
      notes.push_back(fmt::format("the pixel size of {} is not known, and is taken as 1 angstrom", file));
    return in_header;
  }

  /// Returns each box's group. Groups keep their order, and are split where their values differ.
  std::vector<std::int32_t> write_optics(const ExtractOptions& cutting, std::string& text) const {
    const std::int64_t side = cutting.size.value_or(cutting.box);
    const bool any_top_first = std::ranges::any_of(fields_, &Named::is_top_first);
    std::vector<std::string_view> labels = {"rlnOpticsGroupName", "rlnOpticsGroup", micrograph_pixel_label,
                                            "rlnImagePixelSize",  "rlnImageSize",   "rlnImageDimensionality"};
    for (const PickValues::Source& column : values_.kept_in_optics()) labels.push_back(column.label);
    if (any_top_first) labels.emplace_back(detail::tiff_rows_label);
    std::string same;
    const auto add_same = [&](std::string_view label, const std::string& value) {
      labels.push_back(label);
      same += ' ' + value;
    };
    if (cutting.contrast == Contrast::bright) add_same(detail::contrast_label, "bright");
    // RELION needs these even without a CTF.
    for (const auto& [label, usual] : {std::pair{"rlnVoltage", Ctf().voltage},
                                       {"rlnSphericalAberration", Ctf().spherical_aberration},
                                       {"rlnAmplitudeContrast", Ctf().amplitude_contrast}}) {
      if (!values_.find(label) && !values_.find("rlnDefocusU")) add_same(label, star_cell(usual));
    }

    const PickValues::Source numbers = values_.find("rlnOpticsGroup");
    const PickValues::Source names = values_.find("rlnOpticsGroupName");
    using Group = std::tuple<double, std::string_view, std::string>;
    std::map<Group, std::int32_t> found;
    std::vector<const std::int32_t*> of_boxes;
    for (std::size_t box = 0; box < rows_.size(); ++box) {
      const PickValues::Row row = at(box);
      const std::int32_t field = places_.boxes[box].field;
      const double size = sizes_[field].value_or(detail::placeholder_pixel_size);
      std::string cells =
          fmt::format("{} {} {} 2", star_cell(size),
                      star_cell(size * static_cast<double>(cutting.box) / static_cast<double>(side)), side);
      for (const PickValues::Source& column : values_.kept_in_optics()) cells += ' ' + cell_of(column, row);
      if (any_top_first) cells += fields_[field].is_top_first ? " top" : " bottom";
      of_boxes.push_back(&found[{numbers.number(row).value_or(1), names.text(row), std::move(cells)}]);
    }

    text += detail::star_loop_header(labels);
    std::set<std::string> taken;  // RELION joins groups of one name
    for (std::int32_t count = 0; auto& [group, number] : found) {
      number = ++count;
      std::string name(std::get<1>(group));
      if (name.empty()) name = fmt::format("opticsGroup{}", number);
      while (!taken.insert(name).second) name += fmt::format("_{}", number);
      text += fmt::format("{} {} {}{}\n", detail::star_value(name, files_[0].path), number,
                          std::get<2>(group), same);
    }
    std::vector<std::int32_t> groups(of_boxes.size());
    std::ranges::transform(of_boxes, groups.begin(), [](const std::int32_t* number) { return *number; });
    return groups;
  }

  std::vector<PickFile> files_;
  const GivenMicrographs& given_;
  BoxOptions options_;
  OpenOptions open_;
  BoxPlaces& places_;
  PickValues values_;
  PickValues::Source names_ = values_.find(micrograph_label);
  PickValues::Source orders_ = values_.find(detail::tiff_rows_label);
  using Pair = std::array<PickValues::Source, 2>;
  Pair coordinates_{values_.find(coordinate_x_label), values_.find(coordinate_y_label)};
  Pair origins_{values_.find("rlnOriginX"), values_.find("rlnOriginY")};
  Pair angstrom_origins_{values_.find("rlnOriginXAngst"), values_.find("rlnOriginYAngst")};
  detail::ListedPaths here_{"/"};  ///< finds what holds in the working folder

  std::map<std::pair<std::string_view, std::string_view>, std::optional<std::int32_t>> fields_by_name_;
  std::map<std::pair<std::string, std::optional<TiffRows>>, std::size_t> files_by_path_;
  std::pair<std::size_t, std::shared_ptr<const detail::Reader>> latest_{SIZE_MAX, nullptr};
  int datasets_ = 0;
  std::vector<Named> fields_;
  std::vector<std::optional<double>> sizes_;  ///< the fields' pixel sizes
  std::vector<std::int64_t> rows_;            ///< of the boxes, among the picks
  std::int64_t outside_ = 0;
};

BoxList::BoxList(const Table& picks, std::vector<PickFile> files, const GivenMicrographs& given,
                 const BoxOptions& options, const OpenOptions& open, BoxPlaces& places)
    : state_(std::make_unique<State>(picks, std::move(files), given, options, open, places)) {}

BoxList::~BoxList() = default;

std::optional<double> BoxList::pixel_size() const { return state_->pixel_size(); }
std::optional<Contrast> BoxList::contrast() const { return state_->contrast(); }
const std::vector<std::string>& BoxList::notes() const { return state_->notes; }
const std::vector<std::string>& BoxList::skipped() const { return state_->skipped; }
detail::TextFile BoxList::star(const ExtractOptions& cutting) const { return state_->star(cutting); }

}  // namespace imgcache::jobs
