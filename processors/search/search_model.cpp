#include "search/search_model.hpp"

#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/mask.hpp>
#include <imgcache/processors/mean.hpp>
#include <imgcache/processors/rings.hpp>
#include <numeric>

#include "fft/split.hpp"
#include "pick/template_size.hpp"

namespace imgcache::detail {
namespace {

constexpr double step_between_views = 60;

/// The squared gradient of the views, summed in rings about their centre.
std::vector<double> detail_by_radius(const Stack& views) {
  const Shape shape = views.shape();
  const std::vector<float> pixels = views.to_vector();
  std::vector<double> sums(longest_side(shape) / 2 + 1);
  for (std::int64_t i = shape.nx; i + shape.nx < std::ssize(pixels); ++i) {
    const auto ring =
        std::lround(std::hypot(i % shape.nx - shape.nx / 2, i / shape.nx % shape.ny - shape.ny / 2));
    if (ring + 1 < std::ssize(sums))
      sums[ring] += std::pow(pixels[i + 1] - pixels[i - 1], 2) +
                    std::pow(pixels[i + shape.nx] - pixels[i - shape.nx], 2);
  }
  return sums;
}

double gyration_of(const Stack& views) {
  const std::vector<double> sums = detail_by_radius(views);
  double moment = 0;
  for (std::size_t ring = 0; ring < sums.size(); ++ring)
    moment += sums[ring] * static_cast<double>(ring * ring);
  if (!(moment > 0)) throw InvalidArgument("the map is blank");
  return std::sqrt(moment / std::reduce(sums.begin(), sums.end()) / 2);
}

/// Less the level of its solvent, in a cube.
Image without_solvent(Context& context, const Image& map) {
  const std::int64_t side = longest_side(map.shape());
  const std::vector<float> shells = radial_profile(context, map).to_vector();
  return clip(context, minus(context, map, shells.back()), {side, side, side});
}

Image masked(Context& context, const Image& map, double support) {
  // With room about it, as interpolation is poor at the box's edge.
  const std::int64_t side = fast_length(std::lround(1.25 * support));
  return mask(context, clip(context, map, {side, side, side}), {.diameter = support});
}

}  // namespace

SearchModel SearchModel::of(Context& context, const Image& map, double given_diameter) {
  const Image cube = without_solvent(context, map);
  const Stack views = project(context, cube, even_directions(step_between_views));
  const std::vector<Grid<float>> grounded = grounded_templates(views);
  const bool is_inverted = show_dark_objects(grounded);
  const double diameter = given_diameter > 0 ? given_diameter : measure_diameter(grounded);
  const double support = std::min(1.1 * diameter + 6, static_cast<double>(cube.shape().nx));
  const Stack masked_views = mask(context, views, {.diameter = support});
  const Image molecule = masked(context, cube, support);
  return {.views = is_inverted ? times(context, views, -1) : views,
          .is_inverted = is_inverted,
          .diameter = diameter,
          .support = support,
          .gyration = gyration_of(masked_views),
          .spectrum = MapSpectrum(context, is_inverted ? times(context, molecule, -1) : molecule),
          .rings = mean(context, radial_profile(context, fft(context, masked_views))).to_vector()};
}

double SearchModel::power(double frequency) const {
  const double place = frequency * static_cast<double>(views.shape().nx);
  const auto below = static_cast<std::size_t>(place);
  return below + 1 < rings.size()
             ? std::lerp(rings[below], rings[below + 1], place - static_cast<double>(below))
             : 0;
}

}  // namespace imgcache::detail
