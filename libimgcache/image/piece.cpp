#include "image/piece.hpp"

#include <imgcache/core/error.hpp>

#include "cache/store.hpp"
#include "core/portable.hpp"
#include "image/request_set.hpp"

namespace imgcache::detail {
namespace {

/// Locks a source and a new entry, which may be in another cache. Holding one, the thread cannot wait for the
/// other, so it lets go, waits, and tries again.
std::pair<EntryGuard, EntryGuard> acquire_both(const EntryRequest& source, const EntryRequest& target) {
  for (int attempts_left = 8;; --attempts_left) {
    try {
      EntryGuard first = source.entry->store->acquire(source);
      return {std::move(first), target.entry->store->acquire(target)};
    } catch (const CacheFull&) {
      if (attempts_left == 0) throw;
    }
    target.entry->store->acquire(target);
  }
}

void copy_through_host(const Piece& to, const Piece& from) {
  const auto [source, target] =
      acquire_both({from.entry, Place::stored}, {to.entry, Place::cpu, Access::overwrite});
  read_locked(source, from, target.data());
  from.entry->store->tell_warnings();
}

void copy_between_gpus(const Piece& to, const Piece& from) {
  Store& source_store = *from.entry->store;
  Queue& queue = to.entry->store->queue();
  const auto [source, target] =
      acquire_both({from.entry, Place::gpu}, {to.entry, Place::gpu, Access::overwrite});
  if (from.entry->home) source_store.backend().synchronize();
  queue.wait(source_store.queue().fence());
  queue.copy(target.data(), source.data() + from.offset(), bytes_of<float>(from.size()));
  source_store.queue().wait(queue.fence());  // so that the source's fence covers the copy
}

}  // namespace

Shape Piece::shape() const { return entry->shape; }
Domain Piece::domain() const { return entry->domain; }
bool Piece::whole() const { return count == entry->count; }

Piece new_piece(const std::shared_ptr<Store>& store, Shape shape, Domain domain, std::int64_t count) {
  return {make_uninherited<Entry>(store, shape, domain, count), 0, count};
}

Currency currency_of(const Entry& entry) {
  return entry.store->observe([&] {
    // A new image's zeros are the host's, although no memory holds them yet.
    return Currency{entry.current.has(Place::cpu) || entry.zeros(), entry.current.has(Place::gpu),
                    entry.current.has(Place::texture)};
  });
}

std::optional<Place> borrowed_place(const Entry& entry) { return entry.home; }

Place preferred_place(const Entry& entry, Place otherwise) {
  return entry.store->observe([&] {
    return entry.current.on_device() ? Place::gpu : entry.current.has(Place::cpu) ? Place::cpu : otherwise;
  });
}

double seconds_to_reach(const Entry& entry, Place place) {
  Store& store = *entry.store;
  const auto [current, zeros] = store.observe([&] { return std::pair(entry.current, entry.zeros()); });
  double seconds = 0;
  for (const Move move : transition(current, place, Access::read)) {
    // Zeros are written where they are needed, and a file is read on the host.
    const Place from = zeros ? move.to : move.from;
    seconds += store.costs().seconds(link_between(from, move.to), entry.bytes);
  }
  return seconds;
}

bool is_too_large(const Entry& entry) {
  return entry.bytes > std::min(entry.store->budget() / 8, entry.store->host_budget() / 2);
}

Piece fitting(const Piece& piece) {
  const Entry& entry = *piece.entry;
  Store& store = *entry.store;
  if (piece.whole() || !is_too_large(entry)) return piece;
  if (const EntryGuard guard = store.acquire({piece.entry, Place::stored}); guard.place() == Place::stored) {
    return {make_uninherited<Entry>(entry.store, entry.shape, entry.domain, piece.count, entry.source,
                                    entry.source_first + piece.first),
            0, piece.count};
  }
  Piece part = new_piece(entry.store, entry.shape, entry.domain, piece.count);
  copy_through_host(part, piece);
  return part;
}

void copy_piece(const Piece& to, const Piece& from) {
  Store& store = *to.entry->store;
  const Place place = preferred_place(*to.entry, preferred_place(*from.entry));
  const bool shared = to.entry == from.entry;
  if (shared && to.first == from.first) return;
  RequestSet set;
  const std::size_t target = set.add(to, place, Access::overwrite);
  const std::size_t source =
      set.add(from, place == Place::gpu || shared ? place : Place::stored, Access::read);
  const EntryGuards guards = store.acquire({.requests = set.requests()});
  float* const pixels = guards[target].data() + to.offset();
  if (place == Place::gpu) {
    store.queue().copy(pixels, guards[source].data() + from.offset(), bytes_of<float>(from.size()));
  } else {
    read_locked(guards[source], from, pixels);
    store.tell_warnings();
  }
}

Piece clone_piece(const Piece& from) {
  Piece copy = new_piece(from.entry->store, from.entry->shape, from.entry->domain, from.count);
  try {
    copy_piece(copy, from);
  } catch (const CacheFull&) {
    // No room for both on the device: the host has.
    copy_through_host(copy, from);
  }
  return copy;
}

Piece clone_piece(const Piece& from, const std::shared_ptr<Store>& store) {
  if (store == from.entry->store) return clone_piece(from);
  Piece copy = new_piece(store, from.shape(), from.domain(), from.count);
  const bool was_on_device = currency_of(*from.entry).gpu_rw;
  const auto is_cuda = [](const Store& of) { return of.device().kind() == DeviceKind::cuda; };
  const bool direct = was_on_device && is_cuda(*store) && is_cuda(*from.entry->store);
  if (!direct) copy_through_host(copy, from);
  try {
    if (direct) {
      copy_between_gpus(copy, from);
    } else if (was_on_device) {
      store->acquire({copy.entry, Place::gpu});
    }
  } catch (const CacheFull&) {
    if (direct) copy_through_host(copy, from);
  }
  return copy;
}

void write_piece(const Piece& to, const float* pixels, bool pins) {
  Store& store = *to.entry->store;
  const EntryGuard guard =
      store.acquire({to.entry, Place::cpu, to.whole() ? Access::overwrite : Access::modify, false, pins});
  store.workers()->copy(guard.data() + to.offset(), pixels, bytes_of<float>(to.size()));
}

void read_locked(const EntryGuard& guard, const Piece& from, float* pixels) {
  Store& store = *from.entry->store;
  const std::int64_t stride = from.entry->stride();
  store.read_out(guard, from.first, from.count,
                 [&](const float* part, std::int64_t first, std::int64_t count) {
                   store.workers()->copy(pixels + first * stride, part, bytes_of<float>(count * stride));
                 });
}

void read_piece(const Piece& from, float* pixels) {
  Store& store = *from.entry->store;
  // What must be downloaded stays on the host, so that it is downloaded once.
  const bool dirty = store.observe([&] { return from.entry->current.dirty(); });
  EntryGuard guard;
  try {
    guard = store.acquire({from.entry, dirty && !from.entry->home ? Place::cpu : Place::stored});
  } catch (const CacheFull&) {
    guard = store.acquire({from.entry, Place::stored});
  }
  read_locked(guard, from, pixels);
  store.tell_warnings();
}

}  // namespace imgcache::detail
