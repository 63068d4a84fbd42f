#include "io/hdf5/conventions.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/pixels.hpp"

namespace imgcache::detail {
namespace {

/// Older NeXus files mark the signal itself.
herr_t find_marked_signal(hid_t group, const char* name, const H5L_info_t* link, void* found) noexcept {
  if (link->type == H5L_TYPE_EXTERNAL || H5Aexists_by_name(group, name, "signal", H5P_DEFAULT) <= 0) return 0;
  static_cast<std::vector<std::string>*>(found)->emplace_back(name);
  return 0;
}

/// No id unless the group itself holds it.
Hdf5Id dataset_in(hid_t group, const std::string& name) {
  const hid_t opened = name.empty() ? -1 : H5Dopen2(group, name.c_str(), H5P_DEFAULT);
  return opened >= 0 ? Hdf5Id(opened) : Hdf5Id();
}

/// The first places along the slowest axis, and the first along any other.
template <class T>
std::vector<T> first_column(hid_t dataset, hid_t type, std::int64_t most) {
  const Hdf5Id space(H5Dget_space(dataset));
  const std::vector<hsize_t> lengths = lengths_of(space);
  if (lengths.empty() || std::ranges::count(lengths, 0) > 0 || !is_numeric(dataset)) return {};
  Lengths counts(lengths.size(), 1);
  counts[0] = static_cast<std::int64_t>(std::min<hsize_t>(lengths[0], most));
  std::vector<T> values(counts[0]);
  const Hdf5Id wanted = select_part(space, ArrayPart::whole(counts, nullptr));
  announce_read(dataset, wanted);
  if (H5Dread(dataset, type, make_space({values.size()}), wanted, H5P_DEFAULT, values.data()) < 0) return {};
  return values;
}

std::vector<std::string> nexus_axis_names(hid_t group, hid_t dataset) {
  std::vector<std::string> names = read_texts(group, "axes");
  if (names.empty()) names = read_texts(dataset, "axes");
  if (names.size() == 1) boost::split(names, std::string(names[0]), boost::is_any_of(":,"));
  return names;
}

void add_nexus_labels(ArrayLabels& labels, hid_t group, hid_t dataset, std::size_t rank) {
  std::vector<std::string> names = nexus_axis_names(group, dataset);
  if (names.size() != rank) names.assign(rank, "");
  const std::string kind = read_text(dataset, "interpretation") + read_text(group, "interpretation");
  const std::vector<std::string> fields = names;
  // The last two axes are then a detector's, even if a scan's are named x and y.
  if (kind.starts_with("image") && rank >= 2) {
    names[rank - 2] = "y";
    names[rank - 1] = "x";
  }
  labels.axes = letters_of(names);
  for (std::size_t along = 0; along < labels.pixel_size.size(); ++along) {
    const std::size_t axis = labels.axes.find("xyz"[along]);
    const Hdf5Id field = axis != std::string::npos ? dataset_in(group, fields[axis]) : Hdf5Id();
    if (!field.is_valid()) continue;
    const auto places = first_column<double>(field, H5T_NATIVE_DOUBLE, 2);
    if (places.size() == 2)
      labels.pixel_size[along] = in_angstroms(std::abs(places[1] - places[0]), read_text(field, "units"));
  }
}

/// Each frame has a column of JSON beside the pixels.
void add_velox_labels(ArrayLabels& labels, hid_t metadata) {
  labels.axes = "yxn";
  const auto text = first_column<unsigned char>(metadata, H5T_NATIVE_UCHAR, 16_MiB);
  const auto all = nlohmann::json::parse(text.begin(), std::ranges::find(text, 0), nullptr, false);
  const auto text_at = [&](const std::string& path) {
    const nlohmann::json::json_pointer place("/BinaryResult/" + path);
    return all.contains(place) && all[place].is_string() ? all[place].get<std::string>() : "";
  };
  labels.pixel_size = {in_angstroms(to_number<double>(text_at("PixelSize/width")), text_at("PixelUnitX")),
                       in_angstroms(to_number<double>(text_at("PixelSize/height")), text_at("PixelUnitY"))};
}

void add_element_size(ArrayLabels& labels, hid_t dataset) {
  const Attribute value = read_attribute(dataset, element_size_attribute).value_or(false);
  std::vector<double> sizes;
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) sizes = *reals;
  if (const auto* wholes = std::get_if<std::vector<std::int64_t>>(&value))
    sizes.assign(wholes->begin(), wholes->end());
  for (std::size_t along = 0; along < std::min(sizes.size(), labels.pixel_size.size()); ++along)
    labels.pixel_size[along] = in_angstroms(sizes[sizes.size() - 1 - along], "um");
}

/// Ours has more digits than any other, and replaces those that it contradicts.
void add_own_pixel_size(ArrayLabels& labels, hid_t dataset) {
  const double size = read_number(dataset, pixel_size_attribute).value_or(0);
  if (!(size > 0) || !std::isfinite(size)) return;
  if (std::abs(labels.pixel_size[0].value_or(0) / size - 1) > 1e-3) labels.pixel_size = {};
  labels.pixel_size[0] = size;
}

}  // namespace

