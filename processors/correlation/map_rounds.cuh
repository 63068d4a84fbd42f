#pragma once

// The seven rounds of small transforms that make a correlation map: two along x, one along y, one that ends
// the forward transform, multiplies and begins the inverse, and the first three again in reverse.
//
// Two rows travel as one complex row. A column takes them apart again from the frequencies k and
// -k, and leaves its own values in the same places, so each thread writes only what it has read.

#include "common/share_items.cuh"
#include "correlation/pixel_rows.cuh"
#include "device/launch.cuh"
#include "fft/small_dft.cuh"

namespace imgcache::detail {

/// A square box that the compiler knows, which saves a third of the instructions; with 0, any. The planes of
/// volumes have kernels of their own, so that images need no registers for them.
template <int Length, MapForm Form = MapForm::even, bool Planes = false>
struct Box {
  static constexpr int length = Length;
  static constexpr MapForm form = Form;
  static constexpr Split split = find_split(Length, largest_radix).value_or(Split());
  /// Odd planes are whole images, and their spectra are as fft() gives them.
  static constexpr bool keeps_order = Planes && Form == MapForm::odd;
  static constexpr int neighbour = Length != 0 && split.b % 2 == 0 ? 1 : 0;  ///< see trade()
  /// For whole_image.cuh. The kernel of a known box has launch bounds that leave registers for its radices.
  static constexpr int largest_in_block = Length == 0 ? largest_block_radix : largest_radix;
  using First = std::conditional_t<Length == 0, typename RadicesOf<Form>::First, Radices<split.a>>;
  using Second = std::conditional_t<Length == 0, typename RadicesOf<Form>::Second, Radices<split.b>>;

  static bool takes(const MapProblem& problem) {
    const Int3 image = problem.image_shape;
    return Form == problem.form && Planes == (problem.part != MapProblem::Part::whole) &&
           (Length == 0 ||
            (problem.nx() == Length && problem.ny() == Length && image.x == Length && image.y == Length));
  }

  static IMGCACHE_INLINE MapProblem known(MapProblem problem) {
    problem.form = Form;
    if constexpr (!Planes) problem.part = MapProblem::Part::whole;
    if constexpr (Length != 0 || Planes || Form == MapForm::extended) problem.partners = nullptr;
    if constexpr (Length != 0) {
      problem.x = problem.y = Split{split.a, split.b};
      problem.image_shape = {Length, Length, 1};
    }
    return problem;
  }
};

using OddBox = Box<0, MapForm::odd>;
using OddSpectrumBox = Box<0, MapForm::odd, true>;
using ExtendedBox = Box<0, MapForm::extended>;
template <int Length>
using PlaneBox = Box<Length, MapForm::even, true>;

/// Calls `run(size)` with each that takes the problem, until it returns true. False if none does.
template <class... Sizes, class Run>
bool with_box(const MapProblem& problem, const Run& run) {
  return ((Sizes::takes(problem) && run(Sizes())) || ...);
}

template <class T>
struct StridedOf {
  T* first;
  int stride;

