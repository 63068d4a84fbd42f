#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/cache/access.hpp>
#include <imgcache/cache/reports.hpp>
#include <imgcache/core/shape.hpp>
#include <memory>
#include <optional>

#include "core/encoding.hpp"

namespace imgcache::detail {

struct Entry;
class EntryGuard;
class Store;

/// Consecutive images of one entry.
struct Piece {
  std::shared_ptr<Entry> entry;
  std::int64_t first = 0;
  std::int64_t count = 0;

  Shape shape() const;
  Domain domain() const;
  bool whole() const;
  /// A narrow one may turn to float32 at any time, unless the entry is locked.
  Encoding encoding() const;
  /// Where its images are in a locked entry's memory.
  std::byte* in(const EntryGuard& guard) const;
  /// In floats.
  std::int64_t offset() const { return first * stored_shape(shape(), domain()).size(); }
  std::int64_t size() const { return count * stored_shape(shape(), domain()).size(); }
};

/// Zeros that take no memory yet.
Piece new_piece(const std::shared_ptr<Store>& store, Shape shape, Domain domain, std::int64_t count,
                Encoding encoding = {});

Currency currency_of(const Entry& entry);
/// Where the memory is, if it is a user's.
std::optional<Place> borrowed_place(const Entry& entry);

/// Where work on these pixels would be best done: Place::gpu or Place::cpu, or `otherwise` if they are
/// nowhere.
Place preferred_place(const Entry& entry, Place otherwise = Place::cpu);

/// What the cost model expects of the copies that would make a place current.
double seconds_to_reach(const Entry& entry, Place place);

/// Whether the budgets have shrunk so far that a chunk should be used in parts.
bool is_too_large(const Entry& entry);
/// For reading: the piece, or a copy of it alone if its chunk is too large.
Piece fitting(Piece piece);

/// For reading, where the device has no room for a narrow image beside its floats: the piece, or for such an
/// image a copy that was widened on the host.
Piece widened_if_large(const Piece& piece);

/// Copies pixels between pieces of equal size, where the target is or else where the source is. The target
/// stays narrow if the source is encoded as it is.
void copy_piece(const Piece& to, const Piece& from);
/// A copy as floats, in an entry of its own.
Piece clone_piece(const Piece& from);
/// The same in another cache.
Piece clone_piece(const Piece& from, const std::shared_ptr<Store>& store);

/// Copies from and to a caller's host memory.
void write_piece(const Piece& to, const float* pixels);
void read_piece(const Piece& from, float* pixels);
/// The pixels are in the encoding of the piece, which must be a whole and new one.
void write_encoded(const Piece& to, const std::byte* pixels, bool pins);

// `guard` is a read of Place::stored.
void read_locked(const EntryGuard& guard, const Piece& from, float* pixels);
/// Calls `visit(pixels, first, count)` for some of the images at a time.
void visit_locked(const EntryGuard& guard, const Piece& from,
                  const std::function<void(const float*, std::int64_t, std::int64_t)>& visit);

}  // namespace imgcache::detail
