#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/jobs/files.hpp>

#include "core/header_keys.hpp"
#include "io/header_losses.hpp"
#include "io/lists/star_list.hpp"
#include "io/output_format.hpp"
#include "outputs/pose_output.hpp"
#include "run/launch.hpp"

namespace imgcache {
namespace jobs {
namespace {

using detail::Metadata;

/// Where the pixels go: to the output, or beside it if it is a list, in the format of the list's program.
std::string stack_path(const std::string& output) {
  const PoseFormat format = pose_format(output);
  if (format == PoseFormat::csv) return output;
  return std::filesystem::path(output).replace_extension().string() +
         (format == PoseFormat::star ? "_images.mrcs" : "_images.hdf");
}

/// A list that was renamed still needs its stack, so that is replaced only together with a list of its name.
void refuse_to_replace_alone(const std::string& stack, const std::string& list) {
  std::error_code ignored;
  if (std::filesystem::exists(stack, ignored) && !std::filesystem::exists(list, ignored))
    throw FileError(
        stack,
        fmt::format("is in the way of the pixels of {}; choose another name, or replace it with --force",
                    list));
}

/// A TIFF file has one order of rows, so the inputs of the other kind would be upside down in it.
void require_one_row_order(const Input& input, const std::string& output) {
  const auto is_bottom_up = [&](const detail::StackPart& part) {
    return input.file.reader().header(part.first).contains(detail::bottom_up_key);
  };
  std::vector<detail::StackPart> parts = parts_of(input.file.reader(), input.file.path());
  std::erase_if(parts, [&](const detail::StackPart& part) {
    return part.count == 0 || input.file.reader().unreadable(part.first);
  });
  const auto pair = std::ranges::adjacent_find(parts, std::not_equal_to(), is_bottom_up);
  if (pair == parts.end()) return;
  throw FileError(output,
                  fmt::format("{} and {} start at opposite rows; give --tiff-rows top or bottom, to say "
                              "which comes first here",
                              pair[0].path, pair[1].path));
}

void copy_pixels(const Stack& images, StackWriter& writer, Run& run) {
  // Not for_each_batch(), which would upload the images.
  const std::int64_t step = images_per_step(images.shape());
  for (std::int64_t first = 0; first < images.size(); first += step) {
    const std::int64_t last = std::min(first + step, images.size());
    writer.append(images.slice(first, last));
    run.advance(last);
  }
}

/// With the pose in each header. STAR gets a projection's direction too, which LST leaves to its stack.
void write_list(const Input& input, const detail::ListContent& content, const std::string& path, Run& run) {
  PoseOutput output(run, path, content);
  const detail::ParticleNames names(content, path);
  for (std::int64_t position = input.first; position < input.first + input.images.size(); ++position) {
    run.check();
    const Header header = content.poses ? input.file.reader().header(position) : Header();
    detail::Assignment stored;
    if (const auto* pose = header.find<Transform>(detail::pose_key)) stored.pose = to_pose(*pose);
    if (content.poses && pose_format(path) == PoseFormat::star) {
      const auto [list, row] = names.listed(position);
      if (const auto view = detail::view_in(header)) {
        stored.view = detail::unmirrored(*view);
      } else if (list != nullptr) {
        stored.view = list->assignment(row, header.pixel_size().value_or(1)).view;
      }
    }
    output.add(position, stored);
  }
  output.finish();
}

void run_convert(const ConvertJob& job, Run& run) {
  const Input input = run.open_images(job.images);
  const Stack& images = input.images;
  const std::string stack = stack_path(job.output);
  const bool to_list = stack != job.output;
  if (job.protect_output) run.outputs().protect(job.output);
  if (to_list && !run.options().write.force)
    refuse_to_replace_alone(run.outputs().protect(stack), job.output);
  const bool to_star = pose_format(job.output) == PoseFormat::star;
  if (detail::output_format_of(stack) == detail::OutputFormat::tiff && !run.options().write.tiff_rows)
    require_one_row_order(input, stack);
  StackWriter& writer = run.outputs().stack(stack);

  if (to_list) run.note(job.output, "its pixels are in " + stack);
  const std::int64_t count = images.size();
  if (images.index(count - 1) != count - 1) {
    run.note(job.output, fmt::format("renumbered from 0; the input's numbers were {} to {}", images.index(0),
                                     images.index(count - 1)));
  }

  detail::ListContent content = list_content(input.file);
  if (content.list && content.list->size() != input.total)
    content.list = nullptr;  // its images make a volume
  content.new_stack = stack;
  content.poses = content.classes = content.scores = false;
  // One STAR file is copied whole. EMAN HDF holds every header, so they need not be read twice.
  if (!to_star || dynamic_cast<const detail::StarList*>(content.list.get()) == nullptr) {
    const detail::OutputFormat format = detail::output_format_of(stack).value();
    const auto header_at = [&](std::int64_t position) {
      run.check();
      return images.header(position);
    };
    const Metadata metadata = format == detail::OutputFormat::eman && !to_list
                                  ? Metadata()
                                  : Metadata::of(images.size(), header_at);
    if (const auto losses = describe_losses(input.file.reader(), metadata, format, to_star))
      run.note(job.output, *losses);
    content.poses = to_star ? metadata.star_holds_poses() : metadata.has_poses;
    content.ctfs = metadata.star_holds_ctfs();
  }
  if (to_list) write_list(input, content, job.output, run);
  run.start(count);
  copy_pixels(images, writer, run);
}

}  // namespace
}  // namespace jobs

JobSummary run(const ConvertJob& job, const RunOptions& options) {
  return jobs::launch({.name = "convert"}, options, std::bind_front(jobs::run_convert, job));
}

std::string image_extensions() { return detail::list_output_extensions(); }

}  // namespace imgcache
