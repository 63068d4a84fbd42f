#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/printable.hpp>
#include <memory>

#include "commands.hpp"
#include "io/file/file_name.hpp"
#include "io/hdf5/catalogue.hpp"
#include "support/json.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> paths;
  bool json = false;
};

std::string describe(const FileInfo& info) {
  return fmt::format("format:      {}\nimages:      {}\nshape:       {}\npixel type:  {}\npixel size:  {}\n",
                     info.format, info.count, to_string(info.shape), info.pixel_type,
                     info.pixel_size ? fmt::format("{:g} angstroms", *info.pixel_size) : "unknown");
}

std::string describe(const std::optional<FileInfo>& info, const std::vector<detail::DatasetEntry>& datasets) {
  std::string text = info ? describe(*info) : "format:      hdf5\n";
  if (!datasets.empty()) text += "datasets:\n";
  for (const auto& entry : datasets)
    text += "  " + printable(entry.name + "  " + describe_contents(entry)) + "\n";
  return text;
}

/// None unless one whole file of plain HDF5 is named.
std::vector<detail::DatasetEntry> datasets_of(const std::vector<std::string>& paths) {
  if (paths.size() > 1 || !detail::split_file_name(paths[0]).dataset.empty()) return {};
  return detail::list_datasets(paths[0]);
}

FileInfo selected_info(const detail::OpenFile& file, const Range& images) {
  FileInfo info = file.reader().info();
  const auto [first, last] = select_images(
      file.path(), images, info.count, [&](std::int64_t position) { return file.reader().index(position); });
  info.count = last - first;
  return info;
}

void run_info(const Options& options, Run& run) {
  const auto datasets = datasets_of(options.paths);
  // While a file is open, --stats cannot replace it.
  std::optional<detail::OpenFile> file;
  std::optional<detail::InputFile> listed_file;
  std::optional<FileInfo> info;
  if (datasets.empty() || std::ranges::count(datasets, true, &detail::DatasetEntry::could_be_meant) == 1) {
    info = selected_info(file.emplace(run.open_file(options.paths)), run.options().images);
  } else {
    listed_file.emplace(options.paths[0]);
  }
  run.start();
  print(options.json ? info_json(info, datasets) : describe(info, datasets));
}

}  // namespace

Command info_command() {
  auto options = std::make_shared<Options>();
  return {.name = "info",
          .summary = "Describe a file of images, and list the datasets of an HDF5 file",
          .example = "particles.hdf --json",
          .flags = {arguments("FILE", "A file of images, or several that act as one stack", options->paths),
                    toggle("--json", "Print one JSON object", options->json)},
          .action = [options](Run& run) { run_info(*options, run); },
          .traits = {.reads = true}};
}

}  // namespace imgcache::app
