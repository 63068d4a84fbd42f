#include "io/eer/movie.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "core/numbers.hpp"
#include "io/array/labels.hpp"
#include "io/eer/counting.hpp"
#include "io/skipping.hpp"

namespace imgcache::detail {
namespace {

enum EerCompression { runs_of_8_bits = 65000, runs_of_7_bits, runs_as_tagged };
enum EerTag { metadata_tag = 65001, run_bits_tag = 65007, x_bits_tag, y_bits_tag };

std::optional<double> pixel_size_in_metadata(std::string_view text) {
  pugi::xml_document document;
  document.load_buffer(text.data(), text.size());
  const pugi::xml_node item =
      document.document_element().find_child_by_attribute("item", "name", "sensorPixelSize.width");
  const auto size = in_angstroms(item.text().as_double(), item.attribute("unit").as_string("m"));
  constexpr double largest = 1e4;  // beyond it, it is the sensor's own, and says nothing of the specimen
  if (!size || *size > largest) return std::nullopt;
  return to_number<double>(fmt::format("{:.12g}", *size));
}

}  // namespace

bool is_eer_frame(const TiffInput& input) {
  const int compression = input.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  return compression >= runs_of_8_bits && compression <= runs_as_tagged;
}

EerMovie::EerMovie(std::unique_ptr<InputFile> file, bool skip_bad) : file_(std::move(file)) {
  try {
    for_each_tiff_page(*file_, [&](const TiffInput& input) { add_page(input); });
  } catch (const FileError& error) {
    if (!skip_bad || frames_.empty() || !is_damage(error)) throw;
    early_end_ = fmt::format("{}, so no later frame can be found", error.what());
  }
  if (frames_.empty()) throw FileError(path(), "holds no EER frames");
  find_dialect();
}

void EerMovie::refuse(const std::string& cause) const {
  throw FileError(path(), fmt::format("EER frame {} {}", frames(), cause));
}

EerCode EerMovie::code_of(const TiffInput& input) const {
  const int compression = input.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (compression != runs_as_tagged) return {.run_bits = compression == runs_of_8_bits ? 8 : 7};
  const auto bits = [&](EerTag tag, int otherwise) {
    return static_cast<int>(std::min(input.private_number(tag).value_or(otherwise), std::uint32_t{255}));
  };
  EerCode code;
  code.run_bits = bits(run_bits_tag, code.run_bits);
  code.x_bits = bits(x_bits_tag, code.x_bits);
  code.y_bits = bits(y_bits_tag, code.x_bits);
  if (code.run_bits >= 1 && code.run_bits <= EerCode::most_run_bits && code.bits() <= EerCode::most_bits)
    return code;
  refuse(fmt::format("has runs of {} bits in codes of {}; the limits are 1 to {}, and {}", code.run_bits,
                     code.bits(), EerCode::most_run_bits, EerCode::most_bits));
}

void EerMovie::add_page(const TiffInput& input) {
  if (frames_.empty() && !pixel_size_) pixel_size_ = pixel_size_in_metadata(input.private_text(metadata_tag));
  if (!is_eer_frame(input)) return;  // such as the camera's own sum

  const auto length = [&](std::uint32_t tag) { return std::int64_t{input.field<std::uint32_t>(tag)}; };
  const std::int64_t width = length(TIFFTAG_IMAGEWIDTH);
  const std::int64_t height = length(TIFFTAG_IMAGELENGTH);
  const std::int64_t strip_rows = std::clamp<std::int64_t>(length(TIFFTAG_ROWSPERSTRIP), 1, height + 1);
  if (width < 1 || height < 1 || width > EerStream::most_pixels / height)
    refuse(fmt::format("has {} by {} pixels; the limit is {} in all", width, height, EerStream::most_pixels));
  if (TIFFIsTiled(input.get()) != 0 || TIFFNumberOfStrips(input.get()) != divide_up(height, strip_rows))
    refuse("is in tiles or planes, which is not supported");
  const EerCode code = code_of(input);
  if (frames_.empty()) {
    compression_ = input.field<std::uint16_t>(TIFFTAG_COMPRESSION);
    code_ = code;
    grid_ = {static_cast<int>(width), static_cast<int>(height)};
  }
  if (code != code_ || width != grid_.width || height != grid_.height)
    refuse("differs from frame 0 in its size or its compression");

  const auto strips = input.strips();
  std::int64_t bytes = 0;
  if (strips) {
    for (const TiffStrip& strip : *strips) bytes += strip.bytes;
  }
  // Neither a vast first frame nor frames that share their bytes may make a small file a huge one.
  const bool too_short =
      frames_.empty() && bytes * 8 / code.run_bits * (code.longest_run() + 1) < grid_.size();
  stored_bytes_ += bytes;
  if (!strips || too_short || stored_bytes_ > file_->size())
    throw FileError(path(), fmt::format("is truncated: it does not hold all of EER frame {}", frames()));
  if (bytes > EerStream::most_bytes)
    refuse(fmt::format("has {} bytes; the limit is {}", bytes, EerStream::most_bytes));
  frames_.push_back({*strips, static_cast<int>(strip_rows)});
}

/// RELION joins a page's strips and gives all codes of compression 65000 one length. tifffile does neither.
/// Read in the wrong way, a frame does not end at its last pixel.
void EerMovie::find_dialect() {
  std::vector<Dialect> possible;
  for (const bool apart : {false, true}) {
    if (apart && frames_[0].strips.size() == 1) break;
    if (compression_ == runs_of_8_bits) possible.push_back({true, apart});
    possible.push_back({false, apart});
  }
  constexpr std::int64_t most_tried = 8;
  for (std::int64_t frame = 0; frame < std::min(frames(), most_tried) && possible.size() > 1; ++frame) {
    std::vector<Dialect> fitting = possible;
    std::erase_if(fitting, [&](Dialect dialect) { return !is_whole(gather(frame, 1, 1, dialect)); });
    if (!fitting.empty()) possible = fitting;
  }
  // That all strips end well by chance is far less likely than that one stream does.
  const auto apart = std::ranges::find(possible, true, &Dialect::strips_apart);
  const Dialect chosen = apart != possible.end() ? *apart : possible[0];
  code_.fixed_length = chosen.fixed_length;
  strips_apart_ = chosen.strips_apart;
}

EerFrames EerMovie::gather(std::int64_t first, std::int64_t count, std::int64_t grouping,
                           Dialect dialect) const {
  EerFrames found{GatheredBytes(std::bind_front(&InputFile::read_at, file_.get())), code_, grid_};
  found.code.fixed_length = dialect.fixed_length;
  for (std::int64_t number = 0; number < count; ++number) {
    const Frame& frame = frames_[first + number];
    for (int row = 0; const TiffStrip& strip : frame.strips) {
      if (row == 0 || dialect.strips_apart) {
        const int begin = static_cast<int>(found.bytes.size() % 4) * 8;
        found.streams.push_back({found.bytes.size() / 4, begin, begin, row * grid_.width, 0,
                                 static_cast<int>(number / grouping)});
      }
      const int rows = std::min(frame.strip_rows, grid_.height - row);
      found.streams.back().end += static_cast<int>(8 * strip.bytes);
      found.streams.back().pixels += rows * grid_.width;
      found.bytes.add(strip.offset, strip.bytes);
      row += rows;
    }
  }
  return found;
}

}  // namespace imgcache::detail
