#include <fmt/core.h>

#include <cmath>

#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/formats/spider_header.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {
namespace {

SpiderHeader read_spider_header(const InputFile& file, std::int64_t offset, bool swapped) {
  std::array<float, sizeof(SpiderHeader) / sizeof(float)> words{};
  read_pixels(file, offset, {.swapped = swapped}, words.data(), words.size());
  return std::bit_cast<SpiderHeader>(words);
}

bool is_positive_whole(float value) {
  return value >= 1 && std::isfinite(value) && value == std::floor(value);
}

/// The format has no signature, but its numbers are whole floats that repeat each other.
bool is_consistent(const SpiderHeader& header) {
  return std::ranges::all_of(std::array{header.nx, header.ny, std::abs(header.nz), std::abs(header.iform),
                                        header.labrec, header.lenbyt, header.labbyt},
                             is_positive_whole) &&
         header.labbyt == header.labrec * header.lenbyt;
}

/// Whether the file's byte order is the other one; nothing if it is not SPIDER.
std::optional<bool> find_spider_order(const InputFile& file) {
  if (!file.holds(sizeof(SpiderHeader))) return std::nullopt;
  for (const bool swapped : {false, true}) {
    if (is_consistent(read_spider_header(file, 0, swapped))) return swapped;
  }
  return std::nullopt;
}

std::optional<double> stated_pixel_size(const SpiderHeader& header) {
  // Old Xmipp keeps a matrix of doubles here, and the upper half of a 1 on its diagonal reads as 1.875.
  constexpr float upper_half_of_one = 1.875F;
  const bool is_matrix = header.pixsiz == upper_half_of_one && header.rest[7] == upper_half_of_one;
  if (is_matrix || !std::isnormal(header.pixsiz) || header.pixsiz < 0) return std::nullopt;
  return widen(header.pixsiz);
}

/// A simple file is a header and pixels. A stack is a header, and then a simple file for each image.
class SpiderReader final : public Reader {
 public:
  SpiderReader(std::unique_ptr<InputFile> file, bool skip_bad)
      : file_(std::move(file)), type_{.swapped = find_spider_order(*file_).value()} {
    const SpiderHeader whole = read_spider_header(*file_, 0, type_.swapped);
    read_extents(whole, skip_bad);
    info_.pixel_size = stated_pixel_size(whole);
    if (!is_stack_) return;
    if (const auto own = stated_pixel_size(stored_header(0))) info_.pixel_size = own;
    // The last image is in use by definition, but only some programs fill in the numbers.
    is_numbered_ = stored_header(std::min(info_.count, end_.whole_parts()) - 1).imgnum != 0;
  }

  const FileInfo& info() const override { return info_; }
  std::optional<std::string> damage(std::int64_t position) const override { return end_.damage(position); }

  Header header(std::int64_t position) const override {
    const SpiderHeader stored = stored_header(position);
    Header header = common_header(info_);
    if (const auto size = stated_pixel_size(stored)) header.set_pixel_size(*size);
    if (std::ranges::any_of(spider_geometry, [&](const auto& field) { return stored.*field.second != 0; })) {
      for (const auto& [key, field] : spider_geometry) header.set(key, widen(stored.*field));
    }
    return header;
  }

  void read(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    for (std::int64_t i = 0; i < count; ++i) {
      const std::span image(to.floats() + i * info_.shape.size(), info_.shape.size());
      if (is_numbered_ && stored_header(first + i).imgnum == 0) {
        std::ranges::fill(image, 0.0F);  // a deleted image's pixels stay in the file
      } else {
        read_pixels(*file_, header_offset(first + i) + header_bytes_, type_, image.data(), std::ssize(image));
      }
    }
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (is_stack_) return std::nullopt;
    return PlainPixels{file_.get(), header_bytes_, type_};
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { throw FileError(file_->path(), cause); }

  /// Sizes are doubles until they are known to fit the file.
  void read_extents(const SpiderHeader& header, bool skip_bad) {
    if (header.iform != SpiderHeader::image_form && header.iform != SpiderHeader::volume_form) {
      refuse(
          fmt::format("SPIDER form {} is not supported; real images (1) and volumes (3) are", header.iform));
    }
    is_stack_ = header.istack > 0;
    const double count = is_stack_ ? header.maxim : 1;
    const double nz = std::abs(header.nz);  // negative in files from VMS
    if (count == 0) refuse("holds no images");
    if (!is_positive_whole(static_cast<float>(count)) || header.lenbyt != header.nx * sizeof(float) ||
        header.labbyt < sizeof header) {
      refuse(
          fmt::format("has an invalid SPIDER header: {} images, rows of {} pixels in {} bytes, and {} "
                      "bytes of header",
                      count, header.nx, header.lenbyt, header.labbyt));
    }
    const double stride = header.labbyt + nz * header.ny * header.lenbyt;
    const double bytes = (is_stack_ ? header.labbyt : 0) + count * stride;
    if (header.istack < 0 && (!file_->holds(bytes) || file_->holds(bytes + 1))) {
      refuse("is an indexed SPIDER stack, which is not supported; copy it to a plain stack in SPIDER");
    }
    if (!file_->holds(bytes)) {
      const std::string claim =
          fmt::format("SPIDER header ({} of {}x{}x{})", count, header.nx, header.ny, nz);
      const TruncatedStack error(file_->path(), file_->truncation(claim, bytes), count);
      if (!skip_bad) throw TruncatedStack(error);
      end_ = MissingEnd(error, *file_, is_stack_ ? header.labbyt : 0, stride);
    }
    if (header.labbyt > static_cast<float>(limits::header_bytes)) {
      refuse(fmt::format("has a header of more than {} bytes, which is the limit", limits::header_bytes));
    }
    header_bytes_ = static_cast<std::int64_t>(header.labbyt);
    stride_ = static_cast<std::int64_t>(stride);
    info_.count = static_cast<std::int64_t>(count);
    info_.shape = {static_cast<std::int64_t>(header.nx), static_cast<std::int64_t>(header.ny),
                   static_cast<std::int64_t>(nz)};
  }

  std::int64_t header_offset(std::int64_t position) const {
    return is_stack_ ? header_bytes_ + position * stride_ : 0;
  }
  SpiderHeader stored_header(std::int64_t position) const {
    return read_spider_header(*file_, header_offset(position), type_.swapped);
  }

  std::unique_ptr<InputFile> file_;
  NumberType type_;
  FileInfo info_{.format = "spider", .pixel_type = "float32"};
  MissingEnd end_;
  bool is_stack_ = false;
  bool is_numbered_ = false;
  std::int64_t header_bytes_ = 0;
  std::int64_t stride_ = 0;  ///< from one image's header to the next
};

}  // namespace

bool is_spider(const InputFile& file) { return find_spider_order(file).has_value(); }

std::unique_ptr<Reader> open_spider_reader(std::unique_ptr<InputFile> file, const OpenOptions& options) {
  return std::make_unique<SpiderReader>(std::move(file), options.skip_bad);
}

}  // namespace imgcache::detail
