#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "core/portable.hpp"

namespace imgcache::detail {

/// The lengths that the tuned kernels transform in registers. The first round's is even.
using FirstRadices = std::integer_sequence<int, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 32>;
using SecondRadices = std::integer_sequence<int, 5, 6, 7, 8, 9, 10, 12, 15, 16, 20, 24, 28, 32>;

/// A transform of a * b values as two rounds of small ones. Frequency k + a * l ends at position k * b + l.
struct Split {
  int a = 0;
  int b = 0;

  constexpr int length() const { return a * b; }
  constexpr int frequency_at(int position) const { return position / b + position % b * a; }

  /// Real rows need one of each pair of frequencies k and -k: these many columns, which lie side by side.
  constexpr int columns() const { return length() / 2 + 1; }
  constexpr int position_of(int column) const { return column == length() / 2 ? 0 : column + (b + 1) / 2; }
  /// Where -k is.
  constexpr int opposite(int position) const {
    return position == 0 ? 0 : position < b ? b - position : length() + b - 1 - position;
  }
};

/// The most even split with no radix above `largest`, if there is one. The second round has the most to keep
/// in registers, so its long radices are a last resort.
template <int... A, int... B>
constexpr std::optional<Split> find_split(std::int64_t length, int largest,
                                          std::integer_sequence<int, A...> /*first*/,
                                          std::integer_sequence<int, B...> /*second*/) {
  const auto cost = [](int a, int b) { return a + b + (b > 20 ? 100 : 0); };
  std::optional<Split> best;
  for (const int a : {A...}) {
    for (const int b : {B...}) {
      if (a * b == length && a <= largest && b <= largest && (!best || cost(a, b) < cost(best->a, best->b)))
        best = Split{a, b};
    }
  }
  return best;
}

constexpr std::optional<Split> find_split(std::int64_t length, int largest) {
  return find_split(length, largest, FirstRadices(), SecondRadices());
}

/// Whether a length has no prime factor above 7, so that FFT libraries are quick at it.
constexpr bool has_small_factors(std::int64_t length) {
  for (const int prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

/// The least even length from this one on that has small factors.
constexpr std::int64_t fast_length(std::int64_t length) {
  length += length % 2;
  while (!has_small_factors(length)) length += 2;
  return length;
}

constexpr int largest_radix = 32;
/// Larger ones would not fit the 64 registers that each of 1,024 threads has.
constexpr int largest_block_radix = 20;
/// The simulated device runs the short radices, which have every kind of factor, so tests need no GPU.
constexpr int largest_simulated_radix = 10;

/// Calls `body(std::integral_constant<int, radix>())`.
template <int Largest, class Body, int... Radices>
IMGCACHE_INLINE void with_radix(int radix, std::integer_sequence<int, Radices...> /*radices*/,
                                const Body& body) {
  const auto attempt = [&](auto candidate) IMGCACHE_FUSED {
#ifdef __CUDA_ARCH__
    constexpr int largest = Largest;
#else
    constexpr int largest = largest_simulated_radix;
#endif
    if constexpr (decltype(candidate)::value <= largest) {
      if (radix == candidate) body(candidate);
    }
  };
  (attempt(std::integral_constant<int, Radices>()), ...);
}

}  // namespace imgcache::detail
