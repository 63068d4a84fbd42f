// A block resamples a tile in two passes through shared memory, along the rows and then down the columns.
// Each pixel looks up its own taps, so the displacement has no steps.

#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "drift/warp.hpp"

namespace imgcache::detail {
namespace {

constexpr int warp_threads = 256;
constexpr int warp_taps = 8;
constexpr int tap_phases = 128;

struct alignas(16) WarpTaps {
  float of[warp_taps];
};

const std::vector<WarpTaps>& warp_tap_table() {
  static const auto table = [] {
    std::vector<WarpTaps> rows(tap_phases);
    for (int phase = 0; phase < tap_phases; ++phase)
      std::ranges::copy(sinc_taps<warp_taps>(static_cast<double>(phase) / tap_phases), rows[phase].of);
    return rows;
  }();
  return table;
}

/// Each frame's whole displacement at the nodes of one grid.
struct NodeTable {
  explicit NodeTable(std::span<const Drift> drift) {
    for (const Drift& own : drift) side = std::max(side, nodes_of(own));
    for (const Drift& own : drift) {
      const bool is_on_grid = nodes_of(own) == side;
      for (int node = 0; node < side * side; ++node) {
        const int row = node / side;
        const Shift by = is_on_grid ? Shift{own.dx + own.local[2 * node], own.dy + own.local[2 * node + 1]}
                                    : own.at(node % side / (side - 1.0), row / (side - 1.0));
        values.push_back({static_cast<float>(by.dx), static_cast<float>(by.dy)});
      }
    }
  }

  std::int64_t each() const { return std::int64_t{side} * side; }

  int side = 2;
  std::vector<Complex> values;
};

struct TileWarp {
  static constexpr int columns = 64;
  static constexpr int rows = 32;
  /// How far the displacement in a tile may be from that of its centre.
  static constexpr int slack = 4;
  static constexpr int margin = slack + warp_taps / 2 - 1;
  static constexpr int source_columns = 80;
  static constexpr int source_rows = 48;
  static constexpr int shared_floats = source_rows * (source_columns + columns);
  /// A thread takes one column of one of these bands of rows.
  static constexpr int bands = warp_threads / columns;
  static constexpr int run = rows / bands;

  const FrameSlot* slots;
  const Complex* nodes;
  int side;
  const WarpTaps* taps;
  const float* factors;  ///< null without a correction
  float base;
  bool mirrors;
  Int3 from;
  Int3 corner;
  Int3 to;

  static std::int64_t tiles(Shape shape) { return divide_up(shape.nx, columns) * divide_up(shape.ny, rows); }

  IMGCACHE_INLINE Int3 tile_corner(unsigned tile) const {
    const auto across = static_cast<unsigned>(divide_up(to.x, columns));
    return {static_cast<int>(tile % across) * columns, static_cast<int>(tile / across) * rows};
  }

  IMGCACHE_INLINE int inside(int index, int length) const {
    return within_edges(!mirrors         ? index
                        : index < 0      ? -index - 1
                        : index < length ? index
                                         : 2 * length - 1 - index,
                        length);
  }

  /// The sum over the taps for a place, which is in 1 / tap_phases of a pixel from `values`.
  IMGCACHE_INLINE float resample(const float* values, int stride, float place) const {
    constexpr float highest = (2 * slack + 1) * tap_phases - 1;
    const auto fine = static_cast<unsigned>(std::min(std::max(place, 0.0F), float{highest}));
    const WarpTaps weights = taps[fine % tap_phases];
    values += fine / tap_phases * stride;
    float sum = 0;
    IMGCACHE_UNROLL
    for (int tap = 0; tap < warp_taps; ++tap) sum += weights.of[tap] * values[tap * stride];
    return sum;
  }

