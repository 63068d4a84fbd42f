#include "image/piece.hpp"

#include <imgcache/core/error.hpp>

#include "cache/store.hpp"
#include "core/portable.hpp"
#include "image/claim_set.hpp"

namespace imgcache::detail {
namespace {

void read_leased(const Lease& lease, const Piece& from, float* pixels) {
  Store& store = *from.entry->store;
  const std::int64_t stride = from.entry->stride();
  store.read_out(lease, from.first, from.count,
                 [&](const float* part, std::int64_t first, std::int64_t count) {
                   store.workers()->copy(pixels + first * stride, part, bytes_of<float>(count * stride));
                 });
}

}  // namespace

Shape Piece::shape() const { return entry->shape; }
Domain Piece::domain() const { return entry->domain; }
bool Piece::whole() const { return count == entry->count; }

Piece new_piece(const std::shared_ptr<Store>& store, Shape shape, Domain domain, std::int64_t count) {
  return {std::make_shared<Entry>(store, shape, domain, count), 0, count};
}

Currency currency_of(const Entry& entry) {
  return entry.store->observe([&] {
    // A new image's zeros are the host's, although no memory holds them yet.
    return Currency{entry.current.has(Place::cpu) || entry.zeros(), entry.current.has(Place::gpu),
                    entry.current.has(Place::texture)};
  });
}

Place preferred_place(const Entry& entry, Place otherwise) {
  return entry.store->observe([&] {
    return entry.current.on_device() ? Place::gpu : entry.current.has(Place::cpu) ? Place::cpu : otherwise;
  });
}

void copy_piece(const Piece& to, const Piece& from) {
  Store& store = *to.entry->store;
  const Place place = preferred_place(*to.entry, preferred_place(*from.entry));
  const bool shared = to.entry == from.entry;
  if (shared && to.first == from.first) return;
  ClaimSet set;
  const std::size_t target = set.add(to, place, Access::overwrite);
  const std::size_t source =
      set.add(from, place == Place::gpu || shared ? place : Place::stored, Access::read);
  const Leases leases = store.acquire({.claims = set.claims()});
  float* const pixels = leases[target].data() + to.offset();
  if (place == Place::gpu) {
    store.queue().copy(pixels, leases[source].data() + from.offset(), bytes_of<float>(from.size()));
  } else {
    read_leased(leases[source], from, pixels);
  }
}

Piece clone_piece(const Piece& from) {
  Piece copy = new_piece(from.entry->store, from.entry->shape, from.entry->domain, from.count);
  try {
    copy_piece(copy, from);
  } catch (const CacheFull&) {
    // No room for both on the device: the host has.
    const Lease source = from.entry->store->acquire({from.entry, Place::stored});
    const Lease target = from.entry->store->acquire({copy.entry, Place::cpu, Access::overwrite});
    read_leased(source, from, target.data());
  }
  return copy;
}

void write_piece(const Piece& to, const float* pixels) {
  Store& store = *to.entry->store;
  const Lease lease = store.acquire({to.entry, Place::cpu, to.whole() ? Access::overwrite : Access::modify});
  store.workers()->copy(lease.data() + to.offset(), pixels, bytes_of<float>(to.size()));
}

void read_piece(const Piece& from, float* pixels) {
  Store& store = *from.entry->store;
  // What must be downloaded stays on the host, so that it is downloaded once.
  const bool dirty = store.observe([&] { return from.entry->current.dirty(); });
  read_leased(store.acquire({from.entry, dirty ? Place::cpu : Place::stored}), from, pixels);
}

}  // namespace imgcache::detail
