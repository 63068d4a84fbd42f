// Decodes EER with thousands of threads for each frame. Codes differ in length, so where one starts is known
// only from all before it. A stream is therefore cut into segments, and three kernels follow:
//   1. For each segment, and each bit at which its first code could start, find where the next segment's
//      first code then starts, and how many pixels are passed.
//   2. Chain those results along each stream, which gives each segment its true start.
//   3. Decode all segments at once.

#include <climits>

#include "cache/decoders.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

constexpr int segment_bits = 2048;

/// What a walk over one segment comes to.
struct EerPassage {
  unsigned exit : 4;  ///< in bits, into the next segment
  unsigned pixels : 28;
};
static_assert(EerCode::most_bits <= 1 << 4 && segment_bits << EerCode::most_run_bits < 1 << 28);

struct EerSegments {
  const std::uint32_t* words;
  const EerStream* streams;
  const std::int64_t* firsts;  ///< each stream's first segment, and then the number of all
  std::int64_t stream_count;
  EerCode code;
  EerPassage* passages;  ///< code.bits() for each segment
  EerCursor* starts;

  struct Segment {
    EerStream stream;
    int begin;
    int until;
    bool is_last;
  };

  IMGCACHE_INLINE Segment operator[](std::int64_t number) const {
    const std::int64_t owner = run_that_holds(firsts, stream_count, number);
    const EerStream stream = streams[owner];
    const int begin = stream.begin + static_cast<int>(number - firsts[owner]) * segment_bits;
    return {stream, begin, std::min(begin + segment_bits, stream.stop(code)),
            number + 1 == firsts[owner + 1]};
  }
};

struct NoElectrons {
  IMGCACHE_INLINE void operator()(int /*pixel*/, std::uint32_t /*within*/) const {}
};

struct TryEerEntries {
  EerSegments all;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto [stream, begin, until, is_last] = all[site.image];
    const EerCursor at = stream.walk(all.words, all.code, {begin + site.x, 0}, until, INT_MAX, NoElectrons());
    const int exit = is_last ? 0 : std::max(at.bit - begin - segment_bits, 0);
    all.passages[site.flat] = {static_cast<unsigned>(exit), static_cast<unsigned>(at.pixel)};
  }
};

/// A block takes a stream, whose segments it cuts into groups. It passes each group from each entry, chains
/// the groups, and passes each again from its true start.
struct ChainEerSegments {
  static constexpr int groups = 64;
  static constexpr int shared_count = groups * (EerCode::most_bits + 1);

  EerSegments all;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t owner, EerCursor* across) const {
    EerCursor* const entered = across + groups * EerCode::most_bits;
    const EerStream stream = all.streams[owner];
    const std::int64_t first = all.firsts[owner];
    const auto count = static_cast<int>(all.firsts[owner + 1] - first);
    const auto length = static_cast<int>(divide_up(count, groups));
    const int entries = all.code.bits();
    // Here a cursor's bit counts from its segment's start. Pixels stop at the end, so they cannot overflow.
    const auto pass = [&](int segment, EerCursor at) {
      const EerPassage passage = all.passages[(first + segment) * entries + at.bit];
      return EerCursor{static_cast<int>(passage.exit),
                       std::min(at.pixel + static_cast<int>(passage.pixels), stream.pixels)};
    };

    for (int task = team.rank(); task < groups * entries; task += team.members()) {
      const int group = task / entries;
      EerCursor at{task % entries, 0};
      for (int segment = group * length; segment < std::min((group + 1) * length, count); ++segment)
        at = pass(segment, at);
      across[task] = at;
    }
    team.synchronize();
    if (team.rank() == 0) {
      EerCursor at;
      for (int group = 0; group < groups; ++group) {
        entered[group] = at;
        const EerCursor passed = across[group * entries + at.bit];
        at = {passed.bit, std::min(at.pixel + passed.pixel, stream.pixels)};
      }
    }
    team.synchronize();
    for (int group = team.rank(); group < groups; group += team.members()) {
      EerCursor at = entered[group];
      for (int segment = group * length; segment < std::min((group + 1) * length, count); ++segment) {
        all.starts[first + segment] = at;
        at = pass(segment, at);
      }
    }
  }
};

