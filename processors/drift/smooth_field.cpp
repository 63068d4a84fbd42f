#include "drift/smooth_field.hpp"

#include <numeric>

namespace imgcache::detail {
namespace {

constexpr int polynomial_terms = 6;

}  // namespace

Windows patch_grid(Offset corner, Shape region, Shape patch, Shape counts, double taper_share) {
  const auto start = [](std::int64_t index, std::int64_t count, std::int64_t spare) {
    return count == 1 ? spare / 2 : spare * index / (count - 1);
  };
  std::vector<Offset> corners;
  for (std::int64_t row = 0; row < counts.ny; ++row) {
    for (std::int64_t column = 0; column < counts.nx; ++column) {
      corners.push_back({corner.x + start(column, counts.nx, region.nx - patch.nx),
                         corner.y + start(row, counts.ny, region.ny - patch.ny)});
    }
  }
  return tapered(patch, taper_share, std::move(corners));
}

void FieldModes::add_terms(double x, double y, double weight, double* terms) const {
  x = 2 * x / static_cast<double>(frame_.nx) - 1;
  y = 2 * y / static_cast<double>(frame_.ny) - 1;
  for (const double term : {1.0, x, y, x * y / 2, (x * x - 1.0 / 3) * 0.75, (y * y - 1.0 / 3) * 0.75})
    *terms++ += weight * term;
  std::array<std::array<double, 32>, 2> bumps{};
  for (int i = 0; i < kind_.bumps; ++i) {
    const auto bump = [&](double at) {
      return std::exp(-0.5 * std::pow((at + 1) / 2 * (kind_.bumps - 1) - i, 2));
    };
    bumps[0][i] = bump(x);
    bumps[1][i] = bump(y) * weight * kind_.bump_size;
  }
  for (int row = 0; row < kind_.bumps; ++row) {
    for (int column = 0; column < kind_.bumps; ++column) *terms++ += bumps[0][column] * bumps[1][row];
  }
}

FieldModes::FieldModes(const FieldKind& kind, Shape frame, const Windows& patches,
                       const std::vector<PeakSlope>& slopes)
    : kind_(kind),
      frame_(frame),
      shares_(patches.count()),
      means_(polynomial_terms + kind.bumps * kind.bumps) {
  const std::int64_t count = patches.count();
  const auto total = [&] { return std::accumulate(shares_.begin(), shares_.end(), 0.0); };
  for (std::size_t i = 0; i < slopes.size(); ++i)
    shares_[i % count] += slopes[i].curvature[0] + slopes[i].curvature[1];
  // Too low a curvature would make the steps too long, and noise can give one.
  const double least = std::max(0.2 * total() / static_cast<double>(count), 1e-30);
  for (double& share : shares_) share = std::max(share, least);
  const double sum = total();
  for (double& share : shares_) share /= sum;

  // A patch measures the field's mean over it, which is that at four points.
  Matrix terms(count, std::ssize(means_));
  for (std::int64_t patch = 0; patch < count; ++patch) {
    const auto at = [&](int axis, std::int64_t corner, double side) {
      const auto length = static_cast<double>(side_of(patches.size, axis));
      return static_cast<double>(corner) + length / 2 +
             side * (length - 1.25 * patches.taper[axis]) / std::sqrt(12);
    };
    for (const double x : {-1, 1}) {
      for (const double y : {-1, 1})
        add_terms(at(0, patches.corners[patch].x, x), at(1, patches.corners[patch].y, y), 0.25,
                  &terms(patch, 0));
    }
    for (std::int64_t term = 0; term < terms.columns && !kind.has_mean; ++term)
      means_[term] += shares_[patch] * terms(patch, term);
  }
  Matrix weighted(terms.columns, count);
  for (std::int64_t patch = 0; patch < count; ++patch) {
    for (std::int64_t term = 0; term < terms.columns; ++term)
      weighted(term, patch) = shares_[patch] * (terms(patch, term) -= means_[term]);
  }
  Eigensystem system = eigensystem(weighted * terms);
  curvatures_ = std::move(system.values);
  terms_to_modes_ = std::move(system.vectors);
  at_patches_ = terms * terms_to_modes_;
}

Matrix FieldModes::at_nodes(int side, const Point& origin) const {
  Matrix terms(std::int64_t{side} * side, std::ssize(means_));
  for (int node = 0; node < side * side; ++node) {
    const int row = node / side;
    add_terms(origin[0] + static_cast<double>(frame_.nx) * (node % side) / (side - 1),
              origin[1] + static_cast<double>(frame_.ny) * row / (side - 1), 1, &terms(node, 0));
    for (std::int64_t term = 0; term < terms.columns; ++term) terms(node, term) -= means_[term];
  }
  return transposed(terms * terms_to_modes_);
}

ModeEvidence::Prior ModeEvidence::best_prior() const {
  Prior best;
  for (int step = 0; step < 24; ++step) {
    const double deviation = 0.01 * std::pow(1.5, step);
    const double precision = 1 / (deviation * deviation);
    double gain = 0;
    for (std::size_t i = 0; i < curvatures.values.size(); ++i) {
      const double squares = std::pow(pulls[0].values[i], 2) + std::pow(pulls[1].values[i], 2);
      gain +=
          squares / (2 * (curvatures.values[i] + precision)) - std::log1p(curvatures.values[i] / precision);
    }
    if (gain > best.gain) best = {deviation, gain};
  }
  return best;
}

Matrix ModeEvidence::sizes(int axis, double deviation) const {
  Matrix result = pulls[axis];
  const double variance = deviation * deviation;
  for (std::size_t i = 0; i < result.values.size(); ++i)
    result.values[i] *= variance / (1 + variance * curvatures.values[i]);
  return result;
}

}  // namespace imgcache::detail
