#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/jobs/simulation.hpp>

#include "core/number_type.hpp"
#include "io/format.hpp"
#include "outputs/result_tables.hpp"
#include "run/launch.hpp"
#include "simulation/movie_set.hpp"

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

std::int64_t images_per_draw(const Simulation& simulation, Run& run) {
  const std::int64_t image_bytes = simulation.shape().size() * std::int64_t{sizeof(float)};
  return std::clamp<std::int64_t>(run.cache().host_memory() / image_bytes / 4, 1,
                                  images_per_step(simulation.shape()));
}

void append_references(Run& run, StackWriter& writer, const Simulation& simulation, std::int64_t views) {
  const std::int64_t step = images_per_draw(simulation, run);
  for (std::int64_t first = 0; first < views; first += step) {
    const std::int64_t count = std::min(step, views - first);
    append_drawn(run, writer, simulation, count,
                 [&](float* pixels) { simulation.draw_references(first, count, pixels); });
    run.check();
  }
}

void simulate_movies(const SimulateJob& job, Run& run) {
  // Each movie's file stays open until all take their names.
  if (job.movies < 1 || job.movies > 200) throw UsageError("--movies must be from 1 to 200");
  if (job.frames < 1 || job.frames > 1000) throw UsageError("--frames must be from 1 to 1000");
  if (job.options.box < 32 || job.options.box > 512)
    throw UsageError("with --movies, --box must be from 32 to 512");
  if (job.size < 2 * job.options.box || job.size > 8192)
    throw UsageError("--size must be from twice --box to 8192");
  if (job.options.snr > 100) throw UsageError("with --movies, --snr must not be over 100");
  if (job.options.max_shift) throw UsageError("--movies excludes --max-shift");
  Outputs& outputs = run.outputs();
  outputs.folder(job.folder);
  StackWriter& references =
      outputs.stack(outputs.protect(std::filesystem::path(job.folder) / "references.mrcs"));
  const Simulation simulation(job.options, run.options().threads);
  write_movie_set(job, simulation, run);
  append_references(run, references, simulation, job.options.views);
}

void simulate_particles(const SimulateJob& job, Run& run) {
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
  append_references(run, references, simulation, job.options.views);

  const std::int64_t step = images_per_draw(simulation, run);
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
  return jobs::launch(
      {.name = "simulate"}, options,
      std::bind_front(job.movies == 0 ? jobs::simulate_particles : jobs::simulate_movies, job));
}

}  // namespace imgcache