  /// Calls `emit(which of the member's runs, row of the run, value)` for the pixels of a tile.
  template <class Team, class Emit>
  IMGCACHE_INLINE void operator()(Team team, int frame, Int3 tile, float* shared, const Emit& emit) const {
    constexpr int members = std::is_same_v<Team, SoloTeam> ? 1 : warp_threads;
    const Int3 origin{corner.x + tile.x, corner.y + tile.y};
    const float per_x = 1 / static_cast<float>(from.x);
    const float per_y = 1 / static_cast<float>(from.y);
    const auto displacement = [&](int x, int y) {
      return between_nodes(nodes + std::int64_t{frame} * side * side, side,
                           (static_cast<float>(origin.x + x) + 0.5F) * per_x,
                           (static_cast<float>(origin.y + y) + 0.5F) * per_y);
    };
    const Complex middle = displacement(columns / 2, rows / 2);
    const Complex whole{std::floor(middle.re), std::floor(middle.im)};
    const auto fine = [&](int x, int y) {
      return (displacement(x, y) - whole + Complex{slack, slack}) * tap_phases + Complex{0.5F, 0.5F};
    };

    float* const source = shared;
    load(team, slots[frame], origin.x + static_cast<int>(whole.re) - margin,
         origin.y + static_cast<int>(whole.im) - margin, source);
    team.synchronize();

    float* const passed = shared + source_rows * source_columns;
    for (int item = team.rank(); item < warp_threads; item += members) {
      constexpr int length = source_rows / bands;
      const int x = item % columns;
      const int top = item / columns * length;
      const float first = fine(x, top - margin).re;
      const float slope = (fine(x, top - margin + length).re - first) * (1.0F / length);
      IMGCACHE_UNROLL
      for (int i = 0; i < length; ++i) {
        passed[(top + i) * columns + x] =
            resample(source + (top + i) * source_columns + x, 1, first + slope * static_cast<float>(i));
      }
    }
    team.synchronize();

    IMGCACHE_UNROLL
    for (int own = 0; own < warp_threads / members; ++own) {
      const Int3 at = run_at(team, own);
      const float first = fine(at.x, at.y).im;
      const float slope = (fine(at.x, at.y + run).im - first) * (1.0F / run);
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i)
        emit(own, i,
             resample(passed + (at.y + i) * columns + at.x, columns, first + slope * static_cast<float>(i)));
    }
  }

  /// Where in the tile one of a member's runs starts.
  template <class Team>
  static IMGCACHE_INLINE Int3 run_at(Team team, int own) {
    const int item = team.rank() + own;
    return {item % columns, item / columns * run};
  }

  template <class Team>
  IMGCACHE_INLINE void load(Team team, const FrameSlot& slot, int left, int top, float* source) const {
    // Threads beyond three rows of the source have nothing to load.
    constexpr int at_once = warp_threads / source_columns;
    constexpr int length = source_rows / at_once;
    const bool is_inside =
        from.contains(left, top, 0) && from.contains(left + source_columns, top + source_rows, 0);
    for (int item = team.rank(); item < at_once * source_columns; item += team.members()) {
      const int x = inside(left + item % source_columns, from.x);
      const int y = top + item / source_columns;
      unsigned places[length];
      IMGCACHE_UNROLL
      for (int i = 0; i < length; ++i) places[i] = static_cast<unsigned>(y + i * at_once) * from.x + x;
      if (!is_inside) {
        IMGCACHE_UNROLL
        for (int i = 0; i < length; ++i)
          places[i] = static_cast<unsigned>(inside(y + i * at_once, from.y)) * from.x + x;
      }
      float values[length];
      with_pixels(slot, [&](const auto* pixels) IMGCACHE_FUSED {
        IMGCACHE_UNROLL
        for (int i = 0; i < length; ++i) values[i] = pixels[places[i]];
      });
      if (factors != nullptr) {
        IMGCACHE_UNROLL
        for (int i = 0; i < length; ++i) values[i] = corrected(values[i], factors[places[i]], base);
      }
      IMGCACHE_UNROLL
      for (int i = 0; i < length; ++i) source[item + i * at_once * source_columns] = values[i];
    }
  }
};

struct WarpEach {
  TileWarp warp;
  PixelType type;
  unsigned tiles;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item, float* shared) const {
    const auto frame = static_cast<int>(static_cast<unsigned>(item) / tiles);
    const Int3 tile = warp.tile_corner(static_cast<unsigned>(item) % tiles);
    const FrameSlot slot = warp.slots[frame];
    warp(team, frame, tile, shared, [&](int own, int row, float value) IMGCACHE_FUSED {
      const Int3 at = TileWarp::run_at(team, own);
      const int x = tile.x + at.x;
      const int y = tile.y + at.y + row;
      if (!warp.to.contains(x, y, 0)) return;
      with_result(slot, type, [&](auto* pixels) IMGCACHE_FUSED {
        pixels[std::int64_t{y} * warp.to.x + x] = stored_as<std::remove_pointer_t<decltype(pixels)>>(value);
      });
    });
  }
};

struct alignas(16) SumWeights {
  float of[most_warped_sums];
};

