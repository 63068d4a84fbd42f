#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "fixture.hpp"

namespace imgcache::test {

/// A specimen of Gaussian spots, which reaches beyond the frames and can be moved exactly.
class Spots {
 public:
  using Field = std::function<Shift(double x, double y)>;

  /// Its deviation is about 1. `beyond` is how far it reaches on each side.
  Spots(Shape frame, double sigma, int beyond = 24, unsigned seed = 1) : frame_(frame), sigma_(sigma) {
    std::mt19937 random(seed);
    const auto place = [&](std::int64_t side) {
      return side == 1 ? 0 : std::uniform_real_distribution<double>(-beyond, double(side + beyond))(random);
    };
    const auto reach = [&](std::int64_t side) {
      return side == 1 ? 1 : double(side + 2 * beyond) / (1.77 * sigma);
    };
    spots_.resize(std::size_t(reach(frame.nx) * reach(frame.ny) * reach(frame.nz)));
    for (Spot& spot : spots_)
      spot = {{place(frame.nx), place(frame.ny), place(frame.nz)}, random() % 2 == 0 ? 1.0 : -1.0};
  }

  Pixels moved(const Shift& by) const {
    return bent([&](double /*x*/, double /*y*/) { return by; });
  }

  /// The field takes shares of the frame's width and height.
  Pixels bent(const Field& field) const {
    Pixels pixels(frame_);
    for (const auto& [at, height] : spots_) {
      const Shift by = field((at.dx + 0.5) / double(frame_.nx), (at.dy + 0.5) / double(frame_.ny));
      const auto along_x = profile(at.dx + by.dx, frame_.nx);
      const auto along_y = profile(at.dy + by.dy, along_x.empty() ? 0 : frame_.ny);
      for (const auto& [z, of_z] : profile(at.dz + by.dz, along_y.empty() ? 0 : frame_.nz)) {
        for (const auto& [y, of_y] : along_y) {
          for (const auto& [x, of_x] : along_x) pixels[{x, y, z}] += height * of_z * of_y * of_x;
        }
      }
    }
    return pixels;
  }

 private:
  struct Spot {
    Shift at;
    double height;
  };

  std::vector<std::pair<std::int64_t, double>> profile(double centre, std::int64_t side) const {
    std::vector<std::pair<std::int64_t, double>> values;
    for (auto i = std::max<std::int64_t>(std::llround(centre - 5 * sigma_), 0);
         i < side && double(i) < centre + 5 * sigma_; ++i)
      values.emplace_back(i, std::exp(-0.5 * std::pow((double(i) - centre) / sigma_, 2)));
    return values;
  }

  Shape frame_;
  double sigma_;
  std::vector<Spot> spots_;
};

/// A random walk in a plane, from no shift.
inline std::vector<Shift> random_walk(int count, double step) {
  std::mt19937 random(7);
  std::uniform_real_distribution<double> move(-step, step);
  std::vector<Shift> path(1);
  while (std::ssize(path) < count)
    path.push_back({path.back().dx + move(random), path.back().dy + move(random)});
  return path;
}

inline Batch series_of(const Spots& spots, const std::vector<Shift>& path, double noise_sigma) {
  return generate(std::ssize(path),
                  [&](int i) { return with_noise(spots.moved(path[i]), noise_sigma, i + 1); });
}

inline double apart(const Shift& a, const Shift& b) {
  return std::hypot(a.dx - b.dx, a.dy - b.dy, a.dz - b.dz);
}

/// Of the frames that were found.
inline double worst_error(const std::vector<Drift>& drift, const std::vector<Shift>& path,
                          const Shift& origin = {}) {
  double worst = drift.size() == path.size() ? 0 : infinity;
  for (std::size_t i = 0; i < drift.size(); ++i) {
    const Drift& own = drift[i];
    if (own.status == Status::ok)
      worst = std::max(worst, apart({own.dx + origin.dx, own.dy + origin.dy, own.dz + origin.dz}, path[i]));
  }
  return worst;
}

/// Without a margin along x and y.
inline Pixels inner(const Pixels& a, std::int64_t margin) {
  return tabulate({a.shape.nx - 2 * margin, a.shape.ny - 2 * margin, a.shape.nz}, [&](Offset p) {
    return a.at({p.x + margin, p.y + margin, p.z});
  });
}

}  // namespace imgcache::test
