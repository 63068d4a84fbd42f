#include <algorithm>
#include <cmath>

#include "core/moments.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/pixels.hpp"
#include "io/hdf5/target.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

/// EMAN2's numbers, in the order of PixelType. It has no float16.
constexpr std::array<std::int64_t, 6> datatypes = {7, 0, 2, 1, 4, 3};

/// As EMAN2 defines them: deviations are over n - 1.
void set_statistics(Header& header, std::span<const float> pixels) {
  Moments statistics;
  statistics.add(pixels);
  const auto count = static_cast<double>(pixels.size());
  const auto zeros = static_cast<double>(std::ranges::count(pixels, 0.0F));
  const double mean = statistics.mean();
  const double deviations = statistics.squares_about(statistics.mean());
  const double mean_nonzero = mean * count / std::max(count - zeros, 1.0);
  const double deviations_nonzero = std::max(deviations - zeros * mean * mean_nonzero, 0.0);

  header.set("minimum", double{statistics.minimum});
  header.set("maximum", double{statistics.maximum});
  header.set("mean", mean);
  header.set("sigma", std::sqrt(deviations / std::max(count - 1, 1.0)));
  header.set("square_sum", deviations + count * mean * mean);
  header.set("mean_nonzero", mean_nonzero);
  header.set("sigma_nonzero", std::sqrt(deviations_nonzero / std::max(count - zeros - 1, 1.0)));
  if (header.contains("all_int")) {
    header.set("all_int",
               std::int64_t{std::ranges::all_of(pixels, [](float x) { return x == std::floor(x); })});
  }
}

/// The header with all that describes the stored pixels brought up to date.
Header describe(Header header, Shape shape, std::span<const float> pixels, PixelType type) {
  for (const char* stale :
       {"stored_renderbits", "stored_rendermin", "stored_rendermax", "stored_truncated", bottom_up_key}) {
    header.erase(stale);
  }
  header.set("nx", shape.nx);
  header.set("ny", shape.ny);
  header.set("nz", shape.nz);
  header.set("datatype", datatypes.at(static_cast<std::size_t>(type)));
  set_statistics(header, pixels);
  return header;
}

class EmanWriter final : public Writer {
 public:
  // The format of HDF5 1.8 is the first with attributes over 64 KiB, such as a large class's members.
  EmanWriter(const std::string& path, const WriteOptions& options)
      : options_(options), file_(path, OutputFile::Access::random), output_(file_, H5F_LIBVER_V18) {
    refuse_to_lose_datasets();
    output_.run([&] {
      limit_metadata_cache(output_.id(), eman::metadata_cache_bytes);
      dataset_creation_ = timeless_properties(H5P_DATASET_CREATE);
      group_creation_ = timeless_properties(H5P_GROUP_CREATE);
      // Attributes in the group's own header are smaller and quicker than in a tree.
      constexpr unsigned most_compact_attributes = 256;
      checked(H5Pset_attr_phase_change(group_creation_, most_compact_attributes, most_compact_attributes));
      // EMAN2 would add an attribute of the images' group to every header.
      write_attribute(create_group(output_.id(), eman::root_group), signature_attribute,
                      signature_text(options.producer));
      images_ = create_group(output_.id(), eman::images_group);
    });
  }

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    for (const Header& given : headers) {
      const Header header = describe(eman_attributes(given), shape, {pixels, pixels + shape.size()}, type_);
      output_.run([&] { write_image(shape, pixels, header); });
      pixels += shape.size();
      ++count_;
    }
  }

  bool keeps_headers() const override { return true; }

  void commit() override {
    output_.run([&] { write_attribute(images_, "imageid_max", count_ - 1); });
    images_ = Hdf5Id();
    output_.close();
    refuse_to_lose_datasets();
    file_.commit();
  }

 private:
  void refuse_to_lose_datasets() const {
    if (options_.force || !holds_more_than(file_, eman::images_group)) return;
    throw FileError(file_.path(), std::string("holds more than EMAN images, and all of that would be lost; "
                                              "choose another name, or replace it with ") +
                                      name_of_force(options_.producer));
  }

  Hdf5Id create_group(hid_t parent, const std::string& name) const {
    return Hdf5Id(H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, group_creation_, H5P_DEFAULT));
  }

  void write_image(Shape shape, const float* pixels, const Header& header) const {
    const Hdf5Id group = create_group(images_, std::to_string(count_));
    for (const auto& [key, value] : header) {
      write_attribute(group, (eman_can_read(value) ? eman::key_prefix : eman::foreign_key_prefix) + key,
                      value);
    }
    std::vector<hsize_t> lengths = {static_cast<hsize_t>(shape.ny), static_cast<hsize_t>(shape.nx)};
    if (shape.nz > 1) lengths.insert(lengths.begin(), shape.nz);
    const Hdf5Id dataset(H5Dcreate2(group, eman::pixels_dataset, hdf5_type(type_), make_space(lengths),
                                    H5P_DEFAULT, dataset_creation_, H5P_DEFAULT));
    checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, pixels));
  }

  WriteOptions options_;
  PixelType type_ = output_type(options_);
  OutputFile file_;
  Hdf5Output output_;
  Hdf5Id dataset_creation_;
  Hdf5Id group_creation_;
  Hdf5Id images_;
  std::int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<Writer> open_eman_writer(const std::string& path, const WriteOptions& options) {
  if (output_type(options) == PixelType::float16)
    throw FileError(path, "EMAN HDF has no float16 pixels; use .h5 or .mrcs");
  return std::make_unique<EmanWriter>(path, options);
}

}  // namespace imgcache::detail
