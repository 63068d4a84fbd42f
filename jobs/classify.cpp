#include <fmt/core.h>

#include <filesystem>
#include <imgcache/core/interruption.hpp>
#include <imgcache/jobs/particles.hpp>
#include <imgcache/processors/classify.hpp>

#include "batch/file_job.hpp"
#include "core/pose_algebra.hpp"
#include "io/signature.hpp"
#include "outputs/class_counts.hpp"
#include "outputs/pose_output.hpp"
#include "report/report.hpp"
#include "report/shift_watch.hpp"
#include "resume/saved_iteration.hpp"
#include "run/particle_options.hpp"

namespace imgcache {
namespace jobs {
namespace {

constexpr std::string_view class_columns = "class,size,resolution,unit";

Settings classify_settings(const ClassifyJob& job) {
  Settings settings;
  settings.add("--classes", std::to_string(job.classes));
  settings.add("--iterations", std::to_string(job.options.iterations));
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

std::string describe_classes(const std::vector<ClassSummary>& classes, bool in_angstroms) {
  std::string text = fmt::format("{}\n", class_columns);
  for (std::size_t number = 0; const ClassSummary& summary : classes) {
    text += fmt::format("{},{},{},{}\n", number++, summary.size,
                        summary.resolution ? fmt::format("{:.2f}", *summary.resolution) : "",
                        in_angstroms ? "angstroms" : "pixels");
  }
  return text;
}

Alignment only_centred(Alignment found) {
  const auto [x, y] = detail::origin_of(found.pose);
  found.pose = {.tx = x, .ty = y};
  return found;
}

/// What rank 0 writes.
class ClassifyOutputs {
 public:
  ClassifyOutputs(const ClassifyJob& job, Run& run, const Input& particles,
                  const std::filesystem::path& folder)
      : averages_(run.outputs().stack(run.outputs().protect(folder / "classes.mrcs"))),
        summary_(run.outputs().text(run.outputs().protect(folder / "classes.csv", class_columns))),
        mirrors_(job.options.mirror) {
    detail::ListContent content = list_content(particles.file);
    content.overrides = ParticleOptions(job).overrides();
    table_.emplace(run,
                   run.outputs().protect(folder / "poses.csv", fmt::format("image,{}", assignment_columns)),
                   content);
    const std::string path = folder / "particles.star";
    // One from an earlier run would pass for this one's.
    const std::string& format = particles.file.reader().info().format;
    if (format == "star" || format == "cs" || format == "picks" ||
        is_signed_by(detail::read_signature(path), run.options().write.producer)) {
      star_.emplace(run, run.outputs().protect(path), content);
      if (job.options.mirror)
        run.note(path,
                 "STAR cannot hold a mirror, so this gets the classes and the origins, with all angles 0");
    } else if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
      run.note(path, "is left as it was, and does not match the new classes: only STAR input gives one");
    }
  }

  void write(Run& run, const Classification& result, std::int64_t position, bool in_angstroms) {
    tie_to_counts(result.averages);
    averages_.append(result.averages);
    summary_.append(describe_classes(result.classes, in_angstroms));
    for (const Alignment& found : result.poses) {
      table_.value().add(position, found);
      if (star_) star_->add(position, mirrors_ ? only_centred(found) : found);
      run.count(found.status);
      ++position;
    }
    run.tell_failures();
    table_.value().finish();
    if (star_) star_->finish();
  }

 private:
  StackWriter& averages_;
  detail::OutputFile& summary_;
  bool mirrors_;
  std::optional<PoseOutput> table_;
  std::optional<PoseOutput> star_;
};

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
  std::vector<std::string> paths;
  for (const char* name :
       {"classes.mrcs", "classes.csv", "poses.csv", "particles.star", "classify.checkpoint"})
    paths.push_back(std::filesystem::path(job.folder) / name);
  return paths;
}

void check_classify_usage(const ClassifyJob& job, const RunOptions& options) {
  if (job.classes == 0 && options.boxes.box == 0) throw UsageError("--classes is required");
  if (job.classes < 0) throw UsageError("--classes must be 1 or more");
  if (job.options.iterations < 1) throw UsageError("--iterations must be 1 or more");
  ParticleOptions(job).check_usage();
}

/// For picks, whose count the user may not know: enough particles in each for a clear average.
std::int64_t usual_classes(std::int64_t particles) {
  constexpr std::int64_t particles_in_each = 100;
  constexpr std::int64_t most = 50;
  return std::clamp<std::int64_t>(particles / particles_in_each, 1, most);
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
  // The progress counts each particle once, over all iterations that are left.
  std::optional<std::int64_t> resumed_at;
  search.progress = [&](const ClassifyProgress& at) {
    const std::int64_t start = resumed_at ? *resumed_at : resumed_at.emplace(at.done);
    const double share = static_cast<double>(at.done - start) /
                         static_cast<double>(std::max<std::int64_t>(at.total - start, 1));
    run.advance(static_cast<std::int64_t>(share * static_cast<double>(count)));
  };

  const AlignOptions as_alignment{.max_shift = search.max_shift, .preprocessing = search.preprocessing};
  std::optional<ClassifyOutputs> outputs;
  std::optional<Report> report;
  std::optional<SavedIteration> saved;
  detail::IterationHooks hooks;
  if (run.is_root()) {
    const std::filesystem::path folder = job.folder;
    run.outputs().folder(folder);
    outputs.emplace(job, run, particles, folder);
    if (!job.report.empty()) report.emplace(run, job.report, particles, as_alignment);
    hooks.resume = saved.emplace(run, folder / "classify.checkpoint", checkpoint_settings(job))
                       .resumed();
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
      const bool in_angstroms = result.averages.header(0).pixel_size().has_value();
      outputs->write(run, result, particles.first, in_angstroms);
      ShiftWatch shifts(particles, as_alignment);
      for (const Alignment& found : result.poses) shifts.add(found);
      shifts.warn(run.log());
      if (!report) return;
      for (const Alignment& found : result.poses) report->add(found);
      report->finish(
          {.averages = result.averages, .summaries = result.classes, .in_angstroms = in_angstroms});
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
