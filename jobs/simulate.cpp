#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/jobs/simulation.hpp>

#include "core/number_type.hpp"
#include "io/format.hpp"
#include "outputs/result_tables.hpp"
#include "run/launch.hpp"

namespace imgcache {
namespace jobs {
namespace {

constexpr std::string_view truth_columns = "reference,alpha,tx,ty,mirror";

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

void run_simulate(const SimulateJob& job, Run& run) {
  if (job.count < 1) throw UsageError("--count must be 1 or more");
  const Positions chosen = select_images(job.folder, run.options().images, job.count, std::identity());
  if (job.options.max_shift > static_cast<double>(job.options.box) / 2) {
    throw UsageError("--max-shift must not be over half of --box");
  }
  const std::filesystem::path folder = job.folder;
  Outputs& outputs = run.outputs();
  outputs.folder(folder);
  StackWriter& particles = outputs.stack(outputs.protect(folder / "particles.mrcs"));
  StackWriter& references = outputs.stack(outputs.protect(folder / "references.mrcs"));
  detail::OutputFile& truths =
      outputs.text(outputs.protect(folder / "truth.csv", fmt::format("image,{}", truth_columns)));

  run.start(chosen.last - chosen.first);
  const Simulation simulation(job.options, run.options().threads);
  const auto draw = [&](std::int64_t position, float* pixels) {
    simulation.draw_particles(chosen.first + position, 1, pixels);
    const std::span image(pixels, simulation.shape().size());
    const PixelType type = detail::output_type(run.options().write);
    if (detail::first_beyond(type, image) == nullptr)
      detail::round_to(type, image);  // else the writer refuses it
  };
  detail::ImageTable table(
      truths, truth_columns,
      {{.name = "particles.mrcs",
        .checksum = detail::checksum_of(simulation.shape(), chosen.last - chosen.first, draw)}});
  const std::int64_t image_bytes = simulation.shape().size() * std::int64_t{sizeof(float)};
  const std::int64_t step = std::clamp<std::int64_t>(run.cache().host_memory() / image_bytes / 4, 1,
                                                     images_per_step(simulation.shape()));
  for (std::int64_t first = 0; first < job.options.views; first += step) {
    const std::int64_t count = std::min(step, job.options.views - first);
    append_drawn(run, references, simulation, count,
                 [&](float* pixels) { simulation.draw_references(first, count, pixels); });
    run.check();
  }

  for (std::int64_t first = chosen.first; first < chosen.last; first += step) {
    const std::int64_t count = std::min(step, chosen.last - first);
    append_drawn(run, particles, simulation, count,
                 [&](float* pixels) { simulation.draw_particles(first, count, pixels); });
    for (std::int64_t image = first; image < first + count; ++image) {
      const Simulation::Truth truth = simulation.truth(image);
      table.add(image - chosen.first, pose_cells(truth.reference, truth.pose), 0, image - chosen.first);
    }
    run.advance(first + count - chosen.first);
  }
}

}  // namespace
}  // namespace jobs

JobSummary run(const SimulateJob& job, const RunOptions& options) {
  return jobs::launch({.name = "simulate"}, options, std::bind_front(jobs::run_simulate, job));
}

}  // namespace imgcache
