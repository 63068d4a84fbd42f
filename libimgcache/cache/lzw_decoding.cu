// Decodes TIFF's LZW with a block of threads for each piece of a strip.
//
// A run is the codes from one clear code to the next, and needs nothing outside itself. A code's width
// depends only on its number in the run, so all are read at once. Code 258 + j stands for the string of the
// run's code j and then the first byte of the next one's. So a thread finds a string by following such links
// back to a plain byte, and no table of strings is built.
//
// A piece is the runs that start in some kilobytes of a strip. If strips have several, two kernels first find
// where each piece starts, and how many bytes it stands for.

#include "cache/decoders.hpp"
#include "device/launch.cuh"

// A variable of which each team of for_each_team() has one.
#ifdef __CUDA_ARCH__
#define IMGCACHE_OF_TEAM __shared__
#else
#define IMGCACHE_OF_TEAM
#endif

namespace imgcache::detail {
namespace {

constexpr int lzw_threads = 256;
constexpr int piece_bits = 1 << 17;
constexpr int clear_code = 256;
constexpr int end_code = 257;
constexpr int first_link = 258;
/// With the one that ends it. The table of a usual encoder is full a little earlier.
constexpr int most_codes = 4096;
constexpr int no_run = INT32_MAX;

struct Smaller {
  IMGCACHE_INLINE int operator()(int a, int b) const { return a < b ? a : b; }
};

/// Replaces each of `count` numbers by the sum up to and including it. All members call it, and all then see
/// the result.
template <int Lanes, class Team, class Load, class Store>
IMGCACHE_INLINE void accumulate_in_team(Team team, int count, unsigned* sums, Load load, Store store) {
  const int length = static_cast<int>(divide_up(count, Lanes)) | 1;  // odd, for the banks of shared memory
  team.synchronize();
  for (int lane = team.rank(); lane < Lanes; lane += Team::size) {
    unsigned sum = 0;
    for (int i = lane * length; i < std::min((lane + 1) * length, count); ++i) sum += load(i);
    sums[lane] = sum;
  }
  team.synchronize();
  for (int lane = team.rank(); lane < Lanes; lane += Team::size) {
    unsigned sum = 0;
    for (int earlier = 0; earlier < lane; ++earlier) sum += sums[earlier];
    for (int i = lane * length; i < std::min((lane + 1) * length, count); ++i) store(i, sum += load(i));
  }
  team.synchronize();
}

/// The codes of a strip, whose bits come highest first.
struct LzwCodes {
  const unsigned char* bytes;
  int bits;

  /// Of a run's code number `k`, from the run's start.
  static constexpr int offset(int k) {
    return 9 * k + std::max(k - 254, 0) + std::max(k - 766, 0) + std::max(k - 1790, 0);
  }

  /// A strip may lack its end code.
  IMGCACHE_INLINE int at(int start, int k) const {
    const int first = start + offset(k);
    const int last = start + offset(k + 1);
    if (last > bits) return end_code;
    const unsigned char* from = bytes + first / 8;
    const int window = from[0] << 16 | from[1] << 8 | from[2];
    return (window & 0xFFFFFF >> first % 8) >> (24 - first % 8 - (last - first));
  }

  struct Run {
    int count;  ///< of the codes that stand for bytes; most_codes if they do not end in time
    int next;   ///< where the next run starts, or no_run
  };

  /// Calls `keep(k, code)` for the run's codes, and for some after them. All members get the same result.
  template <class Team, class Keep>
  IMGCACHE_INLINE Run read_run(Team team, int start, Keep keep) const {
    int count = most_codes;
    for (int k = team.rank(); k < count; k += Team::size) {
      const int code = at(start, k);
      keep(k, code);
      if (code == clear_code || code == end_code) count = k;
    }
    count = team.reduce(count, Smaller());
    return {count, count < most_codes && at(start, count) == clear_code ? start + offset(count + 1) : no_run};
  }

  /// Each costs as much as a full one, so a stream of tiny runs is left to the host.
  static constexpr int most_runs(int span_bits) { return span_bits / 512 + 16; }
};

struct LzwPiece {
  int start;  ///< of its first run, or no_run
  int decoded;
};

struct LzwTables {
  const unsigned char* stored;
  const LzwStrip* strips;
  const std::int64_t* firsts;   ///< each strip's first piece, and then the number of all
  const std::int64_t* targets;  ///< where each strip's bytes go
  std::int64_t strip_count;
  LzwPiece* pieces;  ///< not used for a strip's first start, nor for its last length
  int* failed;

  static constexpr int first_start = 9;  // after the clear code that a strip begins with

