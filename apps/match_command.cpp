#include <limits>

#include "commands.hpp"
#include "support/optics_flags.hpp"

// The job checks the ranges of its numbers, and which flags go together.

namespace imgcache::app {
namespace {

Setter set_length(std::optional<double>& pixels, std::optional<double>& angstroms) {
  return [&pixels, &angstroms](std::string_view text) {
    const Diameter given = parse_diameter(text);
    (given.angstroms ? angstroms : pixels) = given.length;
  };
}

Setter set_contrast(std::optional<Contrast>& target, Contrast contrast) {
  return [&target, contrast](const std::string& /*text*/) {
    if (target.value_or(contrast) != contrast) throw UsageError("--dark and --bright exclude each other");
    target = contrast;
  };
}

MatchMethod parse_match_method(const std::string& name) {
  if (name == "likelihood") return MatchMethod::likelihood;
  if (name == "ncc") return MatchMethod::ncc;
  throw InvalidArgument("'" + name + "' is not a method; there are: likelihood, ncc");
}

}  // namespace

Command match_command() {
  const auto job = std::make_shared<MatchJob>();
  constexpr double any = std::numeric_limits<double>::infinity();
  std::vector<Flag> flags = {
      arguments(
          "IMAGES",
          "Files, stacks or RELION's micrographs.star. Unless there is --blobs, the last is the templates: "
          "2D images with bright objects, or a 3D map",
          job->images),
      output_flag("PICKS", "Write a row for each object: .csv, .json, .star or FILE.h5:/TABLE", job->output),
      {"--diameter", "D",
       "Of the objects, in pixels, or in angstroms as 180A; default: as the templates show",
       set_length(job->diameter, job->diameter_angstroms)},
      toggle("--blobs", "Pick by the diameter alone, with no templates", job->blobs),
      {"--dark", "", "The objects are dark; default: as the images show",
       set_contrast(job->contrast, Contrast::dark)},
      {"--bright", "", "The objects are bright", set_contrast(job->contrast, Contrast::bright)},
      {"--threshold", "X", "The lowest score to keep; default: chosen from the images",
       set_number(job->threshold, -any, any)},
      {"--min-distance", "D", "Between two picks, in pixels or as 120A; default: follows from the diameter",
       set_length(job->min_distance, job->min_distance_angstroms)},
      offering("likelihood ncc",
               {"--method", "NAME", "likelihood (default), or ncc: plain local normalised correlation",
                [job](const std::string& name) { job->method = parse_match_method(name); }}),
      toggle("--no-rotate", "Try 2D templates only as they lie", job->rotate, false),
      {"--step", "DEGREES",
       "Between angles; default: as the detail needs, for a map down to 2.5, with 1.5 in the plane",
       set_number(job->step, -any, any)},
      {"--in-plane-step", "DEGREES", "With a map, between turns in the plane, if it is not --step",
       set_number(job->in_plane_step, -any, any)},
      {"--symmetry", "GROUP", "Of a map, such as C3, D7, T, O or I2; default: C1",
       [job](const std::string& name) {
         if (name.empty()) throw InvalidArgument("the symmetry has no name");
         job->symmetry = name;
       }},
      {"--defocus-range", "ANGSTROMS",
       "With a map, also search so far to either side of the defocus; default: 0",
       [job](const std::string& text) { job->defocus_range = text == "0" ? 0 : parse_angstroms(text); }},
      toggle("--exact", "With a map, score every orientation in full, which is slower", job->exact),
      pixel_size_flag(job->pixel_size),
      {"--maps", "OUT", "Write each pixel's best score, an image for each input", set_path(job->maps)},
      {"--report", "OUT.html", "Write a page with the picks on the images, and the scores' histogram",
       set_path(job->report)}};
  const auto action = [job](const RunOptions& options) {
    if (!job->blobs && job->images.size() > 1) {
      job->templates = job->images.back();
      job->images.pop_back();
    }
    run(*job, options);
  };
  return {.name = "match",
          .summary = "Find templates, blobs or a 3D map in large images",
          .example = "micrographs_ctf.star --blobs --diameter 180A -o picks.star --report picks.html",
          .flags = std::move(flags),
          .action = action,
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .resumes = true},
          .unlisted = {"--skip-bad", "--each"}};
}

}  // namespace imgcache::app
