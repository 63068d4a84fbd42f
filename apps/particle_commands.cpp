#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "commands.hpp"
#include "support/optics_flags.hpp"

namespace imgcache::app {
namespace {

CtfMode parse_ctf_mode(const std::string& name) {
  if (name == "auto") return CtfMode::automatic;
  if (name == "weight") return CtfMode::weight;
  if (name == "flip") return CtfMode::flip;
  if (name == "none") return CtfMode::none;
  throw InvalidArgument("'" + name + "' is not a mode; there are: auto, weight, flip, none");
}

/// What align and classify share.
void add_preprocessing_flags(std::vector<Flag>& flags, Preprocessing& given,
                             std::optional<double>& diameter_angstroms, std::string_view usual_diameter) {
  const auto set_diameter = [&given, &diameter_angstroms](std::string_view text) {
    const Diameter diameter = parse_diameter(text);
    (diameter.angstroms ? diameter_angstroms : given.diameter) = diameter.length;
  };
  flags.insert(
      flags.end(),
      {{"--diameter", "D",
        fmt::format("Of the soft circular mask, in pixels, or in angstroms as 180A; default: {}",
                    usual_diameter),
        set_diameter},
       {"--lowpass", "ANGSTROMS", "Compare no detail finer than this", set_angstroms(given.lowpass)},
       {"--highpass", "ANGSTROMS", "Compare no detail coarser than this", set_angstroms(given.highpass)},
       {"--bin", "N", "Compare in a box N times smaller; poses stay in the input's pixels",
        set_integer(given.bin, 1)},
       toggle("--invert", "Invert the particles' contrast", given.invert),
       pixel_size_flag(given.pixel_size),
       offering("auto weight flip none",
                {"--ctf", "MODE", "auto (default: weight if the particles have a CTF), weight, flip or none",
                 [&given](const std::string& name) { given.ctf = parse_ctf_mode(name); }}),
       phase_flipped_flag(given.phase_flipped)});
}

AlignMethod parse_method(const std::string& name) {
  if (name == "exhaustive") return AlignMethod::exhaustive;
  if (name == "footprint") return AlignMethod::footprint;
  throw InvalidArgument("'" + name + "' is not a method; there are: exhaustive, footprint");
}

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<SelectJob::ClassRange> parse_classes(std::string_view text) {
  constexpr std::int64_t most = std::numeric_limits<int>::max();
  std::vector<SelectJob::ClassRange> ranges;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string_view item = without_blanks(text.substr(start, end - start));
    const auto dash = item.find('-', 1);
    const std::int64_t first = parse_integer(item.substr(0, dash), 0, most);
    ranges.emplace_back(
        first, dash == std::string_view::npos ? first : parse_integer(item.substr(dash + 1), first, most));
  }
  return ranges;
}

Flag report_flag(std::string& path) {
  return {"--report", "OUT.html", "Write a page with the averages, histograms and timings", set_path(path)};
}

Flag by_position_flag(bool& by_position) {
  return toggle("--by-position", "Apply POSES to another stack of the same count, image by image",
                by_position);
}

}  // namespace

Command align_command() {
  const auto job = std::make_shared<AlignJob>();
  std::vector<Flag> flags = {
      arguments("PARTICLES", "2D images: a stack, or a STAR or LST file; several act as one", job->particles),
      argument("REFERENCES", "2D images, which are rescaled to the particles", job->references),
      output_flag("POSES", "Write each particle's reference, pose and score: .csv, .json, .star or .lst",
                  job->poses),
      offering(
          "exhaustive footprint",
          {"--method", "NAME", "exhaustive (default), or footprint: EMAN2's, for particles with little noise",
           [job](const std::string& name) { job->options.method = parse_method(name); }}),
      toggle("--exact", "Search a finer grid and refine every reference, which is slower",
             job->options.exact),
      {"--max-shift", "N",
       "A particle's largest offset on each axis; default: an eighth of the box, or a quarter with "
       "footprints",
       set_integer(job->options.max_shift, 0)},
      toggle("--no-mirror", "Do not search mirror images", job->options.mirror, false),
      {"--top", "K", "List each particle's K best references, best first", set_integer(job->top, 1)},
      {"--aligned", "OUT", "Write the particles moved onto their references", set_path(job->aligned)},
      {"--averages", "OUT", "Write the average of each reference's particles, and their counts",
       set_path(job->averages)},
      report_flag(job->report)};
  add_preprocessing_flags(flags, job->options.preprocessing, job->diameter_angstroms, "the box");
  return {.name = "align",
          .summary = "Find each particle's best reference and its pose",
          .example = "particles.star classes.mrcs -o poses.star --max-shift 8 --report align.html",
          .flags = std::move(flags),
          .action = running(job),
          .traits = {.reads = true,
                     .writes = true,
                     .computes = true,
                     .shares = true,
                     .resumes = true,
                     .takes_picks = true},
          .unlisted = {"--volume"}};
}

