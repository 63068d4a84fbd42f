
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/peaks.hpp>
#include <memory>
#include <utility>

#include "ccf_matrix.hpp"
#include "commands.hpp"
#include "crew/shared_pass.hpp"
#include "support/tables.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> images;
  std::string references;
  std::string maps;
  std::string peaks;
  std::string matrix;
  CcfOptions ccf;
  std::optional<std::int64_t> max_shift;
  bool exact = false;
  bool self = false;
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

/// What the leader writes.
struct CcfOutputs {
  CcfOutputs(const Options& options, Run& run, const Input& images, const Stack& references)
      : first(images.first) {
    if (!options.maps.empty()) maps = &run.outputs().stack(options.maps);
    if (!options.peaks.empty()) peaks.emplace(run.outputs().text(options.peaks), images, references);
    if (!options.matrix.empty()) matrix.emplace(run, options.matrix, images, references);
  }

  void write(const Parcel& parcel) {
    if (parcel.images) maps->append(*parcel.images);
    if (!peaks && !matrix) return;
    detail::Unpacker rows(parcel.rows.bytes);
    const ScoreMatrix found{rows.take<std::int64_t>(), rows.take<std::vector<float>>(),
                            rows.take<std::vector<Match>>()};
    for (const Match& match : found.matches) failures.count(match.status);
    if (peaks) peaks->append(first + parcel.position, found.matches);
    if (matrix) matrix->append(first + parcel.position, found);
  }

  void finish() {
    if (peaks) peaks->finish();
    if (matrix) matrix->finish();
    failures.tell();
  }

  std::int64_t first;
  StackWriter* maps = nullptr;
  std::optional<PeaksTable> peaks;
  std::optional<MatrixFile> matrix;
  Failures failures;
};

void find_matches(const Options& options, Run& run, const Input& images, const Stack& batch,
                  const Stack& references, Parcel& parcel) {
  const MatchOptions search{.max_shift = options.max_shift,
                            .texture = options.ccf.texture,
                            .phase = options.ccf.phase,
                            .linear = options.ccf.linear,
                            .exact = options.exact,
                            .progress = run.progress_from(parcel.position)};
  ScoreMatrix found = options.matrix.empty()
                          ? ScoreMatrix{.matches = ccf_peaks(run.context(), batch, references, search)}
                          : ccf_matrix(run.context(), batch, references, search);
  for (std::int64_t position = images.first + parcel.position; Match & best : found.matches)
    mark_unreadable(images, position++, best.status);
  parcel.rows.put(found.references);
  parcel.rows.put(found.scores);
  parcel.rows.put(found.matches);
}

void correlate(const Options& options, Run& run, const Input& images, const Input& references) {
  if (images.images.shape().rank() != references.images.shape().rank()) {
    throw shape_mismatch(images, references, "have the same number of dimensions");
  }
  std::optional<Partners> partners;
  if (!options.maps.empty()) partners.emplace(images, references);
  std::optional<CcfOutputs> outputs;
  if (run.leads()) outputs.emplace(options, run, images, references.images);

  SharedPass pass;
  pass.compute = [&](const Stack& batch, Parcel& parcel) {
    if (partners) {
      parcel.images = partners->with(batch, parcel.position, [&](const Stack& partner) {
        return ccf(run.context(), batch, partner, options.ccf);
      });
    }
    if (!options.peaks.empty() || !options.matrix.empty())
      find_matches(options, run, images, batch, references.images, parcel);
  };
  pass.write = [&](const Parcel& parcel) { outputs.value().write(parcel); };
  if (outputs && outputs->matrix) pass.most = outputs->matrix->rows_per_step();
  run_pass(run, images, pass);
  if (outputs) outputs->finish();
}

void run_ccf(Options options, Run& run) {
  if (options.self && !options.references.empty())
    options.images.push_back(std::exchange(options.references, {}));
  check_usage(options);
  const Input images = run.open_images(options.images);
  if (!options.references.empty())
    return correlate(options, run, images, run.open_references(options.references));
  map_images(run, images, options.maps,
             [&](const Stack& batch, std::int64_t) { return ccf(run.context(), batch, options.ccf); });
}

}  // namespace

Command ccf_command() {
  auto options = std::make_shared<Options>();
  return {
      .name = "ccf",
      .summary = "Cross-correlate images: maps, best references and shifts, or all scores",
      .example = "particles.hdf classes.mrcs --peaks peaks.csv --max-shift 8",
      .flags = {arguments("STACK",
                          "The images; several files act as one stack, and the last file is REFERENCES",
                          options->images),
                {"REFERENCES", "PATH", "For maps: one, one for each image, or none to autocorrelate",
                 set_path(options->references)},
                {"-o,--output", "MAPS", "Write a correlation map for each image", set_path(options->maps)},
                toggle("--self", "Autocorrelate: all files are STACK, and none is REFERENCES", options->self),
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
      .traits = {.reads = true, .writes = true, .computes = true, .shares = true}};
}

}  // namespace imgcache::app
