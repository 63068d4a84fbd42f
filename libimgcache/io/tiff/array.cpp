#include "io/tiff/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "io/signature.hpp"
#include "io/skipping.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {
namespace {

/// SerialEM packs two pixels into a byte. Its older files tell so only by having half the width of a K2's or
/// a K3's frame at super-resolution.
bool holds_packed_pixels(const TiffInput& input) {
  const std::string_view description = input.text(TIFFTAG_IMAGEDESCRIPTION);
  const std::string_view software = input.text(TIFFTAG_SOFTWARE);
  if (input.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) != 8 ||
      input.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != 1 ||
      input.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT ||
      usual_rows(description, software) == TiffRows::top || parse_signature(software))
    return false;
  const std::int64_t width = 2 * std::int64_t{input.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)};
  const std::int64_t height = input.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  const Shape frame{std::max(width, height), std::min(width, height)};
  return frame == Shape{7676, 7420} || frame == Shape{11520, 8184} ||
         (description.find("SerialEMCCD") != std::string_view::npos &&
          description.find("4 bits packed") != std::string_view::npos);
}

}  // namespace

TiffArray::TiffArray(std::unique_ptr<InputFile> file, bool skip_bad)
    : file_(std::move(file)), skip_bad_(skip_bad) {
  try {
    for_each_tiff_page(*file_, [&](const TiffInput& input) {
      if ((input.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) add_page(input);
    });
  } catch (const FileError& error) {
    if (!skip_bad || pages_.empty() || !is_damage(error)) throw;
    break_ = fmt::format("{}, so no later page can be found", error.what());
  }
  if (pages_.empty()) throw FileError(file_->path(), "holds no images but thumbnails");
}

void TiffArray::add_page(const TiffInput& input) {
  if (pages_.empty()) packed_ = holds_packed_pixels(input);
  const TiffPage page(input, *file_, listed_pages(), packed_);
  const std::string pixel_type = page.has_four_bits() ? "uint4" : to_string(page.type());
  if (pages_.empty()) {
    shape_ = page.shape();
    page_lengths_ = page.lengths();
    if (!page.offset()) page_block_ = page.block();
    pixel_type_ = pixel_type;
    type_ = page.type().kept();
  }
  check_shape_of(page, listed_pages());
  if (pixel_type != pixel_type_) pixel_type_ = "mixed";
  if (page.type().kept() != type_) type_ = PixelType::float32;
  lzw_.add(input, page);
  pages_.push_back({TIFFCurrentDirOffset(input.get()), page.offset().value_or(0), page.type()});
  pages_.back().type.swapped = page.type().bytes > 1 && TIFFIsByteSwapped(input.get()) != 0;
}

void TiffArray::check_shape_of(const TiffPage& page, std::int64_t number) const {
  if (page.lengths() == page_lengths_) return;
  if (page.shape() == shape_)
    throw FileError(file_->path(),
                    fmt::format("page {} differs from page 0 in the samples of a pixel", number));
  throw FileError(file_->path(), fmt::format("images differ in shape: page {} is {}, but page 0 is {}",
                                             number, to_string(page.shape()), to_string(shape_)));
}

/// ImageJ beyond 4 GiB, and tifffile on request, write one directory, and the other pages' pixels straight
/// after the first's.
void TiffArray::find_unlisted_pages(std::int64_t count) {
  const Page& first = pages_[0];
  unlisted_bytes_ = std::accumulate(page_lengths_.begin(), page_lengths_.end(),
                                    std::int64_t{first.type.bytes}, std::multiplies());
  const std::int64_t held = (file_->size() - first.offset) / unlisted_bytes_;
  if (first.offset == 0 || (count > held && !(skip_bad_ && count <= TruncatedStack::most_believed))) {
    throw FileError(
        file_->path(),
        fmt::format("is truncated: it does not hold the {} images that its description notes", count));
  }
  break_.reset();
}

void TiffArray::arrange(TiffDescription& description) {
  std::int64_t count = listed_pages();
  if (description.may_list_one_page && count == 1 && description.page_count() > 1)
    find_unlisted_pages(count = description.page_count());
  const std::int64_t nz = description.pages_in_volume;
  if (break_ && nz <= TruncatedStack::most_believed)
    count += nz - count % nz;  // one image stands for all that are lost
  const bool fits = description.page_count() == count && !break_;
  std::string& axes = description.labels.axes;
  const bool has_volumes = nz > 1 && count % nz == 0 && !(fits && axes.find('z') != std::string::npos);
  if (!fits && (description.lengths.size() > 1 || axes == "c" || description.page_count() == 0) &&
      !has_volumes)
    description.notes.emplace_back(
        "the axes in its description do not fit its pages, which are read as one stack");
  if (!fits || has_volumes) {
    const std::int64_t images = has_volumes ? count / nz : count;
    description.lengths.assign(images > 1 ? 1 : 0, images);
    axes.assign(description.lengths.size(), 'n');
    if (has_volumes) description.lengths.push_back(nz), axes += 'z';
    description.pages.clear();
    description.labels.assumed = !has_volumes;
  }
  outer_ = description.lengths;
  order_ = description.pages;
}

Lengths TiffArray::lengths() const {
  Lengths all = outer_;
  all.insert(all.end(), page_lengths_.begin(), page_lengths_.end());
  return all;
}

Lengths TiffArray::block() const {
  Lengths block = page_block_;
  if (!block.empty()) block.insert(block.begin(), outer_.size(), 1);
  return block;
}

std::int64_t TiffArray::page_at(const Lengths& place) const {
  std::int64_t number = 0;
  for (std::size_t axis = 0; axis < outer_.size(); ++axis) number = number * outer_[axis] + place[axis];
  return order_.empty() ? number : order_[number];
}

std::optional<std::string> TiffArray::damage(const ArrayPart& part) const {
  return break_ && page_at(part.last()) >= listed_pages() ? break_ : std::nullopt;
}

void TiffArray::read(const ArrayPart& part) const {
  Lengths page(outer_.size(), 1);
  page.resize(part.ranges.size(), whole_axis);
  for_each_block(part, page, [&](const Lengths& corner, const ArrayPart& within) {
    read_page(page_at(corner), within.after(outer_.size()));
  });
}

std::shared_ptr<CompressedImages> TiffArray::compressed(std::int64_t first, std::int64_t count,
                                                        bool reversed_rows) const {
  const std::int64_t size = shape_.size();
  if (!lzw_.is_complete() || type_ == PixelType::float32 || break_ || first % size != 0 || count % size != 0)
    return nullptr;
  LzwPages found{GatheredBytes(std::bind_front(&InputFile::read_at, file_.get())), lzw_.rows(),
                 reversed_rows};
  for (std::int64_t place = first / size; place < (first + count) / size; ++place)
    lzw_.gather(order_.empty() ? place : order_[place], found);
  return std::make_shared<CompressedImages>(CompressedImages{std::move(found)});
}

void TiffArray::read_page(std::int64_t number, const ArrayPart& part) const {
  if (unlisted_bytes_ == 0 && number >= listed_pages())
    throw FileError(file_->path(), "its last image is lost");
  const Page& stored = pages_[unlisted_bytes_ > 0 ? 0 : number];
  if (stored.offset > 0) {
    return read_part(stored.type, std::bind_front(&InputFile::read_at, file_.get()),
                     stored.offset + number * unlisted_bytes_, page_lengths_, part);
  }
  const TiffInput input(*file_, stored.directory);
  const TiffPage page(input, *file_, number, packed_);
  check_shape_of(page, number);  // the file may have been written since
  page.read(part);
}

}  // namespace imgcache::detail
