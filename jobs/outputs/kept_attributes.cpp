#include "outputs/kept_attributes.hpp"

#include <algorithm>
#include <cctype>
#include <regex>

namespace imgcache::jobs {
namespace {

/// What is the same in the result as in the input's whole dataset.
struct Unchanged {
  bool sampling;
  bool shape;   ///< of an image
  bool images;  ///< which there are, and their order
  bool units;
  bool values;  ///< and their places
};

/// "pixelsize" for "Pixel_Size".
std::string plain(const std::string& name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters.substr(0, 64);
}

bool stays_true(const std::string& name, const Unchanged& same) {
  static const std::regex storage(
      "(imgcache|matlab|netcdf|dimension|image(version|subclass)).*|class|signal|axes|axis|target|"
      "interpretation|"
      "referencelist|elementsizeum|d?type|datatype|compression.*|chunks|.*(checksum|md5|sha1|sha256|crc32|"
      "hash)");
  static const std::regex sampling(
      ".*(pixel(size|width|height|pitch)|apix|angpix|voxel|spacing|resolution|binning|sampling|perpixel|"
      "calibration).*|"
      "[xyz]?scale[xyz]?|d[xy]|bin");
  static const std::regex shape(
      "(image|frame)?(width|height|size[xyz]?|rows|columns|cols)|n[xy]|n(rows|cols)|box(size)?|"
      "(fov|fieldofview).*");
  static const std::regex count(
      "(n|num|numberof)(z|frames?|images?|particles?|slices?)|(frame|image)?count|frames|imagenr.*|shape|"
      "dims");
  static const std::regex units(
      "(data|value|intensity)?units?|longname|quantity|scalefactor|addoffset|(fill|missing)value|nodata|"
      "bitdepth|bits.*|gain|offset|saturation.*");
  static const std::regex values(
      "(data|pixel|image|valid|actual|display|intensity|d|a)?"
      "(min|max|minmax|minimum|maximum|range|mean|median|sum|total|sigma|std|stddev|rms|var|variance|"
      "histogram)"
      "(value|intensity|counts?|range)?|.*(origin|cent(er|re))[xyz]?|roi.*|normali[sz]ed|filtered|aligned|"
      "raw");
  const std::string letters = plain(name);
  const auto is = [&](const std::regex& kind) { return std::regex_match(letters, kind); };
  return !is(storage) && (same.sampling || !is(sampling)) && (same.shape || !is(shape)) &&
         ((same.shape && same.images) || !is(count)) && (same.units || !is(units)) &&
         (same.values || !is(values));
}

}  // namespace

std::vector<detail::StoredAttribute> attributes_to_keep(const detail::OpenFile& input, const FileInfo& result,
                                                        const std::string& job) {
  std::optional<detail::DatasetFacts> dataset = input.reader().dataset();
  if (!dataset) return {};
  const FileInfo& info = input.reader().info();
  const bool is_sliced = !detail::slice_in(input.path()).empty();
  const auto has_axis = [&](std::int64_t length) {
    return length == 1 || std::ranges::count(dataset->lengths, length) > 0;
  };
  Unchanged same{};
  same.shape = result.shape == info.shape && has_axis(info.shape.nx) && has_axis(info.shape.ny) &&
               has_axis(info.shape.nz);
  same.sampling = result.pixel_size == info.pixel_size &&
                  (same.shape || ((job == "process" || job == "register") && info.pixel_size && !is_sliced));
  same.images = result.count == info.count && !is_sliced;
  same.units = job == "convert" || job == "transform" || job == "register";
  same.values = job == "convert" && same.images &&
                (result.pixel_type == info.pixel_type || result.pixel_type == "float32");
  std::erase_if(dataset->attributes, [&](const detail::StoredAttribute& attribute) {
    const auto length = attribute.lengths.empty() ? 1 : static_cast<std::int64_t>(attribute.lengths[0]);
    const bool is_for_each = length > 1 && (length == info.count || length == dataset->lengths[0]);
    return (is_for_each && !same.images) || !stays_true(attribute.name, same);
  });
  return std::move(dataset->attributes);
}

}  // namespace imgcache::jobs
