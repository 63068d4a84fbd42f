#include <fmt/core.h>

#include <filesystem>
#include <imgcache/processors/classify.hpp>
#include <limits>
#include <memory>

#include "commands.hpp"
#include "support/pose_output.hpp"
#include "support/preprocessing_flags.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string particles;
  std::string folder;
  std::int64_t classes = 0;
  ClassifyOptions search;
  PreprocessingFlags preprocessing;
};

std::string describe_classes(const std::vector<ClassSummary>& classes, bool in_angstroms) {
  std::string text = "class,size,resolution,unit\n";
  for (std::size_t number = 0; const ClassSummary& summary : classes) {
    text += fmt::format("{},{},{},{}\n", number++, summary.size,
                        summary.resolution ? fmt::format("{:.2f}", *summary.resolution) : "",
                        in_angstroms ? "angstroms" : "pixels");
  }
  return text;
}

void run_classify(const Options& options, Run& run) {
  options.preprocessing.check_usage();
  const Input particles = run.open_images(options.particles);
  require_planes(particles);
  const std::int64_t count = particles.images.size();
  if (options.classes > count) {
    throw FileError(options.particles,
                    fmt::format("{} cannot make {} classes", count_images(count), options.classes));
  }
  ClassifyOptions search = options.search;
  search.preprocessing = options.preprocessing.resolve(particles);
  // The meter counts each particle once, over all iterations.
  search.progress = [&](const ClassifyProgress& at) {
    const double share =
        static_cast<double>(at.done) / static_cast<double>(std::max<std::int64_t>(at.total, 1));
    run.advance(static_cast<std::int64_t>(share * static_cast<double>(count)));
  };

  const std::filesystem::path folder = options.folder;
  run.outputs().folder(folder);
  StackWriter& averages = run.outputs().stack(folder / "classes.mrcs");
  detail::OutputFile& summary = run.outputs().text(folder / "classes.csv");
  detail::ListContent content = list_content(particles.file);
  content.overrides = options.preprocessing.overrides();
  content.poses = !search.mirror;
  content.old = detail::OldAssignments::poses_zeroed;
  std::vector<PoseOutput> tables;
  tables.emplace_back(run, folder / "poses.csv", content);
  const std::string path = folder / "particles.star";
  if (particles.file.reader().info().format == "star") {
    tables.emplace_back(run, path, content);
    if (search.mirror)
      run.note(
          path,
          "STAR cannot hold a mirror, so this gets the classes but not the poses; any old ones are set to 0");
  } else if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    run.note(path, "is left as it was, and does not match the new classes: only STAR input gives one");
  }

  // Not batch by batch, which would evict the particles: they stay on the device between iterations.
  run.start(count);
  std::optional<Classification> result;
  run.naming_inputs([&] { result = classify(run.context(), particles.images, options.classes, search); });

  averages.append(result->averages);
  summary.append(describe_classes(
      result->classes, search.preprocessing.pixel_size || particles.images.header(0).pixel_size()));
  Failures failures;
  for (std::int64_t position = particles.first; const Alignment& found : result->alignments) {
    for (PoseOutput& table : tables) table.add(position, found);
    failures.count(found.status);
    ++position;
  }
  failures.tell();
  for (PoseOutput& table : tables) table.finish();
}

}  // namespace

Command classify_command() {
  auto options = std::make_shared<Options>();
  ClassifyOptions& search = options->search;
  std::vector<Flag> flags = {
      argument("PARTICLES", "2D images: a stack, or a STAR or LST file", options->particles),
      {"-k,--classes", "K", "How many classes to make", set_integer(options->classes, 1), true},
      output_flag("DIR", "The folder for classes.mrcs, classes.csv, poses.csv and, from STAR, particles.star",
                  options->folder),
      {"--iterations", "N", fmt::format("Passes over the particles; default: {}", search.iterations),
       set_integer(search.iterations, 1)},
      {"--seed", "N", fmt::format("Chooses the first classes; default: {}", search.seed),
       set_integer(search.seed, 0, std::numeric_limits<std::int64_t>::max())},
      toggle("--mirror", "Put mirror images in one class", search.mirror),
      {"--max-shift", "N", "A particle's largest offset on each axis; default: an eighth of the box",
       set_integer(search.max_shift, 0)}};
  options->preprocessing.add_to(flags);
  return {.name = "classify",
          .summary = "Make class averages, with no references",
          .example = "particles.star -k 50 -o classes --diameter 180A",
          .flags = std::move(flags),
          .action = [options](Run& run) { run_classify(*options, run); },
          .traits = {.reads = true, .writes = true}};
}

}  // namespace imgcache::app
