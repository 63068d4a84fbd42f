#include "core/axes.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/addition.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/pixels.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

/// A contiguous dataset is the quickest to read, but HDF5 must know its length beforehand. So the pixels are
/// written directly to where a dataset of one image would start, and HDF5 describes them at the end.
/// The dataset is then added to whatever file has the name by then.
class Hdf5Writer final : public Writer {
 public:
  Hdf5Writer(const FileName& name, const WriteOptions& options)
      : target_{{name.file, name.dataset.empty() ? default_dataset : name.dataset},
                !name.dataset.empty(),
                options},
        file_(name.file, OutputFile::Access::addition) {
    write_structure(1);  // a name that HDF5 refuses should fail now
    replaces_ = check_addition(target_, file_, staged(1));
  }

  void set_axes(const std::vector<Axis>& axes) override { axes_ = axes; }

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      first_ = headers[0];
      mark_ = signature_text(target_.options.producer, headers[0]);
      data_offset_ = write_structure(1);
    }
    std::int64_t offset = data_offset_ + bytes_of_images(count_);
    for_each_encoded({pixels, headers.size() * shape.size()}, type_, [&](std::span<const std::byte> stored) {
      file_.write_at(offset, stored);
      offset += std::ssize(stored);
    });
    count_ += std::ssize(headers);
  }

  bool keeps_headers() const override { return false; }

  void commit() override {
    if (write_structure(count_) != data_offset_) throw FileError(file_.path(), "HDF5 misplaced the dataset");
    add_dataset(target_, file_, staged(count_), replaces_);
  }

 private:
  std::int64_t bytes_of_images(std::int64_t count) const { return count * shape_.size() * size_of(type_); }

  StagedDataset staged(std::int64_t count) const {
    return {[this, count](hid_t group) { return create_dataset(group, count); }, data_offset_,
            bytes_of_images(count)};
  }

  /// It has no name yet.
  Hdf5Id create_dataset(hid_t group, std::int64_t count) const {
    std::vector<Axis> axes = images_along(axes_) == count ? axes_ : std::vector<Axis>{{.length = count}};
    if (shape_.nz > 1) axes.push_back({'z', shape_.nz});
    axes.insert(axes.end(), {{'y', shape_.ny}, {'x', shape_.nx}});
    std::vector<hsize_t> lengths;
    std::string letters;
    for (const Axis& axis : axes) {
      lengths.push_back(axis.length);
      letters += axis.name;
    }
    Hdf5Id dataset = create_contiguous(group, hdf5_type(type_), lengths);
    write_pixel_size(dataset);
    write_dimension_labels(dataset, letters);
    write_attribute(dataset, signature_attribute, mark_);
    return dataset;
  }

  void write_pixel_size(hid_t dataset) const {
    const std::optional<double> size = first_.pixel_size();
    if (!size) return;
    const Hdf5Id attribute(H5Acreate2(dataset, pixel_size_attribute, H5T_NATIVE_DOUBLE, make_space({}),
                                      H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &*size));
    std::vector<double> microns;
    for (const int axis : {2, 1, 0}) microns.push_back(pixel_size_along(first_, axis) * 1e-4);
    write_attribute(dataset, element_size_attribute, microns);
  }

  /// Writes all of a file of `count` images but their pixels, and returns where those start.
  std::int64_t write_structure(std::int64_t count) {
    return detail::write_structure(target_, file_, staged(count).create);
  }

  DatasetTarget target_;
  OutputFile file_;
  PixelType type_ = output_type(target_.options);
  std::string mark_;
  Shape shape_;
  Header first_;
  std::vector<Axis> axes_;
  std::int64_t count_ = 0;
  std::int64_t data_offset_ = 0;
  bool replaces_ = false;
};

}  // namespace

std::unique_ptr<Writer> open_hdf5_writer(const FileName& name, const WriteOptions& options) {
  return std::make_unique<Hdf5Writer>(name, options);
}

}  // namespace imgcache::detail
