#include <filesystem>
#include <imgcache/jobs/extract.hpp>

#include "batch/file_job.hpp"
#include "io/file/file_name.hpp"
#include "outputs/copy_output.hpp"
#include "outputs/pose_output.hpp"

namespace imgcache {
namespace jobs {
namespace {

bool names_the_star(const ExtractJob& job) { return pose_format(job.output) == PoseFormat::star; }

/// The STAR file or the stack, whichever the output is not.
std::vector<std::string> beside_extraction(const ExtractJob& job) {
  std::filesystem::path path = detail::split_file_name(job.output).file;
  return {path.replace_extension(names_the_star(job) ? ".mrcs" : ".star")};
}

void run_extract(const ExtractJob& job, Run& run) {
  const Input boxes = run.open_images(job.picks);
  const std::string other = run.outputs().protect(beside_extraction(job)[0]);
  const std::string& stack = names_the_star(job) ? other : job.output;
  const std::string& star = names_the_star(job) ? job.output : other;
  StackWriter& pixels = run.outputs().stack(stack);

  detail::ListContent content = list_content(boxes.file);
  content.new_stack = stack;
  content.poses = content.classes = content.scores = false;
  PoseOutput list(run, star, content);
  const std::int64_t count = boxes.images.size();
  if (boxes.images.shape().nx % 2 != 0) run.note(stack, "RELION takes only boxes of an even size");
  run.start(count);
  run.timeline().enter("Cutting boxes");
  copy_pixels(boxes, pixels, run);
  for (std::int64_t position = boxes.first; position < boxes.first + count; ++position) {
    run.check();
    list.add(position, detail::Assignment());
  }
  list.finish();
  run.log().info(fmt::format("{} of {} in {}, with {}", count_images(count), to_string(boxes.images.shape()),
                             stack, star));
}

}  // namespace
}  // namespace jobs

JobSummary run(const ExtractJob& job, const RunOptions& options) {
  if (options.boxes.box == 0) throw UsageError("extract needs --box");
  if (job.output.empty()) throw UsageError("the output has no name");
  return jobs::launch_on_files({.name = "extract", .computes = true}, options, job, jobs::run_extract,
                               {.inputs = &ExtractJob::picks,
                                .outputs = {{"-o", &ExtractJob::output}},
                                .other_outputs = jobs::beside_extraction});
}

}  // namespace imgcache
