#include <bit>

#include "device/launch.cuh"
#include "drift/hot_pixels.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

constexpr int survey_columns = HotPixels::tile.nx;

struct TileSurvey {
  PixelLevel level;
  float limit;  ///< of the excess
  int hot_columns;
};

/// Sigma is that of the pixel's own tile, so that neither a grid bar nor a bright hole misleads.
struct FindHotPixels {
  static constexpr int word_rows = HotMap::word_rows;

  Exposure exposure;
  bool of_movie;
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

  IMGCACHE_INLINE bool is_faulty(int x, int y, float own_excess, float limit) const {
    // Beside its nearest neighbours, a single pixel keeps all of its excess, one of a cluster about half,
    // and anything smooth a quarter. A time lapse may have beads, which are nearly as abrupt as a cluster.
    if (own_excess > limit) return excess(x, y, 1) > (of_movie ? 0.4F : 0.88F) * own_excess;
    // In a dead line, half of the surroundings are dead too.
    return of_movie && own_excess < -0.3F * limit && exposure(x, y) == 0;
  }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t tile) const {
    constexpr int own_columns = survey_columns / Team::size;
    const std::int64_t across = divide_up(exposure.shape.x, survey_columns);
    const int left = static_cast<int>(tile % across) * survey_columns + team.rank();
    const int top = static_cast<int>(tile / across) * word_rows;

    float excesses[own_columns][word_rows];
    PixelLevel level;
    float zeros = 0;
    float least = INFINITY;  // above 0
    for (int column = 0; column < own_columns; ++column) {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int row = 0; row < word_rows; ++row) {
        const bool works = exposure.works(left + column, top + row);
        excesses[column][row] = works ? excess(left + column, top + row, 2) : NAN;
        if (!works) continue;
        const float value = exposure(left + column, top + row);
        level = level + PixelLevel{value, 1};
        zeros += value == 0 ? 1 : 0;
        if (value > 0) least = std::min(least, value);
      }
    }
    level = team.reduce(level, Plus());

    // The first rounds are robust, and the last take the root mean square of what is left, which a tile that
    // is
    // partly dark lowers less.
    constexpr float sigmas = 6;
    float limit = INFINITY;
    for (int round = 0; round < 5; ++round) {
      const bool is_robust = round < 3;
      PixelLevel size;
      for (const auto& column : excesses) {
        for (const float value : column) {
          if (std::abs(value) <= limit)
            size = size + PixelLevel{is_robust ? std::abs(value) : value * value, 1};
        }
      }
      const float mean = team.reduce(size, Plus()).mean();
      limit = sigmas * (is_robust ? mean : std::sqrt(mean));
    }
    // Where many pixels have counted nothing, a few electrons are far above sigma.
    least = team.reduce(least, [](float a, float b) { return std::min(a, b); });
    if (team.reduce(zeros, Plus()) > 0.03F * level.count) limit += sigmas * least;

    int hot_columns = 0;
    for (int column = 0; column < own_columns && left + column < exposure.shape.x; ++column) {
      std::uint32_t word = 0;
      for (int row = 0; row < word_rows; ++row) {
        if (is_faulty(left + column, top + row, excesses[column][row], limit)) word |= 1U << row;
      }
      hot[exposure.at(left + column, top / word_rows)] = word;
      hot_columns += word != 0 ? 1 : 0;
    }
    hot_columns = team.reduce(hot_columns, Plus());
    if (team.rank() == 0) levels[tile] = {level, limit, hot_columns};
  }
};

/// Adds the pixels beside hot ones that stand as far above what is not hot around them.
struct GrowClusters {
  static constexpr int word_rows = HotMap::word_rows;

  Exposure exposure;
  HotMap is_hot;
  const TileSurvey* surveys;
  int rows;  ///< of words
  std::uint32_t* grown;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto word_at = [&](int x, int y) {
      return Int3{is_hot.width, rows, 1}.contains(x, y, 0) ? is_hot.words[std::int64_t{y} * is_hot.width + x]
                                                           : 0;
    };
    std::uint32_t word = word_at(site.x, site.y);
    const std::uint32_t beside =
        (word_at(site.x - 1, site.y) | word_at(site.x + 1, site.y) | word << 1 | word >> 1 |
         word_at(site.x, site.y - 1) >> (word_rows - 1) | word_at(site.x, site.y + 1) << (word_rows - 1)) &
        ~word;
    for (int row = 0; row < word_rows && beside >> row != 0; ++row) {
      const int y = site.y * word_rows + row;
      if ((beside >> row & 1) == 0 || !exposure.works(site.x, y)) continue;
      PixelLevel around;
      for (int v = y - 3; v <= y + 3; v += 3) {
        for (int u = site.x - 3; u <= site.x + 3; u += 3) {
          if ((u != site.x || v != y) && exposure.works(u, v) && !is_hot(u, v))
            around = around + PixelLevel{exposure(u, v), 1};
        }
      }
      const float limit =
          surveys[site.y * divide_up(is_hot.width, survey_columns) + site.x / survey_columns].limit;
      if (around.count > 0 && exposure(site.x, y) - around.mean() > limit) word |= 1U << row;
    }
    grown[site.flat] = word;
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

HotPixels find_hot_pixels(Context& context, const ExposureImages& exposure, HotPixels::Of images) {
  const bool of_movie = images == HotPixels::Of::movie;
  const Shape shape = exposure.values.shape();
  const Shape words{shape.nx, divide_up(shape.ny, HotMap::word_rows)};
  const std::int64_t tiles = divide_up(shape.nx, survey_columns) * words.ny;
  HotPixels hot{new_piece(state_of(context).store, words, Domain::real, 1), false, {}};
  {
    Step step(context);
    const auto pixels = exposure.read(step);
    const auto map = step.overwrite(hot.map);
    const auto surveys = step.scratch<TileSurvey>(tiles);
    const auto spare = step.scratch<std::uint32_t>(of_movie ? words.size() : 0);
    step.begin();
    const std::array maps{reinterpret_cast<std::uint32_t*>(map.get()), spare.get()};
    for_each_team<survey_columns>(step.executor(), tiles, std::int64_t{survey_columns} * HotMap::word_rows,
                                  FindHotPixels{pixels(), of_movie, maps[0], surveys.get()});
    for (int round = 0; round < 4 && of_movie; ++round) {
      for_each(step.executor(), words, 1,
               GrowClusters{pixels(),
                            {maps[round % 2], static_cast<int>(shape.nx)},
                            surveys.get(),
                            static_cast<int>(words.ny),
                            maps[1 - round % 2]});
    }
    for (const auto& [level, limit, hot_columns] : step.download(surveys.get(), tiles)) {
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
