#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "commands.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string input;
  std::string output;
};

void run_convert(const Options& options, Run& run) {
  const Stack images = run.open_images(options.input).images;
  StackWriter& writer = run.outputs().stack(options.output);
  const std::int64_t count = images.size();
  if (images.index(count - 1) != count - 1) {
    run.note(options.output, fmt::format("renumbered from 0; the input's numbers were {} to {}",
                                         images.index(0), images.index(count - 1)));
  }

  // Not for_each_batch(), which would upload the images.
  run.start(count);
  const std::int64_t step = images_per_step(images.shape());
  for (std::int64_t first = 0; first < count; first += step) {
    const std::int64_t last = std::min(first + step, count);
    writer.append(images.slice(first, last));
    run.advance(last);
  }
}

}  // namespace

Command convert_command() {
  auto options = std::make_shared<Options>();
  return {.name = "convert",
          .summary = "Copy images to another format, as float32",
          .example = "particles.mrcs first.hdf --images :1000",
          .flags = {argument("IN", "The file to read", options->input),
                    argument("OUT", "The file to write: .hdf, .h5, .hdf5, .mrc, .mrcs, .map or .st",
                             options->output)},
          .action = [options](Run& run) { run_convert(*options, run); },
          .traits = {.reads = true, .writes = true}};
}

}  // namespace imgcache::app