  IMGCACHE_INLINE LzwCodes codes(std::int64_t strip) const {
    return {stored + strips[strip].start, 8 * strips[strip].bytes};
  }
};

/// A team takes a strip, and goes from clear code to clear code.
struct FindLzwPieces {
  LzwTables all;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t strip) const {
    const LzwCodes codes = all.codes(strip);
    LzwPiece* const pieces = all.pieces + all.firsts[strip];
    const auto count = static_cast<int>(all.firsts[strip + 1] - all.firsts[strip]);
    int start = LzwTables::first_start;
    int runs_left = LzwCodes::most_runs(codes.bits);
    for (int piece = 1; piece < count; ++piece) {
      while (start < piece * piece_bits) {
        start = codes.read_run(team, start, [](int /*k*/, int /*code*/) {}).next;
        if (--runs_left > 0) continue;
        raise_flag(all.failed);
        start = no_run;
      }
      if (team.rank() == 0) pieces[piece].start = start;
    }
  }
};

/// One run's strings, in a team's shared memory.
struct LzwStrings {
  static constexpr int lanes = 64;

  std::uint16_t codes[most_codes];
  std::uint8_t heads[most_codes];  ///< each string's first byte
  unsigned ends[most_codes];       ///< in the run's bytes
  unsigned sums[lanes];

  /// Returns the bytes of the run, or -1 if a code links to one that is not before it.
  template <class Team>
  IMGCACHE_INLINE int measure(Team team, int count) {
    int sound = 1;
    for (int k = team.rank(); k < count; k += Team::size) {
      if (codes[k] >= first_link + k) sound = 0;
    }
    team.synchronize();  // from here on, members read each other's codes
    if (team.reduce(sound, Smaller()) == 0) return -1;
    for (int k = team.rank(); k < count; k += Team::size) {
      unsigned length = 1;
      int code = codes[k];
      for (; code >= first_link; ++length) code = codes[code - first_link];
      heads[k] = static_cast<std::uint8_t>(code);
      ends[k] = length;
    }
    accumulate_in_team<lanes>(
        team, count, sums, [&](int k) { return ends[k]; }, [&](int k, unsigned sum) { ends[k] = sum; });
    return count > 0 ? static_cast<int>(ends[count - 1]) : 0;
  }

  /// Writes each string from its end, and nothing beyond `room`.
  template <class Team>
  IMGCACHE_INLINE void write(Team team, int count, unsigned char* to, int room) const {
    for (int k = team.rank(); k < count; k += Team::size) {
      int place = static_cast<int>(ends[k]) - 1;
      int code = codes[k];
      for (; code >= first_link; code = codes[code - first_link], --place) {
        if (place < room) to[place] = heads[code - first_link + 1];
      }
      if (place < room) to[place] = static_cast<unsigned char>(code);
    }
  }
};

/// A team takes a piece. Without a target, it only finds how many bytes the piece stands for.
struct DecodeLzwPieces {
  LzwTables all;
  unsigned char* target;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t number) const {
    IMGCACHE_OF_TEAM LzwStrings strings;
    // Every branch here is the same for all members.
    const std::int64_t strip = run_that_holds(all.firsts, all.strip_count, number);
    const auto piece = static_cast<int>(number - all.firsts[strip]);
    const bool is_last = number + 1 == all.firsts[strip + 1];
    if (target == nullptr && is_last) return;
    const LzwCodes codes = all.codes(strip);
    const int wanted = all.strips[strip].decoded;

    std::int64_t done = 0;
    if (target != nullptr && piece > 0) {
      for (int i = team.rank(); i < piece; i += Team::size) done += all.pieces[number - piece + i].decoded;
      done = team.reduce(done, Plus());
    }
    bool sound = codes.at(0, 0) == clear_code;
    int start = piece > 0 ? all.pieces[number].start : LzwTables::first_start;
    const int until = is_last ? no_run : (piece + 1) * piece_bits;
    for (int runs = 0; sound && start < until && done < wanted; ++runs) {
      team.synchronize();  // nobody needs the last run's strings any more
      const LzwCodes::Run run = codes.read_run(
          team, start, [&](int k, int code) { strings.codes[k] = static_cast<std::uint16_t>(code); });
      sound = run.count < most_codes && runs < LzwCodes::most_runs(piece_bits);
      const int bytes = sound ? strings.measure(team, run.count) : -1;
      sound = bytes >= 0;
      if (!sound) break;
      if (target != nullptr)
        strings.write(team, run.count, target + all.targets[strip] + done, static_cast<int>(wanted - done));
      done += bytes;
      start = run.next;
    }
    if (team.rank() != 0) return;
    if (target == nullptr) all.pieces[number].decoded = static_cast<int>(done);
    if (!sound || (is_last && done < wanted)) raise_flag(all.failed);
  }
};

template <class Sample>
constexpr Sample in_own_order(Sample sample, bool swapped) {
  return swapped ? static_cast<Sample>(sample << 8 | sample >> 8) : sample;
}

