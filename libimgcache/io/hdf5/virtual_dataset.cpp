#include "io/hdf5/virtual_dataset.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file/file_stamp.hpp"
#include "io/file/limits.hpp"

namespace imgcache::detail {
namespace {

constexpr std::size_t most_open_sources = 16;

using Corner = std::vector<hsize_t>;

std::int64_t selected_pixels(hid_t selection) { return checked(H5Sget_select_npoints(selection)); }

/// Nothing unless the selection is a box without gaps.
std::optional<ArrayPart> box_of(hid_t selection) {
  const auto [first, last] = bounds_of(selection);
  Lengths counts;
  for (std::size_t axis = 0; axis < first.size(); ++axis)
    counts.push_back(static_cast<std::int64_t>(last[axis] - first[axis] + 1));
  ArrayPart box = ArrayPart::whole(counts, nullptr);
  for (std::size_t axis = 0; axis < first.size(); ++axis)
    box.ranges[axis].start = static_cast<std::int64_t>(first[axis]);
  return box.size() == selected_pixels(selection) ? std::optional(box) : std::nullopt;
}

void scatter(std::span<const float> values, hid_t place, float* pixels) {
  const auto give = [](const void** bytes, std::size_t* size, void* given) noexcept {
    *bytes = static_cast<std::span<const float>*>(given)->data();
    *size = static_cast<std::span<const float>*>(given)->size_bytes();
    return 0;
  };
  checked(H5Dscatter(give, &values, H5T_NATIVE_FLOAT, place, pixels));
}

struct RegularSelection {
  Corner start, stride, count, block;
  std::size_t endless_axis = 0;

  void select(hid_t space) const {
    checked(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), stride.data(), count.data(), block.data()));
  }
};

/// Nothing unless the selection repeats or grows without end.
std::optional<RegularSelection> endless_selection(hid_t selection) {
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0)
    return std::nullopt;
  const Corner axes(checked(H5Sget_simple_extent_ndims(selection)));
  RegularSelection found{axes, axes, axes, axes};
  checked(H5Sget_regular_hyperslab(selection, found.start.data(), found.stride.data(), found.count.data(),
                                   found.block.data()));
  for (std::size_t& axis = found.endless_axis; axis < axes.size(); ++axis) {
    if (found.count[axis] == H5S_UNLIMITED || found.block[axis] == H5S_UNLIMITED) return found;
  }
  return std::nullopt;
}

/// A mapping's selection in the dataset as it is now, which ends an endless one. No id if it does not fit.
Hdf5Id fit_selection(hid_t selection, const Corner& lengths) {
  Hdf5Id space = make_space(lengths);
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return space;
  if (H5Sget_simple_extent_ndims(selection) != std::ssize(lengths)) return {};
  Hdf5Id fitted(H5Scopy(selection));
  checked(H5Sextent_copy(fitted, space));
  if (endless_selection(fitted)) {
    checked(H5Sselect_hyperslab(fitted, H5S_SELECT_AND, Corner(lengths.size()).data(), nullptr,
                                Corner(lengths.size(), 1).data(), lengths.data()));
  }
  return H5Sselect_valid(fitted) > 0 ? std::move(fitted) : Hdf5Id();
}

