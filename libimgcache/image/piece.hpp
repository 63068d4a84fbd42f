#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>

#include "cache/store.hpp"

namespace imgcache::detail {

/// Consecutive images of one entry.
struct Piece {
  std::shared_ptr<Entry> entry;
  std::int64_t first = 0;
  std::int64_t count = 0;

  /// In floats.
  std::int64_t offset() const { return first * entry->stride(); }
  std::int64_t size() const { return count * entry->stride(); }
  bool whole() const { return count == entry->count; }
};

/// Zeros that take no memory yet.
Piece new_piece(const std::shared_ptr<Store>& store, Shape shape, Domain domain, std::int64_t count);

Currency currency_of(const Entry& entry);

/// Where work on these pixels would be best done: Place::gpu or Place::cpu, or `otherwise` if they are
/// nowhere.
Place preferred_place(const Entry& entry, Place otherwise = Place::cpu);

/// Copies pixels between pieces of equal size, where the target is or else where the source is.
void copy_piece(const Piece& to, const Piece& from);
/// A copy in an entry of its own.
Piece clone_piece(const Piece& from);

/// Copies from and to a caller's host memory.
void write_piece(const Piece& to, const float* pixels);
void read_piece(const Piece& from, float* pixels);

/// The claims of one acquisition. Those on one entry in one place share a lease, so that parts of a chunk can
/// be read and written together.
class ClaimSet {
 public:
  /// Returns the position of the piece's lease.
  std::size_t add(const Piece& piece, Place place, Access access);
  std::span<const Claim> claims() const { return {claims_.data(), claims_.size()}; }

 private:
  boost::container::small_vector<Claim, 4> claims_;
};

}  // namespace imgcache::detail
