#include "tables/named_files.hpp"

#include <zlib.h>

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>
#include <filesystem>

#include "core/interruption.hpp"
#include "io/cut_images.hpp"
#include "io/lists/image_list.hpp"
#include "io/lists/joined_reader.hpp"

namespace imgcache::detail {
namespace {

class Checksum {
 public:
  template <class T>
  void add(const T* values, std::int64_t count = 1) {
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(values), count * sizeof(T));
  }

  /// Bottom row first for TIFF, however it is read.
  void add_image(const std::vector<float>& pixels, Shape shape, bool top_first) {
    for (std::int64_t row = 0; row < shape.ny * shape.nz; ++row) {
      const std::int64_t y = row % shape.ny;
      add(&pixels[(top_first ? row - y + shape.ny - 1 - y : row) * shape.nx], shape.nx);
    }
  }

  std::int64_t value() const { return static_cast<std::int64_t>(crc_); }

 private:
  uLong crc_ = 0;
};

constexpr std::int64_t most_pixels = 1 << 26;  // more would take too long, and too much memory

std::optional<std::int64_t> sample(Shape shape, const StackPart& part,
                                   const std::function<void(std::int64_t, float*)>& read) {
  if (part.count == 0 || shape.size() > most_pixels) return std::nullopt;
  Checksum checksum;
  checksum.add(&part.count);
  for (std::int64_t row = 0; part.list && row < part.list->size(); ++row) {
    const ListedImage image = part.list->image(row);
    checksum.add(&image);
  }
  constexpr std::int64_t pixels_wanted = 1 << 22;
  const std::int64_t samples =
      std::min(std::clamp<std::int64_t>(pixels_wanted / shape.size(), 2, 8), part.count);
  std::vector<float> pixels(shape.size());
  for (std::int64_t i = 0; i < samples; ++i) {
    read(part.first + (i == 0 ? 0 : (part.count - 1) * i / (samples - 1)), pixels.data());
    checksum.add_image(pixels, shape, part.tiff_rows == TiffRows::top);
  }
  return checksum.value();
}

}  // namespace

std::optional<std::int64_t> checksum_of(Shape shape, std::int64_t count,
                                        const std::function<void(std::int64_t, float*)>& read) {
  return sample(shape, {.count = count}, read);
}

std::vector<StackPart> parts_of(const Reader& stack, const std::string& path) {
  const JoinedReader* joined = as_joined(&stack);
  if (joined == nullptr) return {{path, 0, stack.info().count, stack.info().tiff_rows, stack.list()}};
  std::vector<StackPart> parts;
  for (std::size_t number = 0; number < joined->parts(); ++number) {
    const JoinedReader::Part part = joined->part(number);
    const FileInfo info = part.member != nullptr ? part.member->info : FileInfo();
    parts.push_back({part.path, part.first, info.count, info.tiff_rows, part.list});
  }
  return parts;
}

std::optional<std::int64_t> checksum_of(const std::string& path, OpenOptions options) {
  options.skip_bad = false;
  try {
    const auto reader = open_reader(path, options);
    return checksum_of(*reader, parts_of(*reader, path)[0], options);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

std::optional<std::int64_t> checksum_of(const Reader& stack, const StackPart& part,
                                        const OpenOptions& options) {
  if (const CutImages* boxes = as_cut(&stack)) return boxes->checksum();
  // This stack would note the damage of images that its job does not read.
  if (options.skip_bad) return checksum_of(part.path, options);
  try {
    return sample(stack.info().shape, part,
                  [&](std::int64_t position, float* to) { stack.read(position, 1, to); });
  } catch (const FileError&) {
    return std::nullopt;  // a job that needs this image fails by itself
  }
}

bool differ(const std::string& path, const std::string& other_path, OpenOptions options) {
  options.skip_bad = false;
  options.tiff_rows = TiffRows::bottom;
  try {
    const auto one = open_reader(path, options);
    const auto other = open_reader(other_path, options);
    const Shape shape = one->info().shape;
    if (shape != other->info().shape || one->info().count != other->info().count) return true;
    std::vector<float> ones(shape.size());
    std::vector<float> others(shape.size());
    for (std::int64_t position = 0; position < one->info().count; ++position) {
      Interruption::check();
      one->read(position, 1, ones.data());
      other->read(position, 1, others.data());
      if (!std::ranges::equal(std::as_bytes(std::span(ones)), std::as_bytes(std::span(others)))) return true;
    }
    return false;
  } catch (const FileError&) {
    return false;
  }
}

std::vector<NamedFile> name_files(const Reader& stack, const std::string& path, const std::string& table_path,
                                  const OpenOptions& options) {
  const ListedPaths paths(table_path);
  std::vector<NamedFile> files;
  for (const StackPart& part : parts_of(stack, path))
    files.push_back({paths.table_name(part.path), part.tiff_rows, checksum_of(stack, part, options)});
  return files;
}

std::optional<FoundFile> find_file(const NamedFile& file, const ListedPaths& paths,
                                   const OpenOptions& options) {
  for (const std::string& path : paths.find_all(file.name)) {
    try {
      std::shared_ptr<const Reader> reader = open_reader(path, options);
      const auto checksum =
          file.checksum ? checksum_of(*reader, parts_of(*reader, path)[0], options) : std::nullopt;
      if (!checksum || checksum == file.checksum) return FoundFile{path, std::move(reader)};
    } catch (const FileError&) {
      continue;
    }
  }
  return std::nullopt;
}

std::optional<TiffRows> tiff_rows_at(const Reader& stack, std::int64_t position) {
  const JoinedReader* joined = as_joined(&stack);
  if (joined == nullptr) return stack.info().tiff_rows;
  return joined->part(joined->origin(position).part).member->info.tiff_rows;
}

std::optional<std::int64_t> position_of_number(const Reader& stack, std::int64_t number) {
  const std::int64_t count = stack.info().count;
  if (number < count && stack.index(number) == number) return number;
  using Position = boost::counting_iterator<std::int64_t>;
  const std::int64_t position = *std::partition_point(
      Position(0), Position(count), [&](std::int64_t other) { return stack.index(other) < number; });
  return position < count && stack.index(position) == number ? std::optional(position) : std::nullopt;
}

}  // namespace imgcache::detail
