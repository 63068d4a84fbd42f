#include <algorithm>
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/peaks.hpp>
#include <memory>

#include "ccf_matrix.hpp"
#include "commands.hpp"
#include "support/run.hpp"
#include "support/tables.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string images;
  std::string references;
  std::string maps;
  std::string peaks;
  std::string matrix;
  CcfOptions ccf;
  std::optional<std::int64_t> max_shift;
  bool exact = false;
};

void check_usage(const Options& options) {
  const bool maps = !options.maps.empty();
  const bool peaks = !options.peaks.empty();
  const bool matrix = !options.matrix.empty();
  if (!maps && !peaks && !matrix) throw UsageError("ccf needs -o MAPS, --peaks OUT.csv or --matrix OUT");
  if (peaks && options.references.empty()) throw UsageError("--peaks needs REFERENCES");
  if (matrix && options.references.empty()) {
    throw UsageError("--matrix needs REFERENCES; name the stack twice to compare it with itself");
  }
  if (options.max_shift && !peaks && !matrix) throw UsageError("--max-shift needs --peaks or --matrix");
  if (options.ccf.centred && !maps) throw UsageError("--centred needs -o MAPS");
}

void autocorrelate(const Options& options, Run& run, const Input& images) {
  StackWriter& maps = run.outputs().stack(options.maps);
  run.for_each_batch(
      images, [&](const Stack& batch, std::int64_t) { maps.append(ccf(run.context(), batch, options.ccf)); });
}

void correlate(const Options& options, Run& run, const Input& images, const Input& references) {
  if (images.images.shape().rank() != references.images.shape().rank()) {
    throw shape_mismatch(images, references, "have the same number of dimensions");
  }
  std::optional<Partners> partners;
  StackWriter* maps = nullptr;
  if (!options.maps.empty()) {
    partners.emplace(images, references);
    maps = &run.outputs().stack(options.maps);
  }
  std::optional<Table> peaks;
  if (!options.peaks.empty())
    peaks = Table::of_peaks(run.outputs().text(options.peaks), images, references.images);
  std::optional<MatrixFile> matrix;
  if (!options.matrix.empty()) matrix.emplace(run, options.matrix, images, references.images);

  run.for_each_batch(images, [&](const Stack& batch, std::int64_t position) {
    if (partners) {
      maps->append(partners->with(batch, position, [&](const Stack& partner) {
        return ccf(run.context(), batch, partner, options.ccf);
      }));
    }
    const auto search_from = [&](std::int64_t first) {
      return MatchOptions{.max_shift = options.max_shift,
                          .texture = options.ccf.texture,
                          .phase = options.ccf.phase,
                          .linear = options.ccf.linear,
                          .exact = options.exact,
                          .progress = run.progress_from(position + first)};
    };
    if (matrix) {
      for (std::int64_t first = 0; first < batch.size(); first += matrix->rows_per_step()) {
        const Stack rows = batch.slice(first, std::min(first + matrix->rows_per_step(), batch.size()));
        const ScoreMatrix found = score_matrix(run.context(), rows, references.images, search_from(first));
        matrix->append(images.first + position + first, found);
        if (peaks) peaks->append(images.first + position + first, found.matches);
      }
    } else if (peaks) {
      peaks->append(images.first + position, match(run.context(), batch, references.images, search_from(0)));
    }
  });
  if (peaks) {
    peaks->tell_failures();
  } else if (matrix) {
    matrix->tell_failures();
  }
}

void run_ccf(const Options& options, Run& run) {
  check_usage(options);
  const Input images = run.open_images(options.images);
  if (options.references.empty()) {
    autocorrelate(options, run, images);
  } else {
    correlate(options, run, images, run.open_references(options.references));
  }
}

}  // namespace

Command ccf_command() {
  auto options = std::make_shared<Options>();
  return {
      .name = "ccf",
      .summary = "Cross-correlate images: maps, best references and shifts, or all scores",
      .example = "particles.hdf classes.mrcs --peaks peaks.csv --max-shift 8",
      .flags = {argument("STACK", "The images", options->images),
                {"REFERENCES", "PATH", "For maps: one, one for each image, or none to autocorrelate",
                 set_path(options->references)},
                {"-o,--output", "MAPS", "Write a correlation map for each image", set_path(options->maps)},
                toggle("--centred", "Put the zero shift on the maps' centre pixel", options->ccf.centred),
                toggle("--normalise", "Remove means and scales, for maps of -1 to 1; scores always are",
                       options->ccf.normalise),
                toggle("--phase", "Phase correlation, for maps and scores", options->ccf.phase),
                toggle("--linear", "Pad with zeros, so that nothing wraps around; maps are 2N - 1 wide",
                       options->ccf.linear),
                {"--peaks", "OUT.csv", "Write each image's best reference, shift and score",
                 set_path(options->peaks)},
                {"--matrix", "OUT", "Write every image's score against every reference, as CSV or images",
                 set_path(options->matrix)},
                {"--max-shift", "N", "Search within N pixels on each axis; default: everywhere",
                 set_integer(options->max_shift, 0)},
                toggle("--exact", "Search every pair in float32, with no screening in float16",
                       options->exact),
                texture_flag(options->ccf.texture)},
      .action = [options](Run& run) { run_ccf(*options, run); },
      .traits = {.reads = true, .writes = true}};
}

}  // namespace imgcache::app
