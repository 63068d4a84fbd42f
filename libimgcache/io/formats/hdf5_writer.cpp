#include "io/format_list.hpp"
#include "io/hdf5/addition.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/driver.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

/// IEEE half precision, as h5py describes it.
Hdf5Id half_precision_type() {
  Hdf5Id type(H5Tcopy(H5T_NATIVE_FLOAT));
  checked(H5Tset_fields(type, 15, 10, 5, 0, 10));
  checked(H5Tset_size(type, 2));
  checked(H5Tset_ebias(type, 15));
  return type;
}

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

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      pixel_size_ = headers[0].pixel_size();
      mark_ = signature_text(target_.options.producer, headers[0]);
      data_offset_ = write_structure(1);
    }
    write_pixels(data_offset_ + bytes_of_images(count_), {pixels, headers.size() * shape.size()});
    count_ += std::ssize(headers);
  }

  bool keeps_headers() const override { return false; }

  void commit() override {
    if (write_structure(count_) != data_offset_) throw FileError(file_.path(), "HDF5 misplaced the dataset");
    add_dataset(target_, file_, staged(count_), replaces_);
  }

 private:
  bool float16() const { return target_.options.float16; }
  std::int64_t bytes_of_images(std::int64_t count) const {
    return count * shape_.size() * (float16() ? 2 : 4);
  }

  StagedDataset staged(std::int64_t count) const {
    return {[this, count](hid_t group) { return create_dataset(group, count); }, data_offset_,
            bytes_of_images(count)};
  }

  void write_pixels(std::int64_t offset, std::span<const float> pixels) {
    if (!float16()) return file_.write_at(offset, std::as_bytes(pixels));
    constexpr std::size_t piece_pixels = std::size_t{1} << 17;
    std::vector<std::uint16_t> halves;
    for (; !pixels.empty(); pixels = pixels.subspan(halves.size()), offset += 2 * std::ssize(halves)) {
      halves.resize(std::min(pixels.size(), piece_pixels));
      encode_half(pixels.first(halves.size()), halves.data());
      file_.write_at(offset, std::as_bytes(std::span(halves)));
    }
  }

  /// It has no name yet.
  Hdf5Id create_dataset(hid_t group, std::int64_t count) const {
    std::vector<hsize_t> lengths;
    for (const std::int64_t length : {count, shape_.nz, shape_.ny, shape_.nx}) lengths.push_back(length);
    if (shape_.nz == 1) lengths.erase(lengths.begin() + 1);
    const Hdf5Id creation = timeless_properties(H5P_DATASET_CREATE);
    checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    const Hdf5Id type = float16() ? half_precision_type() : Hdf5Id(H5Tcopy(H5T_NATIVE_FLOAT));
    Hdf5Id dataset(H5Dcreate_anon(group, type, make_space(lengths), creation, H5P_DEFAULT));
    if (pixel_size_) {
      const Hdf5Id attribute(H5Acreate2(dataset, pixel_size_attribute, H5T_NATIVE_DOUBLE, make_space({}),
                                        H5P_DEFAULT, H5P_DEFAULT));
      checked(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &*pixel_size_));
    }
    write_attribute(dataset, signature_attribute, mark_);
    return dataset;
  }

  /// Writes all of a file of `count` images but their pixels, and returns where those start.
  std::int64_t write_structure(std::int64_t count) {
    haddr_t offset = 0;
    Hdf5Output output(file_, H5F_LIBVER_EARLIEST);
    output.run([&] {
      const std::string& name = target_.name.dataset;
      const Hdf5Id group = make_parent_groups(output.id(), name);
      const Hdf5Id dataset = create_dataset(group, count);
      checked(H5Olink(dataset, group, split_object_name(name).back().c_str(), H5P_DEFAULT, H5P_DEFAULT));
      offset = H5Dget_offset(dataset);
    });
    output.close();
    return static_cast<std::int64_t>(offset);
  }

  DatasetTarget target_;
  OutputFile file_;
  std::string mark_;
  Shape shape_;
  std::optional<double> pixel_size_;
  std::int64_t count_ = 0;
  std::int64_t data_offset_ = 0;
  bool replaces_ = false;
};

}  // namespace

std::unique_ptr<Writer> open_hdf5_writer(const FileName& name, const WriteOptions& options) {
  return std::make_unique<Hdf5Writer>(name, options);
}

}  // namespace imgcache::detail
