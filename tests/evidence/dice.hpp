#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace imgcache::test {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most) { return least + below(most - least + 1); }
  bool one_in(std::int64_t n) { return below(n) == 0; }

  auto& pick(auto& items) { return items[below(std::ssize(items))]; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace imgcache::test
