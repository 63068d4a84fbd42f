#include <fmt/core.h>

#include <imgcache/jobs/files.hpp>

#include "batch/file_job.hpp"
#include "io/output_format.hpp"
#include "outputs/copy_output.hpp"

namespace imgcache {
namespace jobs {
namespace {

void run_convert(const ConvertJob& job, Run& run) {
  const Input input = run.open_images(job.images);
  const Stack& images = input.images;
  if (job.protect_output) run.outputs().protect(job.output);
  CopyOutput output(run, input, job.output);
  const std::int64_t count = images.size();
  if (images.index(count - 1) != count - 1) {
    run.note(job.output, fmt::format("renumbered from 0; the input's numbers were {} to {}", images.index(0),
                                     images.index(count - 1)));
  }
  output.describe([&](std::int64_t position) { return images.header(position); });
  run.start(count);
  copy_pixels(input, output.pixels(), run);
}

}  // namespace
}  // namespace jobs

JobSummary run(const ConvertJob& job, const RunOptions& options) {
  return jobs::launch_on_files({.name = "convert", .imports = true}, options, job, jobs::run_convert,
                               {.inputs = &ConvertJob::images,
                                .outputs = {{"-o", &ConvertJob::output}},
                                .other_outputs = jobs::stack_beside<ConvertJob>});
}

std::string image_extensions() { return detail::list_output_extensions(); }

}  // namespace imgcache
