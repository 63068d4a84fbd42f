#include <memory>
#include <utility>

#include "commands.hpp"

namespace imgcache::app {
namespace {

Flag texture_flag(bool& texture) {
  return hidden(toggle("--texture", "Read the images through their cached textures", texture));
}

}  // namespace

Command ccf_command() {
  const auto job = std::make_shared<CcfJob>();
  const auto self = std::make_shared<bool>();
  const auto action = [job, self](const RunOptions& options) {
    if (*self && !job->references.empty()) job->images.push_back(std::exchange(job->references, {}));
    run(*job, options);
  };
  return {
      .name = "ccf",
      .summary = "Cross-correlate images: maps, best references and shifts, or all scores",
      .example = "particles.hdf classes.mrcs --peaks peaks.csv --max-shift 8",
      .flags = {arguments("STACK",
                          "The images; several files act as one stack, and the last file is REFERENCES",
                          job->images),
                {"REFERENCES", "PATH", "For maps: one, one for each image, or none to autocorrelate",
                 set_path(job->references)},
                {"-o,--output", "MAPS", "Write a correlation map for each image", set_path(job->maps)},
                toggle("--self", "Autocorrelate: all files are STACK, and none is REFERENCES", *self),
                toggle("--centred", "Put the zero shift on the maps' centre pixel", job->options.centred),
                toggle("--normalise", "Remove means and scales, for maps of -1 to 1; scores always are",
                       job->options.normalise),
                toggle("--phase", "Phase correlation, for maps and scores", job->options.phase),
                toggle("--linear", "Pad with zeros, so that nothing wraps around; maps are 2N - 1 wide",
                       job->options.linear),
                {"--peaks", "OUT.csv", "Write each image's best reference, shift and score",
                 set_path(job->peaks)},
                {"--matrix", "OUT", "Write every image's score against every reference, as CSV or images",
                 set_path(job->matrix)},
                {"--max-shift", "N", "Search within N pixels on each axis; default: everywhere",
                 set_integer(job->max_shift, 0)},
                toggle("--exact", "Search every pair in float32, with no screening in float16", job->exact),
                texture_flag(job->options.texture)},
      .action = action,
      .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .takes_picks = true}};
}

Command ccfx_command() {
  const auto job = std::make_shared<CcfxJob>();
  const auto set_rows = [job](const std::string& text) {
    const ImageRange rows = parse_range(text);
    job->options.y0 = rows.first;
    job->options.y1 = rows.last;
  };
  return {
      .name = "ccfx",
      .summary = "Cross-correlate images along x, row by row",
      .example = "footprints.hdf reference.hdf -o angles.h5 --rows 4:20",
      .flags = {arguments("STACK", "The images; several files act as one stack", job->images),
                argument("REFERENCES", "One, or one for each image", job->references),
                output_flag("OUT", "Write a row, or an image of rows, for each image", job->output),
                {"--rows", "Y0:Y1", "Only the rows from Y0 up to, not including, Y1", set_rows},
                toggle("--no-sum", "Keep the rows apart", job->options.sum, false),
                toggle("--normalise", "First remove each image's mean and scale", job->options.normalise)},
      .action = running(job),
      .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .takes_picks = true},
      .unlisted = {"--volume"}};
}

Command footprint_command() {
  const auto job = std::make_shared<FootprintJob>();
  return {.name = "footprint",
          .summary = "Make rotational footprints, which ignore shifts",
          .example = "particles.hdf -o footprints.hdf",
          .flags = {arguments("STACK", "The images; several files act as one stack", job->images),
                    output_flag("OUT", "Write a footprint for each image", job->output),
                    toggle("--circular", "Add no margin of zeros, as EMAN2's make_rotational_footprint",
                           job->options.circular),
                    toggle("--no-unwrap", "Write the autocorrelation map, not its polar form",
                           job->options.unwrap, false),
                    texture_flag(job->options.texture)},
          .action = running(job),
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .takes_picks = true}};
}

}  // namespace imgcache::app
