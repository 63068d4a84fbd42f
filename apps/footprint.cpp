#include <imgcache/processors/footprint.hpp>
#include <memory>

#include "commands.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string images;
  std::string output;
  FootprintOptions footprint;
};

void run_footprint(const Options& options, Run& run) {
  const Input images = run.open_images(options.images);
  StackWriter& writer = run.outputs().stack(options.output);
  run.for_each_batch(images, [&](const Stack& batch, std::int64_t) {
    writer.append(footprint(run.context(), batch, options.footprint));
  });
}

}  // namespace

Command footprint_command() {
  auto options = std::make_shared<Options>();
  return {.name = "footprint",
          .summary = "Make rotational footprints, which ignore shifts",
          .example = "particles.hdf -o footprints.hdf",
          .flags = {argument("STACK", "The images", options->images),
                    output_flag("OUT", "Write a footprint for each image", options->output),
                    toggle("--circular", "Add no margin of zeros, as EMAN2's make_rotational_footprint",
                           options->footprint.circular),
                    toggle("--no-unwrap", "Write the autocorrelation map, not its polar form",
                           options->footprint.unwrap, false),
                    texture_flag(options->footprint.texture)},
          .action = [options](Run& run) { run_footprint(*options, run); },
          .traits = {.reads = true, .writes = true}};
}

}  // namespace imgcache::app