std::string signal_of(hid_t group) {
  if (read_text(group, "NX_class") != "NXdata") return "";
  if (std::string named = read_text(group, "signal"); !named.empty()) return named;
  std::vector<std::string> marked;
  checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, find_marked_signal, &marked));
  const auto first = std::ranges::find_if(marked, [&](const std::string& name) {
    const Hdf5Id member = open_object(group, name);
    return read_number(member, "signal") == 1 || read_text(member, "signal") == "1";
  });
  return first != marked.end() ? *first : "";
}

Hdf5Object default_signal(const std::shared_ptr<const Hdf5Input>& file, Hdf5Links& links) {
  std::string path = "/";
  for (int depth = 0; depth < limits::link_depth; ++depth) {
    const Hdf5Object group = links.follow(file, path);
    if (!group.id.is_valid()) break;
    if (const std::string signal = signal_of(group.id); !signal.empty())
      return links.follow(file, path + signal);
    const std::string next = read_text(group.id, "default");
    if (next.empty()) break;
    path = (next.starts_with('/') ? next : path + next) + "/";
  }
  return {};
}

bool is_velox_image(const std::string& name) {
  const std::vector<std::string> parts = split_object_name(name);
  return parts.size() == 4 && parts[0] == "Data" && parts[1] == "Image" && parts[3] == "Data";
}

bool is_matlab_detail(const std::string& name, hid_t dataset) {
  return name.starts_with("/#refs#/") || name.starts_with("/#subsystem#/") ||
         read_text(dataset, "MATLAB_class") == "char";
}

ArrayLabels labels_of(hid_t group, const std::string& name, hid_t dataset) {
  const std::size_t rank = lengths_of(Hdf5Id(H5Dget_space(dataset))).size();
  const std::vector<std::string> parts = split_object_name(name);
  ArrayLabels labels;
  const Hdf5Id velox = rank == 3 && is_velox_image(name) ? dataset_in(group, "Metadata") : Hdf5Id();
  if (velox.is_valid()) {
    add_velox_labels(labels, velox);
  } else if (signal_of(group) == parts.back()) {
    add_nexus_labels(labels, group, dataset, rank);
  } else if (rank >= 3 && !read_text(dataset, "MATLAB_class").empty()) {
    // It stores an array's axes in reverse, so those of an image always come last.
    labels.axes = rank == 4 ? "nzyx" : unnamed_axes(rank - 2) + "yx";
    labels.assumed = true;
  } else if (rank == 3 && parts == split_object_name(default_dataset)) {
    labels = {.axes = "nyx", .assumed = true};  // ours, however narrow its images
  }
  if (const auto names = read_texts(dataset, dimension_labels);
      names.size() == rank && !letters_of(names).empty()) {
    labels.axes = letters_of(names);
    labels.assumed = false;
  }
  add_element_size(labels, dataset);
  add_own_pixel_size(labels, dataset);
  return labels;
}

}  // namespace imgcache::detail
