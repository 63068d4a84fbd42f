// The jobs ccf, ccfx and footprint.

#include <fmt/core.h>

#include <imgcache/jobs/correlation.hpp>
#include <imgcache/jobs/custom.hpp>
#include <imgcache/processors/peaks.hpp>

#include "batch/file_job.hpp"
#include "outputs/matrix_file.hpp"
#include "outputs/result_tables.hpp"
#include "ranks/shared_pass.hpp"

namespace imgcache {
namespace jobs {
namespace {

void check_ccf_usage(const CcfJob& job) {
  const bool maps = !job.maps.empty();
  const bool peaks = !job.peaks.empty();
  const bool matrix = !job.matrix.empty();
  if (!maps && !peaks && !matrix) throw UsageError("ccf needs -o MAPS, --peaks OUT.csv or --matrix OUT");
  if (peaks && job.references.empty()) throw UsageError("--peaks needs REFERENCES");
  if (matrix && job.references.empty()) {
    throw UsageError("--matrix needs REFERENCES; name the stack twice to compare it with itself");
  }
  if (job.max_shift && !peaks && !matrix) throw UsageError("--max-shift needs --peaks or --matrix");
  if (job.options.centred && !maps) throw UsageError("--centred needs -o MAPS");
}

/// What rank 0 writes.
struct CcfOutputs {
  CcfOutputs(const CcfJob& job, Run& run, const Input& images, const Stack& references)
      : first(images.first) {
    if (!job.maps.empty()) maps = &run.outputs().stack(job.maps, images.images.axes());
    if (!job.peaks.empty()) peaks.emplace(run.outputs().table(job.peaks), images, references);
    if (!job.matrix.empty()) matrix.emplace(run, job.matrix, images, references);
  }

  void write(Run& run, const BatchResult& result) {
    if (result.images) maps->append(*result.images);
    if (!peaks && !matrix) return;
    detail::Unpacker rows(result.rows.bytes);
    const ScoreMatrix found{rows.take<std::int64_t>(), rows.take<std::vector<float>>(),
                            rows.take<std::vector<Match>>()};
    for (const Match& match : found.matches) run.count(match.status);
    if (peaks) peaks->append(first + result.position, found.matches);
    if (matrix) matrix->append(first + result.position, found);
  }

  void finish(Run& run) {
    if (peaks) peaks->finish();
    if (matrix) matrix->finish();
    run.tell_failures();
  }

