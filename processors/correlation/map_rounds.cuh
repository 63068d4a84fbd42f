#pragma once

// The seven rounds of small transforms that make a correlation map: two along x, one along y, one that ends
// the forward transform, multiplies and begins the inverse, and the first three again in reverse.
//
// Rows j and j + ny / 2 travel as one complex row. A column takes them apart again from the frequencies k and
// -k, and leaves its own values in the same places, so each thread writes only what it has read.

#include "correlation/tuned_maps.hpp"
#include "device/launch.cuh"
#include "fft/small_dft.cuh"

namespace imgcache::detail {

/// A square box that the compiler knows, which saves a third of the instructions; with 0, any. The planes of
/// volumes have kernels of their own, so that images need no registers for them.
template <int Length, bool Planes = false>
struct Box {
  static constexpr int length = Length;
  static constexpr Split split = find_split(Length, largest_radix).value_or(Split());
  using First = std::conditional_t<Length == 0, FirstRadices, std::integer_sequence<int, split.a>>;
  using Second = std::conditional_t<Length == 0, SecondRadices, std::integer_sequence<int, split.b>>;

  static bool takes(const MapProblem& problem) {
    const Int3 image = problem.image_shape;
    return Planes == (problem.part != MapProblem::Part::whole) &&
           (Length == 0 || (problem.nx() == Length && problem.ny() == Length && image.x == Length &&
                            image.y == Length && problem.partners == nullptr));
  }

  static IMGCACHE_INLINE MapProblem known(MapProblem problem) {
    if constexpr (!Planes) problem.part = MapProblem::Part::whole;
    if constexpr (Length != 0 || Planes) problem.partners = nullptr;
    if constexpr (Length != 0) {
      problem.x = problem.y = Split{split.a, split.b};
      problem.image_shape = {Length, Length, 1};
      problem.crops = false;
    }
    return problem;
  }
};

/// Calls `run(size)` with each that takes the problem, until it returns true.
template <class... Sizes, class Run>
void with_box(const MapProblem& problem, const Run& run) {
  ((Sizes::takes(problem) && run(Sizes())) || ...);
}

/// These two leave the caches to what will be used again.
IMGCACHE_INLINE float read_once(const float* from) {
#ifdef __CUDA_ARCH__
  return __ldcs(from);
#else
  return *from;
#endif
}
IMGCACHE_INLINE void write_once(float* to, float value) {
#ifdef __CUDA_ARCH__
  __stcs(to, value);
#else
  *to = value;
#endif
}

struct Strided {
  Complex* first;
  int stride;

  IMGCACHE_INLINE Complex& operator[](int index) const { return first[index * stride]; }
};

/// The places of a column: those of the frequency k in each complex row, and those of -k.
struct ColumnPlaces {
  Strided own;
  Strided opposite;
};

/// Calls `body(quotient, remainder)` for this member's share of `rows * columns` items.
template <class Team, class Body>
IMGCACHE_INLINE void share_items(Team team, int rows, int columns, const Body& body) {
  const float reciprocal = 1 / static_cast<float>(columns);
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int item = team.rank(); item < rows * columns; item += team.members()) {
    const auto row = static_cast<int>((static_cast<float>(item) + 0.5F) * reciprocal);
    body(row, item - row * columns);
  }
}

/// phases[k * b + l] = exp(-2 pi i k l / length)
template <class Team>
IMGCACHE_INLINE void fill_round_phases(Team team, Split split, Complex* phases) {
  share_items(team, split.a, split.b, [&](int k, int l) {
    Complex& phase = phases[k * split.b + l];
#ifdef __CUDA_ARCH__
    sincospif(static_cast<float>(-2 * k * l) / static_cast<float>(split.length()), &phase.im, &phase.re);
#else
    phase = conj(unit_phase(k * l, split.length()));
#endif
  });
}

template <int A>
IMGCACHE_INLINE void begin_row(const float* image, Int3 shape, int row, int half_height, int lane, int b,
                               const Complex* phases, Complex* to) {
  const float* const upper = image + row * shape.x + lane;
  const float* const lower = upper + half_height * shape.x;
  const int upper_width = row < shape.y ? shape.x - lane : 0;
  const int lower_width = row + half_height < shape.y ? shape.x - lane : 0;
  Complex values[A];
  unrolled<A>([&](auto i) {
    values[i] = {i * b < upper_width ? read_once(upper + i * b) : 0.0F,
                 i * b < lower_width ? read_once(lower + i * b) : 0.0F};
  });
  small_dft<-1>(values);
  to[lane] = values[0];
  unrolled<A - 1>([&](auto k) { to[(k + 1) * b + lane] = values[k + 1] * phases[(k + 1) * b + lane]; });
}

/// The second round along either axis, or its inverse.
template <int Sign, int B>
IMGCACHE_INLINE void transform_run(Strided from, Strided to) {
  Complex values[B];
  unrolled<B>([&](auto l) { values[l] = from[l]; });
  small_dft<Sign>(values);
  unrolled<B>([&](auto l) { to[l] = values[l]; });
}

