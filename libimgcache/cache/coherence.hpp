#pragma once

#include <array>
#include <imgcache/cache/access.hpp>

// The rules for which copy is current, as pure functions.

namespace imgcache::detail {

/// The places whose copy is current. There is always one, and never the texture alone.
class Places {
 public:
  constexpr Places() = default;
  constexpr explicit Places(Place place) : bits_(bit(place)) {}

  constexpr bool has(Place place) const { return (bits_ & bit(place)) != 0; }
  constexpr Places with(Place place) const { return Places(bits_ | bit(place)); }
  constexpr Places without(Place place) const { return Places(bits_ & ~bit(place)); }
  constexpr bool on_device() const { return has(Place::gpu) || has(Place::texture); }
  /// What is left when the device's copies go.
  constexpr Places off_device() const { return without(Place::gpu).without(Place::texture); }
  /// Whether the pixels would be lost with the device's copies.
  constexpr bool dirty() const { return !has(Place::cpu) && !has(Place::stored); }
  constexpr bool operator==(const Places&) const = default;

 private:
  constexpr explicit Places(unsigned bits) : bits_(bits) {}
  static constexpr unsigned bit(Place place) { return 1U << static_cast<unsigned>(place); }
  unsigned bits_ = 0;
};

struct Move {
  Place from = Place::cpu;
  Place to = Place::cpu;
  constexpr bool operator==(const Move&) const = default;
};

struct Transition {
  std::array<Move, 2> moves{};
  int count = 0;
  Places after;

  constexpr const Move* begin() const { return moves.data(); }
  constexpr const Move* end() const { return moves.data() + count; }
};

/// The copies that an access needs, from the nearest current place, and what is current afterwards.
/// Only a read may ask for the texture.
constexpr Transition transition(Places current, Place place, Access access) {
  Transition result{.after = current};
  const auto copy = [&](Place from, Place to) {
    result.moves[result.count++] = {from, to};
    result.after = result.after.with(to);
  };
  if (access != Access::overwrite && !current.has(place)) {
    if (current.has(Place::gpu)) {
      copy(Place::gpu, place);
    } else if (place == Place::gpu && current.has(Place::texture)) {
      copy(Place::texture, place);
    } else if (current.has(Place::cpu)) {
      copy(Place::cpu, place);
    } else if (place == Place::texture) {
      copy(Place::stored, Place::gpu);
      copy(Place::gpu, place);
    } else {
      copy(Place::stored, place);
    }
  }
  if (access != Access::read) result.after = Places(place);
  return result;
}

}  // namespace imgcache::detail
