#include <fmt/core.h>

#include <memory>

#include "commands.hpp"
#include "io/format.hpp"
#include "support/json.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string path;
  bool json = false;
};

std::string describe(const FileInfo& info) {
  return fmt::format("format:      {}\nimages:      {}\nshape:       {}\npixel type:  {}\npixel size:  {}\n",
                     info.format, info.count, to_string(info.shape), info.pixel_type,
                     info.pixel_size ? fmt::format("{:g} angstroms", *info.pixel_size) : "unknown");
}

void run_info(const Options& options, Run& run) {
  // Unlike a stack, a reader needs no cache. While it is open, --stats cannot replace its file.
  const auto reader = detail::open_reader(options.path, run.options().open);
  FileInfo info = reader->info();
  const auto [first, last] = select_images(options.path, run.options().images, info.count,
                                           [&](std::int64_t position) { return reader->index(position); });
  info.count = last - first;
  for (const std::string& remark : info.notes) run.note(options.path, remark);
  run.start();
  print(options.json ? info_json(info) : describe(info));
}

}  // namespace

Command info_command() {
  auto options = std::make_shared<Options>();
  return {.name = "info",
          .summary = "Describe a file of images",
          .example = "particles.hdf --json",
          .flags = {argument("FILE", "An EMAN HDF, HDF5, MRC, STAR or LST file", options->path),
                    toggle("--json", "Print one JSON object", options->json)},
          .action = [options](Run& run) { run_info(*options, run); },
          .traits = {.reads = true}};
}

}  // namespace imgcache::app
