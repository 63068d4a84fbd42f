#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/ctf.hpp>
#include <imgcache/core/pose.hpp>
#include <imgcache/core/shape.hpp>
#include <optional>
#include <vector>

// The definitions of docs/conventions.md and docs/alignment.md as direct sums in double precision. No FFT,
// and no library code.

namespace imgcache::test {

struct Pixels {
  explicit Pixels(Shape size, double value = 0) : shape(size), values(size.size(), value) {}

  double& operator[](Offset p) { return values[(p.z * shape.ny + p.y) * shape.nx + p.x]; }
  /// Zero outside.
  double at(Offset p) const;
  /// Of the image repeated along each axis.
  double periodic(Offset p) const;

  Shape shape;
  std::vector<double> values;
};

using Batch = std::vector<Pixels>;

/// The image whose pixel p is `value(p)`.
template <class F>
Pixels tabulate(Shape shape, F value) {
  Pixels result(shape);
  for (Offset p; p.z < shape.nz; ++p.z) {
    for (p.y = 0; p.y < shape.ny; ++p.y) {
      for (p.x = 0; p.x < shape.nx; ++p.x) result[p] = value(p);
    }
  }
  return result;
}

namespace oracle {

using Limit = std::optional<std::int64_t>;

struct Polar {
  std::int64_t r0 = 4;
  Limit r1{};
  Limit angles{};
  bool full_turn = false;
  bool weighted = true;
};

struct Kind {
  bool normalise = false;
  bool phase = false;
  bool linear = false;
};

struct Best {
  std::int64_t reference = -1;
  double dx = 0;
  double dy = 0;
  double dz = 0;
  double value = 0;
};

/// factor * a + offset.
Pixels rescaled(Pixels a, double factor, double offset);
/// Moved by `shift`, circularly.
Pixels rolled(const Pixels& a, Offset shift);
/// With the first pixel moved to the centre.
Pixels centred(const Pixels& map);

/// The half spectrum, as real and imaginary parts in turn.
Pixels dft(const Pixels& a);
Pixels clip(const Pixels& a, Shape shape);
Pixels clip(const Pixels& a, Shape shape, Offset corner);
Pixels insert_clip(const Pixels& a, const Pixels& patch, Offset corner);
Pixels ccf(const Pixels& a, const Pixels& b);
/// For phase correlation, every frequency must have power.
Pixels ccf(const Pixels& a, const Pixels& b, Kind kind);
/// The rows from y0 up to y1, not summed.
Pixels ccfx(const Pixels& a, const Pixels& b, std::int64_t y0, std::int64_t y1);
Pixels column_sum(const Pixels& a);
double edge_mean(const Pixels& a);
Pixels unwrap(const Pixels& a, const Polar& polar = {});
/// The footprint before it is unwrapped.
Pixels footprint_map(const Pixels& a, bool circular);
Pixels transform(const Pixels& a, const Pose& pose);

/// Of a map that is not centred.
Best find_peak(const Pixels& map, Limit max_shift);
/// Tries each reference at each shift.
Best match(const Pixels& a, const Batch& references, Limit max_shift);
/// Pearson's coefficient.
double correlation(const Pixels& a, const Pixels& b);

/// A 2D image with each frequency, in cycles a pixel, multiplied by `gain(x, y)`.
Pixels filtered(const Pixels& a, const std::function<double(double, double)>& gain);
/// At a frequency in 1/A.
double ctf(const Ctf& microscope, double x, double y);
/// The soft circle about a point that is measured from the centre pixel.
Pixels mask(Shape shape, double diameter, double x = 0, double y = 0);
/// Alignment's score is the first over the second. The reference has been moved onto the particle, at (x, y).
double masked_product(const Pixels& particle, const Pixels& reference, double diameter, double x, double y);
double masked_norm(const Pixels& particle, double diameter, double x, double y);
/// As a particle enters an average.
Pixels levelled(const Pixels& a, double diameter);

}  // namespace oracle
}  // namespace imgcache::test
