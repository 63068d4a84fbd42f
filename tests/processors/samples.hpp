#pragma once

#include <complex>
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

/// A Gaussian, in pixels from the centre.
struct Blob {
  std::complex<double> middle;
  double sigma;
  double height;
};

/// `pose` maps the result onto the blobs as they are given.
Pixels draw_blobs(Shape shape, const std::vector<Blob>& parts, const Pose& pose = {});
/// Those of a kind, in a box of this width.
std::vector<Blob> blob_parts(double box, int kind);
/// A 2D particle of Gaussian blobs, with no symmetry, computed where it lies rather than resampled.
/// `pose` maps it onto blobs(shape, kind).
Pixels blobs(Shape shape, int kind, const Pose& pose = {});
/// Kinds 0 up to `count`.
Batch blob_references(Shape shape, std::int64_t count);
/// The pose of a particle whose middle is (x, y) from the centre of its box.
Pose pose_at(double alpha, double x, double y, bool mirror = false);
/// The reverse.
std::complex<double> offset_of(const Pose& pose);
/// The `i`th of poses with all angles and offsets up to `reach`.
Pose some_pose(int i, double reach, bool mirror = false);
/// Noisy particles of the first `kinds` kinds in turn, up to 2 pixels off centre.
Batch particles(Shape shape, std::int64_t count, int kinds);

/// Of the particles that have a CTF, in angstroms.
inline constexpr double micrograph_pixel = 2.5;
/// The `i`th of CTFs with strong astigmatism, a phase shift, and several zeros within the blobs' band.
Ctf some_ctf(int i, CtfCorrection correction = CtfCorrection::none);
/// As the microscope shows an image, with noise of `sigma`, and then corrected as the CTF says.
Pixels imaged(const Pixels& a, const Ctf& ctf, double sigma = 0, int seed = 0);

}  // namespace imgcache::test
