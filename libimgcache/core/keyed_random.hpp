#pragma once

#include <cstdint>
#include <limits>

namespace imgcache::detail {

/// SplitMix64. Unlike the standard engines it costs nothing to seed, so each image can have its own.
class KeyedRandom {
 public:
  using result_type = std::uint64_t;

  KeyedRandom(std::uint64_t seed, std::uint64_t key) : state_(mix(mix(seed) + key)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }
  result_type operator()() { return mix(state_ += 0x9e3779b97f4a7c15U); }

  /// From `low` up to, not including, `high`.
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>((*this)() >> 11U) * 0x1p-53;
  }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace imgcache::detail
