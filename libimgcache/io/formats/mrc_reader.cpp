#include <vector>

#include "io/array/array_reader.hpp"
#include "io/format_list.hpp"
#include "io/formats/mrc_layout.hpp"

namespace imgcache::detail {
namespace {

class MrcArray final : public ArraySource {
 public:
  MrcArray(std::unique_ptr<InputFile> file, MrcLayout layout)
      : file_(std::move(file)), layout_(std::move(layout)) {}

  Lengths lengths() const override { return layout_.lengths; }
  PixelType type() const override { return layout_.type.kept(); }

  std::optional<std::string> damage(const ArrayPart& part) const override {
    return layout_.end.damage(section_at(part.last()));
  }

  void read(const ArrayPart& part) const override {
    if (layout_.four_bit) return read_four_bits(part);
    read_part(layout_.type, std::bind_front(&InputFile::read_at, file_.get()), layout_.data_offset,
              layout_.lengths, part);
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (layout_.four_bit) return std::nullopt;
    return PlainPixels{file_.get(), layout_.data_offset, layout_.type};
  }

 private:
  std::size_t row_axis() const { return layout_.lengths.size() - 2; }

  std::int64_t section_at(const Lengths& place) const {
    std::int64_t section = 0;
    for (std::size_t axis = 0; axis < row_axis(); ++axis)
      section = section * layout_.lengths[axis] + place[axis];
    return section;
  }

  void read_four_bits(const ArrayPart& part) const {
    const std::int64_t rows = layout_.lengths[row_axis()];
    const std::int64_t columns = layout_.lengths.back();
    Lengths section(row_axis(), 1);
    section.resize(layout_.lengths.size(), whole_axis);
    for_each_block(part, section, [&](const Lengths& corner, const ArrayPart& within) {
      const ArrayPart::Range wanted = within.ranges[row_axis()];
      const std::int64_t count = (wanted.count - 1) * wanted.step + 1;
      std::vector<std::byte> packed(count * layout_.row_bytes);
      file_->read_at(layout_.data_offset + (section_at(corner) * rows + wanted.start) * layout_.row_bytes,
                     packed);
      std::vector<std::byte> bytes(count * columns);
      unpack_four_bits(packed.data(), count, columns, true, bytes.data());
      copy_part(layout_.type, bytes.data(), {count, columns},
                within.after(row_axis()).from({wanted.start, 0}));
    });
  }

  std::unique_ptr<InputFile> file_;
  MrcLayout layout_;
};

}  // namespace

std::unique_ptr<Reader> open_mrc_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                        const OpenOptions& options, bool counted) {
  const MrcLayout layout = read_mrc_layout(*file, options, counted);
  const std::string path = file->path();
  return open_array_reader(
      {path, std::make_unique<MrcArray>(std::move(file), layout), layout.labels, layout.info, layout.header},
      slice, {.axes = options.axes, .axes_if_untold = options.axes_if_untold});
}

}  // namespace imgcache::detail