/// The sums stay in registers while the frames pass.
struct WarpAndSum {
  TileWarp warp;
  const SumWeights* weights;
  int frames;
  bool starts;
  float* sums[most_warped_sums];  ///< null if unused

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item, float* shared) const {
    constexpr int runs = std::is_same_v<Team, SoloTeam> ? warp_threads : 1;
    const Int3 tile = warp.tile_corner(static_cast<unsigned>(item));
    float totals[runs][TileWarp::run][most_warped_sums]{};
    const auto with_stored = [&](const auto& visit) IMGCACHE_FUSED {
      for (int own = 0; own < runs; ++own) {
        const Int3 at = TileWarp::run_at(team, own);
        IMGCACHE_UNROLL
        for (int row = 0; row < TileWarp::run; ++row) {
          const int x = tile.x + at.x;
          const int y = tile.y + at.y + row;
          if (!warp.to.contains(x, y, 0)) continue;
          IMGCACHE_UNROLL
          for (int sum = 0; sum < most_warped_sums; ++sum) {
            if (sums[sum] != nullptr)
              visit(totals[own][row][sum], sums[sum][std::int64_t{y} * warp.to.x + x]);
          }
        }
      }
    };
    if (!starts) with_stored([](float& total, const float& stored) { total = stored; });
    for (int frame = 0; frame < frames; ++frame) {
      const SumWeights* const weight = weights + frame;
      warp(team, frame, tile, shared, [&](int own, int row, float value) IMGCACHE_FUSED {
        IMGCACHE_UNROLL
        for (int sum = 0; sum < most_warped_sums; ++sum) totals[own][row][sum] += weight->of[sum] * value;
      });
    }
    with_stored([](const float& total, float& stored) { stored = total; });
  }
};

}  // namespace

Stack warped_frames(Context& context, const Stack& frames, std::span<const Drift> drift,
                    const FrameRegion& region, PixelType type) {
  const std::int64_t tiles = TileWarp::tiles(region.shape);
  return map_groups(context, frames, region.shape, type, 0, [&](FrameGroup& group) {
    const NodeTable nodes(drift.subspan(group.first, group.count));
    const auto table = group.table(nodes.values);
    const auto taps = group.table(warp_tap_table());
    group.begin();
    const TileWarp warp{group.slots(),
                        table.get(),
                        nodes.side,
                        taps.get(),
                        nullptr,
                        0,
                        false,
                        to_int3(frames.shape()),
                        to_int3({region.corner.x, region.corner.y}),
                        to_int3(region.shape)};
    for_each_block<warp_threads, 2, float>(group.executor(), tiles * group.count, warp_threads,
                                           TileWarp::shared_floats,
                                           WarpEach{warp, type, static_cast<unsigned>(tiles)});
  });
}

std::vector<Piece> warped_sums(Context& context, const Stack& frames, const Correction& correction,
                               std::span<const Drift> drift, std::span<const FrameWeights> weights,
                               Shape shape) {
  const NodeTable nodes(drift);
  std::vector<Piece> sums;
  std::vector<SumWeights> by_frame(frames.size());
  for (const FrameWeights& own : weights) {
    for (std::size_t frame = 0; frame < own.size(); ++frame) by_frame[frame].of[sums.size()] = own[frame];
    sums.push_back(new_piece(state_of(context).store, shape, Domain::real, 1));
  }
  for_each_group(context, frames, 0, [&](FrameGroup& group) {
    const bool starts = group.first == 0;
    const auto table = group.rows(nodes.values, nodes.each());
    const auto taps = group.table(warp_tap_table());
    const auto shares = group.rows(by_frame);
    const auto factors = group.step.read(correction.factors);
    std::vector<Step::Ref<float>> targets;
    for (const Piece& sum : sums)
      targets.push_back(starts ? group.step.overwrite(sum) : group.step.modify(sum));
    group.begin();
    WarpAndSum kernel{{group.slots(),
                       table.get(),
                       nodes.side,
                       taps.get(),
                       factors.get(),
                       correction.base,
                       true,
                       to_int3(frames.shape()),
                       {},
                       to_int3(shape)},
                      shares.get(),
                      static_cast<int>(group.count),
                      starts,
                      {}};
    for (std::size_t i = 0; i < targets.size(); ++i) kernel.sums[i] = targets[i].get();
    for_each_block<warp_threads, 2, float>(group.executor(), TileWarp::tiles(shape), warp_threads,
                                           TileWarp::shared_floats, kernel);
  });
  return sums;
}

}  // namespace imgcache::detail
