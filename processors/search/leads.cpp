#include "search/leads.hpp"

namespace imgcache::detail {
namespace {

/// The best score in each square cell of a rectangle of the screen's pixels.
class CellMaxima {
 public:
  CellMaxima(const SearchTally& tally, int pitch, Int3 first, Int3 last, int side)
      : first_(first),
        side_(side),
        cells_{(last.x - first.x) / side + 1, (last.y - first.y) / side + 1, 1},
        maxima_(cells_.size(), -INFINITY) {
    for (int y = first.y; y <= last.y; ++y) {
      for (int x = first.x; x <= last.x; ++x) {
        float& maximum = maxima_[(y - first.y) / side * cells_.x + (x - first.x) / side];
        maximum = std::max(maximum, tally.best[std::int64_t{y} * pitch + x]);
      }
    }
  }

  float own(int x, int y) const { return at((x - first_.x) / side_, (y - first_.y) / side_); }

  /// Of a pixel's cell and those that touch it.
  float about(int x, int y) const {
    float maximum = -INFINITY;
    for (int i = 0; i < 9; ++i)
      maximum = std::max(maximum, at((x - first_.x) / side_ + i % 3 - 1, (y - first_.y) / side_ + i / 3 - 1));
    return maximum;
  }

 private:
  float at(int x, int y) const { return cells_.contains(x, y, 0) ? maxima_[y * cells_.x + x] : -INFINITY; }

  Int3 first_;
  int side_;
  Int3 cells_;
  std::vector<float> maxima_;
};

}  // namespace

std::vector<Lead> find_leads(const SearchTally& tally, const WhitenedImage& image, const MapSearchPlan& plan,
                             double diameter, double min_distance, std::vector<float>& passed_over) {
  const PixelGrid& sampling = plan.screen.sampling;
  const Int3 shape = to_int3(sampling.shape);
  const double margin = nearest_to_edge(diameter);
  const Int3 first{static_cast<int>(margin / sampling.x), static_cast<int>(margin / sampling.y)};
  const auto last_of = [&](std::int64_t side, double pixel, int count) {
    return std::min(static_cast<int>(std::ceil((static_cast<double>(side - 1) - margin) / pixel)), count - 1);
  };
  const Int3 last{last_of(image.live.shape.nx, sampling.x, shape.x),
                  last_of(image.live.shape.ny, sampling.y, shape.y)};
  if (last.x < first.x || last.y < first.y) return {};
  // Any two pixels in cells that touch are too near to be both picked.
  const CellMaxima cells(tally, shape.x, first, last,
                         std::max(static_cast<int>(min_distance / 3 / sampling.x), 1));

  const OrientationGrid& orientations = plan.screen.orientations;
  const auto view_at = [&](std::int64_t pixel) {
    return view_axes(orientations[tally.which[pixel] % orientations.size()]);
  };
  const double near = cos_sin_degrees(std::min(2 * orientations.step, 90.0)).cos;
  const auto are_near = [&](const ViewAxes& a, const ViewAxes& b) {
    return std::min(dot(to_vector3(a.x), to_vector3(b.x)), dot(to_vector3(a.y), to_vector3(b.y))) > near;
  };

  // A higher neighbour leads to the same top if it has the same trial. One that is sure to be a pick hides
  // only quite another view of nearly its score, which may be the better of the two once both are refined.
  const auto is_on_flank = [&](int x, int y) {
    const std::int64_t own = std::int64_t{y} * shape.x + x;
    for (int i = 0; i < 9; ++i) {
      const std::int64_t other =
          std::int64_t{wrap(y + i / 3 - 1, shape.y)} * shape.x + wrap(x + i % 3 - 1, shape.x);
      if (tally.best[other] <= tally.best[own]) continue;
      if (tally.which[other] == tally.which[own]) return true;
      if (tally.best[other] > plan.one_false &&
          (tally.best[own] < 0.85 * tally.best[other] || are_near(view_at(own), view_at(other))))
        return true;
    }
    return false;
  };

  const bool wants_noise = plan.threshold < plan.one_false - 0.5;
  std::vector<Lead> leads;
  for (int y = first.y; y <= last.y; ++y) {
    for (int x = first.x; x <= last.x; ++x) {
      const float score = tally.best[std::int64_t{y} * shape.x + x];
      if (score < plan.screen_threshold) {
        if (score < cells.own(x, y) || score < cells.about(x, y)) continue;
        if (!wants_noise) {
          passed_over.push_back(score);
          continue;
        }
      } else if (score < 0.75 * cells.about(x, y) || is_on_flank(x, y)) {
        continue;
      }
      const std::uint32_t which = tally.which[std::int64_t{y} * shape.x + x];
      leads.push_back({{view_axes(orientations[which % orientations.size()]),
                        static_cast<float>(x * sampling.x / image.fine.x),
                        static_cast<float>(y * sampling.y / image.fine.y),
                        static_cast<float>(plan.screen.defoci[which / orientations.size()])},
                       score});
    }
  }
  return leads;
}

}  // namespace imgcache::detail
