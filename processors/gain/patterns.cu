#include "gain/patterns.hpp"

#include <cmath>

#include "core/moments.hpp"
#include "device/launch.cuh"
#include "gain/gain_view.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

enum class Halves { sides, ends, diagonals };

/// Cells start at the second pixel, so that they lie across the edges of a detector's blocks.
constexpr int cells_along(std::int64_t side) { return static_cast<int>((side - 1) / 2); }

struct CellOfFour {
  float a, b, c, d;

  IMGCACHE_INLINE CellOfFour(const GainView& image, int x, int y)
      : a(image(2 * x + 1, 2 * y + 1)),
        b(image(2 * x + 2, 2 * y + 1)),
        c(image(2 * x + 1, 2 * y + 2)),
        d(image(2 * x + 2, 2 * y + 2)) {}

  IMGCACHE_INLINE float sum() const { return a + b + c + d; }
  IMGCACHE_INLINE float least() const { return std::min(std::min(a, b), std::min(c, d)); }
  IMGCACHE_INLINE float most() const { return std::max(std::max(a, b), std::max(c, d)); }
  /// A defect would outweigh thousands of other pixels, and the camera may have mended it in the frames.
  IMGCACHE_INLINE bool is_plain_gain() const { return is_sound_gain(sum()) && most() < 3 * least(); }
  IMGCACHE_INLINE bool has_hot_pixel() const { return sum() > most() && most() > 5 * (sum() - most()); }

  IMGCACHE_INLINE float contrast(Halves halves) const {
    const float half = a + (halves == Halves::sides ? c : halves == Halves::ends ? b : d);
    return std::min(1.0F, std::max(-1.0F, 2 * half / sum() - 1));
  }
};

struct SumContrasts {
  GainView frames;
  GainView gain;
  Halves halves;
  ContrastSums* lines;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto line = static_cast<int>(item);
    const bool down = halves == Halves::sides;
    ContrastSums sums;
    for (int at = team.rank(); at < cells_along(down ? gain.ny : gain.nx); at += Team::size) {
      const CellOfFour counts(frames, down ? line : at, down ? at : line);
      const CellOfFour factors(gain, down ? line : at, down ? at : line);
      if (!is_sound_gain(counts.sum()) || counts.has_hot_pixel() || !factors.is_plain_gain()) continue;
      const float f = counts.contrast(halves);
      const float g = factors.contrast(halves);
      sums = sums + ContrastSums{1, f, g, f * f, f * g, g * g};
    }
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) lines[item] = sums;
  }
};

struct HalvePatterns {
  GainView frames;
  GainView gain;
  float* small_frames;
  float* small_gain;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const CellOfFour factors(gain, site.x, site.y);
    const CellOfFour counts(frames, site.x, site.y);
    small_frames[site.flat] = counts.has_hot_pixel() ? (counts.sum() - counts.most()) * 4 / 3 : counts.sum();
    small_gain[site.flat] = factors.is_plain_gain() ? factors.sum() / 4 : 0;
  }
};

struct SumLogGains {
  GainView gain;
  GainView other;
  bool of_ratio;
  Moments* rows;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t row) const {
    const auto y = static_cast<int>(row);
    Moments moments;
    for (int x = team.rank(); x < gain.nx; x += Team::size) {
      const float above = gain(x, y);
      const float below = of_ratio ? other(x, y) : 1;
      if (is_sound_gain(above) && is_sound_gain(below)) moments.add(std::log(above / below));
    }
    moments = team.reduce(moments, Plus());
    if (team.rank() == 0) rows[row] = moments;
  }
};

}  // namespace

std::vector<ContrastBand> compare_patterns(Context& context, const Image& sum, const Image& gain,
                                           const GainUse& use) {
  // Coarser scales show the specimen and the illumination more than the detector.
  constexpr int most_scales = 4;
  constexpr std::int64_t least_lines = 8;
  struct Scale {
    Shape cells;
    Step::Ref<float> frames, gain;
  };

  Step step(context);
  const auto counts = step.read(piece_of(sum, 0));
  const auto stored = step.read(piece_of(gain, 0));
  std::vector<Scale> scales;
  std::int64_t all_lines = 0;
  for (Shape cells{cells_along(sum.shape().nx), cells_along(sum.shape().ny)};
       std::min(cells.nx, cells.ny) >= least_lines && std::ssize(scales) < most_scales;
       cells = {cells_along(cells.nx), cells_along(cells.ny)}) {
    scales.push_back({cells, step.scratch<float>(cells.size()), step.scratch<float>(cells.size())});
    all_lines += cells.nx + 2 * cells.ny;
  }
  if (scales.empty()) return {};
  const auto lines = step.scratch<ContrastSums>(all_lines);
  step.begin();

  GainView frames(counts.get(), sum.shape(), {});
  GainView factors(stored.get(), gain.shape(), use);
  std::vector<std::int64_t> starts{0};
  for (const Scale& scale : scales) {
    for (const Halves halves : {Halves::sides, Halves::ends, Halves::diagonals}) {
      const std::int64_t count = halves == Halves::sides ? scale.cells.nx : scale.cells.ny;
      for_each_team(step.executor(), count, 8 * scale.cells.size() / count,
                    SumContrasts{frames, factors, halves, lines.get() + starts.back()});
      starts.push_back(starts.back() + count);
    }
    for_each(step.executor(), scale.cells, 1,
             HalvePatterns{frames, factors, scale.frames.get(), scale.gain.get()});
    frames = GainView(scale.frames.get(), scale.cells, {});
    factors = GainView(scale.gain.get(), scale.cells, {});
  }

  const std::vector<ContrastSums> all = step.download(lines.get(), all_lines);
  std::vector<ContrastBand> bands;
  for (std::size_t i = 1; i < starts.size(); ++i)
    bands.emplace_back(all.begin() + starts[i - 1], all.begin() + starts[i]);
  return bands;
}

std::optional<double> log_variance(Context& context, const Image& gain, const GainUse& use,
                                   const std::optional<GainUse>& other) {
  const Shape shape = GainView(nullptr, gain.shape(), use).shape();
  Step step(context);
  const auto stored = step.read(piece_of(gain, 0));
  const auto rows = step.scratch<Moments>(shape.ny);
  step.begin();
  for_each_team(
      step.executor(), shape.ny, 8 * shape.nx,
      SumLogGains{GainView(stored.get(), gain.shape(), use),
                  GainView(stored.get(), gain.shape(), other.value_or(use)), other.has_value(), rows.get()});
  Moments all;
  for (const Moments& row : step.download(rows.get(), shape.ny)) all = all + row;
  return all.weight > 0 ? std::optional(all.variance()) : std::nullopt;
}

}  // namespace imgcache::detail
