#include "picks/picks_table.hpp"

#include <fmt/format.h>

#include <imgcache/core/interruption.hpp>

#include "core/angles.hpp"
#include "core/numbers.hpp"
#include "io/lists/star_list.hpp"
#include "tables/image_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

std::string pick_cell(double value, int digits = pick_digits) {
  return fmt::format("{:.{}f}", detail::rounded(value, digits), digits);
}
std::string turn_cell(double degrees) {
  return pick_cell(detail::wrap_degrees(detail::rounded(degrees, pick_digits)));
}
/// RELION's angles run from -180 to 180.
std::string relion_turn_cell(double degrees) { return pick_cell(std::remainder(degrees, 360)); }

/// One of RELION's columns about an image's optics.
struct OpticsColumn {
  std::string label;
  bool is_of_group;
  std::function<std::optional<double>(const ImagePicks&)> value;
};

std::vector<OpticsColumn> all_optics_columns() {
  const auto of_ctf = [](double Ctf::*field) {
    return [field](const ImagePicks& image) {
      return image.ctf ? std::optional(detail::rounded(*image.ctf.*field, 6)) : std::nullopt;
    };
  };
  const auto marks = [](CtfCorrection correction) {
    return [correction](const ImagePicks& image) {
      return image.ctf && image.ctf->correction == correction ? std::optional(1.0) : std::nullopt;
    };
  };
  const auto pixel_size = [](const ImagePicks& image) {
    return image.pixel_size ? std::optional(detail::rounded(*image.pixel_size, 6)) : std::nullopt;
  };
  return {{micrograph_pixel_label, true, pixel_size},
          {"rlnDefocusU", false, of_ctf(&Ctf::defocus_u)},
          {"rlnDefocusV", false, of_ctf(&Ctf::defocus_v)},
          {"rlnDefocusAngle", false, of_ctf(&Ctf::defocus_angle)},
          {"rlnPhaseShift", false, of_ctf(&Ctf::phase_shift)},
          {"rlnVoltage", true, of_ctf(&Ctf::voltage)},
          {"rlnSphericalAberration", true, of_ctf(&Ctf::spherical_aberration)},
          {"rlnAmplitudeContrast", true, of_ctf(&Ctf::amplitude_contrast)},
          {"rlnCtfDataArePhaseFlipped", true, marks(CtfCorrection::phase_flipped)},
          {"rlnCtfDataAreCtfPremultiplied", true, marks(CtfCorrection::premultiplied)},
          {"rlnCtfDataAreCtfCorrected", true, marks(CtfCorrection::corrected)}};
}

bool is_defocus(std::string_view label) { return label == "rlnDefocusU" || label == "rlnDefocusV"; }

/// The same object in an image whose rows are in the other order. That is its view from the other side.
Pick with_rows_reversed(Pick pick, std::int64_t height) {
  pick.y = static_cast<double>(height - 1) - pick.y;
  pick.alpha = -pick.alpha;
  if (auto& view = pick.orientation) view = Orientation{view->rot + 180, 180 - view->tilt, -view->psi};
  return pick;
}

class PicksTable {
 public:
  PicksTable(const PickedImages& picked, detail::TextOutput& output)
      : picked_(picked),
        output_(output),
        has_map_(picked.templates != nullptr && picked.templates->info().shape.nz > 1) {
    for (std::int64_t i = 0; i < std::ssize(picked.results); ++i) {
      if (!picked.results[i]) continue;
      numbers_.push_back(picked.first + i);
      ImagePicks& image = images_.emplace_back(image_at(std::ssize(numbers_) - 1));
      image.picks = std::vector<Pick>();
      image.lower_scores = std::vector<double>();
    }
    std::erase_if(optics_, [&](const OpticsColumn& column) {
      return std::ranges::none_of(images_,
                                  [&](const auto& image) { return column.value(image).has_value(); });
    });
  }

