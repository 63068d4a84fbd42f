#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/array/array_reader.hpp"
#include "io/eer/counting.hpp"
#include "io/eer/movie.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {
namespace {

/// Sums of a movie's frames. A frame has at most one electron in a pixel, so the grouping bounds the counts.
class EerArray final : public ArraySource {
 public:
  EerArray(std::unique_ptr<InputFile> file, const OpenOptions& options)
      : movie_(std::move(file), options.skip_bad),
        grouping_(std::max<std::int64_t>(options.eer_grouping, 1)),
        grid_(movie_.grid()) {
    grid_.fine_bits = std::countr_zero(static_cast<unsigned>(options.eer_upsampling));
    if (grouping_ > movie_.frames()) {
      throw FileError(movie_.path(), fmt::format("has {} frames, which is too few for an EER grouping of {}",
                                                 movie_.frames(), grouping_));
    }
    if (const int bits = std::min(movie_.code().x_bits, movie_.code().y_bits); grid_.fine_bits > bits) {
      throw FileError(
          movie_.path(),
          fmt::format("places its electrons finely enough for an EER upsampling of {}, but not {}", 1 << bits,
                      options.eer_upsampling));
    }
  }

  const EerMovie& movie() const { return movie_; }

  Lengths lengths() const override {
    Lengths all = block();
    all[0] = whole_images() + (movie_.early_end() ? 1 : 0);  // one image stands for all that are lost
    return all;
  }

  Lengths block() const override {
    return {1, std::int64_t{grid_.height} << grid_.fine_bits, std::int64_t{grid_.width} << grid_.fine_bits};
  }

  PixelType type() const override { return grouping_ <= UINT8_MAX ? PixelType::uint8 : PixelType::uint16; }

  std::optional<std::string> damage(const ArrayPart& part) const override {
    return part.last()[0] < whole_images() ? std::nullopt : movie_.early_end();
  }

  void read(const ArrayPart& part) const override {
    for_each_block(part, block(), [&](const Lengths& corner, const ArrayPart& within) {
      const auto sum = std::bind_front(&EerArray::sum_frames, this, corner[0]);
      if (within.size() == grid_.size()) return fill_part(number_type(type()), within, sum);
      const auto image = std::make_unique_for_overwrite<std::byte[]>(image_bytes());
      sum(image.get());
      copy_part(number_type(type()), image.get(), block(), within.from(corner));
    });
  }

  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count,
                                               bool reversed_rows) const override {
    const std::int64_t size = grid_.size();
    if (reversed_rows || first % size != 0 || count % size != 0 || (first + count) / size > whole_images())
      return nullptr;
    return std::make_shared<CompressedImages>(
        CompressedImages{gather(first / size * grouping_, count / size * grouping_)});
  }

 private:
  std::int64_t whole_images() const { return movie_.frames() / grouping_; }
  std::int64_t image_bytes() const { return grid_.size() * size_of(type()); }

  EerFrames gather(std::int64_t first, std::int64_t count) const {
    EerFrames frames = movie_.gather(first, count, grouping_);
    frames.grid = grid_;
    frames.pixel_bytes = static_cast<int>(size_of(type()));
    return frames;
  }

  void sum_frames(std::int64_t image, std::byte* to) const {
    if (image >= whole_images()) throw FileError(movie_.path(), "its last image is lost");
    std::fill_n(to, image_bytes(), std::byte{0});
    constexpr std::int64_t most_in_memory = 64;
    const std::int64_t end = (image + 1) * grouping_;
    for (std::int64_t first = image * grouping_; first < end; first += most_in_memory) {
      std::vector<EerFrames> frames;
      for (std::int64_t frame = first; frame < std::min(first + most_in_memory, end); ++frame)
        frames.push_back(gather(frame, 1));
      if (const auto damaged = count_electrons(frames, to)) {
        throw FileError(
            movie_.path(),
            fmt::format("EER frame {} is damaged: its runs do not end at its last pixel", first + *damaged));
      }
    }
  }

  EerMovie movie_;
  std::int64_t grouping_;
  EerGrid grid_;
};

}  // namespace

bool is_eer(const InputFile& file) {
  constexpr int most_pages_before_frames = 3;
  try {
    TiffInput input(file);
    for (int page = 0; !is_eer_frame(input); ++page) {
      if (page == most_pages_before_frames || !input.next_page()) return false;
    }
    return true;
  } catch (const FileError&) {
    return false;  // the TIFF reader tells what is wrong
  }
}

std::unique_ptr<Reader> open_eer_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                        const OpenOptions& options) {
  if (options.eer_grouping < 0 || options.eer_grouping > UINT16_MAX)
    throw InvalidArgument(
        fmt::format("the EER grouping must be 1 to {}, not {}", UINT16_MAX, options.eer_grouping));
  if (options.eer_upsampling != 1 && options.eer_upsampling != 2 && options.eer_upsampling != 4)
    throw InvalidArgument(
        fmt::format("the EER upsampling must be 1, 2 or 4, not {}", options.eer_upsampling));
  auto array = std::make_unique<EerArray>(std::move(file), options);
  const EerMovie& movie = array->movie();
  FileInfo info{.format = "eer", .pixel_type = to_string(array->type())};
  if (const std::int64_t left = movie.frames() % std::max<std::int64_t>(options.eer_grouping, 1);
      left > 0 && !movie.early_end()) {
    info.notes.push_back(fmt::format("groups of {} leave the last {} of its {} frames, which {} dropped",
                                     options.eer_grouping, left, movie.frames(), left > 1 ? "are" : "is"));
  }
  ArrayLabels labels{.axes = "nyx", .assumed = true};
  if (const auto size = movie.pixel_size())
    labels.pixel_size[0] = labels.pixel_size[1] = *size / options.eer_upsampling;
  return open_array_reader({movie.path(), std::move(array), labels, info}, slice, options);
}

}  // namespace imgcache::detail
