#include <bit>
#include <imgcache/core/error.hpp>

#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "drift/correction.hpp"
#include "drift/groups.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

struct AddFrames {
  const FrameSlot* slots;
  int count;
  bool starts;
  float* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr int together = 8;  // loads in flight
    float sum = starts ? 0 : sums[site.flat];
    for (int first = 0; first < count; first += together) {
      float values[together]{};
      IMGCACHE_UNROLL
      for (int i = 0; i < together; ++i) {
        if (first + i < count)
          with_pixels(slots[first + i], [&](const auto* pixels) { values[i] = pixels[site.flat]; });
      }
      for (const float value : values) sum += value;
    }
    sums[site.flat] = sum;
  }
};

/// A word of the map of hot pixels covers this many rows of one column.
constexpr int word_rows = 32;
constexpr int survey_columns = 128;

/// The sum of the frames, with what is known of its pixels.
struct Exposure {
  const float* sums;
  const float* gain;     ///< may be null
  const float* defects;  ///< may be null
  Int3 shape;

  IMGCACHE_INLINE std::int64_t at(int x, int y) const { return std::int64_t{y} * shape.x + x; }
  IMGCACHE_INLINE float factor(int x, int y) const { return gain != nullptr ? gain[at(x, y)] : 1; }
  IMGCACHE_INLINE float operator()(int x, int y) const { return sums[at(x, y)] * factor(x, y); }
  IMGCACHE_INLINE bool works(int x, int y) const {
    return shape.contains(x, y, 0) && factor(x, y) > 0 && factor(x, y) < INFINITY &&
           (defects == nullptr || defects[at(x, y)] == 0);
  }
};

struct TileLevel {
  float sum = 0;
  float count = 0;

  IMGCACHE_PORTABLE TileLevel operator+(const TileLevel& other) const {
    return {sum + other.sum, count + other.count};
  }
  IMGCACHE_PORTABLE float mean() const { return count > 0 ? sum / count : 0; }
};

struct TileSurvey {
  TileLevel level;
  int hot_columns;
};

/// A pixel is hot if it stands 6 sigma above its surroundings, by the noise of its own tile, so that neither
/// a grid bar nor a bright hole misleads. Unlike a feature of the specimen, it stands nearly as far above its
/// nearest neighbours: half as far in a cluster of four.
struct FindHotPixels {
  Exposure exposure;
  std::uint32_t* hot;
  TileSurvey* levels;

  /// Above the mean of the pixels that are so far away along the axes.
  IMGCACHE_INLINE float excess(int x, int y, int far) const {
    TileLevel around;
    IMGCACHE_UNROLL
    for (int side = 0; side < 4; ++side) {
      const int u = x + (side == 0 ? far : side == 1 ? -far : 0);
      const int v = y + (side == 2 ? far : side == 3 ? -far : 0);
      if (exposure.works(u, v)) around = around + TileLevel{exposure(u, v), 1};
    }
    return around.count > 0 ? exposure(x, y) - around.mean() : 0;
  }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t tile) const {
    constexpr int own_columns = survey_columns / Team::size;
    const std::int64_t across = divide_up(exposure.shape.x, survey_columns);
    const int left = static_cast<int>(tile % across) * survey_columns + team.rank();
    const int top = static_cast<int>(tile / across) * word_rows;

    float excesses[own_columns][word_rows];
    TileLevel level;
    for (int column = 0; column < own_columns; ++column) {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int row = 0; row < word_rows; ++row) {
        const bool works = exposure.works(left + column, top + row);
        excesses[column][row] = works ? excess(left + column, top + row, 2) : NAN;
        if (works) level = level + TileLevel{exposure(left + column, top + row), 1};
      }
    }
    level = team.reduce(level, Plus());

    // The noise, from the mean size of the excesses that the last round did not call outliers.
    constexpr float sigmas = 6;
    constexpr float sigma_of_mean_size = 1.2533F;
    float limit = INFINITY;
    for (int round = 0; round < 3; ++round) {
      TileLevel size;
      for (const auto& column : excesses) {
        for (const float value : column) {
          if (std::abs(value) <= limit) size = size + TileLevel{std::abs(value), 1};
        }
      }
      limit = sigmas * sigma_of_mean_size * team.reduce(size, Plus()).mean();
    }

    int hot_columns = 0;
    for (int column = 0; column < own_columns && left + column < exposure.shape.x; ++column) {
      std::uint32_t word = 0;
      for (int row = 0; row < word_rows; ++row) {
        const float value = excesses[column][row];
        if (value > limit && excess(left + column, top + row, 1) > 0.46F * value) word |= 1U << row;
      }
      hot[exposure.at(left + column, top / word_rows)] = word;
      hot_columns += word != 0 ? 1 : 0;
    }
    hot_columns = team.reduce(hot_columns, Plus());
    if (team.rank() == 0) levels[tile] = {level, hot_columns};
  }
};

