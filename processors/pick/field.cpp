#include "pick/field.hpp"

#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/processors/fft.hpp>

#include "match/scan.hpp"
#include "pick/cells.hpp"
#include "pick/defects.hpp"
#include "pick/obstacles.hpp"

namespace imgcache::detail {
namespace {

// In cells.
constexpr float trend_sigma = 8;
constexpr float background_sigma = 6;

// In standard deviations of the heights, and in heights of a typical object.
constexpr float clear_sigmas = 4.5F;

constexpr float step_sigmas = 2.2F;
constexpr float step_objects = 1.0F;

/// Of the sizes of at most a few thousand cells that are not marked.
float median_size(const Grid<float>& grid, const Marks& without) {
  std::vector<float> sizes;
  const std::size_t stride = grid.values.size() / 4096 * 2 + 1;
  for (std::size_t i = 0; i < grid.values.size(); i += stride) {
    if (without.values[i] == 0) sizes.push_back(std::abs(grid.values[i]));
  }
  return quantile_of(std::move(sizes), 0.5);
}

float largest_size(const Grid<float>& grid, const Marks& without) {
  float largest = 0;
  grid.each(
      [&](int x, int y) { largest = std::max(largest, without(x, y) != 0 ? 0 : std::abs(grid(x, y))); });
  return largest;
}

/// What the cells show before anything is decided.
struct Survey {
  Marks blank;
  Grid<float> heights;
  Grid<float> levels;
  Grid<float> grains;      ///< variances, as running medians
  Grid<float> own_grains;  ///< and of each cell
  float level = 0;         ///< the size of the pixels' values
};

Survey survey_of(Context& context, const Image& cells, bool seeks_steps) {
  const std::vector<Grid<float>> statistics = to_grids(context, cells);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(statistics[0].values, is_finite) ||
      !std::ranges::all_of(statistics[1].values, is_finite))
    throw InvalidArgument("match: the image has pixels that are not finite");
  Marks blank = blank_cells(statistics[2]);
  const Image live = weights_without(context, blank);
  const Image residuals =
      cell_residuals(context, cells, local_planes(context, cells, live, trend_sigma), live);
  std::vector<Grid<float>> grids =
      to_grids(context, layered(context, residuals, running_medians(context, residuals, 0, seeks_steps),
                                running_medians(context, cells, 1)));
  std::ranges::transform(grids[0].values, grids[1].values, grids[0].values.begin(), std::minus());
  const float level = largest_size(statistics[0], blank);
  return {std::move(blank),    std::move(grids[0]), std::move(grids[1]),
          std::move(grids[2]), statistics[1],       level};
}

/// The cells beyond a height that the grain about them does not explain, as it does a stray count in the
/// dark.
Marks standing_out(const Survey& survey, float least, int cell) {
  constexpr float smoothing = 0.375F;  // what the heights' mean over nine cells leaves of white noise
  Marks marks = cells_beyond(survey.heights, least);
  marks.each([&](int x, int y) {
    if (marks(x, y) == 0) return;
    float grain = 0;
    for (int i = 0; i < 9; ++i) grain += survey.own_grains.nearest(x + i % 3 - 1, y + i / 3 - 1) / 9;
    marks(x, y) = std::abs(survey.heights(x, y)) * static_cast<float>(cell) >
                  clear_sigmas * smoothing * std::sqrt(grain);
  });
  return marks;
}

/// Planes cut across what is curved, so a second round fits what the first leaves.
Image smooth_background(Context& context, const Image& cells, const Image& quiet) {
  return local_planes(context, cells, quiet, background_sigma,
                      local_planes(context, cells, quiet, background_sigma));
}

/// A background that follows steps, at the price of more noise.
Image stepped_background(Context& context, const Image& cells, const Image& quiet) {
  const Image trend = smooth_background(context, cells, quiet);
  return plus(context, trend, running_medians(context, cell_residuals(context, cells, trend, quiet)));
}

/// 0 at the marks, and below 1 where the noise is stronger than elsewhere.
Grid<float> damped_weights(const Marks& marks, const Grid<float>& grains, float usual) {
  Grid<float> weights(marks.shape());
  const float most = 1.2F * usual;
  marks.each([&](int x, int y) {
    if (marks(x, y) == 0)
      weights(x, y) = usual > 0 && grains(x, y) > most ? std::max(std::sqrt(most / grains(x, y)), 0.5F) : 1;
  });
  return weights;
}

/// Without the camera's faults, as far as the objects are too large to be taken for them.
Image mended(Context& context, const Image& image, const FieldOptions& options) {
  const double diameter = options.diameter * options.factor;
  if (options.is_electron_micrograph && diameter >= 16) return without_defects(context, image);
  return diameter >= 5 ? without_spikes(context, image) : image;
}

}  // namespace

