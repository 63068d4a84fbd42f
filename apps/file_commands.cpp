#include <fmt/core.h>

#include <imgcache/core/printable.hpp>
#include <limits>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

std::string describe(const FileInfo& info) {
  std::string axes;
  for (const Axis& axis : info.axes)
    axes += fmt::format("{}{} {}", axes.empty() ? "axes:        " : " x ", axis.length, axis.name);
  return fmt::format(
      "format:      {}\nimages:      {}\n{}shape:       {}\npixel type:  {}\npixel size:  {}\n", info.format,
      info.count, axes.empty() ? "" : axes + "\n", to_string(info.shape), info.pixel_type,
      info.pixel_size ? fmt::format("{:g} angstroms", *info.pixel_size) : "unknown");
}

std::string info_text(const InfoSummary& found) {
  std::string text = found.info ? describe(*found.info) : "format:      hdf5\n";
  if (!found.datasets.empty()) text += "datasets:\n";
  for (const DatasetInfo& dataset : found.datasets) text += "  " + printable(to_string(dataset)) + "\n";
  return text;
}

std::string info_json(const InfoSummary& found) {
  using Json = nlohmann::ordered_json;
  Json json = {{"format", "hdf5"}};
  if (const auto& info = found.info) {
    json = {{"count", info->count},
            {"nx", info->shape.nx},
            {"ny", info->shape.ny},
            {"nz", info->shape.nz},
            {"pixel_size", info->pixel_size ? Json(*info->pixel_size) : Json()},
            {"format", info->format},
            {"pixel_type", info->pixel_type}};
    for (const Axis& axis : info->axes) json["axes"][std::string(1, axis.name)] = axis.length;
  }
  for (const auto& [name, shape, type, problem] : found.datasets) {
    json["datasets"].push_back(problem.empty() ? Json{{"name", name}, {"shape", shape}, {"type", type}}
                                               : Json{{"name", name}, {"problem", problem}});
  }
  // Names from files need not be UTF-8, and plain ASCII has no controls for a terminal.
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// Without -o, the last path is the output, but only of two: a forgotten output must not cost an input.
ConvertJob with_output(ConvertJob job) {
  if (!job.output.empty()) return job;
  if (job.images.size() != 2) {
    throw UsageError(job.images.size() < 2 ? "OUT is required (see 'imgcache convert --help')"
                                           : "several inputs need -o OUT (see 'imgcache convert --help')");
  }
  job.output = job.images.back();
  job.images.pop_back();
  job.protect_output = true;
  return job;
}

void list_devices(const RunOptions& options) {
  const DevicesSummary found = run(DevicesJob(), options);
  for (const Device& device : found.devices)
    print(
        fmt::format("{:<10} {:>10}  {}\n", device.id(), format_bytes(device.memory_bytes()), device.name()));
  for (const std::string& problem : found.problems) print(problem + "\n");
}

}  // namespace

Command info_command() {
  const auto job = std::make_shared<InfoJob>();
  const auto json = std::make_shared<bool>();
  const auto action = [job, json](const RunOptions& options) {
    const InfoSummary found = run(*job, options);
    print(*json ? info_json(found) : info_text(found));
  };
  return {.name = "info",
          .summary = "Describe a file of images, and list the datasets of an HDF5 file",
          .example = "particles.hdf --json",
          .flags = {arguments("FILE", "A file of images, or several that act as one stack", job->images),
                    toggle("--json", "Print one JSON object", *json)},
          .action = action,
          .traits = {.reads = true, .takes_each = false, .takes_picks = true}};
}

Command show_command() {
  const auto job = std::make_shared<ShowJob>();
  return {.name = "show",
          .summary =
              fmt::format("Draw up to {} images, or the slices of a volume, as a PNG", ShowJob::most_images),
          .example = "classes/classes.mrcs -o classes.png",
          .flags = {arguments("FILE", "A file of images, or several that act as one stack", job->images),
                    output_flag("OUT.png", "Write the labelled contact sheet", job->output)},
          .action = running(job),
          .traits = {.reads = true, .takes_picks = true}};
}

Command convert_command() {
  const auto job = std::make_shared<ConvertJob>();
  return {
      .name = "convert",
      .summary = "Copy images to another format, with as much of their headers as it holds",
      .example = "particles.mrcs first.hdf --images :1000",
      .flags = {arguments("FILES", "IN and OUT, or with -o any number of inputs, which act as one stack",
                          job->images),
                {"-o,--output", "OUT",
                 "The file to write: .star or .lst, which get a stack beside them, or " + image_extensions(),
                 set_path(job->output)}},
      .action = [job](const RunOptions& options) { run(with_output(*job), options); },
      .traits = {.reads = true, .writes = true, .takes_picks = true}};
}

Command simulate_command() {
  const auto job = std::make_shared<SimulateJob>();
  SimulationOptions& simulation = job->options;
  // A flag that the other kind of simulation has no use for is refused, not ignored.
  const auto given = std::make_shared<std::map<std::string, bool>>();
  const auto only_for = [given](bool movies, Flag flag) {
    flag.set = [given, movies, name = flag.names, set = flag.set](const std::string& text) {
      set(text);
      (*given)[name] = movies;
    };
    return flag;
  };
  const auto action = [job, given](const RunOptions& options) {
    for (const auto& [name, movies] : *given) {
      if (movies != (job->movies > 0))
        throw UsageError(name + (movies ? " needs --movies" : " excludes --movies"));
    }
    run(*job, options);
  };
  return {.name = "simulate",
          .summary = "Make noisy particles with known poses, or movies of them, and their references",
          .example = "simulated --count 10000 --box 128 --snr 0.1",
          .flags = {argument("DIR", "The folder for the images, their references and the truth", job->folder),
                    only_for(false, {"--count", "N", "Particles; default: 1000", set_integer(job->count, 1)}),
                    {"--movies", "N", "Make so many cryo-EM movies of the particles in ice instead",
                     set_integer(job->movies, 1, 200)},
                    only_for(true, {"--size", "N", "Pixels on each side of a movie; default: 768",
                                    set_integer(job->size, 64, 8192)}),
                    only_for(true, {"--frames", "N", "Frames of a movie; default: 8",
                                    set_integer(job->frames, 1, 1000)}),
                    {"--box", "N", "Pixels on each side; default: 80", set_integer(simulation.box, 8, 16384)},
                    {"--views", "N", "Views of the object, which are the references; default: 32",
                     set_integer(simulation.views, 1, 1000000)},
                    {"--snr", "X", "The variance of the signal over that of the noise, or inf; default: 1",
                     set_number(simulation.snr, 1e-9, std::numeric_limits<double>::infinity())},
                    {"--max-shift", "X", "The largest offset on each axis; default: 0.075 of the box",
                     set_number(simulation.max_shift, 0, 8192)},
                    {"--seed", "N", "Chooses the poses and the noise; default: 1",
                     set_integer(simulation.seed, 0, std::numeric_limits<std::int64_t>::max())}},
          .action = action,
          .traits = {.writes = true},
          .unlisted = {"--in-place"}};
}

Command devices_command() {
  return {.name = "devices",
          .summary = "List the devices, best first, or say why there is no GPU",
          .example = "--quiet",
          .action = list_devices};
}

}  // namespace imgcache::app
