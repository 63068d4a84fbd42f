#include <imgcache/processors/footprint.hpp>
#include <memory>

#include "commands.hpp"
#include "crew/shared_pass.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> images;
  std::string output;
  FootprintOptions footprint;
};

void run_footprint(const Options& options, Run& run) {
  const Input images = run.open_images(options.images);
  map_images(run, images, options.output, [&](const Stack& batch, std::int64_t) {
    return footprint(run.context(), batch, options.footprint);
  });
}

}  // namespace

Command footprint_command() {
  auto options = std::make_shared<Options>();
  return {.name = "footprint",
          .summary = "Make rotational footprints, which ignore shifts",
          .example = "particles.hdf -o footprints.hdf",
          .flags = {arguments("STACK", "The images; several files act as one stack", options->images),
                    output_flag("OUT", "Write a footprint for each image", options->output),
                    toggle("--circular", "Add no margin of zeros, as EMAN2's make_rotational_footprint",
                           options->footprint.circular),
                    toggle("--no-unwrap", "Write the autocorrelation map, not its polar form",
                           options->footprint.unwrap, false),
                    texture_flag(options->footprint.texture)},
          .action = [options](Run& run) { run_footprint(*options, run); },
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true}};
}

}  // namespace imgcache::app
