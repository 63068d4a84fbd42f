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

/// Of a template with a mean of 0 and a variance of 1, in a window of 1 / `share` pixels.
IMGCACHE_INLINE float coefficient_of(float correlation, WindowSums sums, double share) {
  constexpr double flat = 1e-9;  // where the transforms' rounding would pass for a pattern
  const double variance = (sums.squares - sums.values * sums.values * share) * share;
  if (!(variance > flat)) return 0;
  const float score = correlation * static_cast<float>(share) / std::sqrt(static_cast<float>(variance));
  return std::min(std::max(score, -1.0F), 1.0F);
}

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
      to[std::int64_t{site.y} * shape.x + x] = coefficient_of(best(x, site.y), sums, share);
      add(x, -1);
    }
  }
};

Image normalised_by_windows(Context& context, const Image& best, const Image& padded, Shape shape,
                            Shape window) {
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
  for_each(
      step.executor(), {divide_up(shape.nx, window_run), shape.ny}, 1,
      DivideByWindows{
          columns.get(), {correlations.get(), size.x, size.y}, to_int3(shape), to_int3(window), to.get()});
  return make_image(result);
}

struct CoefficientMaps {
  Image scores;
  Image which;
};

CoefficientMaps in_one_window(Context& context, const Image& padded, Shape shape, const Stack& templates) {
  Scan scan(context, padded, templates.shape(), Keeps::best);
  scan.add(templates);
  const ScanMaps maps = scan.maps();
  return {normalised_by_windows(context, maps.best, padded, shape, templates.shape()), maps.which};
}

constexpr int floats_of_sums = sizeof(WindowSums) / sizeof(float);

/// Running WindowSums along each row of a periodic image, from `before` pixels ahead of it.
struct RunningRowSums {
  int before;
  int length;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, int row, float* to, Plane image) const {
    WindowSums sums{0, 0};
    for (int x = 0; x < length && team.rank() == 0; ++x) {
      reinterpret_cast<WindowSums*>(to)[std::int64_t{row} * length + x] = sums;
      const double value = image(wrap(x - before, image.nx), row);
      sums = {sums.values + value, sums.squares + value * value};
    }
  }
};

struct DivideBySpans {
  double share;

  IMGCACHE_PORTABLE float operator()(Site site, Plane best, Plane running, Plane spans) const {
    WindowSums sums{0, 0};
    for (int v = 0; v < spans.ny; ++v) {
      const std::int64_t row = wrap(site.y + v - spans.ny / 2, running.ny);
      const WindowSums* const line =
          reinterpret_cast<const WindowSums*>(running.data + row * running.nx) + site.x;
      const WindowSums begin = line[static_cast<int>(spans(0, v))];
      const WindowSums end = line[static_cast<int>(spans(1, v))];
      sums = {sums.values + (end.values - begin.values), sums.squares + (end.squares - begin.squares)};
    }
    return coefficient_of(best(site.x, site.y), sums, share);
  }
};

struct HigherScore {
  IMGCACHE_PORTABLE float operator()(Site site, Plane earlier, Plane later) const {
    return std::max(earlier(site.x, site.y), later(site.x, site.y));
  }
};

/// Numbers the templates as if each came at all of its angles in turn.
struct HigherTemplate {
  float angle;
  float angles;

  IMGCACHE_PORTABLE float operator()(Site site, Plane earlier, Plane its_which, Plane later,
                                     Plane which) const {
    const bool wins = angle == 0 || later(site.x, site.y) > earlier(site.x, site.y);
    return wins ? which(site.x, site.y) * angles + angle : its_which(site.x, site.y);
  }
};

CoefficientMaps in_turned_windows(Context& context, const Image& padded, Shape shape,
                                  std::span<const TurnedWindow> windows) {
  const Shape box = windows.front().templates.shape();
  const auto length = static_cast<int>(shape.nx + box.nx);
  const std::int64_t rows = padded.shape().ny;
  const Image running = make_plane(
      context, {std::int64_t{floats_of_sums} * length, rows}, RunningRowSums{centre_of(box).x, length},
      [&](const Executor& executor, const auto& kernel) {
        for_each_team<32>(executor, rows, length, kernel);
      },
      std::index_sequence<0>(), padded);
  std::optional<CoefficientMaps> best;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    Scan scan(context, padded, box, Keeps::best);
    scan.add(windows[i].templates);
    const ScanMaps maps = scan.maps();
    const Image scores =
        plane_of(context, shape, DivideBySpans{1 / windows[i].pixels}, maps.best, running, windows[i].spans);
    const CoefficientMaps earlier = best.value_or(CoefficientMaps{scores, maps.which});
    const HigherTemplate choice{static_cast<float>(i), static_cast<float>(windows.size())};
    best =
        CoefficientMaps{plane_of(context, shape, HigherScore(), earlier.scores, scores),
                        plane_of(context, shape, choice, earlier.scores, earlier.which, scores, maps.which)};
  }
  return *best;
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
  const bool turns_window = !templates.windows.empty();
  const Shape box = turns_window ? templates.windows.front().templates.shape() : window;
  const Shape lengths{scan_length(std::max(shape.nx + box.nx / 2, box.nx)),
                      scan_length(std::max(shape.ny + box.ny / 2, box.ny))};
  const Image padded = plane_of(context, lengths, standardise, image);
  const auto [scores, which] = turns_window ? in_turned_windows(context, padded, shape, templates.windows)
                                            : in_one_window(context, padded, shape, templates.turned);

  // Only where all of the template can be in the image.
  const Shape least = turns_window ? Shape{shortest_side(window), shortest_side(window)} : window;
  const Int3 centre = centre_of(least);
  const Int3 places = to_int3({shape.nx - least.nx + 1, shape.ny - least.ny + 1});
  const SummitRegion inside{centre.x, centre.y, centre.x + places.x, centre.y + places.y};
  std::vector<Summit> summits =
      find_summits(context, scores, scores, which, inside, request.min_distance / 2);
  std::erase_if(summits, [](const Summit& summit) { return summit.score == 0; });
  Scored scored{spaced(summits, request.min_distance)};
  if (request.map) scored.map = scores;
  return scored;
}

}  // namespace imgcache::detail
