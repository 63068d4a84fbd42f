#pragma once

// How the tuned kernels read images and write maps. A thread has one lane of a complex row: the pixels at
// that place in each of the row's runs.

#include "correlation/tuned_maps.hpp"
#include "fft/small_dft.cuh"

namespace imgcache::detail {

/// These leave the caches to what will be used again.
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
IMGCACHE_INLINE void read_once(const float* from, float& left, float& right) {
#ifdef __CUDA_ARCH__
  const float2 both = __ldcs(reinterpret_cast<const float2*>(from));
  left = both.x;
  right = both.y;
#else
  left = from[0];
  right = from[1];
#endif
}
IMGCACHE_INLINE void write_once(float* to, float left, float right) {
#ifdef __CUDA_ARCH__
  __stcs(reinterpret_cast<float2*>(to), {left, right});
#else
  to[0] = left;
  to[1] = right;
#endif
}

/// Into the L2 cache.
template <class Team>
IMGCACHE_INLINE void prefetch([[maybe_unused]] Team team, [[maybe_unused]] const float* pixels,
                              [[maybe_unused]] std::int64_t count) {
#ifdef __CUDA_ARCH__
  constexpr int line = 32;
  for (int i = team.rank() * line; i < count; i += team.members() * line)
    asm("prefetch.global.L2 [%0];" ::"l"(pixels + i));
#endif
}

/// The L2 cache is limited by the number of requests, and a request ends with its run. So lanes 2n and 2n + 1
/// trade their values of two runs, to reach both at once with two pixels each. Their threads are `Neighbour`
/// apart, which is 1 or 2.
template <int Neighbour, int A>
IMGCACHE_INLINE void trade([[maybe_unused]] int lane, [[maybe_unused]] Complex (&values)[A]) {
#ifdef __CUDA_ARCH__
  // The pairs that are here together trade at once. One that is not waits for itself alone.
  constexpr unsigned first_of_pair = Neighbour == 1 ? 0x55555555U : 0x33333333U;
  constexpr unsigned both = 1U | 1U << Neighbour;
  const unsigned here = __activemask();
  const unsigned whole = (here & here >> Neighbour & first_of_pair) * both;
  const unsigned own = both << (threadIdx.x & (31 - Neighbour));
  const unsigned mask = (whole & own) != 0 ? whole : own;
  const bool odd = (lane & 1) != 0;
  unrolled<A / 2>([&](auto i) {
    const Complex first = values[2 * i];
    const Complex second = values[2 * i + 1];
    const Complex got{__shfl_xor_sync(mask, odd ? first.re : second.re, Neighbour),
                      __shfl_xor_sync(mask, odd ? first.im : second.im, Neighbour)};
    values[2 * i] = odd ? got : first;
    values[2 * i + 1] = odd ? second : got;
  });
#endif
}

/// With a `Neighbour` of 0, lanes do not trade.
template <int Neighbour, int A>
IMGCACHE_INLINE void read_row(const float* upper, const float* lower, int lane, int b, Complex (&values)[A]) {
  if constexpr (Neighbour == 0) {
    unrolled<A>([&](auto i) {
      values[i] = {read_once(upper + lane + i * b), read_once(lower + lane + i * b)};
    });
  } else {
    const int x = lane + (lane & 1) * (b - 1);
    unrolled<A / 2>([&](auto i) {
      read_once(upper + x + 2 * i * b, values[2 * i].re, values[2 * i + 1].re);
      read_once(lower + x + 2 * i * b, values[2 * i].im, values[2 * i + 1].im);
    });
    trade<Neighbour>(lane, values);
  }
}

/// The runs of a row that hold pixels of the image, and of its map.
constexpr int filled_runs(MapForm form, int a) { return form == MapForm::extended ? a / 2 : a; }

/// Calls `store(x, upper and lower pixel)`, or after a trade `store(x, left, right)`.
template <MapForm Form, int Neighbour, int A, class Store>
IMGCACHE_INLINE void write_row(Complex (&values)[A], int lane, int b, bool centred, const Store& store) {
  const int moved = centred && Form != MapForm::extended ? A * b / 2 : 0;
  if constexpr (Neighbour == 0) {
    unrolled<filled_runs(Form, A)>([&](auto i) {
      const int x = lane + i * b;
      store(Form == MapForm::odd ? wrap(x + moved, A * b) : i < A / 2 ? x + moved : x - moved, values[i]);
    });
  } else {
    trade<Neighbour>(lane, values);
    unrolled<A / 2>([&](auto i) {
      const int x = lane + (lane & 1) * (b - 1) + 2 * i * b;
      store(2 * i + (lane & 1) < A / 2 ? x + moved : x - moved, values[2 * i], values[2 * i + 1]);
    });
  }
}

/// A `store` for write_row() that writes a map.
template <MapForm Form>
struct MapRows {
  /// `apart` is the distance between the two rows.
  IMGCACHE_INLINE MapRows(float* map, Int3 shape, int row, int apart, bool centred)
      : upper_width(row < shape.y ? shape.x : 0), lower_width(row + apart < shape.y ? shape.x : 0) {
    const int moved = centred ? shape.y / 2 : 0;
    const int below = row + apart + moved;
    upper = map + (row + moved) * shape.x;
    lower =
        map + (below < shape.y || (Form == MapForm::even && !centred) ? below : below - shape.y) * shape.x;
    if (Form == MapForm::odd && row + moved >= shape.y) upper -= shape.size();
  }

  IMGCACHE_INLINE MapRows(const MapProblem& problem, std::int64_t image, int row)
      : MapRows(problem.maps + image * problem.map_shape().size(), problem.map_shape(), row,
                problem.complex_rows(), problem.centred) {}

  IMGCACHE_INLINE void operator()(int x, Complex value) const {
    if (Form != MapForm::extended || x < upper_width) write_once(upper + x, value.re);
    if (Form == MapForm::even || (Form == MapForm::odd ? 0 : x) < lower_width)
      write_once(lower + x, value.im);
  }

  IMGCACHE_INLINE void operator()(int x, Complex left, Complex right) const {
    write_once(upper + x, left.re, right.re);
    write_once(lower + x, left.im, right.im);
  }

  float* upper;
  float* lower;
  int upper_width;
  int lower_width;
};

}  // namespace imgcache::detail