Command classify_command() {
  const auto job = std::make_shared<ClassifyJob>();
  ClassifyOptions& search = job->options;
  std::vector<Flag> flags = {
      arguments("PARTICLES", "2D images: a stack, or a STAR or LST file; several act as one", job->particles),
      {"-k,--classes", "K", "How many classes to make; required, but for picks: one for each 100, up to 50",
       set_integer(job->classes, 1)},
      output_flag("DIR",
                  "The folder for the classes, the poses, the selection and, from STAR, RELION's files",
                  job->folder),
      {"--iterations", "N",
       fmt::format("Updates of the classes in each round; default: {}", search.iterations),
       set_integer(search.iterations, 1)},
      {"--rounds", "N", "Classify N times, each time only the particles of the good classes; default: 1",
       set_integer(search.rounds, 1)},
      {"--detail", "ANGSTROMS", "The finest detail that the averages must keep; default: 6",
       set_angstroms(search.detail)},
      {"--seed", "N", fmt::format("Chooses the first classes; default: {}", search.seed),
       set_integer(search.seed, 0, std::numeric_limits<std::int64_t>::max())},
      toggle("--mirror", "Put mirror images in one class", search.mirror),
      {"--max-shift", "N", "A particle's largest offset on each axis; default: an eighth of the box",
       set_integer(search.max_shift, 0)},
      report_flag(job->report)};
  add_preprocessing_flags(flags, search.preprocessing, job->diameter_angstroms, "estimated");
  return {.name = "classify",
          .summary = "Make class averages, with no references, and select the good ones",
          .example = "particles.star -k 50 -o classes --diameter 180A --report classes.html",
          .flags = std::move(flags),
          .action = running(job),
          .traits = {.reads = true,
                     .writes = true,
                     .computes = true,
                     .shares = true,
                     .resumes = true,
                     .takes_picks = true},
          .unlisted = {"--volume", "--in-place"}};
}

Command transform_command() {
  const auto job = std::make_shared<TransformJob>();
  return {
      .name = "transform",
      .summary = "Move images by stored poses",
      .example = "particles.star poses.csv -o aligned.mrcs",
      .flags = {arguments("STACK", "The images, in one file or several", job->images),
                argument("POSES", "A table of poses, peaks or drift, for some or all of them", job->poses),
                output_flag("OUT", "Write an image for each row of POSES", job->output),
                by_position_flag(job->by_position)},
      .action = running(job),
      .traits = {.reads = true, .writes = true, .computes = true, .takes_picks = true}};
}

Command select_command() {
  const auto job = std::make_shared<SelectJob>();
  constexpr double any = std::numeric_limits<double>::infinity();
  return {
      .name = "select",
      .summary = "Write the particles of chosen classes or scores as STAR, LST or CSV",
      .example = "poses.star --classes 1,4,7-9 --from 0 --min-score 0.1 -o good.star",
      .flags = {argument("POSES", "A table: CSV, JSON, STAR, LST or FILE.h5:/TABLE", job->poses),
                output_flag("OUT", "Write the chosen rows: .star, .lst, .csv or .json", job->output),
                {"--classes", "LIST", "Such as 1,4,7-9",
                 [job](const std::string& text) { job->classes = parse_classes(text); }},
                offering("0 1",
                         {"--from", "N",
                          "Count classes from 0, as pictures do, or from 1, as RELION does; STAR needs it",
                          set_integer(job->from, 0, 1)}),
                {"--min-score", "X", "The lowest score to keep", set_number(job->min_score, -any, any)},
                {"--particles", "STACK",
                 "The images that POSES is about; STAR and LST need it if a CSV names no files",
                 set_path(job->particles)},
                by_position_flag(job->by_position),
                {"--references", "STACK",
                 "The references that POSES is about, for their class numbers, rot and tilt",
                 set_path(job->references)},
                toggle("--no-poses",
                       "Only name the particles, without the classes, poses and scores of POSES",
                       job->keep_poses, false)},
      .action = running(job),
      .traits = {.reads = true, .takes_each = false, .takes_picks = true},
      .unlisted = {"--volume"}};
}

}  // namespace imgcache::app
