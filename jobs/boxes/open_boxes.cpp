#include "boxes/open_boxes.hpp"

#include <fmt/core.h>

#include <cmath>
#include <imgcache/jobs/extract.hpp>

#include "boxes/box_list.hpp"
#include "boxes/box_reader.hpp"
#include "boxes/contrast.hpp"
#include "core/internals.hpp"
#include "extract/cutter.hpp"
#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/image_list.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace jobs {
namespace {

constexpr std::int64_t least_box = 4;
constexpr std::int64_t most_box = 16384;

ExtractOptions cutting_for(const BoxOptions& options, std::optional<double> pixel_size,
                           const std::string& path) {
  ExtractOptions cutting{options.box, options.rescale.value_or(options.box / options.bin), options.background,
                         options.normalise};
  if (!options.background_angstroms) return cutting;
  if (!pixel_size)
    throw FileError(path, "--background in angstroms needs a pixel size; give --micrograph-pixel-size");
  cutting.diameter = *options.background_angstroms / *pixel_size;
  if (cutting.diameter > static_cast<double>(options.box)) {
    throw FileError(path, fmt::format("--background is {:.1f} of its pixels, which is more than --box",
                                      *cutting.diameter));
  }
  return cutting;
}

/// `text_of(path)` gives each table.
template <class TextOf>
detail::OpenFile open_boxes(const std::vector<std::string>& paths, const BoxOptions& options,
                            const OpenOptions& open, TextOf text_of) {
  if (options.box == 0) throw UsageError("a table of picks needs --box");
  if (paths.empty()) throw UsageError("an input has no name");
  check_box_options(options);
  const auto places = std::make_shared<BoxPlaces>();
  const GivenMicrographs given(options.micrographs, places->read);
  std::optional<BoxList> list;
  try {
    std::vector<Table> tables;
    std::vector<PickFile> files;
    std::int64_t count = 0;
    for (const std::string& path : paths) {
      Table table = read_picks(text_of(path, places->read), given, paths.size() == 1, places->read);
      if (table.size() == 0) continue;
      files.push_back({path, count});
      count += table.size();
      tables.push_back(std::move(table));
    }
    if (count == 0)
      throw FileError(paths[0], paths.size() == 1 ? "holds no picks" : "holds no picks, nor do the others");
    if (tables.size() > 1) tables = {concatenate(tables)};
    list.emplace(tables[0], std::move(files), given, options, open, *places);
    tables.clear();

    ExtractOptions cutting = cutting_for(options, list->pixel_size(), paths[0]);
    std::vector<std::string> notes = list->notes();
    const auto known = options.contrast ? options.contrast : list->contrast();
    cutting.contrast = known ? *known : measure_contrast(places, options.box);
    if (!options.contrast && cutting.contrast == Contrast::bright)
      notes.emplace_back("its objects are bright, so the boxes are not inverted (--dark inverts them)");
    detail::TextFile star = list->star(cutting);
    std::vector<std::string> skipped = list->skipped();
    list.reset();
    return {paths[0], make_box_reader(places, cutting, std::move(star), std::move(notes), std::move(skipped)),
            open};
  } catch (const InvalidArgument& error) {
    const std::string cause = error.what();  // a table's errors have its name
    throw FileError(paths[0], cause.starts_with(paths[0] + ": ") ? cause.substr(paths[0].size() + 2) : cause);
  }
}

detail::OpenFile open_pick_files(const std::vector<std::string>& paths, const BoxOptions& options,
                                 const OpenOptions& open) {
  return open_boxes(paths, options, open, [](const std::string& path, ReadFiles& read) {
    PickText text(path);
    read.add(path);
    return text;
  });
}

/// Whether it is a table of picks, or a STAR file that was written about the boxes of one.
bool wants_a_box(const std::string& path) {
  if (!holds_picks(path)) return false;
  try {
    const auto list = detail::read_image_list(detail::InputFile(detail::split_file_name(path).file));
    if (!list) return true;
    const auto named = list->files().empty() ? std::nullopt : list->paths().find(list->files()[0]);
    return named && holds_picks(*named);
  } catch (const FileError&) {
    return false;  // that has the cause
  }
}

StackFile as_stack_file(detail::OpenFile file) {
  return detail::Internals::make<StackFile>(std::make_shared<const detail::OpenFile>(std::move(file)));
}

}  // namespace

void check_box_options(const BoxOptions& options) {
  if (options.box == 0) {
    const bool has_others = options.bin != 1 || options.rescale || options.background ||
                            options.background_angstroms || !options.normalise || options.contrast ||
                            !options.recentre || !options.micrographs.empty() || options.pixel_size;
    if (has_others) throw UsageError("the options for cutting boxes need --box");
    return;
  }
  if (options.box < least_box || options.box > most_box)
    throw UsageError(fmt::format("--box must be from {} to {}, not {}", least_box, most_box, options.box));
  if (options.bin != 1 && options.rescale) throw UsageError("--bin and --rescale exclude each other");
  if (options.bin < 1 || options.box % options.bin != 0) {
    throw UsageError(
        fmt::format("--bin {} does not divide --box {}; --rescale takes any size", options.bin, options.box));
  }
  if (const std::int64_t size = options.rescale.value_or(options.box / options.bin);
      size < least_box || size > options.box)
    throw UsageError(
        fmt::format("the binned box must be from {} to {}, not {}", least_box, options.box, size));
  for (const auto& [flag, length] : {std::pair{"--background", options.background},
                                     {"--background", options.background_angstroms},
                                     {"--micrograph-pixel-size", options.pixel_size}}) {
    if (length && !(*length > 0 && std::isfinite(*length)))
      throw UsageError(fmt::format("{} must be positive", flag));
  }
  if (options.background > static_cast<double>(options.box))
    throw UsageError("--background must not be more than --box");
}

detail::OpenFile open_input(const std::vector<std::string>& paths, const RunOptions& options) {
  if (options.boxes.box != 0) return open_pick_files(paths, options.boxes, options.open);
  try {
    return detail::OpenFile(paths, options.open);
  } catch (const FileError& error) {
    if (!error.code() && wants_a_box(paths[0])) throw FileError(paths[0], detail::needs_a_box);
    throw;
  }
}

}  // namespace jobs

StackFile open_picks(const std::vector<std::string>& paths, const BoxOptions& boxes,
                     const OpenOptions& options) {
  return jobs::as_stack_file(jobs::open_pick_files(paths, boxes, options));
}

StackFile open_picks(const Table& picks, const BoxOptions& boxes, const OpenOptions& options) {
  return jobs::as_stack_file(
      jobs::open_boxes({detail::state_of(picks).name}, boxes, options,
                       [&](const std::string&, jobs::ReadFiles&) { return jobs::PickText(picks); }));
}

Stack open_picks(Cache& cache, const std::string& path, const BoxOptions& boxes, const OpenOptions& options) {
  return open_picks(std::vector{path}, boxes, options).stack(cache);
}

}  // namespace imgcache
