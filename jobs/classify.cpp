#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <imgcache/core/interruption.hpp>
#include <imgcache/jobs/particles.hpp>
#include <imgcache/processors/classify.hpp>

#include "batch/file_job.hpp"
#include "classes/class_outputs.hpp"
#include "report/page.hpp"
#include "report/report.hpp"
#include "report/shift_watch.hpp"
#include "resume/saved_iteration.hpp"
#include "run/particle_options.hpp"

namespace imgcache {
namespace jobs {
namespace {

Settings classify_settings(const ClassifyJob& job) {
  Settings settings;
  settings.add("--classes", std::to_string(job.classes));
  settings.add("--iterations", std::to_string(job.options.iterations));
  if (job.options.rounds != ClassifyOptions().rounds)
    settings.add("--rounds", std::to_string(job.options.rounds));
  settings.add_number("--detail", job.options.detail);
  settings.add("--seed", std::to_string(job.options.seed));
  settings.add_switch("--mirror", job.options.mirror);
  settings.add_number("--max-shift", job.options.max_shift);
  ParticleOptions(job).add_to(settings);
  return settings;
}

Settings checkpoint_settings(const ClassifyJob& job) {
  Settings settings = classify_settings(job);
  for (const std::string& path : job.particles) settings.add("PARTICLES", path);
  settings.add("--output", job.folder);
  return settings;
}

/// Only the rank that read an image may know that it is damaged.
void mark_all_unreadable(Run& run, const Input& particles, std::vector<Alignment>& alignments) {
  std::vector<std::int64_t> sightings(alignments.size());
  for (std::int64_t i = 0; i < std::ssize(alignments); ++i)
    sightings[i] = static_cast<std::int64_t>(particles.file.reader().unreadable(particles.first + i));
  run.ranks().sum(sightings);
  for (std::size_t i = 0; i < alignments.size(); ++i) {
    if (sightings[i] > 0) alignments[i].status = Status::unreadable;
  }
}

std::vector<std::string> files_in_folder(const ClassifyJob& job) {
  std::vector<std::string> paths = ClassOutputs::paths(job.folder);
  paths.push_back(std::filesystem::path(job.folder) / "classify.checkpoint");
  return paths;
}

void check_classify_usage(const ClassifyJob& job, const RunOptions& options) {
  if (job.classes == 0 && options.boxes.box == 0) throw UsageError("--classes is required");
  if (job.classes < 0) throw UsageError("--classes must be 1 or more");
  if (job.options.iterations < 1) throw UsageError("--iterations must be 1 or more");
  if (job.options.rounds < 1) throw UsageError("--rounds must be 1 or more");
  if (const auto detail = job.options.detail; detail && !(*detail > 0 && std::isfinite(*detail)))
    throw UsageError("--detail must be positive");
  ParticleOptions(job).check_usage();
}

/// For picks, whose count the user may not know: enough particles in each for a clear average.
std::int64_t usual_classes(std::int64_t particles) {
  constexpr std::int64_t particles_in_each = 100;
  constexpr std::int64_t most = 50;
  return std::clamp<std::int64_t>(particles / particles_in_each, 1, most);
}

/// Such as "180 angstroms, 85.7 pixels".
std::string describe_diameter(double pixels, std::optional<double> pixel_size) {
  return (pixel_size ? fmt::format("{:.0f} angstroms, ", pixels * *pixel_size) : "") +
         fmt::format("{:.1f} pixels", pixels);
}

/// What the classification has chosen by itself.
void note_choices(Run& run, const Input& particles, const ClassifyOptions& asked,
                  const Classification& result) {
  if (!asked.preprocessing.diameter) {
    run.note(particles.path, "--diameter is estimated as " +
                                 describe_diameter(result.diameter, result.averages.header(0).pixel_size()));
  }
  if (result.rounds < asked.rounds) {
    run.note(
        particles.path,
        fmt::format("stopped after round {} of {}, as too few particles were in good classes for another",
                    result.rounds, asked.rounds));
  }
  if (const auto rejected = std::ranges::count(result.poses, Status::rejected, &Alignment::status);
      rejected > 0)
    run.note(particles.path, fmt::format("{} rejected before the last round", count_images(rejected)));
}

ReportedClasses for_report(const Classification& result, std::int64_t selected) {
  const auto pixel_size = result.averages.header(0).pixel_size();
  return {.averages = result.averages,
          .summaries = result.classes,
          .in_angstroms = pixel_size.has_value(),
          .headlines = headline("Good classes",
                                std::to_string(std::ranges::count_if(result.classes, &ClassSummary::good))) +
                       headline("Selected", std::to_string(selected)) +
                       headline("Diameter", fmt::format("{:.0f} {}", result.diameter * pixel_size.value_or(1),
                                                        pixel_size ? "&Aring;" : "px"))};
}

void run_classify(const ClassifyJob& given, Run& run) {
  const Input particles = run.open_images(given.particles);
  require_planes(particles);
  const std::int64_t count = particles.images.size();
  ClassifyJob job = given;
  if (job.classes == 0) {
    job.classes = usual_classes(count);
    run.note(particles.path,
             fmt::format("--classes is taken as {}, for {}", job.classes, count_images(count)));
  }
  if (job.classes > count)
    throw FileError(particles.path,
                    fmt::format("{} cannot make {} classes", count_images(count), job.classes));
  ClassifyOptions search = job.options;
  search.preprocessing = ParticleOptions(job).resolve(particles);
  if (search.detail && !search.preprocessing.pixel_size && !particles.file.reader().info().pixel_size)
    throw FileError(particles.path, "has no pixel size, which --detail needs; give --pixel-size");
  // The progress counts each particle once, over all iterations that are left.
  std::optional<std::int64_t> resumed_at;
  search.progress = [&](const ClassifyProgress& at) {
    const std::int64_t start = resumed_at ? *resumed_at : resumed_at.emplace(at.done);
    const double share = static_cast<double>(at.done - start) /
                         static_cast<double>(std::max<std::int64_t>(at.total - start, 1));
    run.advance(static_cast<std::int64_t>(share * static_cast<double>(count)));
  };

  const AlignOptions as_alignment{.max_shift = search.max_shift, .preprocessing = search.preprocessing};
  std::optional<ClassOutputs> outputs;
  std::optional<Report> report;
  std::optional<SavedIteration> saved;
  detail::IterationHooks hooks;
  if (run.is_root()) {
    const std::filesystem::path folder = job.folder;
    run.outputs().folder(folder);
    outputs.emplace(job, run, particles);
    if (!job.report.empty()) report.emplace(run, job.report, particles, as_alignment);
    hooks.resume = saved.emplace(run, folder / "classify.checkpoint", checkpoint_settings(job)).resumed();
    hooks.before = [&](detail::IterationStart start) {
      run.timeline().enter("Saving progress");
      saved->offer(std::move(start));
      run.timeline().enter("Aligning and summing particles");
    };
  }
  if (!job.report.empty()) {
    hooks.after = [&](const detail::IterationEnd& end) {
      if (report) report->add(end);
      run.timeline().enter("Updating the classes");
    };
  }

  // Not batch by batch, which would evict the particles: they stay on the device between iterations.
  run.start(count);
  run.timeline().enter("Reading, and making the first classes");
  try {
    run.naming_inputs([&] {
      Classification result =
          detail::classify(run.context(), particles.images, job.classes, search, run.ranks(), hooks);
      if (run.options().open.skip_bad) mark_all_unreadable(run, particles, result.poses);
      if (!outputs) return;
      run.timeline().enter(writing_phase);
      note_choices(run, particles, search, result);
      const std::int64_t selected = outputs->write(result);
      ShiftWatch shifts(particles, as_alignment);
      // Junk has no centre to find.
      for (const Alignment& found : result.poses) {
        const bool counts =
            selected == 0 || (found.status == Status::ok && result.classes[found.reference].good);
        shifts.add(counts ? found : Alignment{.status = Status::rejected});
      }
      shifts.warn(run.log());
      if (!report) return;
      for (const Alignment& found : result.poses) report->add(found);
      report->finish(for_report(result, selected));
    });
  } catch (...) {
    const Interruption none([] {});  // the job is stopping already
    if (saved) saved->save_latest();
    throw;
  }
}

}  // namespace
}  // namespace jobs

JobSummary run(const ClassifyJob& job, const RunOptions& options) {
  jobs::check_classify_usage(job, options);
  return jobs::launch_on_files({.name = "classify", .computes = true, .shares = true}, options, job,
                               jobs::run_classify,
                               {.inputs = &ClassifyJob::particles,
                                .outputs = {{"-o", &ClassifyJob::folder}, {"--report", &ClassifyJob::report}},
                                .settings = jobs::classify_settings(job),
                                .other_outputs = jobs::files_in_folder});
}

}  // namespace imgcache