struct WriteCorrection {
  Exposure exposure;
  const std::uint32_t* hot;
  float frames;
  float overall;  ///< the mean pixel of the sum
  float base;
  float* factors;

  IMGCACHE_INLINE bool is_good(int x, int y) const {
    return exposure.works(x, y) && (hot[exposure.at(x, y / word_rows)] >> (y % word_rows) & 1) == 0;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    if (is_good(site.x, site.y)) {
      factors[site.flat] = exposure.factor(site.x, site.y);
      return;
    }
    // Ever sparser grids of 5 by 5 reach out of a large defect.
    TileLevel around;
    for (int step = 1; around.count < 8 && step <= 256; step *= 2) {
      for (int y = site.y - 2 * step; y <= site.y + 2 * step; y += step) {
        for (int x = site.x - 2 * step; x <= site.x + 2 * step; x += step) {
          if (is_good(x, y)) around = around + TileLevel{exposure(x, y), 1};
        }
      }
    }
    factors[site.flat] = std::min(base - (around.count > 0 ? around.mean() : overall) / frames, 0.0F);
  }
};

Piece unaligned_sum(Context& context, const Stack& frames) {
  const Shape shape = frames.shape();
  Piece sums = new_piece(state_of(context).store, shape, Domain::real, 1);
  for_each_group(context, frames, 0, [&](FrameGroup& group) {
    const auto to = group.first == 0 ? group.step.overwrite(sums) : group.step.modify(sums);
    group.begin();
    for_each(group.executor(), shape, 1,
             AddFrames{group.slots(), static_cast<int>(group.count), group.first == 0, to.get()});
  });

  return sums;
}

Detector examine_sum(Context& context, const Piece& sums, std::int64_t frames,
                     const std::optional<Image>& gain, const std::optional<Image>& defects) {
  const Shape shape = sums.shape();
  const auto& store = state_of(context).store;
  Detector detector{{new_piece(store, shape, Domain::real, 1)},
                    new_piece(store, {shape.nx, divide_up(shape.ny, word_rows)}, Domain::real, 1)};
  const std::int64_t tiles = divide_up(shape.nx, survey_columns) * divide_up(shape.ny, word_rows);
  Step step(context);
  const auto read = [&](const std::optional<Image>& image) {
    return image ? step.read(piece_of(*image, 0)) : Step::Ref<const float>();
  };
  const auto total = step.read(sums);
  const auto gains = read(gain);
  const auto marks = read(defects);
  const auto factors = step.overwrite(detector.correction.factors);
  const auto hot_map = step.overwrite(detector.hot_map);
  const auto levels = step.scratch<TileSurvey>(tiles);
  step.begin();
  auto* const hot = reinterpret_cast<std::uint32_t*>(hot_map.get());
  const Exposure exposure{total.get(), gain ? gains.get() : nullptr, defects ? marks.get() : nullptr,
                          to_int3(shape)};
  for_each_team<survey_columns>(step.executor(), tiles, std::int64_t{survey_columns} * word_rows,
                                FindHotPixels{exposure, hot, levels.get()});

  double sum = 0;
  double count = 0;
  float largest = 0;
  for (const auto& [level, hot_columns] : step.download(levels.get(), tiles)) {
    detector.has_hot_pixels |= hot_columns > 0;
    sum += level.sum;
    count += level.count;
    largest = std::max(largest, std::abs(level.mean()));
  }
  if (!std::isfinite(sum)) return {.is_finite = false};
  if (count == 0) throw InvalidArgument("the gain and the defects leave no pixel of the movie");
  const auto exposures = static_cast<float>(frames);
  detector.correction.base = -2 * largest / exposures;

  for_each(step.executor(), shape, 1,
           WriteCorrection{exposure, hot, exposures, static_cast<float>(sum / count),
                           detector.correction.base, factors.get()});
  return detector;
}

}  // namespace

Detector examine_detector(Context& context, const Stack& frames, const std::optional<Image>& gain,
                          const std::optional<Image>& defects) {
  Detector detector = examine_sum(context, unaligned_sum(context, frames), frames.size(), gain, defects);
  state_of(context).executor.queue->mark();
  return detector;
}

std::vector<Offset> hot_pixels_of(Context& context, const Detector& detector) {
  std::vector<Offset> pixels;
  if (!detector.has_hot_pixels) return pixels;
  const auto words = download_as<std::uint32_t>(context, make_image(detector.hot_map));
  const std::int64_t width = detector.hot_map.shape().nx;
  for (std::int64_t i = 0; i < std::ssize(words); ++i) {
    for (std::uint32_t word = words[i]; word != 0; word &= word - 1)
      pixels.push_back({i % width, i / width * word_rows + std::countr_zero(word)});
  }
  return pixels;
}

}  // namespace imgcache::detail
