#include "outputs/copy_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/header_keys.hpp"
#include "io/cut_images.hpp"
#include "io/header_losses.hpp"
#include "io/lists/star_list.hpp"
#include "io/output_format.hpp"
#include "outputs/pose_output.hpp"

namespace imgcache::jobs {
namespace {

using detail::Metadata;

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

/// With the pose in each header. STAR gets a projection's direction too, which LST leaves to its stack.
void write_list(const Input& input, detail::ListContent content, const CopyOutput::HeaderAt& header_at,
                const std::string& path, Run& run) {
  if (content.new_shape) {
    // A writer starts by asking for the file's first image, which a range may have left out.
    content.new_header = [&](std::int64_t position) {
      return header_at(std::max<std::int64_t>(position - input.first, 0));
    };
  }
  PoseOutput output(run, path, content);
  const detail::ParticleNames names(content, path);
  for (std::int64_t position = input.first; position < input.first + input.images.size(); ++position) {
    run.check();
    const Header header = content.poses ? header_at(position - input.first) : Header();
    detail::Assignment stored;
    if (const auto* pose = header.find<Transform>(detail::pose_key)) stored.pose = to_pose(*pose);
    if (content.poses && pose_format(path) == PoseFormat::star) {
      const auto [list, row] = names.listed(position);
      if (const auto view = detail::view_in(header)) {
        stored.view = detail::unmirrored(*view);
      } else if (list != nullptr && !content.new_shape) {
        stored.view = list->assignment(row, header.pixel_size().value_or(1)).view;
      } else if (dynamic_cast<const detail::StarList*>(list) != nullptr && stored.pose) {
        stored.view = list->assignment(row, 1).view;
        if (stored.view) stored.view->pose = *stored.pose;  // in the new images' pixels
      }
    }
    output.add(position, stored);
  }
  output.finish();
}

}  // namespace

std::string stack_path(const std::string& output) {
  const PoseFormat format = pose_format(output);
  if (format == PoseFormat::csv) return output;
  return std::filesystem::path(output).replace_extension().string() +
         (format == PoseFormat::star ? "_images.mrcs" : "_images.hdf");
}

void copy_pixels(const Input& input, StackWriter& writer, Run& run) {
  const Stack& images = input.images;
  if (detail::as_cut(&input.file.reader()) != nullptr) {
    // Boxes are made on the device. Each batch leaves it once the next is on its way to the file.
    std::optional<Stack> previous;
    return images.for_each_batch([&](const Stack& batch, std::int64_t position) {
      writer.append(batch);
      if (const auto written = std::exchange(previous, batch)) written->evict();
      run.advance(position + batch.size());
    });
  }
  // Not for_each_batch(), which would upload the images.
  const std::int64_t step = images_per_step(images.shape());
  for (std::int64_t first = 0; first < images.size(); first += step) {
    const std::int64_t last = std::min(first + step, images.size());
    writer.append(images.slice(first, last));
    run.advance(last);
  }
}

CopyOutput::CopyOutput(Run& run, const Input& input, std::string path)
    : run_(&run), input_(&input), path_(std::move(path)), stack_(stack_path(path_)) {
  if (is_list() && !run.options().write.force) refuse_to_replace_alone(run.outputs().protect(stack_), path_);
  if (detail::output_format_of(stack_) == detail::OutputFormat::tiff && !run.options().write.tiff_rows)
    require_one_row_order(input, stack_);
  pixels_ = &run.outputs().stack(stack_, input.images.axes());
  if (is_list()) run.note(path_, "its pixels are in " + stack_);
}

bool CopyOutput::needs_headers() const {
  return is_list() || detail::output_format_of(stack_) != detail::OutputFormat::eman;
}

void CopyOutput::describe(const HeaderAt& header_at, std::optional<Shape> new_shape) {
  const bool to_star = pose_format(path_) == PoseFormat::star;
  detail::ListContent content = list_content(input_->file);
  if (content.list && content.list->size() != input_->total)
    content.list = nullptr;  // its images make a volume
  content.new_stack = stack_;
  content.new_shape = new_shape;
  content.poses = content.classes = content.scores = false;
  // One STAR file is copied whole.
  if (new_shape || !to_star || dynamic_cast<const detail::StarList*>(content.list.get()) == nullptr) {
    const detail::OutputFormat format = detail::output_format_of(stack_).value();
    const auto checked = [&](std::int64_t position) {
      run_->check();
      return header_at(position);
    };
    const Metadata metadata = needs_headers() ? Metadata::of(input_->images.size(), checked) : Metadata();
    if (const auto losses = describe_losses(&input_->file.reader(), metadata, format, to_star))
      run_->note(path_, *losses);
    content.poses = to_star ? metadata.star_holds_poses() : metadata.has_poses;
    content.ctfs = metadata.star_holds_ctfs();
  }
  if (is_list()) write_list(*input_, content, header_at, path_, *run_);
}

}  // namespace imgcache::jobs