  IMGCACHE_INLINE T& operator[](int index) const { return first[index * stride]; }
};

using Strided = StridedOf<Complex>;
using LanePhases = StridedOf<const Complex>;

/// The places of a column: those of the frequency k in each complex row, and those of -k.
struct ColumnPlaces {
  Strided own;
  Strided opposite;
};

/// exp(-2 pi i steps / period)
IMGCACHE_INLINE Complex forward_phase(int steps, int period) {
#ifdef __CUDA_ARCH__
  Complex phase;
  sincospif(static_cast<float>(-2 * steps) / static_cast<float>(period), &phase.im, &phase.re);
  return phase;
#else
  return conj(unit_phase(steps, period));
#endif
}

/// phases[k * b + l] = exp(-2 pi i k l / length)
template <class Team>
IMGCACHE_INLINE void fill_round_phases(Team team, Split split, Complex* phases) {
  share_items(team, split.a, split.b,
              [&](int k, int l) { phases[k * split.b + l] = forward_phase(k * l, split.length()); });
}

template <class Size, int A>
IMGCACHE_INLINE void begin_row(const MapProblem& problem, const float* image, int row, int lane,
                               Complex* to) {
  const Int3 shape = problem.image_shape;
  const int b = problem.x.b;
  const int below = row + problem.complex_rows();
  const float* const upper = image + row * shape.x;
  const float* const lower = image + below * shape.x;
  Complex values[A] = {};
  if constexpr (Size::length != 0) {
    read_row<Size::neighbour>(upper, lower, lane, b, values);
  } else {
    // Zeros pad the image, or stand for the rows that an odd height lacks.
    constexpr bool odd = Size::form == MapForm::odd;
    const int upper_width = row < shape.y ? shape.x - lane : 0;
    const int lower_width = below < shape.y ? shape.x - lane : 0;
    unrolled<filled_runs(Size::form, A)>([&](auto i) {
      values[i] = {odd || i * b < upper_width ? read_once(upper + lane + i * b) : 0.0F,
                   (odd ? 0 : i * b) < lower_width ? read_once(lower + lane + i * b) : 0.0F};
    });
  }
  small_dft<-1>(values);
  unrolled<A>([&](auto k) { to[k * b + lane] = values[k]; });
}

/// The second round along x, or its inverse. It applies the `phases` of its run, which neighbouring threads
/// share. In the first round each would need its own.
template <int Sign, int B, class From = Strided, class To = Strided>
IMGCACHE_INLINE void transform_row_run(const From& from, const To& to, const Complex* phases) {
  Complex values[B];
  unrolled<B>([&](auto l) { values[l] = Sign < 0 && l > 0 ? from[l] * phases[l] : from[l]; });
  small_dft<Sign>(values);
  unrolled<B>([&](auto l) { to[l] = Sign > 0 && l > 0 ? values[l] * conj(phases[l]) : values[l]; });
}

/// The second round along y or z, or its inverse.
template <int Sign, int B, class From = Strided, class To = Strided>
IMGCACHE_INLINE void transform_run(const From& from, const To& to) {
  Complex values[B];
  unrolled<B>([&](auto l) { values[l] = from[l]; });
  small_dft<Sign>(values);
  unrolled<B>([&](auto l) { to[l] = values[l]; });
}

/// Takes the pairs of rows apart, from a lane's places in each run. The values are twice the rows' spectra.
template <MapForm Form, int A>
IMGCACHE_INLINE void read_column(ColumnPlaces from, Complex (&values)[A]) {
  constexpr int runs = real_runs(Form, A);
  unrolled<runs>([&](auto i) {
    const Complex own = from.own[i];
    const Complex other = conj(from.opposite[i]);
    values[i] = own + other;
    if constexpr (i + runs < A) values[i + runs] = turned<-1, 4>(own - other);
  });
}

/// Joins them again.
template <MapForm Form, int A>
IMGCACHE_INLINE void write_column(const Complex (&values)[A], ColumnPlaces to) {
  constexpr int runs = real_runs(Form, A);
  unrolled<runs>([&](auto i) {
    if constexpr (i + runs < A) {
      const Complex lower = turned<1, 4>(values[i + runs]);
      to.own[i] = values[i] + lower;
      to.opposite[i] = conj(values[i] - lower);
    } else {
      to.own[i] = values[i];
      to.opposite[i] = conj(values[i]);
    }
  });
}

/// A lane's place in each run.
IMGCACHE_INLINE ColumnPlaces lane_of(ColumnPlaces column, int lane, int b) {
  return {{&column.own[lane], b * column.own.stride}, {&column.opposite[lane], b * column.opposite.stride}};
}

/// The place of one result `k` of the first round.
template <int A>
IMGCACHE_INLINE Complex& result_in(ColumnPlaces lane, int k) {
  return 2 * k < A ? lane.own[k] : lane.opposite[k - (A + 1) / 2];
}

/// These two take one lane's places and phases.
template <class Size, int A>
IMGCACHE_INLINE void begin_column(ColumnPlaces from, ColumnPlaces to, LanePhases phases) {
  Complex values[A] = {};
  read_column<Size::form>(from, values);
  small_dft<-1>(values);
  unrolled<A>([&](auto k) { result_in<A>(to, k) = k == 0 ? values[0] : values[k] * phases[k]; });
}

template <class Size, int A>
IMGCACHE_INLINE void end_column(ColumnPlaces from, ColumnPlaces to, LanePhases phases, bool is_real = false) {
  Complex values[A];
  unrolled<A>(
      [&](auto k) { values[k] = k == 0 ? result_in<A>(from, 0) : result_in<A>(from, k) * conj(phases[k]); });
  small_dft<1>(values);
  if (is_real) unrolled<A>([&](auto i) { values[i].im = 0; });
  write_column<Size::form>(values, to);
}

/// The values that the second round along y takes for one result `k` of the first.
IMGCACHE_INLINE Strided run_of(ColumnPlaces column, Split y, int k) {
  return {2 * k < y.a ? &column.own[k * y.b] : &column.opposite[(k - (y.a + 1) / 2) * y.b],
          column.own.stride};
}

/// `multiply(values)` changes the spectrum.
template <int B, class Run = Strided, class Multiply>
IMGCACHE_INLINE void multiply_run(const Run& run, const Multiply& multiply) {
  Complex values[B];
  unrolled<B>([&](auto l) { values[l] = run[l]; });
  small_dft<-1>(values);
  multiply(values);
  small_dft<1>(values);
  unrolled<B>([&](auto l) { run[l] = values[l]; });
}

template <int B>
IMGCACHE_INLINE void multiply_by_partner(Complex (&values)[B], const Complex* partner,
                                         const MapProblem& problem) {
  const float scale = 0.25F / static_cast<float>(problem.nx() * problem.ny());
  unrolled<B>([&](auto l) { values[l] = values[l] * conj(partner[l] * scale); });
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
template <class Size, int B>
IMGCACHE_INLINE void transform_plane_run(Strided run, const MapProblem& problem, std::int64_t plane,
                                         int column, int k) {
  const int columns = problem.x.columns();
  Complex* const first = problem.spectra + plane * problem.ny() * columns + column;
  const Strided stored = Size::keeps_order ? Strided{first + k * columns, problem.y.a * columns}
                                           : Strided{first + k * B * columns, columns};
  if (problem.part == MapProblem::Part::to_spectra) {
    Complex twice[B];
    transform_run<-1, B>(run, &twice[0]);
    return unrolled<B>([&](auto l) { stored[l] = Size::keeps_order ? twice[l] * 0.5F : twice[l]; });
  }
  transform_run<1, B>(stored, run);
}

/// `store` is as for write_row().
template <class Size, int A, class Store>
IMGCACHE_INLINE void end_row(const MapProblem& problem, const Complex* from, int lane, const Store& store) {
  const int b = problem.x.b;
  Complex values[A];
  unrolled<A>([&](auto k) { values[k] = from[k * b + lane]; });
  small_dft<1>(values);
  write_row<Size::form, Size::neighbour>(values, lane, b, problem.centred, store);
}

}  // namespace imgcache::detail
