#include <vector>

#include "io/format_list.hpp"
#include "io/formats/mrc_layout.hpp"

namespace imgcache::detail {
namespace {

class MrcReader final : public Reader {
 public:
  MrcReader(std::unique_ptr<InputFile> file, const OpenOptions& options, bool counted)
      : file_(std::move(file)), layout_(read_mrc_layout(*file_, options, counted)) {}

  bool optics_vary() const override { return false; }
  const FileInfo& info() const override { return layout_.info; }
  Header header(std::int64_t /*position*/) const override { return layout_.header; }

  std::optional<std::string> damage(std::int64_t position) const override {
    const std::int64_t sections = layout_.block[2];
    if (info().shape.nz > 1) return layout_.end.damage((position + 1) * sections - 1);
    return layout_.end.damage(layout_.axes[2] == 2 ? position : sections - 1);
  }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    const Shape shape = info().shape;
    if (layout_.axes == std::array{0, 1, 2}) {
      read_rows(first * shape.ny * shape.nz, count * shape.ny * shape.nz, pixels);
    } else if (shape.nz == 1) {
      read_permuted(0, first, count, pixels);
    } else {
      for (std::int64_t i = 0; i < count; ++i)
        read_permuted(first + i, 0, shape.nz, pixels + i * shape.size());
    }
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (layout_.four_bit || layout_.axes != std::array{0, 1, 2}) return std::nullopt;
    return PlainPixels{file_.get(), layout_.data_offset, layout_.type};
  }

 private:
  /// Rows as the file stores them, counted across its sections.
  void read_rows(std::int64_t first, std::int64_t count, float* pixels) const {
    const std::int64_t columns = layout_.block[0];
    const std::int64_t offset = layout_.data_offset + first * layout_.row_bytes;
    if (!layout_.four_bit)
      return read_pixels(*file_, offset, layout_.type, {pixels, pixels + count * columns});

    std::vector<std::byte> packed(count * layout_.row_bytes);
    file_->read_at(offset, packed);
    for (std::int64_t row = 0; row < count; ++row) {
      for (std::int64_t x = 0; x < columns; ++x) {
        const int pair = std::to_integer<int>(packed[row * layout_.row_bytes + x / 2]);
        *pixels++ = static_cast<float>(x % 2 == 0 ? pair % 16 : pair / 16);
      }
    }
  }

  /// `depth` planes of one block from z = `first_z` on, gathered a stored section at a time.
  void read_permuted(std::int64_t block, std::int64_t first_z, std::int64_t depth, float* pixels) const {
    const Shape shape = info().shape;
    const std::array<std::int64_t, 3> image_strides = {1, shape.nx, shape.nx * shape.ny};
    std::array<std::int64_t, 3> start{};
    std::array<std::int64_t, 3> length{};
    std::array<std::int64_t, 3> stride{};
    for (int i = 0; i < 3; ++i) {
      const bool along_z = layout_.axes[i] == 2;
      start[i] = along_z ? first_z : 0;
      length[i] = along_z ? depth : layout_.block[i];
      stride[i] = image_strides[layout_.axes[i]];
    }
    const auto [columns, rows, sections] = layout_.block;
    std::vector<float> stored(columns * length[1]);
    for (std::int64_t section = 0; section < length[2]; ++section) {
      read_rows((block * sections + start[2] + section) * rows + start[1], length[1], stored.data());
      for (std::int64_t row = 0; row < length[1]; ++row) {
        const float* from = stored.data() + row * columns + start[0];
        float* to = pixels + section * stride[2] + row * stride[1];
        for (std::int64_t column = 0; column < length[0]; ++column) to[column * stride[0]] = from[column];
      }
    }
  }

  std::unique_ptr<InputFile> file_;
  MrcLayout layout_;
};

}  // namespace

std::unique_ptr<Reader> open_mrc_reader(std::unique_ptr<InputFile> file, const OpenOptions& options,
                                        bool counted) {
  return std::make_unique<MrcReader>(std::move(file), options, counted);
}

}  // namespace imgcache::detail
