#include "picks/match_options.hpp"

#include <cmath>

#include "micrographs/micrograph_list.hpp"
#include "run/matching.hpp"
#include "tables/image_table.hpp"

namespace imgcache::jobs {
namespace {

using GivenFlags = std::initializer_list<std::pair<bool, const char*>>;

void refuse_flags(GivenFlags flags, std::string_view cause) {
  for (const auto& [is_given, flag] : flags) {
    if (is_given) throw UsageError(fmt::format("{} {}", flag, cause));
  }
}

void check_match_numbers(const MatchJob& job) {
  const auto is_beyond = [](const std::optional<double>& number, double least, double most = 1e9) {
    return number && !(*number >= least && *number <= most);
  };
  constexpr double shortest = 1e-3;
  refuse_flags(
      {{is_beyond(job.diameter, shortest) || is_beyond(job.diameter_angstroms, shortest), "--diameter"},
       {is_beyond(job.min_distance, shortest) || is_beyond(job.min_distance_angstroms, shortest),
        "--min-distance"}},
      "must be a positive length");
  refuse_flags({{job.diameter && job.diameter_angstroms, "--diameter"},
                {job.min_distance && job.min_distance_angstroms, "--min-distance"}},
               "is given both in pixels and in angstroms");
  refuse_flags({{is_beyond(job.step, shortest, 360), "--step"},
                {is_beyond(job.in_plane_step, shortest, 360), "--in-plane-step"}},
               "must be above 0 and at most 360 degrees");
  refuse_flags({{is_beyond(job.defocus_range, 0), "--defocus-range"}}, "must be a length of 0 or more");
  refuse_flags({{job.threshold && !std::isfinite(*job.threshold), "--threshold"}}, "must be finite");
  check_microscope({.pixel_size = job.pixel_size});
  try {
    if (!job.symmetry.empty()) even_directions(90, job.symmetry);
  } catch (const InvalidArgument& error) {
    throw UsageError(fmt::format("--symmetry: {}", error.what()));
  }
}

void check_match_files(const MatchJob& job, const RunOptions& options) {
  require_input_names(job.images);
  if (job.output.empty()) throw UsageError("the output has no name");
  if (detail::table_extension(job.output) == ".lst")
    throw UsageError(job.output + ": this output is STAR, CSV or JSON, not .lst");
  if (job.blobs != job.templates.empty())
    throw UsageError(job.blobs ? "--blobs takes no templates"
                               : "give the templates after the images, or --blobs");
  if (options.open.volume && options.open.stack) throw UsageError("--volume and --stack exclude each other");
  refuse_flags({{options.open.skip_bad, "--skip-bad"}},
               "is not for match, which always goes on past bad images");
  if (job.maps.empty()) {
    refuse_flags({{options.write.float16, "--float16"}, {options.write.type || options.same_type, "--type"}},
                 "is about --maps, which is not given");
  } else {
    refuse_flags({{options.update, "--update"}}, "cannot go with --maps, which needs every image's scores");
    refuse_flags({{options.same_type, "--type same"}}, "does not suit the scores of --maps");
  }
}

void check_match_mode(const MatchJob& job, const RunOptions& options, bool has_map) {
  const bool is_ncc = job.method == MatchMethod::ncc;
  if (has_map)
    return refuse_flags(
        {{!job.rotate, "--no-rotate"}, {is_ncc, "--method ncc"}},
        fmt::format("needs 2D templates, and {} is a 3D map (--stack takes its sections)", job.templates));
  refuse_flags({{!job.symmetry.empty(), "--symmetry"},
                {job.defocus_range.has_value(), "--defocus-range"},
                {job.exact, "--exact"},
                {job.in_plane_step.has_value(), "--in-plane-step"},
                {options.resume && !job.maps.empty(), "--resume with --maps"}},
               "needs a 3D map as the template");
  if (job.blobs) {
    refuse_flags({{!job.rotate, "--no-rotate"},
                  {job.step.has_value(), "--step"},
                  {is_ncc, "--method ncc"},
                  {options.open.volume, "--volume"}},
                 "needs templates, and --blobs has none");
    refuse_flags({{!job.diameter && !job.diameter_angstroms, "--blobs"}}, "needs --diameter");
  }
  refuse_flags({{job.step && !job.rotate, "--step"}}, "and --no-rotate exclude each other");
}

}  // namespace

std::optional<detail::OpenFile> open_templates(const MatchJob& job, const RunOptions& options) {
  check_match_files(job, options);
  check_match_numbers(job);
  std::optional<detail::OpenFile> templates;
  if (!job.blobs) templates.emplace(references_in(job.templates), for_references(options.open));
  check_match_mode(job, options, is_map(templates));
  if (const std::int64_t count = is_map(templates) ? templates->reader().info().count : 1; count != 1)
    throw FileError(templates->path(), fmt::format("holds {} volumes, but the search takes one", count));
  return templates;
}

Settings match_settings(const MatchJob& job, const RunOptions& options) {
  Settings settings;
  const auto add_length = [&](const char* flag, std::optional<double> pixels,
                              std::optional<double> angstroms) {
    settings.add_number(flag, pixels);
    if (angstroms) settings.add(flag, fmt::format("{}A", *angstroms));
  };
  add_length("--diameter", job.diameter, job.diameter_angstroms);
  add_length("--min-distance", job.min_distance, job.min_distance_angstroms);
  settings.add_switch("--blobs", job.blobs);
  if (job.method == MatchMethod::ncc) settings.add("--method", "ncc");
  settings.add_number("--pixel-size", job.pixel_size);
  settings.add_switch("--dark", job.contrast == imgcache::Contrast::dark);
  settings.add_switch("--bright", job.contrast == imgcache::Contrast::bright);
  settings.add_switch("--no-rotate", !job.rotate);
  settings.add_number("--step", job.step);
  settings.add_number("--in-plane-step", job.in_plane_step);
  settings.add_number("--threshold", job.threshold);
  if (!job.symmetry.empty()) settings.add("--symmetry", job.symmetry);
  if (job.defocus_range > 0) settings.add_number("--defocus-range", job.defocus_range);
  settings.add_switch("--exact", job.exact);
  if (const auto rows = options.open.tiff_rows) settings.add("--tiff-rows", to_string(*rows));
  return settings;
}

PickOptions pick_options(const MatchJob& job, const Image& first, const std::string& name) {
  const auto in_pixels = [&](const char* flag, std::optional<double> pixels,
                             std::optional<double> angstroms) {
    if (!angstroms) return pixels;
    if (const auto size = first.header().pixel_size()) return std::optional(*angstroms / *size);
    throw FileError(name,
                    fmt::format("has no pixel size, which {} in angstroms needs; give --pixel-size", flag));
  };
  return {.method = job.method,
          .diameter = in_pixels("--diameter", job.diameter, job.diameter_angstroms).value_or(0),
          .contrast = job.contrast,
          .rotate = job.rotate,
          .step = job.step,
          .threshold = job.threshold,
          .min_distance = in_pixels("--min-distance", job.min_distance, job.min_distance_angstroms),
          .map = !job.maps.empty()};
}

MapSearchOptions search_options(const MatchJob& job, const PickOptions& common) {
  return {.diameter = common.diameter,
          .contrast = common.contrast,
          .step = common.step,
          .in_plane_step = job.in_plane_step,
          .symmetry = job.symmetry.empty() ? MapSearchOptions().symmetry : job.symmetry,
          .defocus_range = job.defocus_range.value_or(0),
          .exact = job.exact,
          .threshold = common.threshold,
          .min_distance = common.min_distance,
          .map = common.map};
}

}  // namespace imgcache::jobs