/// A team takes a row, which keeps its byte order.
template <class Sample>
struct UndoDifferences {
  static constexpr int threads = 128;

  Sample* rows;
  int samples;
  bool swapped;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t number) const {
    IMGCACHE_OF_TEAM unsigned sums[threads];
    Sample* const row = rows + number * samples;
    accumulate_in_team<threads>(
        team, samples, sums, [&](int x) { return unsigned{in_own_order(row[x], swapped)}; },
        [&](int x, unsigned sum) { row[x] = in_own_order(static_cast<Sample>(sum), swapped); });
  }
};

template <class Sample>
struct PlaceStoredRows {
  const Sample* from;
  Sample* to;
  StoredRows rows;
  bool reversed;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int y = reversed ? rows.height - 1 - site.y : site.y;
    const Sample* const row = from + (site.image * rows.height + y) * rows.samples();
    if (rows.packing == StoredRows::Packing::none) {
      to[site.flat] = in_own_order(row[site.x], rows.swapped);
    } else {
      const bool low = (site.x % 2 == 0) == (rows.packing == StoredRows::Packing::low_half_first);
      to[site.flat] = static_cast<Sample>(low ? row[site.x / 2] & 15 : row[site.x / 2] >> 4);
    }
  }
};

class LzwDecoding final : public CheckedDecoding {
 public:
  explicit LzwDecoding(LzwPages pages)
      : CheckedDecoding(std::move(pages.bytes)),
        rows_(pages.rows),
        reversed_(pages.reversed_rows),
        strip_count_(std::ssize(pages.strips)) {
    std::vector<std::int64_t> firsts{0};
    std::vector<std::int64_t> targets{0};
    for (const LzwStrip& strip : pages.strips) {
      firsts.push_back(firsts.back() + divide_up(std::max(8 * strip.bytes, 1), piece_bits));
      targets.push_back(targets.back() + strip.decoded);
    }
    piece_count_ = firsts.back();
    strips_ = add_table(std::as_bytes(std::span(pages.strips)));
    firsts_ = add_table(std::as_bytes(std::span(firsts)));
    targets_ = add_table(std::as_bytes(std::span(targets)));
    pieces_ = add_room(bytes_of<LzwPiece>(piece_count_));
    decoded_ = add_room(targets.back());
  }

 private:
  void launch_kernels(const Executor& executor, const Scratch& scratch, std::byte* to,
                      std::int64_t bytes) const override {
    const LzwTables all{reinterpret_cast<const unsigned char*>(scratch.stored),
                        scratch.table<LzwStrip>(strips_),
                        scratch.table<std::int64_t>(firsts_),
                        scratch.table<std::int64_t>(targets_),
                        strip_count_,
                        scratch.room<LzwPiece>(pieces_),
                        scratch.failed};
    if (piece_count_ > strip_count_) {
      for_each_team<1024>(executor, strip_count_, piece_bits, FindLzwPieces{all});
      for_each_team<lzw_threads>(executor, piece_count_, piece_bits, DecodeLzwPieces{all, nullptr});
    }
    for_each_team<lzw_threads>(executor, piece_count_, piece_bits,
                               DecodeLzwPieces{all, scratch.room<unsigned char>(decoded_)});
    rows_.pixel_bytes == 1 ? place_rows<std::uint8_t>(executor, scratch, to, bytes)
                           : place_rows<std::uint16_t>(executor, scratch, to, bytes);
  }

  template <class Sample>
  void place_rows(const Executor& executor, const Scratch& scratch, std::byte* to, std::int64_t bytes) const {
    const Shape page{rows_.width, rows_.height};
    const std::int64_t pages = bytes / bytes_of<Sample>(page.size());
    auto* const decoded = scratch.room<Sample>(decoded_);
    if (rows_.differences) {
      for_each_team<UndoDifferences<Sample>::threads>(
          executor, pages * page.ny, page.nx,
          UndoDifferences<Sample>{decoded, rows_.samples(), rows_.swapped});
    }
    for_each(executor, page, pages,
             PlaceStoredRows<Sample>{decoded, reinterpret_cast<Sample*>(to), rows_, reversed_});
  }

  StoredRows rows_;
  bool reversed_;
  std::int64_t strip_count_;
  std::int64_t piece_count_ = 0;
  // Offsets in the scratch.
  std::int64_t strips_ = 0;
  std::int64_t firsts_ = 0;
  std::int64_t targets_ = 0;
  std::int64_t pieces_ = 0;
  std::int64_t decoded_ = 0;
};

}  // namespace

std::unique_ptr<Decoding> decoding_of(LzwPages pages, DeviceKind /*device*/) {
  return std::make_unique<LzwDecoding>(std::move(pages));
}

}  // namespace imgcache::detail

#undef IMGCACHE_OF_TEAM
