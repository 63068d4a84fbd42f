#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/jobs/custom.hpp>
#include <imgcache/processors/mean.hpp>

#include "batch/file_job.hpp"
#include "image/stack_state.hpp"
#include "outputs/copy_output.hpp"
#include "ranks/shared_pass.hpp"
#include "run/particle_options.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace jobs {
namespace {

Stack map_batch(const MapJob& job, Run& run, const Stack& batch) {
  if (!job.pixel_size && !job.phase_flipped) return job.function(run.context(), batch);
  const detail::HeaderOverrides overrides{job.pixel_size, job.phase_flipped};
  return job.function(run.context(),
                      batch.with_headers([overrides](Header& header, std::int64_t /*position*/) {
                        overrides.apply(header);
                      }));
}

/// One bad image would otherwise leave nothing of the mean.
Stack finite_results(Run& run, const Input& input, const Stack& results, std::int64_t position) {
  std::vector<std::int64_t> finite;
  for (std::int64_t i = 0; const Statistics& own : statistics(run.context(), results)) {
    Status status = std::isfinite(own.mean) ? Status::ok : Status::not_finite;
    if (status == Status::ok) finite.push_back(i);
    if (status != Status::ok && position + i < input.images.size())
      mark_unreadable(input, input.first + position + i, status);
    run.count(status);
    ++i;
  }
  return std::ssize(finite) == results.size() ? results : select(run.context(), results, finite);
}

/// Rank 0 adds all results in their order, so the number of devices does not change the mean.
void write_mean(const MapJob& job, Run& run, const Input& input) {
  StackWriter* writer = run.is_root() ? &run.outputs().stack(job.output) : nullptr;
  Accumulator sums(run.context(), Accumulator::Keeps::sums);
  run_pass(run, input,
           {.compute = [&](const Stack& batch,
                           BatchResult& result) { result.images = map_batch(job, run, batch); },
            .write =
                [&](const BatchResult& result) {
                  sums.add(finite_results(run, input, result.images.value(), result.position));
                }});
  if (writer == nullptr) return;
  if (sums.count() == 0)
    throw FileError(input.path, "has no image whose pixels are all finite, so there is no mean");
  run.tell_failures();
  run.naming_inputs([&] {
    const Stack average = sums.mean();
    writer->append(job.after_mean ? job.after_mean(run.context(), average) : average);
  });
}

void write_each(const MapJob& job, Run& run, const Input& input) {
  std::optional<CopyOutput> output;
  if (run.is_root()) output.emplace(run, input, job.output);
  std::map<std::int64_t, detail::HeaderSource> headers;
  Shape shape;
  bool one_for_each = true;
  const auto write = [&](const BatchResult& result) {
    const Stack& images = result.images.value();
    CopyOutput& to = output.value();
    one_for_each = one_for_each && images.size() == result.count;
    if (!one_for_each && to.is_list())
      throw FileError(job.output, "a list needs one result for each image; write a stack");
    to.pixels().append(images);
    if (to.needs_headers()) headers.emplace(result.position, detail::headers_of(images));
    shape = images.shape();
  };
  run_pass(run, input,
           {.compute = [&](const Stack& batch,
                           BatchResult& result) { result.images = map_batch(job, run, batch); },
            .write = write});
  if (output && one_for_each)
    output->describe(detail::HeaderSource::joined(std::move(headers), input.images.size()), shape);
}

void run_map(const MapJob& job, Run& run) {
  const Input input = run.open_images(job.images);
  if (job.prepare) run.once_for_device([&] { job.prepare(run.cache(), run.context()); });
  job.mean ? write_mean(job, run, input) : write_each(job, run, input);
}

void run_stack(const StackJob& job, const JobNames& names, Run& run) {
  const Input input = run.open_images(names.inputs);
  run.start(input.images.size());
  run.naming_inputs([&] {
    const std::vector<StackJob::Result> results =
        job.function(run.cache(), run.context(), input.images, input.path);
    if (results.size() != names.outputs.size())
      throw UsageError(
          fmt::format("the function gave {} results for {} outputs", results.size(), names.outputs.size()));
    for (auto output = names.outputs.begin(); const StackJob::Result& result : results) {
      if (const auto* images = std::get_if<Stack>(&result)) {
        run.outputs().stack(*output, images->axes()).append(*images);
      } else {
        for (const std::string& remark :
             detail::write_table_text(std::get<Table>(result), run.outputs().poses(*output), job.name))
          run.log().note(remark);
      }
      ++output;
    }
  });
}

/// A function cannot be compared with the one of an earlier run.
Settings settings_of_function(const std::string& name, const std::optional<std::vector<std::string>>& words,
                              const RunOptions& options) {
  if (options.update && !words)
    throw UsageError(name + " needs settings to update, which say what its function does and change with it");
  Settings settings;
  for (const std::string& word : words.value_or(std::vector<std::string>())) settings.add(word, "");
  return settings;
}

}  // namespace
}  // namespace jobs

JobSummary run(const MapJob& job, const RunOptions& options) {
  if (!job.function) throw UsageError(job.name + " needs a function");
  if (job.pixel_size && !(*job.pixel_size > 0 && std::isfinite(*job.pixel_size)))
    throw UsageError("--pixel-size must be positive");
  jobs::Settings settings = jobs::settings_of_function(job.name, job.settings, options);
  settings.add_switch("--mean", job.mean && std::ranges::count(settings.words(), "--mean") == 0);
  settings.add_number("--pixel-size", job.pixel_size);
  settings.add_switch("--phase-flipped", job.phase_flipped);
  return jobs::launch_on_files({.name = job.name, .computes = true, .shares = true}, options, job,
                               jobs::run_map,
                               {.inputs = &MapJob::images,
                                .outputs = {{"-o", &MapJob::output}},
                                .settings = settings,
                                .other_outputs = jobs::stack_beside<MapJob>});
}

JobSummary run(const StackJob& job, const RunOptions& options) {
  if (!job.function) throw UsageError(job.name + " needs a function");
  return jobs::launch_on_files({.name = job.name, .computes = true}, options,
                               {.names = {job.images, job.outputs},
                                .output_flags = std::vector<std::string>(job.outputs.size(), "-o"),
                                .settings = jobs::settings_of_function(job.name, job.settings, options),
                                .work = std::bind_front(jobs::run_stack, std::cref(job))});
}

JobSummary run(const CustomJob& job, const RunOptions& options) {
  if (!job.function) throw UsageError(job.name + " needs a function");
  return jobs::launch({.name = job.name, .computes = true}, options, [&](jobs::Run& run) {
    run.start();
    job.function(run.cache(), run.context());
  });
}

}  // namespace imgcache
