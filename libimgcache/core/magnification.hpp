#pragma once

#include <algorithm>
#include <cmath>
#include <imgcache/core/shape.hpp>
#include <optional>

#include "core/header_keys.hpp"

namespace imgcache::detail {

struct Sampling {
  Shape shape;
  std::optional<double> pixel_size;
};

/// How much references are enlarged to fit particles, and what that goes by.
struct ReferenceFit {
  enum class By { boxes, equal_pixels, placeholder, pixels };

  double magnification = 1;
  By by = By::equal_pixels;
};

inline bool about_equal(double a, double b) { return std::abs(a / b - 1) < 1e-3; }

/// `stored` is the pixel size in the particles' header. One that is `given` in its place overrides the same
/// value in the references'.
inline ReferenceFit fit_references(const Sampling& references, const Sampling& particles,
                                   std::optional<double> stored, bool given) {
  using enum ReferenceFit::By;
  const auto side = [](Shape shape) { return static_cast<double>(std::min(shape.nx, shape.ny)); };
  if (!references.pixel_size || !particles.pixel_size)
    return {side(particles.shape) / side(references.shape), boxes};
  const double theirs = *references.pixel_size;
  const double ours = *particles.pixel_size;
  if (about_equal(theirs, ours) || about_equal(theirs, stored.value_or(ours))) return {1, equal_pixels};
  if (references.shape == particles.shape &&
      (theirs == placeholder_pixel_size || (ours == placeholder_pixel_size && !given)))
    return {1, placeholder};
  return {theirs / ours, pixels};
}

}  // namespace imgcache::detail
