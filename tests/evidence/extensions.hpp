#pragma once

#include <atomic>
#include <imgcache/cache/policy.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/image/stack.hpp>
#include <set>

#include "core/internals.hpp"
#include "core/number_type.hpp"
#include "image/stack_state.hpp"

// What a user plugs into a cache, in forms that can fail on request.

namespace imgcache::test {

/// Counts calls of one kind, and picks one of them to fail.
class Tripwire {
 public:
  /// Makes the nth call from now fail, once. 0 cancels that.
  void fail_call(std::int64_t n) { failing_ = calls_ + n; }
  bool trips() { return ++calls_ == failing_; }
  std::int64_t calls() const { return calls_; }

 private:
  std::atomic<std::int64_t> calls_ = 0;
  std::atomic<std::int64_t> failing_ = 0;
};

/// An exception of the user's own, which the library knows nothing of.
struct Tripped : std::runtime_error {
  Tripped() : std::runtime_error("failed on request") {}
};

struct Tripwires {
  Tripwire on_spill, log, victim, file_read;
};

inline void cross(Tripwire& wire) {
  if (wire.trips()) throw Tripped();
}

/// Stands for a file whose pixels count up from 0. Narrow ones start again before any such type would
/// overflow.
class RampFile : public detail::StackSource {
 public:
  RampFile(Shape shape, Tripwire& wire, detail::Encoding encoding = {})
      : stride_(shape.size()), wire_(wire), encoding_(encoding) {}

  std::vector<float> pixels(std::int64_t first, std::int64_t count) const {
    std::vector<float> all(count * stride_);
    for (std::int64_t number = first * stride_; float& pixel : all)
      pixel = static_cast<float>(encoding_.is_narrow() ? number++ % 127 : number++);
    return all;
  }

  detail::Encoding encoding() const override { return encoding_; }
  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    cross(wire_);
    for (std::int64_t image = first; image < first + count; ++image, to += encoding_.image_bytes(stride_)) {
      std::vector<float> floats = pixels(image, 1);
      encoding_.scaled ? detail::scale_to_halves(floats.data(), stride_, to)
                       : detail::encode(floats, {to, encoding_.type});
    }
  }
  Header header(std::int64_t /*position*/) const override { return {}; }
  std::int64_t index(std::int64_t position) const override { return position; }

 private:
  std::int64_t stride_;
  Tripwire& wire_;
  detail::Encoding encoding_;
};

inline Stack open_ramp_file(Cache& cache, Shape shape, std::int64_t count, Tripwire& wire) {
  return detail::Internals::make<Stack>(std::make_shared<detail::StackState>(
      detail::Internals::store(cache), shape, Domain::real, count, std::make_shared<RampFile>(shape, wire)));
}

/// A poor policy: it often names a slot that is locked, empty or absurd, or none. It also checks that what
/// the cache tells it adds up.
class ErraticPolicy : public EvictionPolicy {
 public:
  explicit ErraticPolicy(Tripwire& wire) : wire_(wire) {}

  void admitted(std::int64_t slot, std::uint64_t /*id*/) noexcept override {
    misled = misled || !occupied.insert(slot).second;
  }
  void used(std::int64_t slot) noexcept override { misled = misled || !occupied.contains(slot); }
  void removed(std::int64_t slot) noexcept override { misled = misled || occupied.erase(slot) == 0; }

  std::optional<std::int64_t> victim(const Evictable& evictable) override {
    cross(wire_);
    const std::int64_t guess = ++turns_ * 7 % 23 - 2;
    if (turns_ % 3 == 0) return guess;
    for (auto slot = occupied.lower_bound(guess); slot != occupied.end(); ++slot) {
      if (evictable(*slot)) return *slot;
    }
    return std::nullopt;
  }

  std::set<std::int64_t> occupied;
  bool misled = false;

 private:
  Tripwire& wire_;
  std::int64_t turns_ = 0;
};

}  // namespace imgcache::test
