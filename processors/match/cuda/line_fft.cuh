#pragma once

// A block's transforms of lines of 256 to 4,096 complex values, with 16 in each thread's registers.
//
// A line is transformed in rounds of 16, 16 and the rest. The forward transform leaves the frequencies in an
// order of its own, and the inverse, which is its mirror image, starts from that order. So only one exchange
// between rounds crosses the block; the other stays within half a warp.

#include <cuda_runtime.h>

#include <vector>

#include "fft/small_dft.cuh"

namespace imgcache::detail {

constexpr int line_values = 16;

/// The phases that transforms of this length need: those after the first round, and then after the second.
/// A thread loads the powers 1, 2, 4 and 8 of its own, in twos.
inline std::vector<Complex> line_phases(int length) {
  std::vector<Complex> phases;
  for (const int period : {length, length / line_values}) {
    for (const int power : {1, 4}) {
      for (int n = 0; n < 2 * period / line_values; ++n) {
        const double angle = -2 * std::numbers::pi * (n / 2 * (power << n % 2)) / period;
        phases.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
  }
  return phases;
}

/// Neighbouring threads have neighbouring lines. A thread's value m is at place `member + members * m`.
template <int Length, int Lines>
struct LineFft {
  static constexpr int members = Length / line_values;  ///< the threads of one line
  static constexpr int threads = members * Lines;
  static constexpr int rest = members / line_values;
  static constexpr int pitch = members + rest;  // which keeps the exchanges free of bank conflicts
  static constexpr int shared_values = line_values * pitch * Lines;
  static_assert(rest * Lines <= 32);

  using Values = Complex[line_values];

  __device__ static int line() { return static_cast<int>(threadIdx.x) % Lines; }
  __device__ static int member() { return static_cast<int>(threadIdx.x) / Lines; }

  Complex* shared;
  const Complex* phases;

  __device__ __forceinline__ void forward(Values& values) const {
    small_dft<-1>(values);
    forward_after_first_round(values);
  }

  __device__ __forceinline__ void forward_after_first_round(Values& values) const {
    turn<-1, members>(values, phases, member());
    __syncthreads();
    unrolled<line_values>([&](auto k) { across(k) = values[k]; });
    __syncthreads();
    unrolled<line_values>([&](auto m) { values[m] = along(m); });
    small_dft<-1>(values);
    if constexpr (rest > 1) {
      turn<-1, rest>(values, phases + 4 * members, member() % rest);
      __syncwarp();
      unrolled<line_values>([&](auto k) { inner_across(k) = values[k]; });
      __syncwarp();
      unrolled<line_values>([&](auto m) { values[m] = inner_along(m); });
      last_round<-1>(values);
    }
  }

  /// Not scaled.
  __device__ __forceinline__ void inverse(Values& values) const {
    if constexpr (rest > 1) {
      last_round<1>(values);
      __syncthreads();
      unrolled<line_values>([&](auto m) { inner_along(m) = values[m]; });
      __syncwarp();
      unrolled<line_values>([&](auto k) { values[k] = inner_across(k); });
      turn<1, rest>(values, phases + 4 * members, member() % rest);
    }
    small_dft<1>(values);
    rest > 1 ? __syncwarp() : __syncthreads();
    unrolled<line_values>([&](auto m) { along(m) = values[m]; });
    __syncthreads();
    unrolled<line_values>([&](auto k) { values[k] = across(k); });
    turn<1, members>(values, phases, member());
    small_dft<1>(values);
  }

 private:
  __device__ __forceinline__ Complex& across(int k) const { return shared[k * pitch * Lines + threadIdx.x]; }
  /// After the first round, each of its 16 frequencies is the work of `rest` threads, in a row of their own.
  __device__ __forceinline__ Complex& in_row(int place) const {
    return shared[(member() / rest * pitch + place) * Lines + line()];
  }
  __device__ __forceinline__ Complex& along(int m) const { return in_row(member() % rest + rest * m); }
  __device__ __forceinline__ Complex& inner_across(int k) const {
    return in_row(member() % rest * (line_values + 1) + k);
  }
  __device__ __forceinline__ Complex& inner_along(int m) const {
    return in_row(m % rest * (line_values + 1) + m / rest * rest + member() % rest);
  }

  template <int Sign, int Count>
  __device__ __forceinline__ static void turn(Values& values, const Complex* table, int index) {
    const float4 low = reinterpret_cast<const float4*>(table)[index];
    const float4 high = reinterpret_cast<const float4*>(table)[Count + index];
    multiply_by_powers(values, [&](auto bit) {
      const float4 two = bit < 2 ? low : high;
      return bit % 2 == 0 ? Complex{two.x, -Sign * two.y} : Complex{two.z, -Sign * two.w};
    });
  }

  template <int Sign>
  __device__ __forceinline__ static void last_round(Values& values) {
    unrolled<line_values / rest>([&](auto i) {
      Complex few[rest];
      unrolled<rest>([&](auto j) { few[j] = values[i * rest + j]; });
      small_dft<Sign>(few);
      unrolled<rest>([&](auto j) { values[i * rest + j] = few[j]; });
    });
  }
};

}  // namespace imgcache::detail
