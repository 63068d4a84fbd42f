#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "../fixture.hpp"

// The parts of docs/operations.md's definitions, as direct sums in double precision.

namespace imgcache::test {

inline constexpr double op_tolerance = 1e-5;

using Vector3 = std::array<double, 3>;
using Spectrum = std::vector<std::complex<double>>;

inline double length(const Vector3& v) { return std::hypot(v[0], v[1], v[2]); }
inline double smooth(double t) { return t <= 0 ? 0 : t >= 1 ? 1 : t * t * (3 - 2 * t); }

inline Offset pixel_at(Shape shape, std::int64_t i) {
  return {i % shape.nx, i / shape.nx % shape.ny, i / shape.nx / shape.ny};
}

inline double distance_from_centre(Shape shape, Offset p) {
  const Offset d{p.x - shape.nx / 2, p.y - shape.ny / 2, p.z - shape.nz / 2};
  return length({double(d.x), double(d.y), double(d.z)});
}

/// In cycles a pixel, as numpy.fft.fftfreq has them.
inline Vector3 frequency_at(Shape shape, std::int64_t i) {
  const Offset k = pixel_at(shape, i);
  const auto along = [](std::int64_t at, std::int64_t n) { return double(2 * at < n ? at : at - n) / n; };
  return {along(k.x, shape.nx), along(k.y, shape.ny), along(k.z, shape.nz)};
}

/// Along each axis in turn, `to[j]` is the sum of `from[i] * weight(i, j, old length, new length)`.
template <class Weight>
Spectrum along_axes(Spectrum values, Shape from, Shape to, Weight weight) {
  std::int64_t stride = 1;
  for (const auto& [n, m] : {std::pair{from.nx, to.nx}, {from.ny, to.ny}, {from.nz, to.nz}}) {
    Spectrum weights(n * m), sums(values.size() / n * m);
    for (std::int64_t i = 0; i < n * m; ++i) weights[i] = weight(i % n, i / n, n, m);
    for (std::int64_t at = 0; at < std::ssize(sums); ++at) {
      for (std::int64_t i = 0; i < n; ++i)
        sums[at] +=
            values[(at / stride / m * n + i) * stride + at % stride] * weights[at / stride % m * n + i];
    }
    values = sums;
    stride *= m;
  }
  return values;
}

inline Spectrum fourier_transform(const Spectrum& values, Shape shape, double sign) {
  return along_axes(values, shape, shape, [&](auto i, auto j, auto n, auto) {
    return std::polar(1.0, sign * 2 * std::numbers::pi * double(i * j % n) / n);
  });
}

inline Spectrum spectrum_of(const Pixels& a) {
  return fourier_transform({a.values.begin(), a.values.end()}, a.shape, -1);
}

inline Pixels real_part(const Spectrum& values, Shape shape, double factor = 1) {
  Pixels result(shape);
  for (std::int64_t i = 0; i < shape.size(); ++i) result.values[i] = values[i].real() * factor;
  return result;
}

/// The real part, after each frequency was multiplied by `gain(Vector3)`.
template <class Gain>
Pixels with_gain(const Pixels& a, Gain gain) {
  Spectrum values = spectrum_of(a);
  for (std::int64_t i = 0; i < a.shape.size(); ++i) values[i] *= gain(frequency_at(a.shape, i));
  return real_part(fourier_transform(values, a.shape, 1), a.shape, 1.0 / a.shape.size());
}

/// The mean of `value(i)` over the elements whose `radius(i)` rounds to each ring.
template <class Radius, class Value>
Pixels ring_means_of(Shape shape, std::int64_t rings, Radius radius, Value value) {
  Pixels sums({rings}), counts({rings});
  for (std::int64_t i = 0; i < shape.size(); ++i) {
    const Offset ring{std::int64_t(radius(i) + 0.5 + 1e-9)};
    if (ring.x < rings) sums[ring] += value(i), counts[ring] += 1;
  }
  return tabulate({rings}, [&](Offset ring) { return sums.at(ring) / counts.at(ring); });
}

/// The mean of the real part of a * conj(b) in each ring of their spectra.
inline Pixels ring_products(const Pixels& a, const Pixels& b) {
  const std::int64_t side = std::max({a.shape.nx, a.shape.ny, a.shape.nz});
  const Spectrum first = spectrum_of(a), second = spectrum_of(b);
  return ring_means_of(
      a.shape, side / 2 + 1, [&](auto i) { return side * length(frequency_at(a.shape, i)); },
      [&](auto i) { return (first[i] * std::conj(second[i])).real(); });
}

class Operation : public ProcessorTest {
 protected:
  /// As check(), and by way of Fourier images too.
  template <class Process, class Expect>
  void check_both_domains(Shape shape, Process process, Expect expect) {
    check(shape, process, expect, op_tolerance);
    check(
        shape, [&](const auto& in) { return ifft(context(), process(fft(context(), in))); }, expect,
        op_tolerance);
  }
};

/// Any rank and parity, with sizes that the tuned kernels take.
inline const std::vector<Shape> op_shapes = joined({{{50}, {37}, {64, 48}}, planes, volumes});

}  // namespace imgcache::test
