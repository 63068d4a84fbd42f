#include "io/tiff/heading.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/axes.hpp"
#include "core/header_keys.hpp"

namespace imgcache::detail {
namespace {

std::string volume_mark(Shape shape) {
  return shape.nz > 1 ? fmt::format("{}{}", tiff_volume_mark, shape.nz) : "";
}

TiffHeading describe_for_imagej(const std::vector<Axis>& axes, std::int64_t count, Shape shape,
                                const Header& first) {
  TiffHeading heading{fmt::format("ImageJ=1.11a\nimages={}\n", count * shape.nz)};
  std::string& text = heading.description;
  for (const Axis& axis : axes) {
    const char* key = axis.name == 'c' ? "channels" : axis.name == 't' || shape.nz > 1 ? "frames" : "slices";
    text += fmt::format("{}={}\n", key, axis.length);
    if (axis.name == 'c' && shape.nz > 1) heading.interleaved_channels = axis.length;
    if (axis.name == 'c') text += "mode=grayscale\n";
    if (const double* interval = first.find<double>(frame_interval_key);
        interval != nullptr && axis.name == 't')
      text += fmt::format("finterval={:.9g}\n", *interval);
  }
  if (shape.nz > 1) text += fmt::format("slices={}\n{}\n", shape.nz, volume_mark(shape));
  if (axes.size() + (shape.nz > 1 ? 1 : 0) > 1) text += "hyperstack=true\n";
  if (const auto size = first.pixel_size()) {
    const bool microns = *size >= 100;
    heading.unit = microns ? 1e4 : 10;
    text += fmt::format("unit={}\n", microns ? "micron" : "nm");
    if (shape.nz > 1) text += fmt::format("spacing={:.9g}\n", pixel_size_along(first, 2) / heading.unit);
  }
  return heading;
}

std::string describe_for_tifffile(std::vector<Axis> axes, Shape shape, TiffRows rows) {
  const bool named = are_named(axes);
  if (rows == TiffRows::bottom && !named) return volume_mark(shape);
  if (shape.nz > 1) axes.push_back({'z', shape.nz});
  axes.insert(axes.end(), {{'y', shape.ny}, {'x', shape.nx}});
  std::vector<std::int64_t> lengths;
  std::string letters;
  for (const Axis& axis : axes) {
    lengths.push_back(axis.length);
    letters += static_cast<char>(axis.name - 'a' + 'A');
  }
  std::string text =
      rows == TiffRows::top ? std::string(tiff_array_mark) : R"({"rows": "bottom", "shape": [)";
  text += fmt::format("{}]", fmt::join(lengths, ", "));
  if (named) text += fmt::format(R"(, "axes": "{}")", letters);
  if (shape.nz > 1) text += fmt::format(R"(, "volumes": "{}")", volume_mark(shape));
  return text + "}";
}

}  // namespace

TiffHeading describe_tiff(std::vector<Axis> axes, std::int64_t count, Shape shape, const Header& first,
                          PixelType type, TiffRows rows) {
  if (images_along(axes) != count) axes = {{.length = count}};
  std::erase_if(axes, [](const Axis& axis) { return axis.length == 1; });
  std::string letters;
  for (const Axis& axis : axes) letters += axis.name;
  const bool has_its_axes = letters == "t" || letters == "c" || letters == "tc";
  const bool is_plain_and_scaled = !are_named(axes) && first.pixel_size();
  if (rows == TiffRows::top && type != PixelType::float16 && (has_its_axes || is_plain_and_scaled))
    return describe_for_imagej(axes, count, shape, first);
  return {describe_for_tifffile(std::move(axes), shape, rows)};
}

}  // namespace imgcache::detail
