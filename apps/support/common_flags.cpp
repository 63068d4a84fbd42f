#include "support/common_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/cache/policy.hpp>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/extract.hpp>

#include "support/optics_flags.hpp"

namespace imgcache::app {
namespace {

Setter set_budget(std::optional<std::int64_t>& bytes) {
  return [&bytes](const std::string& text) {
    bytes = parse_bytes(text);
    if (bytes == 0) throw InvalidArgument("the budget must be at least one byte");
  };
}

}  // namespace

std::vector<Flag> file_flags(RunOptions& options, const Traits& traits) {
  const auto set_bytes = [&options](const std::string& text) {
    if (text != "signed" && text != "unsigned")
      throw InvalidArgument("'" + text + "' is not signed or unsigned");
    options.open.signed_bytes = text == "signed";
  };
  const auto set_rows = [&options](const std::string& text) {
    options.open.tiff_rows = options.write.tiff_rows = parse_tiff_rows(text);
    if (!options.open.tiff_rows) throw InvalidArgument("'" + text + "' is not top or bottom");
  };
  const auto set_type = [&options, reads = traits.reads](const std::string& text) {
    options.write.type = parse_pixel_type(text);
    options.same_type = text == "same" && reads;
    if (!options.write.type && !options.same_type)
      throw InvalidArgument(fmt::format("'{}' is not uint8, int8, uint16, int16, float16{}", text,
                                        reads ? ", float32 or same" : " or float32"));
  };
  const auto set_resident = [&options](const std::string& text) {
    if (text != "float16" && text != "float32")
      throw InvalidArgument("'" + text + "' is not float16 or float32");
    options.open.resident = parse_pixel_type(text).value();
  };
  const auto set_upsampling = [&options](const std::string& text) {
    if (text != "1" && text != "2" && text != "4") throw InvalidArgument("'" + text + "' is not 1, 2 or 4");
    options.open.eer_upsampling = std::stoi(text);
  };
  std::vector<Flag> flags;
  if (traits.reads) {
    flags = {toggle("--volume", "Take each input file as one 3D image, not as a stack of sections",
                    options.open.volume),
             toggle("--stack", "Take the sections of a file as 2D images, even if it looks like a volume",
                    options.open.stack),
             {"--axes", "LETTERS",
              "What each axis of a dataset or TIFF file is, the slowest first: x, y and z are an image's, "
              "and any other "
              "letter is the stack's, as in yxn or tcyx; default: as the file says",
              [&options](const std::string& text) { options.open.axes = parse_axes(text); }},
             offering("signed unsigned",
                      {"--bytes", "signed|unsigned",
                       "How MRC files of mode 0 are read; default: as the header suggests", set_bytes}),
             toggle("--skip-bad", "Go on past damaged stacks and images, and mark their rows",
                    options.open.skip_bad),
             {"--eer-grouping", "N", "The raw frames of an EER movie that are summed into each image",
              set_integer(options.open.eer_grouping, 1, UINT16_MAX)},
             offering("1 2 4", {"--eer-upsampling", "1|2|4",
                                "Divide an EER camera's pixels so many times along each axis; default: 1",
                                set_upsampling})};
  }
  if (traits.reads && traits.computes) {
    flags.push_back(offering(
        "float16 float32",
        {"--resident", "TYPE",
         "With float16, the cache keeps float32 inputs in half precision; default: float32", set_resident}));
  }
  if (traits.reads || traits.writes) {
    flags.push_back(
        offering("top bottom", {"--tiff-rows", "top|bottom",
                                "Which row of a TIFF page is y = 0: the top one, as in an array, or the "
                                "bottom one, as in RELION; default: by where the images come from",
                                set_rows}));
  }
  if (traits.writes) {
    flags.push_back(offering(
        traits.reads ? "uint8 int8 uint16 int16 float16 float32 same"
                     : "uint8 int8 uint16 int16 float16 float32",
        {"--type", "TYPE",
         fmt::format("Round the output's pixels to uint8, int8, uint16, int16 or float16{}; default: {}",
                     traits.reads ? ", or keep the input's type with same" : "",
                     traits.keeps_type ? "same" : "float32"),
         set_type}));
    flags.push_back(toggle("--float16", "Short for --type float16", options.write.float16));
    flags.push_back(
        toggle("--in-place",
               "Add a dataset to an HDF5 file without copying the file first. A kill or a full disk may then "
               "destroy the whole file",
               options.write.in_place));
  }
  return flags;
}

std::vector<Flag> box_flags(BoxOptions& options, const Command& command) {
  const auto set_background = [&options](const std::string& text) {
    const Diameter diameter = parse_diameter(text);
    (diameter.angstroms ? options.background_angstroms : options.background) = diameter.length;
  };
  const auto set_contrast = [&options](Contrast contrast) {
    return [&options, contrast](const std::string&) {
      if (options.contrast.value_or(contrast) != contrast)
        throw InvalidArgument("--dark and --bright exclude each other");
      options.contrast = contrast;
    };
  };
  const bool extracts = command.name == "extract";
  std::vector<Flag> flags = {
      {"--box", "N",
       extracts ? "The side of each box, in the micrograph's pixels"
                : "Take the input as a table of picks, and cut a box of this side at each, as extract does",
       set_integer(options.box, 1), extracts},
      {"--bin", "N", "Make the boxes N times smaller, by Fourier cropping", set_integer(options.bin, 1)},
      {"--rescale", "N", "Bin the boxes to this side", set_integer(options.rescale, 1)},
      {"--background", "D",
       "The background is beyond this diameter, in pixels, or in angstroms as 180A; default: 0.75 of the box",
       set_background},
      {"--dark", "", "The objects are dark, so invert them; default: unless they are clearly bright",
       set_contrast(Contrast::dark)},
      {"--bright", "", "The objects are bright, so do not invert them", set_contrast(Contrast::bright)},
      toggle("--no-normalise", "Keep the micrograph's values", options.normalise, false),
      toggle("--no-recentre", "Do not move the boxes by the table's origins", options.recentre, false),
      {"--micrographs", "FILE", "RELION's micrographs.star, for the CTFs and for coordinate files",
       set_path(options.micrographs)},
      {"--micrograph-pixel-size", "ANGSTROMS", "In place of what the files say",
       set_angstroms(options.pixel_size)}};
  if (extracts) {
    // Other commands have these for the boxes themselves.
    flags.push_back({"--diameter", "D", "The same as --background", set_background});
    flags.push_back({"--pixel-size", "ANGSTROMS", "The same as --micrograph-pixel-size",
                     set_angstroms(options.pixel_size)});
  }
  std::erase_if(flags, [&](const Flag& flag) {
    return std::ranges::count(command.flags, flag.names, &Flag::names) > 0;
  });
  return flags;
}

std::vector<Flag> resource_flags(CommonOptions& options, const Traits& traits) {
  constexpr int most_threads = 4096;
  const auto set_device = [&options](const std::string& text) { options.run.device = text; };
  const auto set_policy = [&options](const std::string& text) {
    make_policy(text);
    options.run.policy = text;
  };
  std::vector<Flag> flags = {
      offering("auto cpu cuda",
               {"--device", "ID",
                traits.shares ? "auto (default), cpu, cuda or cuda:N; or several GPUs: cuda:0,1 or cuda:all"
                              : "auto (default), cpu, cuda or cuda:N",
                set_device}),
      {"--gpu-memory", "SIZE", "The cache's budget, such as 512M or 2G; default: 80% of what is free",
       set_budget(options.run.gpu_memory)},
      {"--slots", "N",
       fmt::format("The most images or chunks of stacks in the cache; default: {}", options.run.slots),
       set_integer(options.run.slots, 1)},
      offering("ring lru scan",
               {"--policy", "NAME",
                "What leaves the device first: ring, lru or scan; default: chosen for the job", set_policy}),
      {"--host-memory", "SIZE",
       "The budget for images in host memory; default: half of it, or a quarter without a GPU",
       set_budget(options.run.host_memory)},
      {"--spill-dir", "DIR", "Where images beyond both budgets go; default: $TMPDIR or /var/tmp",
       set_path(options.run.spill_dir)},
      {"--threads", "N", "CPU threads; default, or 0: one for each core that the job may use",
       set_integer(options.run.threads, 0, most_threads)},
      {"--stats", "FILE.json", "Write the cache's counters", set_path(options.run.stats)},
  };
  if (traits.shares || traits.takes_each)
    flags.push_back(toggle(
        "--mpi",
        traits.shares ? "Share the images, or with --each the inputs, among the ranks of mpirun or srun"
                      : "With --each, share the inputs among the ranks of mpirun or srun",
        options.mpi));
  for (Flag& flag : flags) flag.hidden = !traits.computes && !traits.writes;
  return flags;
}

std::vector<Flag> common_flags(CommonOptions& options, const Traits& traits) {
  std::vector<Flag> flags = {toggle("-q,--quiet", "Tell only warnings and errors", options.quiet)};
  flags.push_back(toggle("--force",
                         "Replace datasets, and files that no option names, even if this subcommand did not "
                         "write them",
                         options.run.write.force));
  flags.back().hidden = !traits.writes;
  if (traits.resumes)
    flags.push_back(toggle("--resume",
                           "Go on from the progress that this same command saved, if there is any",
                           options.run.resume));
  if (traits.takes_each) {
    flags.push_back(toggle("--each",
                           "Run for each input apart, with {file}, {dir}, {stem}, {group} or {name} in the "
                           "outputs' names",
                           options.run.each));
    flags.push_back(
        toggle("--update", "Skip results that are current for their inputs and options", options.run.update));
    flags.push_back(toggle("--dry-run", "Only list the inputs that there is work for, and their outputs",
                           options.run.dry_run));
    flags.push_back(toggle("--json", "Print a line of JSON for each input", options.json));
  }
  flags.insert(flags.begin(),
               {"--images", "A:B", "Only the images numbered from A up to, not including, B",
                [&options](const std::string& text) { options.run.images = parse_range(text); }});
  flags.front().hidden = !traits.reads && !traits.writes;
  return flags;
}

}  // namespace imgcache::app
