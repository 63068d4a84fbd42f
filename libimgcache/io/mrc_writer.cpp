#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "io/format_list.hpp"
#include "io/mrc_header.hpp"
#include "io/output_file.hpp"
#include "io/pixel_statistics.hpp"

namespace imgcache::detail {
namespace {

class MrcWriter final : public Writer {
 public:
  explicit MrcWriter(const std::string& path) : file_(path, OutputFile::Access::random) {}

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      pixel_size_ = headers[0].pixel_size().value_or(0);
    }
    if ((count_ + std::ssize(headers)) * shape.nz > std::numeric_limits<std::int32_t>::max()) {
      throw FileError(file_.path(), "an MRC file cannot hold 2^31 sections or more");
    }
    const std::span values(pixels, headers.size() * shape.size());
    file_.write_at(std::int64_t{sizeof(MrcHeader)} + count_ * shape.size() * std::int64_t{sizeof(float)},
                   std::as_bytes(values));
    statistics_.add(values);
    count_ += std::ssize(headers);
  }

  bool keeps_headers() const override { return false; }

  void commit() override {
    const MrcHeader header = make_header();
    file_.write_at(0, std::as_bytes(std::span(&header, 1)));
    file_.commit();
  }

 private:
  std::int32_t space_group() const {
    if (shape_.nz == 1) return 0;
    const bool stack = count_ > 1 || lower_case_extension(file_.path()) == ".mrcs";
    return stack ? MrcHeader::first_volume_stack_ispg : 1;
  }

  void set_statistics(MrcHeader& header) const {
    const bool known = std::isfinite(statistics_.mean());
    const auto pixels = static_cast<double>(count_ * shape_.size());
    // The standard's marks for unknown values: dmax < dmin, dmean below both, and rms < 0.
    header.dmin = known ? statistics_.minimum() : 0;
    header.dmax = known ? statistics_.maximum() : -1;
    header.dmean = known ? static_cast<float>(statistics_.mean()) : -2;
    header.rms = known ? static_cast<float>(std::sqrt(statistics_.squared_deviations() / pixels)) : -1;
  }

  MrcHeader make_header() const {
    constexpr std::uint8_t stamp = std::endian::native == std::endian::big ? MrcHeader::big_endian_stamp
                                                                           : MrcHeader::little_endian_stamp;
    MrcHeader header{.mode = 2,
                     .cellb = {90, 90, 90},
                     .axes = {1, 2, 3},
                     .ispg = space_group(),
                     .nversion = MrcHeader::version_2014,
                     .map = MrcHeader::map_tag,
                     .machst = {stamp, stamp, 0, 0},
                     .nlabl = 1};
    const std::array lengths = {shape_.nx, shape_.ny, shape_.nz};
    for (int axis = 0; axis < 3; ++axis) {
      header.n[axis] = header.m[axis] = static_cast<std::int32_t>(lengths[axis]);
      header.cella[axis] = static_cast<float>(pixel_size_ * header.m[axis]);
    }
    header.n[2] *= static_cast<std::int32_t>(count_);
    set_statistics(header);
    std::ranges::copy(std::string_view("Written by imgcache"), header.labels.begin());
    return header;
  }

  OutputFile file_;
  Shape shape_;
  std::int64_t count_ = 0;
  double pixel_size_ = 0;
  PixelStatistics statistics_;
};

}  // namespace

std::unique_ptr<Writer> open_mrc_writer(const std::string& path, const WriteOptions&) {
  return std::make_unique<MrcWriter>(path);
}

}  // namespace imgcache::detail
