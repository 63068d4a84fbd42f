#include "boxes/select_picks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "boxes/pick_values.hpp"
#include "io/cut_images.hpp"
#include "io/lists/star_list.hpp"
#include "outputs/pose_output.hpp"
#include "tables/csv.hpp"
#include "tables/image_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

bool is_for_select_picks(const SelectJob& job, const PickText& picks, bool has_box) {
  const detail::TextFile& text = picks.text.value();
  const bool to_csv = pose_format(job.output) == PoseFormat::csv;
  if (picks.is_star) {
    const auto names_images = [](const detail::StarTable& table) {
      return table.column("rlnImageName").has_value();
    };
    return (to_csv && has_box) || std::ranges::none_of(detail::read_star_tables(text), names_images);
  }
  const auto has = [&](std::span<const std::string_view> columns) {
    return detail::CsvReader::has_header(text.text().substr(0, 64_KiB), columns);
  };
  if (has(detail::box_columns)) return to_csv;
  return !has(std::array<std::string_view, 1>{"tx"}) && !has(std::array<std::string_view, 1>{"dx"});
}

std::vector<double> first_numbers_of(const Table& table, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (table.contains(name)) return table[name].numbers();
  }
  return {};
}

std::vector<std::int64_t> chosen_picks(const SelectJob& job, const Table& table, bool is_star,
                                       const ImageRange& range) {
  const auto scores =
      first_numbers_of(table, {"score", "rlnParticleFigureOfMerit", "rlnAutopickFigureOfMerit"});
  const auto classes = first_numbers_of(table, {"reference", "rlnClassNumber"});
  if (job.min_score && scores.empty()) throw FileError(job.poses, "has no scores, which --min-score needs");
  if (!job.classes.empty() && classes.empty())
    throw FileError(job.poses, "has no classes, which --classes needs");
  if (!job.classes.empty() && is_star && !job.from) {
    throw FileError(job.poses,
                    "say how --classes counts: --from 0 for the numbers of imgcache's pictures, or --from 1 "
                    "for RELION's");
  }
  const int offset = job.from.value_or(0) - (table.contains("reference") ? 0 : 1);
  const auto status = table.contains("status") ? std::optional(table["status"]) : std::nullopt;
  const bool is_numbered = status && table.contains("image");  // as poses are, by their boxes
  const std::vector<std::int64_t> numbers =
      is_numbered ? table["image"].integers() : detail::count_up(table.size());
  std::vector<std::int64_t> rows = detail::count_up(table.size());
  std::erase_if(rows, [&](std::int64_t row) {
    const auto has_class = [&](const SelectJob::ClassRange& wanted) {
      const double number = classes[row] + offset;
      return number >= static_cast<double>(wanted.first) && number <= static_cast<double>(wanted.second);
    };
    return numbers[row] < range.first || numbers[row] >= range.last.value_or(INT64_MAX) ||
           (is_numbered && status->text(row) != "ok") ||
           (job.min_score && !(scores[row] >= *job.min_score)) ||
           (!job.classes.empty() && std::ranges::none_of(job.classes, has_class));
  });
  return rows;
}

/// With names that find the micrographs from the output. `from` is null if they hold in the working folder.
void name_micrographs_for(const std::string& output, const detail::ListedPaths* from, const char* label,
                          Table& table) {
  if (!table.contains(label)) return;
  const detail::ListedPaths to(output);
  table.set(label, renamed_cells(table[label], [&](const std::string& name) {
              return detail::micrograph_for_table(
                  from != nullptr ? micrograph_from_here(name, *from, true) : name, to);
            }));
}

/// Of picks from CSV: with an optics table, and with numbers only for the images of stacks.
Table as_relion_has_picks(Table table) {
  bool has_tiff = false;
  table.set(micrograph_label, renamed_cells(table[micrograph_label], [&](const std::string& name) {
              const std::string file(detail::file_in_star_name(name));
              try {
                const FileInfo found = info(file, {.stack = true});
                has_tiff = has_tiff || found.tiff_rows;
                return found.count == 1 && detail::file_in_star_name(file) == file ? file : name;
              } catch (const FileError&) {
                has_tiff = true;  // for all we know
                return name;
              }
            }));
  if (!has_tiff) table.erase(detail::tiff_rows_label);
  std::vector<std::string> optics = table.columns();
  std::erase_if(optics, [](const std::string& label) { return !is_of_microscope(label); });
  return detail::gather_optics(table, optics);
}

}  // namespace

bool select_picks(const SelectJob& job, Run& run) {
  if (!job.particles.empty() || !holds_picks(job.poses)) return false;
  PickText text(job.poses);
  if (!is_for_select_picks(job, text, run.options().boxes.box != 0)) return false;
  const PoseFormat format = pose_format(job.output);
  if (format == PoseFormat::lst || !job.references.empty() || !job.keep_poses)
    throw FileError(job.poses, "is a table of picks, so LST, --references and --no-poses have no use");

  ReadFiles read;
  read.add(job.poses);
  const GivenMicrographs given(run.options().boxes.micrographs, read);
  const bool is_star = text.is_star;
  const bool stays_csv = !is_star && format == PoseFormat::csv;
  try {
    const Table all = stays_csv ? read_table(job.poses) : read_picks(std::move(text), given, true, read);
    if (all.size() == 0) throw FileError(job.poses, "holds no picks");
    Table table = all.select(chosen_picks(job, all, is_star, run.options().images));
    if (format == PoseFormat::csv) {
      if (is_star) {
        table = detail::changed(detail::flatten_optics(table), [](detail::TableState& state) {
          state.format = TableFormat::csv;
          state.blocks.clear();
        });
      }
      const detail::ListedPaths from(job.poses);
      for (const char* label : {"micrograph", micrograph_label})
        name_micrographs_for(job.output, stays_csv ? &from : nullptr, label, table);
    } else if (!is_star) {
      table = as_relion_has_picks(table);
    }
    MicrographOutput output(run.outputs(), job.output, "select");
    run.start();
    output.write(table);
    run.summary().images = table.size();
    run.log().info(fmt::format("selected {} of {} picks", table.size(), all.size()));
  } catch (const InvalidArgument& error) {
    throw FileError(job.poses, error.what());
  }
  return true;
}

}  // namespace imgcache::jobs
