#include <bit>

#include "device/launch.cuh"
#include "drift/hot_pixels.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

constexpr int survey_columns = 128;

struct TileSurvey {
  PixelLevel level;
  int hot_columns;
};

/// Sigma is that of the pixel's own tile, so that neither a grid bar nor a bright hole misleads.
struct FindHotPixels {
  static constexpr int word_rows = HotMap::word_rows;

  Exposure exposure;
  float abruptness;
  std::uint32_t* hot;
  TileSurvey* levels;

  /// Above the mean of the pixels that are so far away along the axes.
  IMGCACHE_INLINE float excess(int x, int y, int far) const {
    PixelLevel around;
    IMGCACHE_UNROLL
    for (int side = 0; side < 4; ++side) {
      const int u = x + (side == 0 ? far : side == 1 ? -far : 0);
      const int v = y + (side == 2 ? far : side == 3 ? -far : 0);
      if (exposure.works(u, v)) around = around + PixelLevel{exposure(u, v), 1};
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
    PixelLevel level;
    for (int column = 0; column < own_columns; ++column) {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int row = 0; row < word_rows; ++row) {
        const bool works = exposure.works(left + column, top + row);
        excesses[column][row] = works ? excess(left + column, top + row, 2) : NAN;
        if (works) level = level + PixelLevel{exposure(left + column, top + row), 1};
      }
    }
    level = team.reduce(level, Plus());

    // The noise, from the mean size of the excesses that the last round did not call outliers.
    constexpr float sigmas = 6;
    constexpr float sigma_of_mean_size = 1.2533F;
    float limit = INFINITY;
    for (int round = 0; round < 3; ++round) {
      PixelLevel size;
      for (const auto& column : excesses) {
        for (const float value : column) {
          if (std::abs(value) <= limit) size = size + PixelLevel{std::abs(value), 1};
        }
      }
      limit = sigmas * sigma_of_mean_size * team.reduce(size, Plus()).mean();
    }

    int hot_columns = 0;
    for (int column = 0; column < own_columns && left + column < exposure.shape.x; ++column) {
      std::uint32_t word = 0;
      for (int row = 0; row < word_rows; ++row) {
        const float value = excesses[column][row];
        if (value > limit && excess(left + column, top + row, 1) > abruptness * value) word |= 1U << row;
      }
      hot[exposure.at(left + column, top / word_rows)] = word;
      hot_columns += word != 0 ? 1 : 0;
    }
    hot_columns = team.reduce(hot_columns, Plus());
    if (team.rank() == 0) levels[tile] = {level, hot_columns};
  }
};

}  // namespace

std::function<Exposure()> ExposureImages::read(Step& step) const {
  const auto optional = [&](const std::optional<Image>& image) {
    return image ? std::optional(step.read(piece_of(*image, 0))) : std::nullopt;
  };
  return [pixels = step.read(values), gains = optional(gain), marks = optional(defects),
          shape = to_int3(values.shape())] {
    return Exposure{pixels.get(), gains ? gains->get() : nullptr, marks ? marks->get() : nullptr, shape};
  };
}

HotPixels find_hot_pixels(Context& context, const ExposureImages& exposure, float abruptness) {
  const Shape shape = exposure.values.shape();
  const Shape words{shape.nx, divide_up(shape.ny, HotMap::word_rows)};
  const std::int64_t tiles = divide_up(shape.nx, survey_columns) * words.ny;
  HotPixels hot{new_piece(state_of(context).store, words, Domain::real, 1), false, {}};
  {
    Step step(context);
    const auto pixels = exposure.read(step);
    const auto map = step.overwrite(hot.map);
    const auto surveys = step.scratch<TileSurvey>(tiles);
    step.begin();
    for_each_team<survey_columns>(
        step.executor(), tiles, std::int64_t{survey_columns} * HotMap::word_rows,
        FindHotPixels{pixels(), abruptness, reinterpret_cast<std::uint32_t*>(map.get()), surveys.get()});
    for (const auto& [level, hot_columns] : step.download(surveys.get(), tiles)) {
      hot.any |= hot_columns > 0;
      hot.levels.push_back(level);
    }
  }
  state_of(context).executor.queue->mark();
  return hot;
}

std::vector<Offset> HotPixels::list(Context& context) const {
  std::vector<Offset> pixels;
  if (!any) return pixels;
  const auto words = download_as<std::uint32_t>(context, make_image(map));
  const std::int64_t width = map.shape().nx;
  for (std::int64_t i = 0; i < std::ssize(words); ++i) {
    for (std::uint32_t word = words[i]; word != 0; word &= word - 1)
      pixels.push_back({i % width, i / width * HotMap::word_rows + std::countr_zero(word)});
  }
  return pixels;
}

}  // namespace imgcache::detail
