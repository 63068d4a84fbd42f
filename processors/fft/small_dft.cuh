#pragma once

// Transforms of a few values whose length is known at compile time, so that all of them stay in registers and
// every phase is a constant.

#include <bit>
#include <numbers>
#include <utility>

#include "core/portable.hpp"

namespace imgcache::detail {

/// Calls `body(std::integral_constant<int, i>())` for each i below Count.
template <int Count, class Body, int... I>
IMGCACHE_INLINE void unrolled(const Body& body, std::integer_sequence<int, I...> /*indices*/) {
  (body(std::integral_constant<int, I>()), ...);
}

template <int Count, class Body>
IMGCACHE_INLINE void unrolled(const Body& body) {
  unrolled<Count>(body, std::make_integer_sequence<int, Count>());
}

/// exp(2 pi i steps / period), by its series, as std::cos is not constexpr.
constexpr Complex unit_phase(int steps, int period) {
  const double angle = 2 * std::numbers::pi * (steps % period) / period;
  double re = 1;
  double im = 0;
  for (int order = 50; order > 0; --order) {
    const double next_re = 1 - im * angle / order;
    im = re * angle / order;
    re = next_re;
  }
  return {static_cast<float>(re), static_cast<float>(im)};
}

/// value * exp(2 pi i Steps / Period); quarter turns cost no arithmetic.
template <int Steps, int Period>
IMGCACHE_INLINE Complex turned(Complex value) {
  constexpr int steps = (Steps % Period + Period) % Period;
  if constexpr (steps == 0) {
    return value;
  } else if constexpr (4 * steps % Period == 0) {
    return turned<4 * steps / Period - 1, 4>(Complex{-value.im, value.re});
  } else {
    constexpr Complex phase = unit_phase(steps, Period);
    // The last factor joins the sum that follows, as a fused multiply-add.
    if constexpr (phase.re * phase.re >= 0.5F) {
      constexpr float tangent = phase.im / phase.re;
      return Complex{value.re - tangent * value.im, value.im + tangent * value.re} * float{phase.re};
    } else {
      constexpr float cotangent = phase.re / phase.im;
      return Complex{cotangent * value.re - value.im, cotangent * value.im + value.re} * float{phase.im};
    }
  }
}

constexpr int smallest_factor(int n) {
  int factor = 2;
  while (n % factor != 0) ++factor;
  return factor;
}

/// The highest power of the smallest factor.
constexpr int first_prime_power(int n) {
  int power = smallest_factor(n);
  while (n / power % smallest_factor(n) == 0) power *= smallest_factor(n);
  return power;
}

/// In place and not scaled. Sign is -1 for the forward transform and 1 for the inverse.
template <int Sign, int N>
IMGCACHE_INLINE void small_dft(Complex (&values)[N]) {
  constexpr bool coprime = first_prime_power(N) < N;
  constexpr int outer = coprime ? first_prime_power(N) : N % 4 == 0 && N > 4 ? 4 : smallest_factor(N);
  constexpr int inner = N / outer;
  if constexpr (N == 2) {
    const Complex sum = values[0] + values[1];
    values[1] = values[0] - values[1];
    values[0] = sum;
  } else if constexpr (inner == 1) {
    // An odd prime: values n and N - n share a cosine and a sine, and so do results k and N - k.
    Complex sums[N / 2];
    Complex differences[N / 2];
    const Complex first = values[0];
    unrolled<N / 2>([&](auto n) {
      sums[n] = values[n + 1] + values[N - 1 - n];
      differences[n] = values[n + 1] - values[N - 1 - n];
      values[0] = values[0] + sums[n];
    });
    unrolled<N / 2>([&](auto k) {
      Complex even = first;
      Complex odd{0, 0};
      unrolled<N / 2>([&](auto n) {
        constexpr Complex phase = unit_phase((decltype(k)::value + 1) * (decltype(n)::value + 1), N);
        even = even + sums[n] * float{phase.re};
        odd = odd + differences[n] * float{phase.im};
      });
      values[k + 1] = even + turned<Sign, 4>(odd);
      values[N - 1 - k] = even - turned<Sign, 4>(odd);
    });
  } else if constexpr (coprime) {
    // Good's order of the values needs no phases between the two rounds.
    Complex rows[outer][inner];
    unrolled<inner>([&](auto n) {
      Complex column[outer];
      unrolled<outer>([&](auto m) { column[m] = values[(outer * n + inner * m) % N]; });
      small_dft<Sign>(column);
      unrolled<outer>([&](auto k) { rows[k][n] = column[k]; });
    });
    unrolled<outer>([&](auto k) { small_dft<Sign>(rows[k]); });
    unrolled<N>([&](auto k) { values[k] = rows[k % outer][k % inner]; });
  } else {
    Complex rows[outer][inner];
    unrolled<inner>([&](auto n) {
      Complex column[outer];
      unrolled<outer>([&](auto m) { column[m] = values[n + inner * m]; });
      small_dft<Sign>(column);
      unrolled<outer>(
          [&](auto k) { rows[k][n] = turned<Sign* decltype(k)::value* decltype(n)::value, N>(column[k]); });
    });
    unrolled<outer>([&](auto k) {
      small_dft<Sign>(rows[k]);
      unrolled<inner>([&](auto j) { values[k + outer * j] = rows[k][j]; });
    });
  }
}

/// Multiplies value k by the kth power of a phase. `doubled(i)` gives the power 2^i, and the others are
/// products of those, which is cheaper than loading them.
template <int N, class Doubled>
IMGCACHE_INLINE void multiply_by_powers(Complex (&values)[N], const Doubled& doubled) {
  Complex powers[N];
  unrolled<N - 1>([&](auto before) {
    constexpr int k = decltype(before)::value + 1;
    if constexpr ((k & (k - 1)) == 0) {
      constexpr int bit = std::countr_zero(unsigned{k});
      powers[k] = doubled(std::integral_constant<int, bit>());
    } else {
      powers[k] = powers[k & (k - 1)] * powers[k & -k];
    }
    values[k] = values[k] * powers[k];
  });
}

}  // namespace imgcache::detail
