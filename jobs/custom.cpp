#include <imgcache/jobs/custom.hpp>

#include "ranks/shared_pass.hpp"
#include "run/launch.hpp"

namespace imgcache {

JobSummary run(const MapJob& job, const RunOptions& options) {
  if (!job.function) throw UsageError(job.name + " needs a function");
  return jobs::launch({.name = job.name, .computes = true, .shares = true}, options, [&](jobs::Run& run) {
    map_images(
        run, run.open_images(job.images), job.output,
        [&](const Stack& batch, std::int64_t /*position*/) { return job.function(run.context(), batch); });
  });
}

JobSummary run(const CustomJob& job, const RunOptions& options) {
  if (!job.function) throw UsageError(job.name + " needs a function");
  return jobs::launch({.name = job.name, .computes = true}, options, [&](jobs::Run& run) {
    run.start();
    job.function(run.cache(), run.context());
  });
}

}  // namespace imgcache
