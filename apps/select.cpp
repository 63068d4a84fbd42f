#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <memory>

#include "commands.hpp"
#include "io/csv_text.hpp"
#include "io/image_finder.hpp"
#include "io/pose_table.hpp"
#include "support/pose_output.hpp"

namespace imgcache::app {
namespace {

using detail::Assignment;
using detail::PoseRow;
using detail::PoseTable;

/// Both ends are included.
using ClassRange = std::pair<std::int64_t, std::int64_t>;

struct Options {
  std::string poses;
  std::string output;
  std::string particles;
  std::string references;
  std::vector<ClassRange> classes;
  std::optional<double> min_score;
  bool keeps_poses = true;
};

std::vector<ClassRange> parse_classes(std::string_view text) {
  constexpr std::int64_t most = std::numeric_limits<int>::max();
  std::vector<ClassRange> ranges;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string_view item = detail::trimmed(text.substr(start, end - start));
    const auto dash = item.find('-', 1);
    const std::int64_t first = parse_integer(item.substr(0, dash), 0, most);
    ranges.emplace_back(
        first, dash == std::string_view::npos ? first : parse_integer(item.substr(dash + 1), first, most));
  }
  return ranges;
}

bool is_format(const PoseTable& table, std::string_view format) {
  return table.list() && table.list()->format() == format;
}

template <class Part>
bool has_any(const PoseTable& table, Part Assignment::*part) {
  return std::ranges::any_of(table.rows(),
                             [&](const PoseRow& row) { return (row.assignment.*part).has_value(); });
}

void check_table(const Options& options, const PoseTable& table) {
  const auto require = [&](bool met, const std::string& cause) {
    if (!met) throw FileError(options.poses, cause);
  };
  const PoseFormat format = pose_format(options.output);
  require(options.classes.empty() || has_any(table, &Assignment::reference),
          "has no classes, which --classes needs");
  const bool asks_for_zero = std::ranges::count(options.classes, 0, &ClassRange::first) > 0;
  require(!asks_for_zero || !is_format(table, "star"),
          "numbers its classes from 1, as STAR does, so add 1 to the numbers of pictures and reports");
  require(!options.min_score || has_any(table, &Assignment::score), "has no scores, which --min-score needs");
  require(format != PoseFormat::csv || !table.list() || has_any(table, &Assignment::pose),
          "has no poses to write as CSV");
  require(format == PoseFormat::csv || !table.files().empty() || !options.particles.empty(),
          "has the images' numbers but not their file, which STAR and LST need; give --particles STACK");
  require(options.references.empty() || !is_format(table, "star"),
          "has its class numbers already, so --references has no use");
}

bool is_chosen(const Options& options, const PoseTable& table, const Assignment& assignment) {
  if (options.min_score && !(assignment.score >= options.min_score)) return false;
  if (options.classes.empty()) return true;
  // As the table itself numbers them.
  const std::int64_t number = assignment.reference.value_or(-1) + (is_format(table, "star") ? 1 : 0);
  return std::ranges::any_of(options.classes, [&](const ClassRange& range) {
    return number >= range.first && number <= range.second;
  });
}

detail::ListContent content_for(const Options& options, const PoseTable& table,
                                const std::optional<detail::OpenFile>& particles) {
  detail::ListContent content =
      particles ? list_content(*particles) : detail::ListContent{.path = options.poses, .list = table.list()};
  const PoseFormat format = pose_format(options.output);
  const bool copies_rows =
      options.particles.empty() && is_format(table, format == PoseFormat::star ? "star" : "lst");
  const bool writes = options.keeps_poses && !copies_rows;
  content.poses = writes && has_any(table, &Assignment::pose);
  content.classes = writes && has_any(table, &Assignment::reference);
  content.scores = writes && has_any(table, &Assignment::score);
  std::error_code ignored;
  if (!options.keeps_poses && std::filesystem::equivalent(content.path, options.poses, ignored))
    content.old = detail::OldAssignments::dropped;
  return content;
}

/// The files that a CSV table names, as one stack.
detail::OpenFile open_named_files(const PoseTable& table, Run& run) {
  const detail::ListedPaths paths(table.path());
  std::vector<std::string> found;
  for (const std::string_view name : table.files())
    found.push_back(paths.find(name).value_or(std::string(name)));
  if (const auto note = paths.note_hidden(table.files())) run.note(table.path(), *note);
  return run.open_file(found);
}

using Chosen = std::vector<std::pair<std::int64_t, const PoseRow*>>;

/// CSV from CSV that names its rows' files, which need not be at hand.
void copy_named_rows(const PoseTable& table, const Chosen& chosen, detail::OutputFile& file, Run& run) {
  run.start();
  file.append(fmt::format("image,{},file,index\n", assignment_columns));
  for (const auto& [position, row] : chosen) {
    file.append(fmt::format("{},{},{},{}\n", row->image, assignment_cells(row->assignment),
                            detail::csv_path_cell(std::string(table.files()[row->file])), row->index));
    run.advance(0);
  }
}

void write_rows(const Chosen& chosen, PoseOutput output, Run& run) {
  run.start();
  for (const auto& [position, row] : chosen) {
    output.add(position, row->assignment);
    run.advance(0);
  }
  output.finish();
}

void run_select(const Options& options, Run& run) {
  const PoseFormat format = pose_format(options.output);
  if (format == PoseFormat::csv && !options.keeps_poses)
    throw UsageError("--no-poses needs STAR or LST output");
  if (format != PoseFormat::star && !options.references.empty())
    throw UsageError("--references needs STAR output");

  std::optional<detail::OpenFile> particles;
  if (!options.particles.empty()) particles = run.open_file(options.particles);
  const PoseTable table(options.poses, particles ? particles->reader().info().pixel_size : std::nullopt);
  check_table(options, table);
  for (const std::string& remark : table.notes()) run.note(options.poses, remark);
  if (!options.classes.empty() && is_format(table, "star"))
    run.note(options.poses,
             "--classes goes by its rlnClassNumber, from 1; pictures and reports count from 0");
  if (!table.other_columns().empty()) {
    run.note(options.poses,
             fmt::format("{} of its columns, from {}, are not written", table.other_columns().size(),
                         detail::excerpt(table.other_columns()[0])));
  }
  if (format == PoseFormat::csv && table.list() && !particles) {
    run.note(options.output, fmt::format("its image numbers count the rows of {}, so use it with that file; "
                                         "--particles STACK gives the numbers in the original",
                                         options.poses));
  }
  const bool names_own_files = !particles && !table.list() && !table.files().empty();
  if (names_own_files && format != PoseFormat::csv) particles = open_named_files(table, run);
  const auto [positions, note] =
      particles ? table.find_in(particles->reader(), particles->path()) : PoseTable::Places();
  if (note) run.note(options.poses, *note);
  // The CTFs of a list's images are in their own headers.
  if (!particles && format == PoseFormat::star && is_format(table, "lst"))
    particles = run.open_file(options.poses);

  detail::ListContent content = content_for(options, table, particles);
  std::optional<detail::OpenFile> references;
  if (!options.references.empty()) {
    references = run.open_file(options.references);
    content.references = references->reader().list();
  }

  Chosen chosen;
  const Range& images = run.options().images;
  for (std::size_t i = 0; i < table.rows().size(); ++i) {
    const PoseRow& row = table.rows()[i];
    const std::int64_t position = positions.empty() ? row.image : positions[i].value_or(-1);
    if (position < 0 || (particles && particles->reader().unreadable(position))) continue;
    const std::int64_t number =
        particles && !names_own_files ? particles->reader().index(position) : row.image;
    if (row.failed || number < images.first || (images.last && number >= *images.last)) continue;
    if (!is_chosen(options, table, row.assignment)) continue;
    if (format == PoseFormat::star && content.poses && row.assignment.pose.value_or(Pose()).mirror) {
      table.fail(row,
                 "the pose is mirrored, which STAR cannot hold; give --no-poses, write LST, or align with "
                 "--no-mirror");
    }
    if (const auto reference = row.assignment.reference;
        references && reference && !detail::position_of_number(references->reader(), *reference)) {
      table.fail(row, fmt::format("{} has no image {}", options.references, *reference));
    }
    chosen.emplace_back(position, &row);
  }

  if (names_own_files && format == PoseFormat::csv) {
    copy_named_rows(table, chosen, run.outputs().poses(options.output), run);
  } else {
    write_rows(chosen, PoseOutput(run, options.output, content), run);
  }
  inform(fmt::format("selected {} of {}", chosen.size(), count_images(std::ssize(table.rows()))));
}

}  // namespace

