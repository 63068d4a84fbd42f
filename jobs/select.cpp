#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/jobs/particles.hpp>
#include <set>
#include <tuple>

#include "boxes/select_picks.hpp"
#include "io/lists/star_list.hpp"
#include "outputs/pose_output.hpp"
#include "run/launch.hpp"
#include "tables/row_positions.hpp"

namespace imgcache {
namespace jobs {
namespace {

using detail::Assignment;
using detail::PoseRow;
using detail::PoseTable;

using ClassRange = SelectJob::ClassRange;

bool is_format(const PoseTable& table, std::string_view format) {
  return table.list() && table.list()->format() == format;
}

template <class Part>
bool has_any(const PoseTable& table, Part Assignment::*part) {
  return std::ranges::any_of(table.rows(),
                             [&](const PoseRow& row) { return (row.assignment.*part).has_value(); });
}

/// A row's class, counted as --from says.
std::optional<std::int64_t> class_of(const SelectJob& job, const PoseTable& table, const PoseRow& row) {
  if (!row.assignment.reference) return std::nullopt;
  const auto* star = dynamic_cast<const detail::StarList*>(table.list().get());
  if (star == nullptr || job.from != 1) return *row.assignment.reference + job.from.value_or(0);
  return static_cast<std::int64_t>(star->numbers(row.image)[detail::StarField::class_number].value());
}

bool is_in_classes(const SelectJob& job, const PoseTable& table, const PoseRow& row) {
  const auto number = class_of(job, table, row);
  return std::ranges::any_of(
      job.classes, [&](const ClassRange& range) { return number >= range.first && number <= range.second; });
}

void check_classes(const SelectJob& job, const PoseTable& table) {
  if (job.classes.empty()) return;
  if (!has_any(table, &Assignment::reference))
    throw FileError(job.poses, "has no classes, which --classes needs");
  if (is_format(table, "star") && !job.from) {
    throw FileError(job.poses,
                    "say how --classes counts: --from 0 for the numbers of imgcache's pictures, or --from 1 "
                    "for RELION's");
  }
  std::set<std::int64_t> present;
  for (const PoseRow& row : table.rows()) {
    if (is_in_classes(job, table, row)) return;
    if (const auto number = class_of(job, table, row)) present.insert(*number);
  }
  throw FileError(job.poses,
                  fmt::format("has none of those classes; counted from {}, its own run from {} to {}",
                              job.from.value_or(0), *present.begin(), *present.rbegin()));
}

void check_select_usage(const SelectJob& job) {
  const PoseFormat format = pose_format(job.output);
  if (format == PoseFormat::csv && !job.keep_poses) throw UsageError("--no-poses needs STAR or LST output");
  if (format == PoseFormat::csv && !job.references.empty())
    throw UsageError("--references needs STAR or LST output");
  if (job.by_position && job.particles.empty()) throw UsageError("--by-position needs --particles");
  if (job.from && job.from != 0 && job.from != 1) throw UsageError("--from must be 0 or 1");
  if (job.from == 1 && std::ranges::count(job.classes, 0, &ClassRange::first) > 0)
    throw UsageError("there is no class 0 with --from 1");
}

void check_table(const SelectJob& job, const PoseTable& table) {
  const auto require = [&](bool met, const std::string& cause) {
    if (!met) throw FileError(job.poses, cause);
  };
  const PoseFormat format = pose_format(job.output);
  check_classes(job, table);
  require(!job.min_score || has_any(table, &Assignment::score), "has no scores, which --min-score needs");
  require(format != PoseFormat::csv || !table.list() || has_any(table, &Assignment::pose),
          "has no poses to write as CSV");
  require(format == PoseFormat::csv || !table.files().empty() || !job.particles.empty(),
          "has the images' numbers but not their file, which STAR and LST need; give --particles STACK");
  require(job.references.empty() || !is_format(table, "star"),
          "has its class numbers already, so --references has no use");
}

bool is_chosen(const SelectJob& job, const PoseTable& table, const PoseRow& row) {
  if (row.failed || (job.min_score && !(row.assignment.score >= job.min_score))) return false;
  return job.classes.empty() || is_in_classes(job, table, row);
}

detail::ListContent content_for(const SelectJob& job, const PoseTable& table,
                                const std::optional<detail::OpenFile>& particles) {
  detail::ListContent content =
      particles ? list_content(*particles) : detail::ListContent{.path = job.poses, .list = table.list()};
  const PoseFormat format = pose_format(job.output);
  const bool copies_rows =
      job.particles.empty() && is_format(table, format == PoseFormat::star ? "star" : "lst");
  const bool writes = job.keep_poses && !copies_rows;
  content.poses = writes && has_any(table, &Assignment::pose);
  content.classes = writes && has_any(table, &Assignment::reference);
  content.scores = writes && has_any(table, &Assignment::score);
  content.probabilities = writes && has_any(table, &Assignment::probability);
  std::error_code ignored;
  if (!job.keep_poses && std::filesystem::equivalent(content.path, job.poses, ignored))
    content.old = detail::OldAssignments::dropped;
  return content;
}

/// The files that a CSV table names, as one stack.
detail::OpenFile open_named_files(const PoseTable& table, Run& run) {
  const detail::ListedPaths paths(table.path());
  std::vector<std::string> found;
  for (const detail::NamedFile& file : table.files()) {
    if (paths.find_all(file.name).empty() && !run.options().open.skip_bad) {
      table.fail(
          *std::ranges::find(table.rows(), &file - table.files().data(), &PoseRow::file),
          fmt::format("cannot find {} from this table's folder; give --particles STACK, or let select move "
                      "a table here from where it was written",
                      detail::excerpt(file.name)));
    }
    const auto opened = find_file(file, paths, run.options().open);
    // What is wrong with any other is told when it is opened, or when its rows are looked for.
    const std::string path = opened ? opened->path : paths.find(file.name).value_or(file.name);
    if (std::ranges::count(found, path) == 0) found.push_back(path);
  }
  return run.open_file(found);
}

/// A list's images have their own pixel sizes and CTFs, which another format needs. Only STAR from LST cannot
/// do without them.
std::optional<detail::OpenFile> open_listed_images(const PoseTable& table, PoseFormat format, Run& run) {
  if (is_format(table, format == PoseFormat::star ? "star" : "lst") && format != PoseFormat::csv)
    return std::nullopt;
  try {
    return run.open_file(table.path());
  } catch (const FileError&) {
    if (format == PoseFormat::star) throw;
    return std::nullopt;
  }
}

/// A position, a row of the table, and its assignment there.
using Chosen = std::vector<std::tuple<std::int64_t, const PoseRow*, Assignment>>;

/// The columns of these axes are written anew.
void note_other_columns(const PoseTable& table, PoseFormat format, const std::vector<Axis>& axes, Run& run) {
  std::vector<std::string_view> lost = table.other_columns();
  if (format == PoseFormat::lst && has_any(table, &Assignment::probability))
    lost.push_back(probability_column);
  for (const Axis& axis : axes) std::erase(lost, std::string_view(&axis.name, axes.size() > 1 ? 1 : 0));
  if (lost.empty()) return;
  run.note(table.path(),
           fmt::format("{} of its columns, from {}, are not written", lost.size(), detail::excerpt(lost[0])));
}

/// CSV with no stack at hand: its rows name the table's own files, or else the rows of its list.
void copy_rows(const PoseTable& table, const Chosen& chosen, const std::string& path, Run& run) {
  const detail::ListedPaths from(table.path());
  const detail::ListedPaths to(path);
  std::vector files =
      table.list() ? std::vector{detail::NamedFile{to.table_name(table.path())}} : table.files();
  std::vector<Axis> axes;
  for (detail::NamedFile& file : files) {
    const auto found = table.list() ? std::nullopt : find_file(file, from, run.options().open);
    if (found && !detail::is_same_file(to.find_from_list(file.name), found->path))
      file.name = to.table_name(found->path);
    if (found && files.size() == 1) axes = found->reader->info().axes;
    if (found && found->reader->info().tiff_rows && !file.tiff_rows)
      file.tiff_rows = run.options().open.tiff_rows;
  }
  if (files.empty() &&
      std::ranges::any_of(table.rows(), [](const PoseRow& row) { return row.tiff_rows.has_value(); }))
    throw FileError(table.path(), "is about a TIFF file that it does not name; give --particles STACK");
  note_other_columns(table, PoseFormat::csv, axes, run);
  const bool probabilities = has_any(table, &Assignment::probability);
  detail::ImageTable output(run.outputs().poses(path), assignment_columns, files, axes, {},
                            probabilities ? probability_column : "");
  run.start();
  for (const auto& [position, row, assignment] : chosen) {
    output.add(row->image, assignment_cells(assignment, probabilities), table.list() ? 0 : row->file,
               table.list() ? row->image : row->index);
    run.check();
  }
  output.finish();
}

void write_rows(const Chosen& chosen, PoseOutput output, Run& run) {
  run.start();
  for (const auto& [position, row, assignment] : chosen) {
    output.add(position, assignment);
    run.check();
  }
  output.finish();
}

void run_select(const SelectJob& job, Run& run) {
  require_input_names({job.poses});
  check_select_usage(job);
  run.provenance().inputs.push_back(job.poses);
  if (select_picks(job, run)) return;
  const PoseFormat format = pose_format(job.output);
  std::optional<detail::OpenFile> particles;
  if (!job.particles.empty()) particles = run.open_file(job.particles);
  const PoseTable table(job.poses, particles ? particles->reader().info().pixel_size : std::nullopt);
  check_table(job, table);
  for (const std::string& remark : table.notes()) run.note(job.poses, remark);
  if (!particles && !table.list() && format != PoseFormat::csv) particles = open_named_files(table, run);
  std::optional<detail::RowPositions> found;
  if (particles)
    found = find_rows(table, particles->reader(), particles->path(), run.options().open, job.by_position);
  if (found && found->note) run.note(job.poses, *found->note);
  if (!particles && table.list()) particles = open_listed_images(table, format, run);

  detail::ListContent content = content_for(job, table, particles);
  std::optional<detail::OpenFile> references;
  if (!job.references.empty()) {
    references = run.open_reference_file(job.references);
    content.references = &references->reader();
  }

  Chosen chosen;
  const ImageRange& images = run.options().images;
  for (std::size_t i = 0; i < table.rows().size(); ++i) {
    const PoseRow& row = table.rows()[i];
    const std::int64_t position = found ? found->places[i].position.value_or(-1) : row.image;
    if (position < 0 || (particles && particles->reader().unreadable(position))) continue;
    const std::int64_t number = job.particles.empty() ? row.image : particles->reader().index(position);
    if (number < images.first || (images.last && number >= *images.last) || !is_chosen(job, table, row))
      continue;
    if (format == PoseFormat::star && content.poses && row.assignment.pose.value_or(Pose()).mirror &&
        !row.assignment.view) {
      table.fail(row,
                 "the pose is mirrored, which STAR cannot hold; give --no-poses, write LST, or align with "
                 "--no-mirror");
    }
    if (const auto reference = row.assignment.reference;
        references && reference && !detail::position_of_number(references->reader(), *reference)) {
      table.fail(row, fmt::format("{} has no image {}", job.references, *reference));
    }
    chosen.emplace_back(position, &row, found ? found->assignment(table, i) : row.assignment);
  }

  if (format != PoseFormat::csv || particles)
    note_other_columns(table, format,
                       format == PoseFormat::csv ? particles->reader().info().axes : std::vector<Axis>(),
                       run);
  if (format == PoseFormat::csv && !particles) {
    copy_rows(table, chosen, job.output, run);
  } else {
    write_rows(chosen, PoseOutput(run, job.output, content), run);
  }
  run.summary().images = std::ssize(chosen);
  run.log().info(fmt::format("selected {} of {}", chosen.size(), count_images(std::ssize(table.rows()))));
}

}  // namespace
}  // namespace jobs

JobSummary run(const SelectJob& job, const RunOptions& options) {
  return jobs::launch({.name = "select"}, options, std::bind_front(jobs::run_select, job));
}

}  // namespace imgcache
