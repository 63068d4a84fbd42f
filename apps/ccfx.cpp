#include <fmt/core.h>

#include <imgcache/processors/correlation.hpp>
#include <memory>

#include "commands.hpp"
#include "crew/shared_pass.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> images;
  std::string references;
  std::string output;
  Range rows;
  bool sum = true;
  bool normalise = false;
};

void run_ccfx(const Options& options, Run& run) {
  const Input images = run.open_images(options.images);
  const Input references = run.open_references(options.references);
  require_equal_planes(images, references);
  const std::int64_t ny = images.images.shape().ny;
  if (options.rows.first >= ny || options.rows.last.value_or(ny) > ny) {
    throw FileError(images.path,
                    fmt::format("--rows {} goes beyond the last row, {}", to_string(options.rows), ny - 1));
  }
  const Partners partners(images, references);
  const CcfxOptions rows{
      .y0 = options.rows.first, .y1 = options.rows.last, .sum = options.sum, .normalise = options.normalise};
  map_images(run, images, options.output, [&](const Stack& batch, std::int64_t position) {
    return partners.with(batch, position,
                         [&](const Stack& partner) { return ccfx(run.context(), batch, partner, rows); });
  });
}

}  // namespace

Command ccfx_command() {
  auto options = std::make_shared<Options>();
  return {.name = "ccfx",
          .summary = "Cross-correlate images along x, row by row",
          .example = "footprints.hdf reference.hdf -o angles.h5 --rows 4:20",
          .flags = {arguments("STACK", "The images; several files act as one stack", options->images),
                    argument("REFERENCES", "One, or one for each image", options->references),
                    output_flag("OUT", "Write a row, or an image of rows, for each image", options->output),
                    {"--rows", "Y0:Y1", "Only the rows from Y0 up to, not including, Y1",
                     set_range(options->rows)},
                    toggle("--no-sum", "Keep the rows apart", options->sum, false),
                    toggle("--normalise", "First remove each image's mean and scale", options->normalise)},
          .action = [options](Run& run) { run_ccfx(*options, run); },
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true},
          .unlisted = {"--volume"}};
}

}  // namespace imgcache::app
