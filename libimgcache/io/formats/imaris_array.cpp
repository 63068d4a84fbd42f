#include "io/formats/imaris_array.hpp"

#include <fmt/core.h>

#include <deque>

#include "core/numbers.hpp"
#include "io/file/file_name.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/pixels.hpp"

namespace imgcache::detail {
namespace {

class ImarisArray final : public ArraySource {
 public:
  /// `names` has the channels of each time. The last three `lengths` are a volume's.
  ImarisArray(std::shared_ptr<const Hdf5Input> input, std::vector<std::string> names, Lengths lengths)
      : input_(std::move(input)), names_(std::move(names)), lengths_(std::move(lengths)) {
    for (std::size_t number = 0; number < names_.size(); ++number) {
      const auto pixels = open(number);
      in_use_.emplace_back(input_->path(),
                           ObjectIdentity(input_->file().identity(), address_of_object(pixels->id())));
      if (number > 0 && pixels->kept_type() != type_) type_ = PixelType::float32;
      if (number > 0) continue;
      pixels->check_stored_share();
      type_ = pixels->kept_type();
      block_ = pixels->block();
      if (!block_.empty()) block_.insert(block_.begin(), outer_axes(), 1);
    }
  }

  Lengths lengths() const override { return lengths_; }
  PixelType type() const override { return type_; }
  Lengths block() const override { return block_; }

  void read(const ArrayPart& part) const override {
    Lengths volume(outer_axes(), 1);
    volume.resize(lengths_.size(), whole_axis);
    for_each_block(part, volume, [&](const Lengths& corner, const ArrayPart& within) {
      open(outer_axes() == 0 ? 0 : corner[0] * lengths_[1] + corner[1])->read(within.after(outer_axes()));
    });
  }

 private:
  std::size_t outer_axes() const { return lengths_.size() - 3; }

  /// Few stay open, as each may cache chunks.
  std::shared_ptr<const Hdf5Pixels> open(std::size_t number) const {
    return with_hdf5(input_->path(), [&] {
      for (const auto& [its_number, pixels] : open_) {
        if (its_number == number) return pixels;
      }
      Hdf5Id dataset = open_object(input_->id(), names_[number]);
      if (!is_numeric(dataset)) throw Error(names_[number] + " does not hold numbers");
      const auto pixels = std::make_shared<const Hdf5Pixels>(*input_, std::move(dataset), links_);
      if (!std::ranges::equal(pixels->lengths(), std::span(lengths_.data(), lengths_.size()).last(3),
                              std::greater_equal()))
        throw Error(names_[number] + " is smaller than the size that Imaris notes");
      if (constexpr std::size_t most_open = 16; open_.size() == most_open) open_.pop_front();
      return open_.emplace_back(number, pixels).second;
    });
  }

  std::shared_ptr<const Hdf5Input> input_;
  std::vector<std::string> names_;
  Lengths lengths_;
  PixelType type_ = PixelType::float32;
  Lengths block_;
  std::vector<DatasetInUse> in_use_;
  // Guarded by HDF5's lock.
  mutable Hdf5Links links_;
  mutable std::deque<std::pair<std::size_t, std::shared_ptr<const Hdf5Pixels>>> open_;
};

std::int64_t count_numbered(hid_t file, const std::string& prefix) {
  std::int64_t count = 0;
  while (H5Lexists(file, (prefix + std::to_string(count)).c_str(), H5P_DEFAULT) > 0) ++count;
  return count;
}

/// From the extent of the whole image, so it is right at every resolution.
void add_pixel_size(ArrayLabels& labels, hid_t file, const Lengths& volume) {
  const hid_t opened = H5Gopen2(file, "/DataSetInfo/Image", H5P_DEFAULT);
  if (opened < 0) return;
  const Hdf5Id image(opened);
  const std::string unit = read_text(image, "Unit");
  for (std::size_t along = 0; along < volume.size(); ++along) {
    const auto least = to_number<double>(read_text(image, fmt::format("ExtMin{}", along)));
    const auto most = to_number<double>(read_text(image, fmt::format("ExtMax{}", along)));
    if (!least || !most) continue;
    const double size = std::abs(*most - *least) / static_cast<double>(volume[2 - along]);
    labels.pixel_size[along] = in_angstroms(size, unit.empty() ? "um" : unit);
  }
}

}  // namespace

std::optional<ArrayFile> open_imaris_array(const std::shared_ptr<const Hdf5Input>& input,
                                           const std::string& name, bool all) {
  const std::vector<std::string> parts = split_object_name(name);
  if (parts.size() != 5 || parts[0] != "DataSet" || !parts[2].starts_with("TimePoint ") || parts[4] != "Data")
    return std::nullopt;
  const std::string level = fmt::format("/DataSet/{}/", parts[1]);
  const Hdf5Id channel = open_object(input->id(), fmt::format("{}{}/{}", level, parts[2], parts[3]));
  Lengths lengths;
  for (const char* size : {"ImageSizeZ", "ImageSizeY", "ImageSizeX"}) {
    lengths.push_back(to_number<std::int64_t>(read_text(channel, size)).value_or(0));
    if (lengths.back() < 1) return std::nullopt;
  }
  ArrayFile file{.path = input->path(), .labels = {.axes = all ? "tczyx" : "zyx"}};
  add_pixel_size(file.labels, input->id(), lengths);
  std::vector<std::string> names;
  if (all) {
    const std::int64_t times = count_numbered(input->id(), level + "TimePoint ");
    const std::int64_t channels = count_numbered(input->id(), level + "TimePoint 0/Channel ");
    lengths.insert(lengths.begin(), {times, channels});
    for (std::int64_t number = 0; number < times * channels; ++number) {
      names.push_back(
          fmt::format("{}TimePoint {}/Channel {}/Data", level, number / channels, number % channels));
      if (H5Lexists(input->id(), names.back().c_str(), H5P_DEFAULT) <= 0)
        throw Error(names.back() + " is missing");
    }
  } else {
    names = {name};
  }
  file.source = std::make_unique<ImarisArray>(input, std::move(names), std::move(lengths));
  return file;
}

}  // namespace imgcache::detail