/// In a source's name, %b stands for the number of the block, and %% for %.
std::string source_name(decltype(H5Pget_virtual_filename) get, hid_t creation, std::size_t mapping,
                        hsize_t block) {
  std::string pattern(checked(get(creation, mapping, nullptr, 0)), '\0');
  checked(get(creation, mapping, pattern.data(), pattern.size() + 1));
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escaped = pattern[i] == '%' && i + 1 < pattern.size();
    if (escaped) ++i;
    name += escaped && pattern[i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

}  // namespace

struct VirtualDataset::OpenSource {
  std::shared_ptr<const Hdf5Input> file;
  Hdf5Pixels pixels;
};

/// A virtual dataset, which has mappings, or one that holds pixels.
struct VirtualDataset::Node {
  struct Mapping {
    Hdf5Id here;
    Hdf5Id there;
    Node* source;
    hsize_t first_step;
    hsize_t last_step;
  };

  DatasetInUse in_use;
  Corner lengths;
  std::string path;
  std::string name;
  std::optional<FileState> state;
  bool is_virtual = false;
  bool is_checked = false;
  int height = 0;  ///< the most virtual datasets on a way down from here

  std::vector<Mapping> mappings{};
  double mapped_share = 0;
  float fill = 0;

  PixelType type = PixelType::float32;
  Lengths block{};
  std::shared_ptr<const OpenSource> open{};
};

struct VirtualDataset::Transfer {
  Node* source;
  Hdf5Id wanted;
  Hdf5Id place;
};

VirtualDataset::VirtualDataset(const Hdf5Object& dataset, Hdf5Links& links)
    : links_(links), root_(&add_node(dataset, 0)) {}

VirtualDataset::~VirtualDataset() = default;

double VirtualDataset::mapped_share() const { return root_->mapped_share; }

bool VirtualDataset::has_only(PixelType type) const {
  return std::ranges::all_of(nodes_, [&](const auto& each) {
    return each.second.get() == root_ || (!each.second->is_virtual && each.second->type == type);
  });
}

Lengths VirtualDataset::block() const {
  const Node* source = root_;
  while (!source->mappings.empty()) source = source->mappings[0].source;
  if (source->block.empty()) return {};
  Lengths block(root_->lengths.size(), 1);
  std::copy_n(source->block.rbegin(), std::min(block.size(), source->block.size()), block.rbegin());
  return block;
}

VirtualDataset::Node& VirtualDataset::add_node(const Hdf5Object& dataset, int depth) {
  std::unique_ptr<Node>& slot = nodes_[dataset.identity()];
  if (slot && !slot->is_checked) throw Error("is a source of itself");
  if (depth + (slot ? slot->height : 0) > limits::link_depth)
    throw Error(
        fmt::format("lies more than {} virtual datasets deep, which is the limit", limits::link_depth));
  if (slot) return *slot;

  const std::string& path = dataset.file->absolute_path();
  slot = std::make_unique<Node>(Node{DatasetInUse(path, dataset.identity()),
                                     lengths_of(Hdf5Id(H5Dget_space(dataset.id))), path,
                                     name_of_object(dataset.id), FileState::of(path)});
  Node& node = *slot;
  if (node.lengths.empty() || !is_numeric(dataset.id)) throw Error("is not an array of numbers");
  node.is_virtual = H5Pget_layout(Hdf5Id(H5Dget_create_plist(dataset.id))) == H5D_VIRTUAL;
  if (node.is_virtual) {
    add_mappings(node, dataset, depth);
  } else {
    keep_open(node, dataset);
    node.mapped_share = node.open->pixels.stored_share();
    node.type = node.open->pixels.kept_type();
    node.block = node.open->pixels.block();
  }
  node.is_checked = true;
  return node;
}

void VirtualDataset::add_mappings(Node& node, const Hdf5Object& dataset, int depth) {
  const Hdf5Id creation(H5Dget_create_plist(dataset.id));
  if (H5Pget_fill_value(creation, H5T_NATIVE_FLOAT, &node.fill) < 0) node.fill = 0;
  const double pixels = static_cast<double>(step_of(node.lengths)) * static_cast<double>(node.lengths[0]);

  const auto add = [&](std::size_t mapping, hid_t selection, hsize_t block) {
    const std::string file = source_name(H5Pget_virtual_filename, creation, mapping, block);
    const std::string name = source_name(H5Pget_virtual_dsetname, creation, mapping, block);
    try {
      Hdf5Id here = fit_selection(selection, node.lengths);
      if (!here.is_valid()) throw Error("is mapped beyond the dataset");
      // An endless mapping is empty if its source is missing, so that is looked for first.
      Node& source = add_source(dataset, file, name, depth + 1);
      if (selected_pixels(here) == 0) return;
      Hdf5Id there = fit_selection(Hdf5Id(H5Pget_virtual_srcspace(creation, mapping)), source.lengths);
      if (!there.is_valid() || selected_pixels(there) != selected_pixels(here))
        throw Error("does not have the shape that was mapped");
      node.height = std::max(node.height, source.height + 1);
      node.mapped_share += source.mapped_share * static_cast<double>(selected_pixels(here)) / pixels;
      const auto [first, last] = bounds_of(here);
      node.mappings.push_back({std::move(here), std::move(there), &source, first[0], last[0]});
    } catch (const Error& error) {
      throw Hdf5Error(
          fmt::format("its source {}:{}: {}", file == "." ? dataset.file->path() : file, name, error.what()),
          Hdf5Error::code_of(error));
    }
  };

  std::size_t count = 0;
  checked(H5Pget_virtual_count(creation, &count));
  for (std::size_t mapping = 0; mapping < count; ++mapping) {
    const Hdf5Id selection(H5Pget_virtual_vspace(creation, mapping));
    auto blocks = endless_selection(selection);
    if (!blocks || endless_selection(Hdf5Id(H5Pget_virtual_srcspace(creation, mapping)))) {
      add(mapping, selection, 0);
      continue;
    }
    // Each block has a source of its own.
    const std::size_t axis = blocks->endless_axis;
    blocks->count[axis] = 1;
    for (hsize_t block = 0; blocks->start[axis] < node.lengths.at(axis); ++block) {
      blocks->select(selection);
      add(mapping, selection, block);
      blocks->start[axis] += std::max<hsize_t>(blocks->stride[axis], 1);
    }
  }
}

VirtualDataset::Node& VirtualDataset::add_source(const Hdf5Object& dataset, const std::string& file,
                                                 const std::string& name, int depth) {
  const Hdf5Object source = links_.follow(
      file == "." ? dataset.file : links_.open_hdf5(dataset.file->absolute_path(), file, "HDF5_VDS_PREFIX"),
      name);
  if (!source.id.is_valid() || !source.is_dataset()) throw Error("there is no such dataset");
  return add_node(source, depth);
}

void VirtualDataset::keep_open(Node& node, const Hdf5Object& dataset) {
  node.open.reset(
      new OpenSource{dataset.file, Hdf5Pixels(*dataset.file, open_object(dataset.id, "."), links_)});
  open_.push_front(&node);
  if (open_.size() <= most_open_sources) return;
  open_.back()->open.reset();
  open_.pop_back();
}

std::shared_ptr<const VirtualDataset::OpenSource> VirtualDataset::open(Node& node) {
  return with_hdf5(node.path, [&] {
    if (node.open) return node.open;
    const auto file = std::make_shared<Hdf5Input>(std::make_unique<InputFile>(node.path));
    const auto now = FileState::of(node.path);
    if (!now || !node.state || !now->continues(*node.state)) throw Error("has changed since it was opened");
    keep_open(node, {file, open_object(file->id(), node.name)});
    return node.open;
  });
}

/// `wanted` selects pixels of the node, and `place` as many of `pixels`.
void VirtualDataset::plan(Node& node, Hdf5Id wanted, Hdf5Id place, float* pixels,
                          std::vector<Transfer>& transfers) {
  if (!node.is_virtual) return transfers.push_back({&node, std::move(wanted), std::move(place)});
  checked(H5Dfill(&node.fill, H5T_NATIVE_FLOAT, pixels, H5T_NATIVE_FLOAT, place));
  const auto [first, last] = bounds_of(wanted);
  for (const Node::Mapping& mapping : node.mappings) {
    if (mapping.last_step < first[0] || mapping.first_step > last[0]) continue;
    Hdf5Id there(H5Sselect_project_intersection(mapping.here, mapping.there, wanted));
    if (selected_pixels(there) == 0) continue;
    plan(*mapping.source, std::move(there),
         Hdf5Id(H5Sselect_project_intersection(wanted, place, mapping.here)), pixels, transfers);
  }
}

void VirtualDataset::read(const ArrayPart& part) {
  fill_part(NumberType(), part, [&](std::byte* to) {
    read_floats(part, {reinterpret_cast<float*>(to), static_cast<std::size_t>(part.size())});
  });
}

void VirtualDataset::read_floats(const ArrayPart& part, std::span<float> pixels) {
  std::vector<Transfer> transfers;
  with_hdf5(root_->path, [&] {
    plan(*root_, select_part(make_space(root_->lengths), part), make_space({pixels.size()}), pixels.data(),
         transfers);
  });
  for (const Transfer& transfer : transfers) {
    const auto source = open(*transfer.source);
    const std::string& path = transfer.source->path;
    auto [from, to, count] = with_hdf5(path, [&] {
      return std::tuple(box_of(transfer.wanted), box_of(transfer.place), selected_pixels(transfer.place));
    });
    std::vector<float> apart(to ? 0 : count);
    const std::span<float> run = to ? pixels.subspan(to->ranges[0].start, count) : apart;
    if (from) {
      from->to = run.data();
      source->pixels.read(*from);  // as fast as from the source itself, and without the lock
    } else {
      with_hdf5(path, [&] { source->pixels.read_selection(transfer.wanted, run); });
    }
    if (!to) with_hdf5(path, [&] { scatter(run, transfer.place, pixels.data()); });
  }
}

}  // namespace imgcache::detail
