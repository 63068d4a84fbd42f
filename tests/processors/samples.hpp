#pragma once

#include <limits>

#include "oracles.hpp"

// Seeded inputs.

namespace imgcache::test {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <class F>
Batch generate(std::int64_t count, F make) {
  Batch batch;
  for (int i = 0; i < count; ++i) batch.push_back(make(i));
  return batch;
}

template <class F>
Batch each(const Batch& batch, F change) {
  return generate(std::ssize(batch), [&](int i) { return change(batch[i]); });
}

/// Uniform, with a mean near 0 and a sigma of about 1. The values are multiples of 1/256, so that floats
/// hold them exactly, also after 10^4 is added.
Pixels noise(Shape shape, int seed);
Batch noises(Shape shape, std::int64_t count, int seed);
Pixels with_noise(Pixels a, double sigma, int seed);
/// With one pixel set to `value`.
Pixels spoilt(Pixels a, double value);

/// A 2D particle of Gaussian blobs, with no symmetry, computed where it lies rather than resampled.
/// `pose` maps it onto blobs(shape, kind).
Pixels blobs(Shape shape, int kind, const Pose& pose = {});
/// Kinds 0 up to `count`.
Batch blob_references(Shape shape, std::int64_t count);
/// The pose of a particle whose middle is (x, y) from the centre of its box.
Pose pose_at(double alpha, double x, double y, bool mirror = false);
/// Noisy particles of the first `kinds` kinds in turn, up to 2 pixels off centre.
Batch particles(Shape shape, std::int64_t count, int kinds);

}  // namespace imgcache::test
