#include <array>

#include "core/axes.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/addition.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/pixels.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

/// All that a dataset of images has but its name and its pixels.
struct ImagesLayout {
  Hdf5Id operator()(hid_t group) const {
    std::vector<hsize_t> lengths;
    std::string letters;
    for (const Axis& axis : axes) {
      lengths.push_back(axis.length);
      letters += axis.name;
    }
    Hdf5Id dataset = create_contiguous(group, hdf5_type(type), lengths);
    if (pixel_size) {
      const Hdf5Id attribute(H5Acreate2(dataset, pixel_size_attribute, H5T_NATIVE_DOUBLE, make_space({}),
                                        H5P_DEFAULT, H5P_DEFAULT));
      checked(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &*pixel_size));
      write_attribute(dataset, element_size_attribute, microns);
    }
    write_dimension_labels(dataset, letters);
    write_attribute(dataset, signature_attribute, mark);
    return dataset;
  }

  std::vector<Axis> axes;
  PixelType type;
  std::string mark;
  std::optional<double> pixel_size;
  std::vector<double> microns{};
};

/// A contiguous dataset is the quickest to read, but HDF5 must know its length beforehand. So the pixels are
/// written directly to where a dataset of one image would start, and HDF5 describes them at the end.
/// The dataset is then added to whatever file has the name by then.
class Hdf5Writer final : public Writer {
 public:
  Hdf5Writer(const FileName& name, const WriteOptions& options, DatasetSink sink)
      : file_(std::make_shared<OutputFile>(name.file, OutputFile::Access::addition)),
        target_(check_addition(name, options, *file_)),
        sink_(std::move(sink)) {}

  void set_axes(const std::vector<Axis>& axes) override { axes_ = axes; }

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      first_ = headers[0];
      data_offset_ = write_structure(std::array{staged(1)}, *file_)[0];
    }
    std::int64_t offset = data_offset_ + bytes_of_images(count_);
    for_each_encoded({pixels, headers.size() * shape.size()}, type_, [&](std::span<const std::byte> stored) {
      file_->write_at(offset, stored);
      offset += std::ssize(stored);
    });
    count_ += std::ssize(headers);
  }

  bool keeps_headers() const override { return false; }
  void commit() override { sink_(staged(count_)); }

 private:
  std::int64_t bytes_of_images(std::int64_t count) const { return count * shape_.size() * size_of(type_); }

  StagedDataset staged(std::int64_t count) const {
    ImagesLayout layout{images_along(axes_) == count ? axes_ : std::vector<Axis>{{.length = count}}, type_,
                        signature_text(target_.options.producer, first_), first_.pixel_size()};
    if (shape_.nz > 1) layout.axes.push_back({'z', shape_.nz});
    layout.axes.insert(layout.axes.end(), {{'y', shape_.ny}, {'x', shape_.nx}});
    for (int axis = 2; layout.pixel_size && axis >= 0; --axis)
      layout.microns.push_back(pixel_size_along(first_, axis) * 1e-4);
    return {.target = target_,
            .create = layout,
            .bytes = bytes_of_images(count),
            .file = file_,
            .offset = data_offset_,
            .owns_file = true,
            .images = FileInfo{"hdf5", to_string(type_), count, shape_, layout.pixel_size, {}}};
  }

  std::shared_ptr<OutputFile> file_;
  DatasetTarget target_;
  DatasetSink sink_;
  PixelType type_ = output_type(target_.options);
  Shape shape_;
  Header first_;
  std::vector<Axis> axes_;
  std::int64_t count_ = 0;
  std::int64_t data_offset_ = 0;
};

}  // namespace

std::unique_ptr<Writer> open_hdf5_writer(const FileName& name, const WriteOptions& options,
                                         DatasetSink sink) {
  return std::make_unique<Hdf5Writer>(name, options, std::move(sink));
}

}  // namespace imgcache::detail
