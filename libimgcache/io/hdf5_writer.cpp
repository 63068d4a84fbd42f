#include <filesystem>

#include "io/format_list.hpp"
#include "io/hdf5_output.hpp"

namespace imgcache::detail {
namespace {

/// A contiguous dataset is the quickest to read, but HDF5 must know its length beforehand. So the pixels are
/// written directly to where a dataset of one image would start, and HDF5 describes them at the end.
class Hdf5Writer final : public Writer {
 public:
  explicit Hdf5Writer(const FileName& name) : name_(name), file_(name.file, OutputFile::Access::random) {
    refuse_to_lose_datasets();
    write_structure(1);  // a name that HDF5 refuses should fail now
  }

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      pixel_size_ = headers[0].pixel_size();
      data_offset_ = write_structure(1);
    }
    file_.write_at(data_offset_ + count_ * shape.size() * std::int64_t{sizeof(float)},
                   std::as_bytes(std::span(pixels, headers.size() * shape.size())));
    count_ += std::ssize(headers);
  }

  bool keeps_headers() const override { return false; }

  void commit() override {
    if (write_structure(count_) != data_offset_) throw FileError(name_.file, "HDF5 misplaced the dataset");
    refuse_to_lose_datasets();
    file_.commit();
  }

 private:
  void refuse_to_lose_datasets() const {
    std::error_code ignored;
    if (!name_.dataset.empty() && std::filesystem::exists(name_.file, ignored)) {
      throw FileError(name_.file, "exists, and writing " + name_.dataset + " would lose its other datasets");
    }
  }

  Hdf5Id create_dataset(hid_t file, std::int64_t count) const {
    std::vector<hsize_t> lengths;
    for (const std::int64_t length : {count, shape_.nz, shape_.ny, shape_.nx}) lengths.push_back(length);
    if (shape_.nz == 1) lengths.erase(lengths.begin() + 1);
    const Hdf5Id link(H5Pcreate(H5P_LINK_CREATE));
    checked(H5Pset_create_intermediate_group(link, 1));
    const Hdf5Id creation = timeless_properties(H5P_DATASET_CREATE);
    checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    const char* name = name_.dataset.empty() ? "/images" : name_.dataset.c_str();
    return Hdf5Id(H5Dcreate2(file, name, H5T_NATIVE_FLOAT, make_space(lengths), link, creation, H5P_DEFAULT));
  }

  /// Writes all of a file of `count` images but their pixels, and returns where those start.
  std::int64_t write_structure(std::int64_t count) {
    haddr_t offset = 0;
    Hdf5Output output(file_, H5F_LIBVER_EARLIEST);
    output.run([&] {
      const Hdf5Id dataset = create_dataset(output.id(), count);
      offset = H5Dget_offset(dataset);
      if (!pixel_size_) return;
      const Hdf5Id attribute(H5Acreate2(dataset, pixel_size_attribute, H5T_NATIVE_DOUBLE, make_space({}),
                                        H5P_DEFAULT, H5P_DEFAULT));
      checked(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &*pixel_size_));
    });
    output.close();
    return static_cast<std::int64_t>(offset);
  }

  FileName name_;
  OutputFile file_;
  Shape shape_;
  std::optional<double> pixel_size_;
  std::int64_t count_ = 0;
  std::int64_t data_offset_ = 0;
};

}  // namespace

std::unique_ptr<Writer> open_hdf5_writer(const FileName& name, const WriteOptions&) {
  return std::make_unique<Hdf5Writer>(name);
}

}  // namespace imgcache::detail
