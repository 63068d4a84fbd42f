#include "run/settings.hpp"

#include "io/format.hpp"

namespace imgcache::jobs {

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
