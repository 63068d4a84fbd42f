// Plain normalised correlation, as if zeros lay around the image.

#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>

#include "match/scan.hpp"
#include "pick/planes.cuh"
#include "pick/scorer.hpp"
#include "pick/spacing.hpp"

namespace imgcache::detail {
namespace {

/// The image and the zeros around it, less its mean, which would cost the transforms their precision.
struct Standardise {
  float mean;
  float scale;

  IMGCACHE_PORTABLE float operator()(Site site, Plane image) const {
    return ((site.x < image.nx && site.y < image.ny ? image(site.x, site.y) : 0) - mean) * scale;
  }
};

/// In doubles, as a flat window's variance is the small difference of two such sums.
struct WindowSums {
  double values;
  double squares;
};

/// A window slides along a run of this many pixels.
constexpr int window_run = 32;

struct SumColumns {
  Plane image;  ///< periodic
  int rows;
  int height;
  WindowSums* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    WindowSums sums{0, 0};
    const auto add = [&](int y, double sign) {
      const double value = image(site.x, wrap(y - height / 2, image.ny));
      sums = {sums.values + sign * value, sums.squares + sign * value * value};
    };
    const int first = site.y * window_run;
    for (int y = first; y < first + height - 1; ++y) add(y, 1);
    for (int y = first; y < std::min(first + window_run, rows); ++y) {
      add(y + height - 1, 1);
      to[std::int64_t{y} * image.nx + site.x] = sums;
      add(y, -1);
    }
  }
};

struct DivideByWindows {
  const WindowSums* columns;
  Plane best;
  Int3 shape;
  Int3 window;
  double least_variance;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    WindowSums sums{0, 0};
    const auto add = [&](int x, double sign) {
      const WindowSums column = columns[std::int64_t{site.y} * best.nx + wrap(x - window.x / 2, best.nx)];
      sums = {sums.values + sign * column.values, sums.squares + sign * column.squares};
    };
    const int first = site.x * window_run;
    const double share = 1 / static_cast<double>(window.size());
    for (int x = first; x < first + window.x - 1; ++x) add(x, 1);
    for (int x = first; x < std::min(first + window_run, shape.x); ++x) {
      add(x + window.x - 1, 1);
      const double variance = (sums.squares - sums.values * sums.values * share) * share;
      const float score = variance > least_variance ? best(x, site.y) * static_cast<float>(share) /
                                                          std::sqrt(static_cast<float>(variance))
                                                    : 0.0F;
      to[std::int64_t{site.y} * shape.x + x] = std::min(std::max(score, -1.0F), 1.0F);
      add(x, -1);
    }
  }
};

Image normalised_by_windows(Context& context, const Image& best, const Image& padded, Shape shape,
                            Shape window, double least_variance) {
  const Int3 size = to_int3(padded.shape());
  const Piece result = new_piece(state_of(context).store, shape, Domain::real, 1);
  Step step(context);
  const auto pixels = step.read(piece_of(padded, 0));
  const auto correlations = step.read(piece_of(best, 0));
  const auto to = step.overwrite(result);
  const auto columns = step.scratch<WindowSums>(size.x * shape.ny);
  step.begin();
  for_each(step.executor(), {size.x, divide_up(shape.ny, window_run)}, 1,
           SumColumns{{pixels.get(), size.x, size.y}, to_int3(shape).y, to_int3(window).y, columns.get()});
  for_each(step.executor(), {divide_up(shape.nx, window_run), shape.ny}, 1,
           DivideByWindows{columns.get(),
                           {correlations.get(), size.x, size.y},
                           to_int3(shape),
                           to_int3(window),
                           least_variance,
                           to.get()});
  return make_image(result);
}

}  // namespace

Scored correlation_scores(Context& context, const Image& image, const TemplateSet& templates,
                          const ScoreRequest& request) {
  const Shape shape = image.shape();
  const Shape window = templates.turned.shape();
  if (window.nx > shape.nx || window.ny > shape.ny)
    throw InvalidArgument("match: templates of " + to_string(window) + " do not fit in an image of " +
                          to_string(shape));
  const Statistics whole = statistics(context, Stack(image)).front();
  if (!std::isfinite(whole.sigma)) throw InvalidArgument("match: the image has pixels that are not finite");
  const double size = std::hypot(whole.sigma, 0.1 * whole.mean);  // with what the zeros around it add
  const Standardise standardise{static_cast<float>(whole.mean),
                                static_cast<float>(size > 0 ? request.sign / size : 0)};
  const Image padded =
      plane_of(context, {scan_length(shape.nx + window.nx / 2), scan_length(shape.ny + window.ny / 2)},
               standardise, image);
  Scan scan(context, padded, window, Keeps::best);
  scan.add(templates.turned);
  const ScanMaps maps = scan.maps();
  constexpr double flat = 1e-9;  // where the transforms' rounding would pass for a pattern
  const Image scores = normalised_by_windows(context, maps.best, padded, shape, window, flat);

  // Only where all of the template is in the image.
  const Int3 centre = centre_of(window);
  const Int3 places = to_int3({shape.nx - window.nx + 1, shape.ny - window.ny + 1});
  const SummitRegion inside{centre.x, centre.y, centre.x + places.x, centre.y + places.y};
  std::vector<Summit> summits =
      find_summits(context, scores, scores, maps.which, inside, request.min_distance / 2);
  std::erase_if(summits, [](const Summit& summit) { return summit.score == 0; });
  Scored scored{spaced(summits, request.min_distance)};
  if (request.map) scored.map = scores;
  return scored;
}

}  // namespace imgcache::detail