Field prepare_field(Context& context, const Image& image, const FieldOptions& options) {
  const Placement placement = live_placement(context, image, options.factor);
  const Image working = placed(context, mended(context, image, options), placement);
  const int cell = std::max(static_cast<int>(std::lround(options.diameter / 4)), 2);
  const Image cells = cell_statistics(context, working, cell);
  Survey survey = survey_of(context, cells, options.obstacles.masks);

  const ObstacleRule& rule = options.obstacles;
  const float rounding = 1e-6F * survey.level;
  const float sigma = std::max({1.48F * median_size(survey.heights, survey.blank), rounding,
                                rule.masks ? 0 : 1e-3F * largest_size(survey.heights, survey.blank)});
  const float usual_grain = median_size(survey.grains, survey.blank);
  const float unit = std::max({std::sqrt(usual_grain), 0.01F * sigma, std::numeric_limits<float>::min()});
  const float object = rule.object_height * unit;

  Marks masked = survey.blank;
  Marks beside_carbon(masked.shape());
  bool has_steps = !rule.masks;
  if (rule.masks) {
    const Carbon carbon =
        find_carbon(survey.levels, std::max(step_sigmas * sigma, step_objects * object), rule.sign);
    const Marks crystals =
        standing_out(survey, std::max(clear_sigmas * sigma, ObstacleRule::crystal_objects * object), cell);
    masked = either(masked, grown(either(crystals, carbon.marks), 1));
    has_steps = carbon.terraced;
    beside_carbon = grown(carbon.marks, 2);
  }
  // Objects that stand out are no part of the background or of the noise, unless little else is left.
  Marks outstanding = standing_out(survey, clear_sigmas * sigma, cell);
  Marks loud = either(grown(outstanding, 2), masked);
  const std::int64_t all = loud.shape().size();
  if (8 * (all - count_of(loud)) < all - count_of(masked)) loud = masked;

  const float least = std::max(0.01F * largest_size(survey.heights, masked), 10 * rounding);
  const float usual = usual_grain > least * least ? usual_grain : 0;
  const Image quiet = to_image(context, damped_weights(loud, survey.grains, usual));
  const Image clear = to_image(context, damped_weights(masked, survey.grains, usual));
  const Image background = has_steps ? stepped_background(context, cells, weights_without(context, loud))
                                     : smooth_background(context, cells, quiet);
  const Shape shape = placement.shape;
  const Shape padded{scan_length(shape.nx + options.padding), scan_length(shape.ny + options.padding)};
  const Image spectrum = fft(context, levelled(context, working, cell, background, clear, padded));
  const double quiet_pixels = static_cast<double>(shape.size()) *
                              (1 - static_cast<double>(count_of(loud)) / static_cast<double>(all));
  NoiseRings noise =
      noise_rings(context,
                  loud.values == masked.values
                      ? spectrum
                      : fft(context, levelled(context, working, cell, background, quiet, padded)),
                  quiet_pixels, options.ctf);

  const float likely = rule.masks && object > 0 ? std::max(1.25F * object, object + 1.5F * sigma) : 0;
  Marks blocked = grown(
      rule.masks ? masked : either(masked, bare_steps(survey.levels, survey.heights, step_sigmas * sigma)),
      1);
  masked.each([&](int x, int y) { survey.heights(x, y) *= beside_carbon(x, y) != 0 ? 0 : 1 / unit; });
  return {placement,
          spectrum,
          options.ctf,
          std::move(noise),
          least * least,
          cell,
          std::move(blocked),
          std::move(outstanding),
          std::move(survey.heights),
          clear_sigmas * sigma / unit,
          likely / unit};
}

}  // namespace imgcache::detail
