#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <imgcache/jobs/project.hpp>
#include <imgcache/processors/shift.hpp>

#include "batch/file_job.hpp"
#include "core/header_keys.hpp"
#include "io/file/file_name.hpp"
#include "io/file/input_file.hpp"
#include "outputs/pose_output.hpp"
#include "tables/star_columns.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// The job, with its map as launch_on_files() takes an input.
struct ProjectTask : ProjectJob {
  std::vector<std::string> maps;
};

struct ProjectedViews {
  std::vector<Orientation> orientations;
  std::vector<Shift> shifts{};  ///< the negated origins, in the map's pixels; none if all are 0
};

/// The stack of a STAR file, or the STAR file of a stack.
std::vector<std::string> beside_projections(const ProjectTask& job) {
  const auto [file, dataset] = detail::split_file_name(job.output);
  std::string name = dataset;
  std::ranges::replace(name, '/', '_');
  return {std::filesystem::path(file).replace_extension().string() + name +
          (pose_format(job.output) == PoseFormat::star ? ".mrcs" : ".star")};
}

/// The first of these columns that the table has, or else zeros.
std::vector<double> finite_column(const Table& table, const std::string& path,
                                  std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (!table.contains(name)) continue;
    std::vector<double> values = table[name].numbers();
    const auto bad = std::ranges::find_if(values, [](double value) { return !(std::abs(value) < 1e9); });
    if (bad == values.end()) return values;
    throw FileError(path, fmt::format("row {} has no usable {}", bad - values.begin() + 1, name));
  }
  return std::vector<double>(table.size());
}

std::vector<Shift> shifts_in(const Table& table, const std::string& path, std::optional<double> map_size) {
  const bool in_angstroms = table.contains("rlnOriginXAngst") || table.contains("rlnOriginYAngst");
  const auto x = finite_column(table, path, {in_angstroms ? "rlnOriginXAngst" : "rlnOriginX"});
  const auto y = finite_column(table, path, {in_angstroms ? "rlnOriginYAngst" : "rlnOriginY"});
  if (std::ranges::count(x, 0) + std::ranges::count(y, 0) == 2 * table.size()) return {};

  const auto sizes = finite_column(table, path, {"rlnImagePixelSize"});
  const auto is_known = [](double size) { return size > 0 && size != detail::placeholder_pixel_size; };
  std::vector<Shift> shifts;
  for (std::size_t row = 0; row < sizes.size(); ++row) {
    const double size = map_size.value_or(sizes[row]);
    if (in_angstroms && size <= 0)
      throw FileError(path, "has origins in angstroms, but the map has no pixel size; give --pixel-size");
    const double scale = in_angstroms                             ? 1 / size
                         : is_known(size) && is_known(sizes[row]) ? sizes[row] / size
                                                                  : 1;
    shifts.push_back({-x[row] * scale, -y[row] * scale});
  }
  return shifts;
}

ProjectedViews read_views(const std::string& path, std::optional<double> map_size) {
  try {
    const Table table = detail::flatten_optics(read_table(path));
    if (!table.contains("rlnAngleRot") && !table.contains("rlnAngleTilt") && !table.contains("tilt"))
      throw FileError(
          path, "has no directions: it needs the columns rlnAngleRot and rlnAngleTilt, or rot and tilt");
    if (table.size() == 0) throw FileError(path, "has no rows");
    const auto rot = finite_column(table, path, {"rlnAngleRot", "rot"});
    const auto tilt = finite_column(table, path, {"rlnAngleTilt", "tilt"});
    const auto psi = finite_column(table, path, {"rlnAnglePsi", "psi"});
    ProjectedViews views{{}, shifts_in(table, path, map_size)};
    for (std::size_t row = 0; row < rot.size(); ++row)
      views.orientations.push_back({rot[row], tilt[row], psi[row]});
    return views;
  } catch (const InvalidArgument& error) {
    const std::string cause = error.what();
    throw FileError(path, cause.starts_with(path + ": ") ? cause.substr(path.size() + 2) : cause);
  }
}

void write_views(detail::TextOutput& file, const std::string& stack, const ProjectedViews& views,
                 std::int64_t box, double pixel_size) {
  using detail::star_cell;
  const Ctf scope;  // RELION needs a microscope even without a CTF
  file.append(detail::star_remarks(detail::home_remark_for(detail::ListedPaths(file.path()), {stack}, true)));
  file.append("# version 30001\n\ndata_optics\n\n" +
              detail::star_loop_header({"rlnOpticsGroupName", "rlnOpticsGroup", "rlnImagePixelSize",
                                        "rlnImageSize", "rlnImageDimensionality", "rlnVoltage",
                                        "rlnSphericalAberration", "rlnAmplitudeContrast"}));
  file.append(fmt::format("opticsGroup1 1 {} {} 2 {} {} {}\n", star_cell(pixel_size), box,
                          star_cell(scope.voltage), star_cell(scope.spherical_aberration),
                          star_cell(scope.amplitude_contrast)));
  file.append("\n# version 30001\n\ndata_particles\n\n" +
              detail::star_loop_header({"rlnImageName", "rlnOpticsGroup", "rlnAngleRot", "rlnAngleTilt",
                                        "rlnAnglePsi", "rlnOriginXAngst", "rlnOriginYAngst"}));
  for (std::int64_t row = 0; const auto& [rot, tilt, psi] : views.orientations) {
    const Shift by = views.shifts.empty() ? Shift() : views.shifts[row];
    file.append(fmt::format("{} 1 {} {} {} {} {}\n", detail::star_image_name(stack, row++), star_cell(rot),
                            star_cell(tilt), star_cell(psi), star_cell(0 - by.dx * pixel_size),
                            star_cell(0 - by.dy * pixel_size)));
  }
}

