// Threads first take a frame each, to check it and to mark where bands of pixels start in it. Then they take
// a band each, through all frames. So no two write one pixel, and a band stays in the processor's cache.

#include "io/eer/counting.hpp"

#include <algorithm>
#include <memory>

#include "core/workers.hpp"

namespace imgcache::detail {
namespace {

class MarkedFrame {
 public:
  explicit MarkedFrame(const EerFrames& frame)
      : frame_(frame), words_(divide_up(frame.bytes.size(), 4) + EerStream::spare_words) {
    frame.bytes.read(0, std::as_writable_bytes(std::span(words_)));
    for (const EerStream& stream : frame.streams) whole_ = whole_ && mark(stream);
  }

  static std::int64_t bands(EerGrid grid) {
    return divide_up(std::int64_t{grid.width} * grid.height, band_pixels(grid));
  }

  bool is_whole() const { return whole_; }

  template <class Count>
  void count(std::int64_t band, Count* image) const {
    const EerCode code = frame_.code;
    const EerGrid grid = frame_.grid;
    for (const Mark& mark : std::ranges::equal_range(marks_, band, {}, &Mark::band)) {
      const EerStream stream = *mark.stream;
      stream.walk(words_.data(), code, mark.at, stream.stop(code), mark.limit,
                  [=](int pixel, std::uint32_t within) {
                    ++image[grid.place(code, stream.first_pixel + pixel, within)];
                  });
    }
  }

 private:
  struct Mark {
    std::int64_t band;
    const EerStream* stream;
    EerCursor at;
    int limit;
  };

  static int band_pixels(EerGrid grid) { return (1 << 18) >> 2 * grid.fine_bits; }

  bool mark(const EerStream& stream) {
    const int step = band_pixels(frame_.grid);
    EerCursor at{stream.begin, 0};
    for (int band = stream.first_pixel / step, limit = 0; limit < stream.pixels; ++band) {
      limit = std::min((band + 1) * step - stream.first_pixel, stream.pixels);
      marks_.push_back({band, &stream, at, limit});
      at = stream.walk(words_.data(), frame_.code, at, stream.stop(frame_.code), limit,
                       [](int /*pixel*/, std::uint32_t /*within*/) {});
    }
    return stream.is_whole_at(words_.data(), frame_.code, at);
  }

  const EerFrames& frame_;
  std::vector<std::uint32_t> words_;
  std::vector<Mark> marks_;
  bool whole_ = true;
};

}  // namespace

bool is_whole(const EerFrames& frames) { return MarkedFrame(frames).is_whole(); }

std::optional<std::int64_t> count_electrons(std::span<const EerFrames> frames, std::byte* image) {
  std::vector<std::unique_ptr<MarkedFrame>> marked(frames.size());
  Workers::share(std::ssize(frames), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t frame = begin; frame < end; ++frame)
      marked[frame] = std::make_unique<MarkedFrame>(frames[frame]);
  });
  const auto damaged = std::ranges::find_if(marked, [](const auto& frame) { return !frame->is_whole(); });
  if (damaged != marked.end()) return damaged - marked.begin();

  Workers::share(MarkedFrame::bands(frames[0].grid), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t band = begin; band < end; ++band) {
      for (const auto& frame : marked) {
        frames[0].pixel_bytes == 1 ? frame->count(band, reinterpret_cast<std::uint8_t*>(image))
                                   : frame->count(band, reinterpret_cast<std::uint16_t*>(image));
      }
    }
  });
  return std::nullopt;
}

}  // namespace imgcache::detail