  void write_csv() const {
    std::string columns = "x,y,reference,alpha,score";
    if (has_map_) columns += ",rot,tilt,psi,peak,defocus";
    for (const OpticsColumn& column : optics_) columns += ',' + column.label;
    const detail::ListedPaths paths(output_.path());
    std::vector<detail::NamedFile> files;
    // With no checksum, as picks still hold for a micrograph that was summed again.
    for (std::size_t i = 0; i < numbers_.size(); ++i)
      files.push_back({paths.table_name(picked_.list.items()[numbers_[i]].file), images_[i].tiff_rows});
    detail::ImageTable table(output_, columns, files);
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const ImagePicks image = image_at(i);
      for (const Pick& pick : image.picks) table.add(numbers_[i], csv_cells(image, pick), i, image.index);
    }
    table.finish();
  }

  void write_star() const {
    const Table micrographs = star_micrographs();
    output_.append(home_remark(micrographs, output_.path()));
    detail::write_table_text(star_head(micrographs), output_, "");
    const std::vector<std::int64_t> classes = class_numbers();
    const auto& columns = detail::state_of(micrographs).columns;
    for (std::int64_t i = 0; i < micrographs.size(); ++i) {
      const ImagePicks image = image_at(i);
      std::vector<std::string> cells;
      for (const auto& [label, column] : columns)
        cells.push_back(detail::star_value(column.text(i), output_.path()));
      for (const Pick& pick : image.picks) {
        for (std::size_t c = 0; has_map_ && image.ctf && c < cells.size(); ++c) {
          if (is_defocus(columns[c].first))
            cells[c] = optics_cell(columns[c].second.number(i) + pick.defocus);
        }
        const Pick stated = image.tiff_rows == TiffRows::top ? with_rows_reversed(pick, image.height) : pick;
        output_.append(fmt::format("{} {}\n", star_cells(stated, classes), fmt::join(cells, " ")));
      }
    }
  }

 private:
  static std::string optics_cell(double value) { return fmt::format("{}", detail::rounded(value, 6)); }

  ImagePicks image_at(std::size_t i) const {
    Interruption::check();
    return ImagePicks::from(picked_.results[numbers_[i] - picked_.first].value());
  }

  std::int64_t template_position(const Pick& pick) const {
    return std::min(pick.reference, picked_.templates->info().count - 1);
  }

  detail::ImageTable::Cells csv_cells(const ImagePicks& image, const Pick& pick) const {
    const std::int64_t reference =
        picked_.templates != nullptr ? picked_.templates->index(template_position(pick)) : 0;
    detail::ImageTable::Cells cells = {pick_cell(pick.x), pick_cell(pick.y), std::to_string(reference),
                                       turn_cell(pick.alpha), pick_cell(pick.score, pick_score_digits)};
    if (const Orientation view = pick.orientation.value_or(Orientation()); has_map_) {
      cells.insert(cells.end(), {relion_turn_cell(view.rot), pick_cell(view.tilt), relion_turn_cell(view.psi),
                                 pick_cell(pick.peak, pick_score_digits), pick_cell(pick.defocus, 1)});
    }
    for (const OpticsColumn& column : optics_) {
      const std::optional<double> value = column.value(image);
      cells.push_back(value ? optics_cell(*value + (is_defocus(column.label) ? pick.defocus : 0)) : "");
    }
    return cells;
  }

  /// A row for each image, with what its picks inherit. RELION has 0 for what an image lacks.
  Table star_micrographs() const {
    MicrographTable table = picked_.list.table();
    table.rows = table.rows.select(numbers_);
    constexpr auto inherited = std::to_array<std::string_view>(
        {micrograph_label, "rlnOpticsGroup", "rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast",
         "rlnCtfFigureOfMerit", "rlnCtfMaxResolution", "rlnCtfBfactor", "rlnCtfScalefactor", "rlnBeamTiltX",
         "rlnBeamTiltY"});
    for (const std::string& label : table.rows.columns()) {
      const auto is_it = [&](std::string_view other) { return detail::equal_ignoring_case(label, other); };
      if (std::ranges::none_of(inherited, is_it) && std::ranges::none_of(table.optics_labels, is_it))
        table.rows.erase(label);
    }
    for (const OpticsColumn& column : optics_) {
      std::vector<double> values;
      for (const ImagePicks& image : images_) values.push_back(column.value(image).value_or(0));
      table.rows.set(column.label, values);
    }
    // Those of RELION 3.0, and of micrographs that have no CTF yet, too.
    for (const OpticsColumn& column : all_optics_columns()) {
      if (column.is_of_group && table.rows.contains(column.label))
        table.set_optics(column.label, table.rows[column.label]);
    }
    // There are no boxes yet, but relion_preprocess needs the column, which it replaces.
    table.set_optics("rlnImageSize", detail::repeat_cell("0", table.rows.size()));
    return table.grouped();
  }

  /// The optics, and the particles' labels.
  Table star_head(const Table& micrographs) const {
    std::vector<std::string> labels = {"rlnCoordinateX", "rlnCoordinateY", "rlnAutopickFigureOfMerit",
                                       "rlnClassNumber", "rlnAnglePsi"};
    if (has_map_) labels.insert(labels.end(), {"rlnAngleRot", "rlnAngleTilt", "imgcachePeak"});
    return detail::changed(micrographs.select({}), [&](detail::TableState& state) {
      state.block_name = "particles";
      for (auto place = state.columns.begin(); const std::string& label : labels)
        place = state.columns.emplace(place, label, detail::repeat_cell("", 0)) + 1;
    });
  }

  /// None unless the templates are a STAR file.
  std::vector<std::int64_t> class_numbers() const {
    if (picked_.templates == nullptr) return {};
    const auto* star = dynamic_cast<const detail::StarList*>(picked_.templates->list().get());
    return star != nullptr ? star->class_numbers() : std::vector<std::int64_t>();
  }

  std::string star_cells(const Pick& pick, const std::vector<std::int64_t>& classes) const {
    const std::int64_t class_number = picked_.templates == nullptr ? 0
                                      : classes.empty()
                                          ? picked_.templates->index(template_position(pick)) + 1
                                          : classes[template_position(pick)];
    const Orientation view = pick.orientation.value_or(Orientation{.psi = -pick.alpha});
    std::string cells =
        fmt::format("{} {} {} {} {}", pick_cell(pick.x), pick_cell(pick.y),
                    pick_cell(pick.score, pick_score_digits), class_number, relion_turn_cell(view.psi));
    if (!has_map_) return cells;
    return fmt::format("{} {} {} {}", cells, relion_turn_cell(view.rot), pick_cell(view.tilt),
                       pick_cell(pick.peak, pick_score_digits));
  }

  const PickedImages& picked_;
  detail::TextOutput& output_;
  bool has_map_;
  std::vector<std::int64_t> numbers_;  ///< of the images that have a result
  std::vector<ImagePicks> images_;     ///< the same, without their picks
  std::vector<OpticsColumn> optics_ = all_optics_columns();
};

bool is_star_output(const std::string& path) { return detail::table_extension(path) == ".star"; }

}  // namespace

void check_picks_table(const std::string& path, std::span<const MicrographTask> tasks,
                       const OpenOptions& open) {
  detail::refuse_other_table_formats(path);
  if (!is_star_output(path)) return;
  if (!open.axes.empty())
    throw FileError(path, "STAR cannot hold --axes, so it would name other pixels; write CSV instead");
  for (const MicrographTask& task : tasks) detail::star_value(task.source.name(), path);
}

void write_picks_table(const PickedImages& picked, detail::TextOutput& output) {
  const PicksTable table(picked, output);
  is_star_output(output.path()) ? table.write_star() : table.write_csv();
}

}  // namespace imgcache::jobs
