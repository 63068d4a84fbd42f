#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/header_keys.hpp"
#include "core/moments.hpp"
#include "io/file/output_file.hpp"
#include "io/format_list.hpp"
#include "io/formats/mrc_header.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

class MrcWriter final : public Writer {
 public:
  MrcWriter(const std::string& path, const WriteOptions& options)
      : file_(path, OutputFile::Access::random), type_(output_type(options)), producer_(options.producer) {}

  void append(Shape shape, const float* pixels, std::span<const Header> headers) override {
    if (count_ == 0) {
      shape_ = shape;
      first_ = headers[0];
    }
    if ((count_ + std::ssize(headers)) * shape.nz > std::numeric_limits<std::int32_t>::max()) {
      throw FileError(file_.path(), "an MRC file cannot hold 2^31 sections or more");
    }
    const std::span values(pixels, headers.size() * shape.size());
    for_each_encoded(values, type_, [&](std::span<const std::byte> stored) {
      file_.write_at(end_, stored);
      end_ += std::ssize(stored);
    });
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
  /// The standard's bytes are signed. IMOD marks those that are not, and then claims no version of it.
  void set_mode(MrcHeader& header) const {
    constexpr std::array modes = {2, 12, 0, 0, 6, 1};  // in the order of PixelType
    header.mode = modes.at(static_cast<std::size_t>(type_));
    if (size_of(type_) > 1) return;
    header.imod_stamp = MrcHeader::imod_mark;
    header.imod_flags = type_ == PixelType::int8 ? 1 : 0;
    if (statistics_.maximum > INT8_MAX) header.nversion = 0;
  }

  std::int32_t space_group() const {
    if (shape_.nz == 1) return 0;
    const bool stack = count_ > 1 || lower_case_extension(file_.path()) == ".mrcs";
    return stack ? MrcHeader::first_volume_stack_ispg : 1;
  }

  void set_statistics(MrcHeader& header) const {
    const bool known = std::isfinite(statistics_.mean());
    const auto pixels = static_cast<double>(count_ * shape_.size());
    // The standard's marks for unknown values: dmax < dmin, dmean below both, and rms < 0.
    header.dmin = known ? statistics_.minimum : 0;
    header.dmax = known ? statistics_.maximum : -1;
    header.dmean = known ? static_cast<float>(statistics_.mean()) : -2;
    // Validators compute the deviation in the pixels' own precision, so it is stated only where that
    // suffices.
    constexpr double largest_sum = 1e37;
    constexpr double least_share_of_mean = 2e-6;
    const double deviations = statistics_.squares_about(statistics_.mean());
    const double rms = std::sqrt(deviations / pixels);
    const bool checkable = known && type_ != PixelType::float16 && deviations < largest_sum &&
                           rms >= least_share_of_mean * std::abs(statistics_.mean());
    header.rms = checkable ? static_cast<float>(rms) : -1;
  }

  MrcHeader make_header() const {
    constexpr std::uint8_t stamp = std::endian::native == std::endian::big ? MrcHeader::big_endian_stamp
                                                                           : MrcHeader::little_endian_stamp;
    MrcHeader header{.cellb = {90, 90, 90},
                     .axes = {1, 2, 3},
                     .ispg = space_group(),
                     .nversion = MrcHeader::version_2014,
                     .map = MrcHeader::map_tag,
                     .machst = {stamp, stamp, 0, 0},
                     .nlabl = 1};
    const std::array lengths = {shape_.nx, shape_.ny, shape_.nz};
    for (int axis = 0; axis < 3; ++axis) {
      header.n[axis] = header.m[axis] = static_cast<std::int32_t>(lengths[axis]);
      header.cella[axis] = static_cast<float>(pixel_size_along(first_, axis) * header.m[axis]);
      if (const auto* origin = first_.find<double>(origin_keys[axis]))
        header.origin[axis] = static_cast<float>(*origin);
    }
    header.n[2] *= static_cast<std::int32_t>(count_);
    set_mode(header);
    set_statistics(header);
    std::ranges::copy(signature_text(producer_, first_), header.labels.begin());
    return header;
  }

  OutputFile file_;
  PixelType type_;
  std::string producer_;
  Shape shape_;
  std::int64_t count_ = 0;
  std::int64_t end_ = sizeof(MrcHeader);
  Header first_;
  Moments statistics_;
};

}  // namespace

std::unique_ptr<Writer> open_mrc_writer(const std::string& path, const WriteOptions& options) {
  return std::make_unique<MrcWriter>(path, options);
}

}  // namespace imgcache::detail
