#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "commands.hpp"
#include "convert_losses.hpp"
#include "io/star_renamer.hpp"
#include "support/pose_output.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> paths;
  std::string output;
  bool output_is_argument = false;  ///< as the last of several files may be by mistake
};

/// The images as the new stack holds them, numbered from 0, for a list's writer.
class CopiedImages final : public detail::Reader {
 public:
  CopiedImages(const Input& input, bool keeps_ctfs)
      : source_(input.file.reader()), first_(input.first), keeps_ctfs_(keeps_ctfs), info_(source_.info()) {
    info_.count = input.images.size();
  }

  const FileInfo& info() const override { return info_; }
  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    source_.read(first_ + first, count, pixels);
  }
  Header header(std::int64_t position) const override {
    Header header = source_.header(first_ + position);
    if (!keeps_ctfs_) header.erase("ctf");
    return header;
  }

 private:
  const detail::Reader& source_;
  std::int64_t first_;
  bool keeps_ctfs_;
  FileInfo info_;
};

/// Without -o, the last path is the output, but only of two: a forgotten output must not cost an input.
Options with_output(Options options) {
  if (!options.output.empty()) return options;
  if (options.paths.size() != 2) {
    throw UsageError(options.paths.size() < 2 ? "OUT is required (see 'imgcache convert --help')"
                                              : "several inputs need -o OUT (see 'imgcache convert --help')");
  }
  options.output = options.paths.back();
  options.paths.pop_back();
  options.output_is_argument = true;
  return options;
}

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

/// The input, if it is a STAR file whose rows can be copied.
const detail::StarList* star_rows(const Input& input) {
  const auto* star = dynamic_cast<const detail::StarList*>(input.file.reader().list().get());
  const bool image_by_row = star != nullptr && star->size() == input.total && star->table().values.empty();
  return image_by_row ? star : nullptr;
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

void copy_rows(const Input& input, const std::string& stack, detail::OutputFile& file) {
  const auto list = open_star_renamer(file, *star_rows(input), stack);
  for (std::int64_t i = 0; i < input.images.size(); ++i) list->add(input.first + i, {});
  list->finish();
}

void write_list(const Input& input, const Metadata& metadata, const std::string& stack,
                detail::OutputFile& file, Run& run) {
  const bool star = pose_format(file.path()) == PoseFormat::star;
  const CopiedImages images(input, !star || metadata.star_holds_ctfs());
  const detail::ListContent content{.path = stack,
                                    .reader = &images,
                                    .poses = star ? metadata.star_holds_poses() : metadata.has_poses,
                                    .classes = false,
                                    .scores = false,
                                    .producer = run.options().write.producer};
  const auto list = star ? open_star_writer(file, content) : open_lst_writer(file, content);
  for (const std::string& remark : list->notes()) run.note(file.path(), remark);
  for (std::int64_t i = 0; i < images.info().count; ++i) {
    run.advance(0);
    const Header header = content.poses ? images.header(i) : Header();
    const auto* pose = header.find<Transform>("xform.align2d");
    list->add(i, {.pose = pose != nullptr ? std::optional(to_pose(*pose)) : std::nullopt});
  }
  list->finish();
}

void run_convert(const Options& options, Run& run) {
  const Input input = run.open_images(options.paths);
  const Stack& images = input.images;
  const std::string stack = stack_path(options.output);
  if (options.output_is_argument) run.outputs().protect(options.output);
  if (stack != options.output && !run.options().write.force)
    refuse_to_replace_alone(run.outputs().protect(stack), options.output);
  detail::OutputFile* list = stack != options.output ? &run.outputs().poses(options.output) : nullptr;
  StackWriter& writer = run.outputs().stack(stack);

  if (list != nullptr) run.note(options.output, "its pixels are in " + stack);
  const std::int64_t count = images.size();
  if (images.index(count - 1) != count - 1) {
    run.note(options.output, fmt::format("renumbered from 0; the input's numbers were {} to {}",
                                         images.index(0), images.index(count - 1)));
  }

  const bool to_star = pose_format(options.output) == PoseFormat::star;
  if (to_star && star_rows(input) != nullptr) {
    copy_rows(input, stack, *list);
  } else {
    const detail::OutputFormat format = detail::output_format_of(stack).value();
    // EMAN HDF holds every header, so they need not be read twice.
    const bool keeps_all = format == detail::OutputFormat::eman && list == nullptr;
    const Metadata metadata = keeps_all ? Metadata() : Metadata::of(input, run);
    if (const auto losses = describe_losses(input, metadata, format, to_star))
      run.note(options.output, *losses);
    if (list != nullptr) write_list(input, metadata, stack, *list, run);
  }
  run.start(count);
  copy_pixels(images, writer, run);
}

}  // namespace

Command convert_command() {
  auto options = std::make_shared<Options>();
  return {.name = "convert",
          .summary = "Copy images to another format, with as much of their headers as it holds",
          .example = "particles.mrcs first.hdf --images :1000",
          .flags = {arguments("FILES", "IN and OUT, or with -o any number of inputs, which act as one stack",
                              options->paths),
                    {"-o,--output", "OUT",
                     "The file to write: .star or .lst, which get a stack beside them, or " +
                         detail::list_output_extensions(),
                     set_path(options->output)}},
          .action = [options](Run& run) { run_convert(with_output(*options), run); },
          .traits = {.reads = true, .writes = true}};
}

}  // namespace imgcache::app