/// The result is twice the spectrum.
template <int A>
IMGCACHE_INLINE void begin_column(ColumnPlaces from, ColumnPlaces to, int lane, int b,
                                  const Complex* phases) {
  Complex values[A];
  unrolled<A / 2>([&](auto i) {
    const Complex own = from.own[i * b + lane];
    const Complex other = conj(from.opposite[i * b + lane]);
    values[i] = own + other;
    values[i + A / 2] = turned<-1, 4>(own - other);
  });
  small_dft<-1>(values);
  unrolled<A>([&](auto k) {
    (k < A / 2 ? to.own : to.opposite)[k % (A / 2) * b + lane] =
        k == 0 ? values[0] : values[k] * phases[k * b + lane];
  });
}

/// The values that the second round along y takes for one result `k` of the first.
IMGCACHE_INLINE Strided run_of(ColumnPlaces column, Split y, int k) {
  return {2 * k < y.a ? &column.own[k * y.b] : &column.opposite[(k - y.a / 2) * y.b], column.own.stride};
}

/// `multiply(values)` changes the spectrum.
template <int B, class Multiply>
IMGCACHE_INLINE void multiply_run(Strided run, const Multiply& multiply) {
  Complex values[B];
  unrolled<B>([&](auto l) { values[l] = run[l]; });
  small_dft<-1>(values);
  multiply(values);
  small_dft<1>(values);
  unrolled<B>([&](auto l) { run[l] = values[l]; });
}

template <int B>
IMGCACHE_INLINE void square_values(Complex (&values)[B], float scale) {
  unrolled<B>([&](auto l) {
    values[l] = {values[l].re * scale * values[l].re + values[l].im * scale * values[l].im, 0};
  });
}

/// By the factors, or else by the conjugates of the values themselves.
template <int B>
IMGCACHE_INLINE void multiply_values(Complex (&values)[B], const MapProblem& problem, std::int64_t image,
                                     int column, int k) {
  if (problem.factors == nullptr) {
    return square_values(values, 0.25F / static_cast<float>(problem.nx() * problem.ny()));
  }
  const int columns = problem.x.columns();
  const Complex* const factors =
      problem.factors + (problem.one_factor ? 0 : image * problem.ny() * columns) + k * B * columns + column;
  unrolled<B>([&](auto l) { values[l] = values[l] * factors[l * columns]; });
}

/// The half of multiply_run() that a part of a problem takes.
template <int B>
IMGCACHE_INLINE void transform_plane_run(Strided run, const MapProblem& problem, std::int64_t plane,
                                         int column, int k) {
  const int columns = problem.x.columns();
  const Strided stored{problem.spectra + (plane * problem.ny() + k * B) * columns + column, columns};
  if (problem.part == MapProblem::Part::to_spectra) return transform_run<-1, B>(run, stored);
  transform_run<1, B>(stored, run);
}

template <int A>
IMGCACHE_INLINE void end_column(ColumnPlaces from, ColumnPlaces to, int lane, int b, const Complex* phases) {
  Complex values[A];
  unrolled<A>([&](auto k) {
    const Complex value = (k < A / 2 ? from.own : from.opposite)[k % (A / 2) * b + lane];
    values[k] = k == 0 ? value : value * conj(phases[k * b + lane]);
  });
  small_dft<1>(values);
  unrolled<A / 2>([&](auto i) {
    const Complex lower = turned<1, 4>(values[i + A / 2]);
    to.own[i * b + lane] = values[i] + lower;
    to.opposite[i * b + lane] = conj(values[i] - lower);
  });
}

/// Gives `store(x, upper and lower pixel)` this lane's share of a complex row.
template <int A, class Store>
IMGCACHE_INLINE void end_row(const Complex* from, int lane, int b, const Complex* phases, bool centred,
                             const Store& store) {
  Complex values[A];
  unrolled<A>(
      [&](auto k) { values[k] = k == 0 ? from[lane] : from[k * b + lane] * conj(phases[k * b + lane]); });
  small_dft<1>(values);
  const int moved = centred ? A / 2 * b : 0;
  unrolled<A>([&](auto i) { store(lane + i * b + (i < A / 2 ? moved : -moved), values[i]); });
}

/// A `store` for end_row() that writes a map.
struct MapRows {
  IMGCACHE_INLINE MapRows(const MapProblem& problem, std::int64_t image, int row) {
    const Int3 shape = problem.crops ? problem.image_shape : Int3{problem.nx(), problem.ny(), 1};
    const int half = problem.ny() / 2;
    float* const first = problem.maps + image * shape.size() + row * shape.x;
    upper = first + (problem.centred ? half * shape.x : 0);
    lower = first + (problem.centred ? 0 : half * shape.x);
    // A cropped map lies in the upper half.
    width = row < shape.y ? shape.x : 0;
    crops = problem.crops;
  }

  IMGCACHE_INLINE void operator()(int x, Complex value) const {
    if (!crops || x < width) write_once(upper + x, value.re);
    if (!crops) write_once(lower + x, value.im);
  }

  float* upper;
  float* lower;
  int width;
  bool crops;
};

}  // namespace imgcache::detail
