#include "run/settings.hpp"

#include <imgcache/processors/extract.hpp>

#include "io/format.hpp"

namespace imgcache::jobs {
namespace {

void add_box_options(const BoxOptions& boxes, Settings& settings) {
  settings.add("--box", std::to_string(boxes.box));
  if (const std::int64_t size = boxes.rescale.value_or(boxes.box / boxes.bin); size != boxes.box)
    settings.add("--rescale", std::to_string(size));
  settings.add_number("--background", boxes.background);
  if (boxes.background_angstroms)
    settings.add("--background", fmt::format("{}A", *boxes.background_angstroms));
  settings.add_switch("--no-normalise", !boxes.normalise);
  settings.add_switch("--no-recentre", !boxes.recentre);
  settings.add_switch(boxes.contrast == Contrast::dark ? "--dark" : "--bright", boxes.contrast.has_value());
  if (!boxes.micrographs.empty()) settings.add("--micrographs", boxes.micrographs);
  settings.add_number("--micrograph-pixel-size", boxes.pixel_size);
}

}  // namespace

void Settings::add_common(const RunOptions& options) {
  if (options.images.first > 0 || options.images.last) add("--images", to_string(options.images));
  add_switch("--volume", options.open.volume);
  add_switch("--stack", options.open.stack);
  if (const auto is_signed = options.open.signed_bytes) add("--bytes", *is_signed ? "signed" : "unsigned");
  add_switch("--skip-bad", options.open.skip_bad);
  if (!options.open.axes.empty()) add("--axes", parse_axes(options.open.axes));
  if (options.open.resident != PixelType::float32) add("--resident", to_string(options.open.resident));
  if (options.open.eer_grouping > 0) add("--eer-grouping", std::to_string(options.open.eer_grouping));
  if (options.open.eer_upsampling > 1) add("--eer-upsampling", std::to_string(options.open.eer_upsampling));
  if (options.boxes.box > 0) add_box_options(options.boxes, *this);
  const PixelType type = detail::output_type(options.write);
  add_switch("--float16", type == PixelType::float16);
  if (options.same_type || (type != PixelType::float32 && type != PixelType::float16))
    add("--type", options.same_type ? "same" : to_string(type));
}

std::vector<std::string> Settings::words() const {
  std::vector<std::string> words;
  for (const auto& [flag, value] : values) {
    words.push_back(flag);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

}  // namespace imgcache::jobs
