#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <memory>

#include "commands.hpp"
#include "io/pixel_type.hpp"
#include "simulation/simulation.hpp"
#include "support/run.hpp"
#include "support/tables.hpp"

namespace imgcache::app {
namespace {

constexpr std::string_view truth_columns = "reference,alpha,tx,ty,mirror";

struct Options {
  std::string folder;
  std::int64_t count = 1000;
  SimulationOptions simulation;
};

/// Appends `count` images, whose pixels `draw` writes.
void append_drawn(Run& run, StackWriter& writer, const Simulation& simulation, std::int64_t count,
                  const std::function<void(float*)>& draw) {
  Stack images(run.cache(), simulation.shape(), count);
  {
    const auto pixels = run.context().acquire(overwrite_cpu(images));
    draw(pixels.data());
  }
  Header header;
  header.set_pixel_size(simulation.pixel_size());
  for (std::int64_t position = 0; position < count; ++position) images.set_header(position, header);
  writer.append(images);
}

void run_simulate(const Options& options, Run& run) {
  const Positions chosen =
      select_images(options.folder, run.options().images, options.count, std::identity());
  if (options.simulation.max_shift > static_cast<double>(options.simulation.box) / 2) {
    throw UsageError("--max-shift must not be over half of --box");
  }
  const std::filesystem::path folder = options.folder;
  Outputs& outputs = run.outputs();
  outputs.folder(folder);
  StackWriter& particles = outputs.stack(outputs.protect(folder / "particles.mrcs"));
  StackWriter& references = outputs.stack(outputs.protect(folder / "references.mrcs"));
  detail::OutputFile& truths =
      outputs.text(outputs.protect(folder / "truth.csv", fmt::format("image,{}", truth_columns)));

  run.start(chosen.last - chosen.first);
  const Simulation simulation(options.simulation, run.options().cache.threads);
  const auto draw = [&](std::int64_t position, float* pixels) {
    simulation.draw_particles(chosen.first + position, 1, pixels);
    if (!run.options().write.float16) return;
    const std::span image(pixels, simulation.shape().size());
    std::vector<std::uint16_t> halves(image.size());
    detail::encode_half(image, halves.data());
    detail::decode({.bytes = 2}, std::as_bytes(std::span(halves)).data(), image);
  };
  detail::ImageTable table(
      truths, truth_columns,
      {{.name = "particles.mrcs",
        .checksum = detail::checksum_of(simulation.shape(), chosen.last - chosen.first, draw)}});
  const std::int64_t image_bytes = simulation.shape().size() * std::int64_t{sizeof(float)};
  const std::int64_t step = std::clamp<std::int64_t>(run.cache().host_memory() / image_bytes / 4, 1,
                                                     images_per_step(simulation.shape()));
  for (std::int64_t first = 0; first < options.simulation.views; first += step) {
    const std::int64_t count = std::min(step, options.simulation.views - first);
    append_drawn(run, references, simulation, count,
                 [&](float* pixels) { simulation.draw_references(first, count, pixels); });
    run.advance(0);
  }

  for (std::int64_t first = chosen.first; first < chosen.last; first += step) {
    const std::int64_t count = std::min(step, chosen.last - first);
    append_drawn(run, particles, simulation, count,
                 [&](float* pixels) { simulation.draw_particles(first, count, pixels); });
    for (std::int64_t image = first; image < first + count; ++image) {
      const Truth truth = simulation.truth(image);
      table.add(image - chosen.first, pose_cells(truth.reference, truth.pose), 0, image - chosen.first);
    }
    run.advance(first + count - chosen.first);
  }
}

}  // namespace

Command simulate_command() {
  auto options = std::make_shared<Options>();
  SimulationOptions& simulation = options->simulation;
  return {.name = "simulate",
          .summary = "Make noisy particles with known poses, and their references",
          .example = "simulated --count 10000 --box 128 --snr 0.1",
          .flags = {argument("DIR", "The folder for particles.mrcs, references.mrcs and truth.csv",
                             options->folder),
                    {"--count", "N", "Particles; default: 1000", set_integer(options->count, 1)},
                    {"--box", "N", "Pixels on each side; default: 80", set_integer(simulation.box, 8, 16384)},
                    {"--views", "N", "Views of the object, which are the references; default: 32",
                     set_integer(simulation.views, 1, 1000000)},
                    {"--snr", "X", "The variance of the signal over that of the noise, or inf; default: 1",
                     set_number(simulation.snr, 1e-9, std::numeric_limits<double>::infinity())},
                    {"--max-shift", "X", "The largest offset on each axis; default: 0.075 of the box",
                     set_number(simulation.max_shift, 0, 8192)},
                    {"--seed", "N", "Chooses the poses and the noise; default: 1",
                     set_integer(simulation.seed, 0, std::numeric_limits<std::int64_t>::max())}},
          .action = [options](Run& run) { run_simulate(*options, run); },
          .traits = {.writes = true},
          .unlisted = {"--in-place"}};
}

}  // namespace imgcache::app
