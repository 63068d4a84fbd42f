// The jobs that describe: info and devices.

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/jobs/files.hpp>

#include "core/axes.hpp"
#include "device/card_support.hpp"
#include "io/file/file_name.hpp"
#include "io/hdf5/catalogue.hpp"
#include "run/launch.hpp"
#include "run/matching.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// None unless one whole file of plain HDF5 is named.
std::vector<detail::DatasetEntry> datasets_of(const std::vector<std::string>& paths) {
  if (paths.size() > 1 || !detail::split_file_name(paths[0]).dataset.empty()) return {};
  return detail::list_datasets(paths[0]);
}

FileInfo selected_info(const detail::OpenFile& file, const ImageRange& images) {
  FileInfo info = file.reader().info();
  const auto [first, last] = select_images(
      file.path(), images, info.count, [&](std::int64_t position) { return file.reader().index(position); });
  info.count = last - first;
  info.axes = detail::axes_of_range(info.axes, first, info.count);
  return info;
}

void run_info(InfoJob job, Run& run, InfoSummary& found) {
  job.images = match_inputs(job.images, run.options().open.skip_bad);
  require_input_names(job.images);
  const auto datasets =
      run.options().boxes.box != 0 ? std::vector<detail::DatasetEntry>() : datasets_of(job.images);
  std::optional<detail::InputFile> listed_file;  // while a file is open, the counters cannot replace it
  if (datasets.empty() || std::ranges::count(datasets, true, &detail::DatasetEntry::could_be_meant) == 1) {
    found.info = selected_info(run.open_file(job.images), run.options().images);
  } else {
    listed_file.emplace(job.images[0]);
  }
  for (const detail::DatasetEntry& entry : datasets)
    found.datasets.push_back({entry.name, entry.lengths, entry.type, entry.problem});
  run.start();
  run.summary().images = found.info ? found.info->count : 0;
}

std::vector<std::string> gpu_problems() {
  try {
    best_device();
  } catch (const DeviceUnavailable& reason) {
    return {fmt::format("{} (jobs will fail unless they have --device cpu)", reason.what())};
  }
  return detail::survey_gpus().refusals;
}

}  // namespace
}  // namespace jobs

std::string to_string(const DatasetInfo& dataset) {
  return dataset.name + "  " +
         describe_contents(detail::DatasetEntry{dataset.name, dataset.shape, dataset.type, dataset.problem});
}

InfoSummary run(const InfoJob& job, const RunOptions& options) {
  InfoSummary found;
  static_cast<JobSummary&>(found) =
      jobs::launch({.name = "info"}, options, [&](jobs::Run& run) { jobs::run_info(job, run, found); });
  return found;
}

DevicesSummary run(const DevicesJob& /*job*/, const RunOptions& options) {
  return {jobs::launch({.name = "devices"}, options, [](jobs::Run& run) { run.start(); }), devices(),
          jobs::gpu_problems()};
}

}  // namespace imgcache
