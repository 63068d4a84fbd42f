#include "samples.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>

namespace imgcache::test {
namespace {

using Point = std::complex<double>;

/// Unlike the standard's distributions, this gives the same numbers with every library.
double uniform(std::mt19937& random, double low, double high) {
  return low + (high - low) * std::ldexp(random(), -32);
}

/// R(alpha) as a factor.
Point rotation(double alpha) { return std::polar(1.0, -alpha * std::numbers::pi / 180); }

}  // namespace

Pixels noise(Shape shape, int seed) {
  std::mt19937 random(seed);
  return tabulate(shape, [&](Offset) { return std::round(256 * uniform(random, -1.7, 1.8)) / 256; });
}

Batch noises(Shape shape, std::int64_t count, int seed) {
  return generate(count, [&](int i) { return noise(shape, 10'000 * seed + i); });
}

Pixels with_noise(Pixels a, double sigma, int seed) {
  const Pixels added = noise(a.shape, -1 - seed);
  return tabulate(a.shape, [&](Offset p) { return a[p] + sigma * added.at(p); });
}

Pixels spoilt(Pixels a, double value) {
  a[{a.shape.nx / 2, a.shape.ny / 3, a.shape.nz / 2}] = value;
  return a;
}

std::vector<Blob> blob_parts(double box, int kind) {
  std::mt19937 random(kind);
  std::vector<Blob> parts;
  for (int i = 0; i < 6; ++i) {
    const double radius = box * uniform(random, 0.08, 0.24), angle = i + uniform(random, 0, 0.9);
    parts.push_back({std::polar(radius, angle), box * uniform(random, 0.03, 0.045), uniform(random, 2, 5)});
  }
  return parts;
}

Pixels draw_blobs(Shape shape, const std::vector<Blob>& parts, const Pose& pose) {
  const Point turn = rotation(pose.alpha);
  return tabulate(shape, [&](Offset pixel) {
    const Offset from_centre{pixel.x - shape.nx / 2, pixel.y - shape.ny / 2};
    Point p = turn * Point(from_centre.x, from_centre.y) + Point(pose.tx, pose.ty);
    if (pose.mirror) p.real(-p.real());
    double sum = 0;
    for (const Blob& blob : parts) {
      sum += blob.height * std::exp(-std::norm(p - blob.middle) / (2 * blob.sigma * blob.sigma));
    }
    return sum < 1e-12 ? 0 : sum;  // denormal floats would slow the tests down
  });
}

Pixels blobs(Shape shape, int kind, const Pose& pose) {
  return draw_blobs(shape, blob_parts(std::min(shape.nx, shape.ny), kind), pose);
}

Batch blob_references(Shape shape, std::int64_t count) {
  return generate(count, [&](int kind) { return blobs(shape, kind); });
}

Pose pose_at(double alpha, double x, double y, bool mirror) {
  const Point t = -rotation(alpha) * Point(x, y);
  return {alpha, t.real(), t.imag(), mirror};
}

Point offset_of(const Pose& pose) { return -Point(pose.tx, pose.ty) / rotation(pose.alpha); }

Pose some_pose(int i, double reach, bool mirror) {
  return pose_at(std::fmod(11 + 137.508 * i, 360), reach * std::cos(1.7 * i + 1), reach * std::sin(2.3 * i),
                 mirror);
}

Batch particles(Shape shape, std::int64_t count, int kinds) {
  std::mt19937 random(7);
  return generate(count, [&](int i) {
    const double alpha = uniform(random, 10, 350), x = uniform(random, -2, 2), y = uniform(random, -2, 2);
    return with_noise(blobs(shape, i % kinds, pose_at(alpha, x, y, i % 2 == 1)), 0.1, i);
  });
}

Ctf some_ctf(int i, CtfCorrection correction) {
  const double defocus = 22'000 + 9'000 * std::sin(2.1 * i);
  return {.defocus_u = defocus + 5'000,
          .defocus_v = defocus - 5'000,
          .defocus_angle = std::fmod(25 + 47.0 * i, 180),
          .voltage = i % 2 == 0 ? 300.0 : 200.0,
          .phase_shift = 20.0 + 15 * (i % 4),
          .correction = correction};
}

Pixels imaged(const Pixels& a, const Ctf& ctf, double sigma, int seed) {
  auto transfer = [&](double x, double y) {
    return oracle::ctf(ctf, x / micrograph_pixel, y / micrograph_pixel);
  };
  Pixels raw = with_noise(oracle::filtered(a, transfer), sigma, seed);
  if (ctf.correction == CtfCorrection::none) return raw;
  return oracle::filtered(raw, [&](double x, double y) {
    return ctf.correction == CtfCorrection::premultiplied ? transfer(x, y)
                                                          : std::copysign(1.0, transfer(x, y));
  });
}

}  // namespace imgcache::test