Image only_map(const Input& input, std::optional<double> pixel_size) {
  if (input.images.shape().nz == 1)
    throw FileError(input.path,
                    "holds 2D images, but a 3D map is needed (--volume takes them as its sections)");
  if (input.images.size() > 1)
    throw FileError(input.path, fmt::format("holds {} maps; choose one with --images", input.images.size()));
  return input.images.with_headers([pixel_size](Header& header, std::int64_t /*position*/) {
    if (pixel_size) header.set_pixel_size(*pixel_size);
  })[0];
}

void run_project(const ProjectTask& job, Run& run) {
  const Image map = only_map(run.open_images(job.maps), job.pixel_size);
  const std::optional<double> pixel_size = map.header().pixel_size();
  std::optional<detail::InputFile> angles;  // while it is open, no output may replace it
  if (!job.angles.empty()) angles.emplace(detail::split_file_name(job.angles).file);
  const ProjectedViews views = angles ? read_views(job.angles, pixel_size)
                                      : ProjectedViews{even_directions(job.step.value(), job.symmetry)};

  Outputs& outputs = run.outputs();
  const bool names_list = pose_format(job.output) == PoseFormat::star;
  const std::string beside = outputs.protect(beside_projections(job).front());
  const std::string& stack = names_list ? beside : job.output;
  const std::string& list = names_list ? job.output : beside;
  StackWriter& writer = outputs.stack(stack);
  write_views(outputs.poses(list), stack, views, map.shape().nx,
              pixel_size.value_or(detail::placeholder_pixel_size));
  run.note(job.output, names_list ? "its pixels are in " + stack : "its angles are in " + list);
  if (!pixel_size) run.note(list, "the pixel size is not known, and is written as 1 angstrom");

  const std::int64_t total = std::ssize(views.orientations);
  std::optional<Projector> projector;
  run.naming_inputs([&] { projector.emplace(run.context(), map); });
  run.start(total);
  const std::int64_t step = images_per_step({map.shape().nx, map.shape().ny});
  for (std::int64_t first = 0; first < total; first += step) {
    const std::int64_t count = std::min(step, total - first);
    const Stack centred = projector.value().project(std::span(views.orientations).subspan(first, count));
    writer.append(views.shifts.empty()
                      ? centred
                      : shift(run.context(), centred, std::span(views.shifts).subspan(first, count)));
    run.advance(first + count);
  }
}

}  // namespace
}  // namespace jobs

JobSummary run(const ProjectJob& job, const RunOptions& options) {
  jobs::ProjectTask task{job, {job.map}};
  jobs::Settings settings;
  settings.add_number("--pixel-size", job.pixel_size);
  if (job.pixel_size && !(*job.pixel_size > 0 && std::isfinite(*job.pixel_size)))
    throw UsageError("--pixel-size must be positive");
  if (job.angles.empty()) {
    task.step = job.step.value_or(ProjectJob::default_step);
    if (job.symmetry.empty()) task.symmetry = "C1";
    try {
      even_directions(*task.step, task.symmetry);
    } catch (const InvalidArgument& error) {
      throw UsageError(error.what());
    }
    settings.add_number("--step", task.step);
    settings.add("--symmetry", task.symmetry);
  } else if (job.step || !job.symmetry.empty()) {
    throw UsageError("--angles excludes --step and --symmetry");
  } else {
    settings.add("--angles", job.angles);
  }

  // A map's file need not say that it is a volume, but one that is named as a stack is taken for a mistake.
  RunOptions own = options;
  const std::string extension = detail::lower_case_extension(job.map);
  own.open.volume |= !own.open.stack && own.open.axes.empty() && extension != ".mrcs" && extension != ".star";
  return jobs::launch_on_files({.name = "project", .computes = true}, own, task, jobs::run_project,
                               {.inputs = &jobs::ProjectTask::maps,
                                .outputs = {{"-o", &jobs::ProjectTask::output}},
                                .table = &jobs::ProjectTask::angles,
                                .settings = settings,
                                .other_outputs = jobs::beside_projections});
}

}  // namespace imgcache