Command select_command() {
  auto options = std::make_shared<Options>();
  constexpr double any = std::numeric_limits<double>::infinity();
  return {
      .name = "select",
      .summary = "Write the particles of chosen classes or scores as STAR, LST or CSV",
      .example = "poses.star --classes 1,4,7-9 --min-score 0.1 -o good.star",
      .flags = {argument("POSES", "A CSV, STAR or LST file", options->poses),
                output_flag("OUT", "Write the chosen rows: .star, .lst or .csv", options->output),
                {"--classes", "LIST",
                 "Such as 1,4,7-9, as POSES numbers them: STAR from 1, CSV and LST from 0",
                 [options](const std::string& text) { options->classes = parse_classes(text); }},
                {"--min-score", "X", "The lowest score to keep", set_number(options->min_score, -any, any)},
                {"--particles", "STACK",
                 "The images that POSES is about; STAR and LST need it if a CSV names no files",
                 set_path(options->particles)},
                {"--references", "FILE.star",
                 "The references that POSES is about, for their class numbers, rot and tilt",
                 set_path(options->references)},
                toggle("--no-poses",
                       "Only name the particles, without the classes, poses and scores of POSES",
                       options->keeps_poses, false)},
      .action = [options](Run& run) { run_select(*options, run); },
      .traits = {.reads = true},
      .unlisted = {"--volume"}};
}

}  // namespace imgcache::app
