// Inflates images on the GPU with nvCOMP. That checks nothing, and damage can make it write anywhere, so it
// only ever gets streams that have passed on the host.

#include <dlfcn.h>

#include <cstring>
#include <imgcache/core/bytes.hpp>
#include <optional>

#include "cache/decoders.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

/// Of version 6. Each returns 0 on success.
struct Nvcomp {
  struct Options {
    int defaults[16];
  };

  int (*temporary_bytes)(std::size_t count, std::size_t largest, Options, std::size_t* bytes,
                         std::size_t total, CUstream_st*);
  int (*inflate)(const void* streams, const void* lengths, const void* rooms, void* made, std::size_t count,
                 void* temporary, std::size_t temporary_bytes, const void* targets, Options, void* statuses,
                 CUstream_st*);
};

const std::optional<Nvcomp>& nvcomp() {
  static const auto loaded = []() -> std::optional<Nvcomp> {
    void* const library = dlopen("libnvcomp.so.6", RTLD_LAZY);
    if (library == nullptr) return std::nullopt;
    const Nvcomp found{
        reinterpret_cast<decltype(Nvcomp::temporary_bytes)>(
            dlsym(library, "nvcompBatchedDeflateDecompressGetTempSize")),
        reinterpret_cast<decltype(Nvcomp::inflate)>(dlsym(library, "nvcompBatchedDeflateDecompressAsync"))};
    return found.temporary_bytes != nullptr && found.inflate != nullptr ? std::optional(found) : std::nullopt;
  }();
  return loaded;
}

/// A slot starts with the length of the bare stream, which lies at `bare_start`, inside zlib's wrapping.
constexpr std::int64_t bare_start = 16;
constexpr std::int64_t zlib_head = 2;
constexpr std::int64_t zlib_tail = 4;
/// The arrays that nvCOMP takes or fills, with a word for each stream.
enum Table { sources, lengths, rooms, targets, made, statuses, table_count };
constexpr std::int64_t temporary_room = 1_MiB;

struct FillTables {
  std::uint64_t* tables;
  const std::byte* slots;
  std::byte* inflated;
  std::int64_t count;
  std::int64_t slot_bytes;
  std::int64_t inflated_bytes;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t /*block*/, char* /*shared*/) const {
    for (std::int64_t i = team.rank(); i < count; i += team.members()) {
      const std::byte* const slot = slots + i * slot_bytes;
      tables[sources * count + i] = reinterpret_cast<std::uint64_t>(slot + bare_start);
      tables[lengths * count + i] = *reinterpret_cast<const std::uint64_t*>(slot);
      tables[rooms * count + i] = inflated_bytes;
      tables[targets * count + i] = reinterpret_cast<std::uint64_t>(inflated + i * aligned(inflated_bytes));
    }
  }
};

/// A block takes a stream. A pixel is a Word.
template <class Word>
struct PlacePixels {
  const unsigned char* inflated;
  Word* to;
  int pixels;  ///< in a stream
  std::int64_t skipped;
  std::int64_t wanted;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t stream, char* /*shared*/) const {
    const unsigned char* __restrict__ from = inflated + stream * aligned(bytes_of<Word>(pixels));
    for (int i = team.rank(); i < pixels; i += team.members()) {
      const std::int64_t place = stream * pixels + i - skipped;
      if (place < 0 || place >= wanted) continue;
      unsigned word = 0;
      for (unsigned byte = 0; byte < sizeof(Word); ++byte)
        word |= unsigned{from[byte * pixels + i]} << 8 * byte;
      to[place] = static_cast<Word>(word);
    }
  }
};

template <class Word>
void place_pixels(const Executor& executor, const DeflatedStreams& streams, const std::byte* inflated,
                  std::byte* to, std::int64_t bytes) {
  constexpr int threads = 512;
  const std::int64_t size = sizeof(Word);
  for_each_block<threads, 1, char>(
      executor, streams.count, threads, 0,
      PlacePixels<Word>{reinterpret_cast<const unsigned char*>(inflated), reinterpret_cast<Word*>(to),
                        static_cast<int>(streams.inflated_bytes / size), streams.skipped_bytes / size,
                        bytes / size});
}

/// The scratch starts with a slot for each stream.
class Inflation final : public Decoding {
 public:
  explicit Inflation(DeflatedStreams streams) : streams_(std::move(streams)) {}

  std::int64_t scratch_bytes() const override {
    return items() * (item_bytes() + aligned(streams_.inflated_bytes)) + temporary_room +
           bytes_of<std::uint64_t>(table_count * items());
  }

  std::int64_t items() const override { return streams_.count; }
  std::int64_t item_bytes() const override { return aligned(bare_start + streams_.longest); }

  void fill(std::byte* slot, std::int64_t first, std::int64_t count) const override {
    for (std::int64_t number = first; number < first + count; ++number, slot += item_bytes()) {
      const std::uint64_t length =
          streams_.read(number, slot + bare_start - zlib_head) - zlib_head - zlib_tail;
      std::memcpy(slot, &length, sizeof(length));
    }
  }

  bool run(const Executor& executor, std::byte* scratch, std::byte* to, std::int64_t bytes) const override;

 private:
  DeflatedStreams streams_;
};

bool Inflation::run(const Executor& executor, std::byte* scratch, std::byte* to, std::int64_t bytes) const {
  const std::int64_t count = items();
  std::byte* const inflated = scratch + count * item_bytes();
  std::byte* const temporary = inflated + count * aligned(streams_.inflated_bytes);
  auto* const tables = reinterpret_cast<std::uint64_t*>(temporary + temporary_room);
  const auto table = [&](Table which) { return tables + which * count; };
#ifdef __CUDACC__
  const CudaScope scope(executor.queue->backend());
#endif
  for_each_block<1024, 1, char>(
      executor, 1, 1024, 0,
      FillTables{tables, scratch, inflated, count, item_bytes(), streams_.inflated_bytes});
  CUstream_st* const stream = executor.queue->native();
  const Nvcomp& library = nvcomp().value();
  std::size_t needed = 0;
  if (library.temporary_bytes(count, streams_.inflated_bytes, {}, &needed, count * streams_.inflated_bytes,
                              stream) != 0 ||
      needed > static_cast<std::size_t>(temporary_room) ||
      library.inflate(table(sources), table(lengths), table(rooms), table(made), count, temporary, needed,
                      table(targets), {}, table(statuses), stream) != 0)
    return false;
  const auto place = streams_.planes == 1   ? place_pixels<std::uint8_t>
                     : streams_.planes == 2 ? place_pixels<std::uint16_t>
                                            : place_pixels<std::uint32_t>;
  place(executor, streams_, inflated, to, bytes);
  return true;
}

}  // namespace

std::unique_ptr<Decoding> decoding_of(DeflatedStreams streams, DeviceKind device) {
  // Each stream is inflated slowly, so the GPU wins only with many at once.
  constexpr std::int64_t least_streams = 512;
  if (device != DeviceKind::cuda || streams.count < least_streams || !nvcomp()) return nullptr;
  return std::make_unique<Inflation>(std::move(streams));
}

}  // namespace imgcache::detail
