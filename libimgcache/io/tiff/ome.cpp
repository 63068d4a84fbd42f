#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <set>

#include "io/tiff/description.hpp"

namespace imgcache::detail {
namespace {

/// Whatever their prefix.
std::vector<pugi::xml_node> children_named(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view own = child.name();
    if (own.substr(own.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

/// The number of the image, and then the places along its three other axes, the slowest first.
using Plane = std::array<std::int64_t, 4>;

/// Which page of this file holds which plane.
class OmePlanes {
 public:
  OmePlanes(std::string order, std::string_view uuid, std::int64_t pages, std::int64_t samples)
      : order_(std::move(order)), uuid_(uuid), pages_(pages), samples_(samples) {}

  bool are_elsewhere_too() const { return elsewhere_; }

  /// False if it names more pages than there are.
  bool add(std::int64_t image, pugi::xml_node pixels) {
    std::vector<pugi::xml_node> runs = children_named(pixels, "TiffData");
    if (runs.empty()) runs.emplace_back();
    const auto along_axes = [&](const std::string& key, std::int64_t least) {
      Plane values{image};
      for (std::size_t axis = 0; axis < order_.size(); ++axis) {
        const std::int64_t value =
            (least == 0 ? runs.back() : pixels).attribute((key + order_[axis]).c_str()).as_int();
        values[axis + 1] = std::max(order_[axis] == 'C' && least > 0 ? value / samples_ : value, least);
      }
      return values;
    };
    const Plane sizes = along_axes("Size", 1);
    for (; !runs.empty(); runs.pop_back()) {
      if (!add_run(runs.back(), along_axes("First", 0), sizes)) return false;
    }
    return true;
  }

  /// False unless the planes fill a box.
  bool arrange(TiffDescription& found) const {
    for (std::size_t axis = 0; axis < Plane().size(); ++axis) {
      std::set<std::int64_t> places;
      for (const auto& [plane, page] : planes_) places.insert(plane[axis]);
      if (places.size() < 2) continue;
      found.lengths.push_back(std::ssize(places));
      found.labels.axes += axis == 0 ? 'p' : static_cast<char>(order_[axis - 1] - 'A' + 'a');
    }
    for (const auto& [plane, page] : planes_) found.pages.push_back(page);
    return found.page_count() == std::ssize(planes_);
  }

 private:
  bool add_run(pugi::xml_node run, Plane plane, const Plane& sizes) {
    const auto files = children_named(run, "UUID");
    if (!files.empty() && !uuid_.empty() && files[0].child_value() != uuid_) return elsewhere_ = true;
    const std::int64_t first = run.attribute("IFD").as_int();
    const std::int64_t count = run.attribute("PlaneCount").as_llong(run.attribute("IFD") ? 1 : pages_);
    for (std::int64_t page = first; page - first < count && plane[1] < sizes[1]; ++page) {
      if (page < 0 || page >= pages_ || ++added_ > pages_) return false;
      planes_[plane] = page;
      for (std::size_t axis = plane.size() - 1; ++plane[axis] >= sizes[axis] && axis > 1; --axis)
        plane[axis] = 0;
    }
    return true;
  }

  std::string order_;
  std::string_view uuid_;
  std::int64_t pages_;
  std::int64_t samples_;
  std::map<Plane, std::int64_t> planes_;
  std::int64_t added_ = 0;
  bool elsewhere_ = false;
};

}  // namespace

void parse_ome(std::string_view text, std::int64_t pages, std::int64_t samples, TiffDescription& found) {
  pugi::xml_document document;
  document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  std::vector<pugi::xml_node> images;
  for (const pugi::xml_node image : children_named(document.document_element(), "Image"))
    std::ranges::copy(children_named(image, "Pixels"), std::back_inserter(images));
  if (images.empty())
    return found.notes.emplace_back("its OME description tells nothing of its axes"), void();

  for (std::size_t along = 0; along < found.labels.pixel_size.size(); ++along) {
    const std::string key = std::string("PhysicalSize") + "XYZ"[along];
    found.labels.pixel_size[along] =
        in_angstroms(images[0].attribute(key.c_str()).as_double(),
                     images[0].attribute((key + "Unit").c_str()).as_string("um"));
  }
  found.labels.frame_interval = in_seconds(images[0].attribute("TimeIncrement").as_double(),
                                           images[0].attribute("TimeIncrementUnit").value());
  std::string order = images[0].attribute("DimensionOrder").value();
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT")))
    order = "XYZCT";
  OmePlanes planes({order.rbegin(), order.rend() - 2}, document.document_element().attribute("UUID").value(),
                   pages, samples);
  bool fits = true;
  for (std::int64_t image = 0; image < std::ssize(images) && fits; ++image)
    fits = planes.add(image, images[image]);
  if (!fits || !planes.arrange(found)) found.lengths = {0};
  if (planes.are_elsewhere_too())
    found.notes.emplace_back("other files hold more of its image, and are not read");
}

}  // namespace imgcache::detail