  std::int64_t first;
  StackWriter* maps = nullptr;
  std::optional<PeaksTable> peaks;
  std::optional<MatrixFile> matrix;
};

void find_matches(const CcfJob& job, Run& run, const Input& images, const Stack& batch,
                  const Stack& references, BatchResult& result) {
  const MatchOptions search{.max_shift = job.max_shift,
                            .texture = job.options.texture,
                            .phase = job.options.phase,
                            .linear = job.options.linear,
                            .exact = job.exact,
                            .progress = run.progress_from(result.position)};
  ScoreMatrix found = job.matrix.empty()
                          ? ScoreMatrix{.matches = ccf_peaks(run.context(), batch, references, search)}
                          : ccf_matrix(run.context(), batch, references, search);
  for (std::int64_t position = images.first + result.position; Match & best : found.matches)
    mark_unreadable(images, position++, best.status);
  result.rows.put(found.references);
  result.rows.put(found.scores);
  result.rows.put(found.matches);
}

void correlate(const CcfJob& job, Run& run, const Input& images, const Input& references) {
  if (images.images.shape().rank() != references.images.shape().rank()) {
    throw shape_mismatch(images, references, "have the same number of dimensions");
  }
  std::optional<PairedReferences> paired;
  if (!job.maps.empty()) paired.emplace(images, references);
  std::optional<CcfOutputs> outputs;
  if (run.is_root()) outputs.emplace(job, run, images, references.images);

  SharedPass pass;
  pass.compute = [&](const Stack& batch, BatchResult& result) {
    if (paired) {
      result.images = paired->with(batch, result.position, [&](const Stack& partner) {
        return ccf(run.context(), batch, partner, job.options);
      });
    }
    if (!job.peaks.empty() || !job.matrix.empty())
      find_matches(job, run, images, batch, references.images, result);
  };
  pass.write = [&](const BatchResult& result) { outputs.value().write(run, result); };
  if (outputs && outputs->matrix) pass.most = outputs->matrix->rows_per_step();
  run_pass(run, images, pass);
  if (outputs) outputs->finish(run);
}

Settings ccf_settings(const CcfJob& job) {
  Settings settings;
  settings.add_switch("--self", job.references.empty());
  settings.add_switch("--centred", job.options.centred);
  settings.add_switch("--normalise", job.options.normalise);
  settings.add_switch("--phase", job.options.phase);
  settings.add_switch("--linear", job.options.linear);
  settings.add_number("--max-shift", job.max_shift);
  settings.add_switch("--exact", job.exact);
  return settings;
}

Settings ccfx_settings(const CcfxOptions& options) {
  Settings settings;
  if (options.y0 > 0 || options.y1) settings.add("--rows", to_string(ImageRange{options.y0, options.y1}));
  settings.add_switch("--no-sum", !options.sum);
  settings.add_switch("--normalise", options.normalise);
  return settings;
}

void run_ccf(const CcfJob& job, Run& run) {
  const Input images = run.open_images(job.images);
  if (!job.references.empty()) return correlate(job, run, images, run.open_references(job.references));
  map_images(run, images, job.maps,
             [&](const Stack& batch, std::int64_t) { return ccf(run.context(), batch, job.options); });
}

void run_ccfx(const CcfxJob& job, Run& run) {
  const Input images = run.open_images(job.images);
  const Input references = run.open_references(job.references);
  require_equal_planes(images, references);
  const std::int64_t ny = images.images.shape().ny;
  if (const ImageRange rows{job.options.y0, job.options.y1};
      rows.first >= ny || rows.last.value_or(ny) > ny) {
    throw FileError(images.path,
                    fmt::format("--rows {} goes beyond the last row, {}", to_string(rows), ny - 1));
  }
  const PairedReferences paired(images, references);
  map_images(run, images, job.output, [&](const Stack& batch, std::int64_t position) {
    return paired.with(batch, position, [&](const Stack& partner) {
      return ccfx(run.context(), batch, partner, job.options);
    });
  });
}

}  // namespace
}  // namespace jobs

JobSummary run(const CcfJob& job, const RunOptions& options) {
  jobs::check_ccf_usage(job);
  return jobs::launch_on_files(
      {.name = "ccf", .computes = true, .shares = true}, options, job, jobs::run_ccf,
      {.inputs = &CcfJob::images,
       .outputs = {{"-o", &CcfJob::maps}, {"--peaks", &CcfJob::peaks}, {"--matrix", &CcfJob::matrix}},
       .references = job.references,
       .settings = jobs::ccf_settings(job)});
}

JobSummary run(const CcfxJob& job, const RunOptions& options) {
  jobs::require_input_names({job.references});
  return jobs::launch_on_files({.name = "ccfx", .computes = true, .shares = true}, options, job,
                               jobs::run_ccfx,
                               {.inputs = &CcfxJob::images,
                                .outputs = {{"-o", &CcfxJob::output}},
                                .references = job.references,
                                .settings = jobs::ccfx_settings(job.options)});
}

JobSummary run(const FootprintJob& job, const RunOptions& options) {
  const auto make = [&](Context& context, const Stack& batch) {
    return footprint(context, batch, job.options);
  };
  jobs::Settings settings;
  settings.add_switch("--circular", job.options.circular);
  settings.add_switch("--no-unwrap", !job.options.unwrap);
  return run(MapJob{.images = job.images,
                    .output = job.output,
                    .function = make,
                    .name = "footprint",
                    .settings = settings.words()},
             options);
}

}  // namespace imgcache
