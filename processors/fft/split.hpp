#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "core/portable.hpp"

namespace imgcache::detail {

/// Lengths that a kernel transforms in registers, and has code for.
template <int... Lengths>
using Radices = std::integer_sequence<int, Lengths...>;

struct EvenRadices {
  using First = Radices<6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32>;
  using Second = Radices<5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 20, 24, 25, 28, 32>;
};

struct OddRadices {
  using First = Radices<5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31, 35>;
  using Second = Radices<3, 5, 7, 9, 11, 13, 15, 21>;
};

/// For a length that may be rounded up.
struct FewRadices {
  using First = Radices<8, 12, 16, 18, 20, 24, 32>;
  using Second = Radices<5, 6, 8, 9, 10, 12, 15, 16, 20, 24, 28, 32>;
};

/// For three rounds. 11 and 31 are factors of a K3 camera's height.
struct LongRadices {
  using First = Radices<6, 8, 10, 12, 16, 20, 24>;
  using Second = Radices<5, 8, 9, 10, 12, 15, 16, 18, 20, 24, 31>;
  using Third = Radices<5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 22>;
};

/// A transform of a * b values as two rounds of small ones. Frequency k + a * l ends at position k * b + l.
struct Split {
  int a = 0;
  int b = 0;
  int c = 0;  ///< in a long line, the second round is itself two, of b / c and of c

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
constexpr std::optional<Split> find_split(std::int64_t length, int largest, Radices<A...> /*first*/,
                                          Radices<B...> /*second*/) {
  const auto cost = [](int a, int b) { return a + b + (b > 20 ? 100 : 0); };
  std::optional<Split> best;
  const auto offer = [&](int a, std::int64_t rest) {
    if (a * rest != length || a > largest || rest > largest || ((rest != B) && ...)) return;
    const auto b = static_cast<int>(rest);
    if (!best || cost(a, b) < cost(best->a, best->b)) best = Split{a, b};
  };
  (offer(A, length / A), ...);
  return best;
}

/// These measured quicker than the most even ones, as their rounds fill whole warps or reach longer runs.
constexpr Split measured_splits[] = {{10, 8},  {6, 14},  {6, 16},  {14, 8},
                                     {18, 10}, {20, 10}, {18, 16}, {30, 14}};

template <class Set = EvenRadices>
constexpr std::optional<Split> find_split(std::int64_t length, int largest) {
  if constexpr (std::is_same_v<Set, EvenRadices>) {
    for (const Split split : measured_splits) {
      if (split.length() == length && std::max(split.a, split.b) <= largest) return split;
    }
  }
  return find_split(length, largest, typename Set::First(), typename Set::Second());
}

/// The most even split into three rounds, and of those the one with the shortest last.
template <int... C>
constexpr std::optional<Split> find_long_split(std::int64_t length, int largest, Radices<C...> /*third*/) {
  const auto cost = [](Split split) { return split.a + split.b / split.c + split.c; };
  std::optional<Split> best;
  for (const int c : {C...}) {
    const auto outer =
        length % c == 0 && c <= largest ? find_split<LongRadices>(length / c, largest) : std::nullopt;
    if (!outer) continue;
    const Split split{outer->a, outer->b * c, c};
    if (!best || cost(split) < cost(*best)) best = split;
  }
  return best;
}

constexpr std::optional<Split> find_long_split(std::int64_t length, int largest) {
  return find_long_split(length, largest, LongRadices::Third());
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

constexpr int largest_radix = 35;
/// Larger ones would not fit the 64 registers that each of 1,024 threads has.
constexpr int largest_block_radix = 20;
/// The simulated device runs the short radices, which have every kind of factor, so tests need no GPU.
constexpr int largest_simulated_radix = 10;

/// Calls `body(std::integral_constant<int, radix>())`.
template <int Largest, class Body, int... Lengths>
IMGCACHE_INLINE void with_radix(int radix, Radices<Lengths...> /*radices*/, const Body& body) {
  const auto attempt = [&](auto candidate) IMGCACHE_FUSED {
#ifdef __CUDA_ARCH__
    constexpr int largest = Largest;
#else
    constexpr int largest = largest_simulated_radix;
#endif
    if constexpr (decltype(candidate)::value <= largest) body(candidate);
    return true;
  };
  // This compiles to a switch. Tests between the bodies would each miss the cache of instructions.
  static_cast<void>(((radix == Lengths && attempt(std::integral_constant<int, Lengths>())) || ...));
}

}  // namespace imgcache::detail