template <class T>
IMGCACHE_INLINE void add_atomically(T* target, T value) {
#ifdef __CUDA_ARCH__
  atomicAdd(target, value);
#else
  __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
#endif
}

struct CountElectrons {
  EerSegments all;
  EerGrid grid;
  int pixel_bytes;
  std::uint32_t* images;
  int* failed;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const EerSegments::Segment segment = all[site.image];
    const EerStream& stream = segment.stream;
    EerCursor at = all.starts[site.image];
    if (at.pixel == stream.pixels) return;  // an earlier segment held the end
    at.bit += segment.begin;
    const std::int64_t image = stream.image * grid.size();
    // The GPU adds to whole words only. No count overflows, so none carries into its neighbour.
    at = stream.walk(all.words, all.code, at, segment.until, stream.pixels,
                     [&](int pixel, std::uint32_t within) {
                       const auto byte = static_cast<std::uint64_t>(
                           (image + grid.place(all.code, stream.first_pixel + pixel, within)) * pixel_bytes);
                       add_atomically(images + byte / 4, 1U << byte % 4 * 8);
                     });
    const bool holds_end = segment.is_last || at.bit < segment.until || at.pixel == stream.pixels;
    if (holds_end && !stream.is_whole_at(all.words, all.code, at)) raise_flag(failed);
  }
};

class EerDecoding final : public CheckedDecoding {
 public:
  explicit EerDecoding(EerFrames frames)
      : CheckedDecoding(std::move(frames.bytes)),
        code_(frames.code),
        grid_(frames.grid),
        pixel_bytes_(frames.pixel_bytes),
        stream_count_(std::ssize(frames.streams)) {
    std::vector<std::int64_t> firsts{0};
    for (const EerStream& stream : frames.streams) {
      segment_count_ += divide_up(std::max(stream.stop(code_) - stream.begin, 1), segment_bits);
      firsts.push_back(segment_count_);
    }
    streams_ = add_table(std::as_bytes(std::span(frames.streams)));
    firsts_ = add_table(std::as_bytes(std::span(firsts)));
    passages_ = add_room(bytes_of<EerPassage>(segment_count_ * code_.bits()));
    starts_ = add_room(bytes_of<EerCursor>(segment_count_));
  }

 private:
  void launch_kernels(const Executor& executor, const Scratch& scratch, std::byte* to,
                      std::int64_t bytes) const override {
    const EerSegments all{reinterpret_cast<const std::uint32_t*>(scratch.stored),
                          scratch.table<EerStream>(streams_),
                          scratch.table<std::int64_t>(firsts_),
                          stream_count_,
                          code_,
                          scratch.room<EerPassage>(passages_),
                          scratch.room<EerCursor>(starts_)};
    executor.queue->clear(to, bytes);
    for_each(executor, {code_.bits(), 1}, segment_count_, TryEerEntries{all});
    constexpr int threads = 768;
    for_each_block<threads, 1, EerCursor>(executor, stream_count_, threads, ChainEerSegments::shared_count,
                                          ChainEerSegments{all});
    for_each(executor, {1, 1}, segment_count_,
             CountElectrons{all, grid_, pixel_bytes_, reinterpret_cast<std::uint32_t*>(to), scratch.failed});
  }

  EerCode code_;
  EerGrid grid_;
  int pixel_bytes_;
  std::int64_t stream_count_;
  std::int64_t segment_count_ = 0;
  // Offsets in the scratch.
  std::int64_t streams_ = 0;
  std::int64_t firsts_ = 0;
  std::int64_t passages_ = 0;
  std::int64_t starts_ = 0;
};

}  // namespace

std::unique_ptr<Decoding> decoding_of(EerFrames frames, DeviceKind /*device*/) {
  // The last word that is added to must lie within the images.
  if (frames.grid.size() * frames.pixel_bytes % 4 != 0) return nullptr;
  return std::make_unique<EerDecoding>(std::move(frames));
}

}  // namespace imgcache::detail
