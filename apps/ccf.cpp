#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/peaks.hpp>
#include <memory>

#include "commands.hpp"
#include "support/run.hpp"
#include "support/tables.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string images;
  std::string references;
  std::string maps;
  std::string peaks;
  OpenOptions open;
  CcfOptions ccf;
  std::optional<std::int64_t> max_shift;
};

void check_usage(const Options& options) {
  const bool maps = !options.maps.empty();
  const bool peaks = !options.peaks.empty();
  if (!maps && !peaks) throw UsageError("ccf needs -o MAPS, --peaks OUT.csv or both");
  if (peaks && options.references.empty()) throw UsageError("--peaks needs REFERENCES");
  if (options.max_shift && !peaks) throw UsageError("--max-shift needs --peaks");
  if (options.ccf.centred && !maps) throw UsageError("--centred needs -o MAPS");
}

void autocorrelate(const Options& options, Run& run, const Input& images) {
  StackWriter& maps = run.outputs().stack(options.maps);
  run.for_each_batch(
      images, [&](const Stack& batch, std::int64_t) { maps.append(ccf(run.context(), batch, options.ccf)); });
}

void correlate(const Options& options, Run& run, const Input& images, const Input& references) {
  if (images.images.shape().rank() != references.images.shape().rank()) {
    throw shape_mismatch(images, references, "have the same number of dimensions");
  }
  std::optional<Partners> partners;
  StackWriter* maps = nullptr;
  if (!options.maps.empty()) {
    partners.emplace(images, references);
    maps = &run.outputs().stack(options.maps);
  }
  std::optional<Table> peaks;
  if (!options.peaks.empty()) peaks = Table::of_peaks(run.outputs().text(options.peaks), references.images);

  run.for_each_batch(images, [&](const Stack& batch, std::int64_t position) {
    if (partners) {
      maps->append(partners->with(batch, position, [&](const Stack& partner) {
        return ccf(run.context(), batch, partner, options.ccf);
      }));
    }
    if (peaks) {
      const MatchOptions search{.max_shift = options.max_shift,
                                .texture = options.ccf.texture,
                                .progress = run.progress_from(position)};
      peaks->append(batch, match(run.context(), batch, references.images, search));
    }
  });
  if (peaks) peaks->tell_failures();
}

void run_ccf(const Options& options, Run& run) {
  check_usage(options);
  const Input images = run.open_images(options.images, options.open);
  if (options.references.empty()) {
    autocorrelate(options, run, images);
  } else {
    correlate(options, run, images, run.open_references(options.references, options.open));
  }
}

}  // namespace

Command ccf_command() {
  auto options = std::make_shared<Options>();
  return {
      .name = "ccf",
      .summary = "Cross-correlate images: maps, or each image's best reference and shift",
      .example = "particles.hdf classes.mrcs --peaks peaks.csv --max-shift 8",
      .flags = {argument("STACK", "The images", options->images),
                {"REFERENCES", "PATH", "For maps: one, one for each image, or none to autocorrelate",
                 set_path(options->references)},
                {"-o,--output", "MAPS", "Write a correlation map for each image", set_path(options->maps)},
                toggle("--centred", "Put the zero shift on the maps' centre pixel", options->ccf.centred),
                {"--peaks", "OUT.csv", "Write each image's best reference, shift and score",
                 set_path(options->peaks)},
                {"--max-shift", "N", "Search peaks within N pixels on each axis; default: everywhere",
                 set_integer(options->max_shift, 0)},
                volume_flag(options->open.volume),
                texture_flag(options->ccf.texture)},
      .action = [options](Run& run) { run_ccf(*options, run); }};
}

}  // namespace imgcache::app
