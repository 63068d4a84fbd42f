#include <fmt/core.h>

#include <filesystem>
#include <imgcache/processors/classify.hpp>
#include <limits>
#include <memory>

#include "commands.hpp"
#include "core/pose_algebra.hpp"
#include "io/signature.hpp"
#include "report/report.hpp"
#include "resume/saved_iteration.hpp"
#include "support/class_counts.hpp"
#include "support/pose_output.hpp"
#include "support/preprocessing_flags.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> particles;
  std::string folder;
  std::string report;
  std::int64_t classes = 0;
  ClassifyOptions search;
  PreprocessingFlags preprocessing;
};

constexpr std::string_view class_columns = "class,size,resolution,unit";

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

/// What the leader writes.
class ClassifyOutputs {
 public:
  ClassifyOutputs(const Options& options, Run& run, const Input& particles,
                  const std::filesystem::path& folder)
      : averages_(run.outputs().stack(run.outputs().protect(folder / "classes.mrcs"))),
        summary_(run.outputs().text(run.outputs().protect(folder / "classes.csv", class_columns))),
        mirrors_(options.search.mirror) {
    detail::ListContent content = list_content(particles.file);
    content.overrides = options.preprocessing.overrides();
    table_.emplace(run,
                   run.outputs().protect(folder / "poses.csv", fmt::format("image,{}", assignment_columns)),
                   content);
    const std::string path = folder / "particles.star";
    // One from an earlier run would pass for this one's.
    if (particles.file.reader().info().format == "star" ||
        is_signed_by(detail::read_signature(path), run.options().write.producer)) {
      star_.emplace(run, run.outputs().protect(path), content);
      if (options.search.mirror)
        run.note(path,
                 "STAR cannot hold a mirror, so this gets the classes and the origins, with all angles 0");
    } else if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
      run.note(path, "is left as it was, and does not match the new classes: only STAR input gives one");
    }
  }

  void write(const Classification& result, std::int64_t position, bool in_angstroms) {
    tie_to_counts(result.averages);
    averages_.append(result.averages);
    summary_.append(describe_classes(result.classes, in_angstroms));
    Failures failures;
    for (const Alignment& found : result.poses) {
      table_.value().add(position, found);
      if (star_) star_->add(position, mirrors_ ? only_centred(found) : found);
      failures.count(found.status);
      ++position;
    }
    failures.tell();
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

/// Only the member that read an image may know that it is damaged.
void mark_all_unreadable(Run& run, const Input& particles, std::vector<Alignment>& alignments) {
  std::vector<std::int64_t> sightings(alignments.size());
  for (std::int64_t i = 0; i < std::ssize(alignments); ++i)
    sightings[i] = static_cast<std::int64_t>(particles.file.reader().unreadable(particles.first + i));
  run.crew().sum(sightings);
  for (std::size_t i = 0; i < alignments.size(); ++i) {
    if (sightings[i] > 0) alignments[i].status = Status::unreadable;
  }
}

void run_classify(const Options& options, Run& run) {
  options.preprocessing.check_usage();
  const Input particles = run.open_images(options.particles);
  require_planes(particles);
  const std::int64_t count = particles.images.size();
  if (options.classes > count)
    throw FileError(particles.path,
                    fmt::format("{} cannot make {} classes", count_images(count), options.classes));
  ClassifyOptions search = options.search;
  search.preprocessing = options.preprocessing.resolve(particles);
  // The meter counts each particle once, over all iterations that are left.
  std::optional<std::int64_t> resumed_at;
  search.progress = [&](const ClassifyProgress& at) {
    const std::int64_t start = resumed_at ? *resumed_at : resumed_at.emplace(at.done);
    const double share = static_cast<double>(at.done - start) /
                         static_cast<double>(std::max<std::int64_t>(at.total - start, 1));
    run.advance(static_cast<std::int64_t>(share * static_cast<double>(count)));
  };

  std::optional<ClassifyOutputs> outputs;
  std::optional<Report> report;
  std::optional<SavedIteration> saved;
  detail::ClassifyJob job{run.crew()};
  if (run.leads()) {
    const std::filesystem::path folder = options.folder;
    run.outputs().folder(folder);
    outputs.emplace(options, run, particles, folder);
    if (!options.report.empty())
      report.emplace(run, options.report, particles,
                     AlignOptions{.max_shift = search.max_shift, .preprocessing = search.preprocessing});
    job.resume = saved.emplace(run, folder / "classify.checkpoint").resumed(particles.images.shape());
    job.on_iteration = [&](const detail::IterationStart& start) {
      run.timeline().enter("Saving progress");
      saved->offer(start);
      run.timeline().enter("Aligning and summing particles");
    };
  }
  if (!options.report.empty()) {
    job.after_iteration = [&](const detail::IterationEnd& end) {
      if (report) report->add(end);
      run.timeline().enter("Updating the classes");
    };
  }

  // Not batch by batch, which would evict the particles: they stay on the device between iterations.
  run.start(count);
  run.timeline().enter("Reading, and making the first classes");
  try {
    run.naming_inputs([&] {
      Classification result = detail::classify(run.context(), particles.images, options.classes, search, job);
      if (run.options().open.skip_bad) mark_all_unreadable(run, particles, result.poses);
      if (!outputs) return;
      run.timeline().enter(writing_phase);
      const bool in_angstroms = result.averages.header(0).pixel_size().has_value();
      outputs->write(result, particles.first, in_angstroms);
      if (!report) return;
      for (const Alignment& found : result.poses) report->add(found);
      report->finish(
          {.averages = result.averages, .summaries = result.classes, .in_angstroms = in_angstroms});
    });
  } catch (...) {
    if (saved) saved->save_latest();
    throw;
  }
}

}  // namespace

Command classify_command() {
  auto options = std::make_shared<Options>();
  ClassifyOptions& search = options->search;
  std::vector<Flag> flags = {
      arguments("PARTICLES", "2D images: a stack, or a STAR or LST file; several act as one",
                options->particles),
      {"-k,--classes", "K", "How many classes to make", set_integer(options->classes, 1), true},
      output_flag("DIR", "The folder for classes.mrcs, classes.csv, poses.csv and, from STAR, particles.star",
                  options->folder),
      {"--iterations", "N", fmt::format("Passes over the particles; default: {}", search.iterations),
       set_integer(search.iterations, 1)},
      {"--seed", "N", fmt::format("Chooses the first classes; default: {}", search.seed),
       set_integer(search.seed, 0, std::numeric_limits<std::int64_t>::max())},
      toggle("--mirror", "Put mirror images in one class", search.mirror),
      {"--max-shift", "N", "A particle's largest offset on each axis; default: an eighth of the box",
       set_integer(search.max_shift, 0)},
      report_flag(options->report)};
  options->preprocessing.add_to(flags);
  return {.name = "classify",
          .summary = "Make class averages, with no references",
          .example = "particles.star -k 50 -o classes --diameter 180A --report classes.html",
          .flags = std::move(flags),
          .action = [options](Run& run) { run_classify(*options, run); },
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .resumes = true},
          .unlisted = {"--volume", "--in-place"}};
}

}  // namespace imgcache::app
