#include "image/piece.hpp"

#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "cache/computed_source.hpp"
#include "cache/store.hpp"
#include "cache/widen.hpp"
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

/// False if the target turns out to be narrow and the source not, as a write may have widened that.
bool try_copy(const Piece& to, const Piece& from, bool as_encoded) {
  Store& store = *to.entry->store;
  const Place place = preferred_place(*to.entry, preferred_place(*from.entry));
  const bool shared = to.entry == from.entry;
  RequestSet set;
  // Pixels that may turn out not to be replaced must be kept.
  const bool keeps = as_encoded && to.entry->is_narrow();
  const std::size_t target = set.add(to, place, keeps ? Access::modify : Access::overwrite, as_encoded);
  const std::size_t source =
      set.add(from, place == Place::gpu || shared ? place : Place::stored, Access::read);
  const EntryGuards guards = store.acquire({.requests = set.requests()});
  const bool alike = to.encoding() == from.encoding();
  if (!alike && to.encoding().is_narrow()) return false;
  std::byte* const pixels = to.in(guards[target]);
  if (place == Place::gpu && alike) {
    store.queue().copy(pixels, from.in(guards[source]), from.count * from.entry->image_bytes());
  } else if (place == Place::gpu) {
    widen_images({&store.queue(), store.workers()}, from.encoding(), from.in(guards[source]),
                 from.entry->stride(), from.count, reinterpret_cast<float*>(pixels));
  } else {
    alike ? store.read_out(guards[source], from.first, from.count, pixels)
          : read_locked(guards[source], from, reinterpret_cast<float*>(pixels));
    store.tell_warnings();
  }
  return true;
}

void widen_on_host(const Entry& entry, const std::byte* from, std::int64_t count, float* to) {
  widen_images({nullptr, entry.store->workers()}, entry.encoding, from, entry.stride(), count, to);
}

}  // namespace

Shape Piece::shape() const { return entry->shape; }
Domain Piece::domain() const { return entry->domain; }
bool Piece::whole() const { return count == entry->count; }
Encoding Piece::encoding() const { return entry->encoding; }
std::byte* Piece::in(const EntryGuard& guard) const { return guard.raw() + first * entry->image_bytes(); }

Piece new_piece(const std::shared_ptr<Store>& store, Shape shape, Domain domain, std::int64_t count,
                Encoding encoding) {
  return {make_uninherited<Entry>(store, shape, domain, count, encoding), 0, count};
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
    seconds += store.costs().seconds(link_between(from, move.to), entry.bytes());
  }
  return seconds;
}

bool is_too_large(const Entry& entry) {
  return entry.bytes_as_floats() > std::min(entry.store->budget() / 8, entry.store->host_budget() / 2);
}

Piece fitting(Piece piece) {
  const Entry& entry = *piece.entry;
  Store& store = *entry.store;
  if (piece.whole() || !is_too_large(entry)) return piece;
  // To acquire a computed chunk would be to compute all of it.
  if (const auto [source, first] = store.observe(
          [&] { return std::pair(computed_source_of(entry) ? entry.source : nullptr, entry.source_first); });
      source) {
    return {make_uninherited<Entry>(entry.store, entry.shape, entry.domain, piece.count, source,
                                    first + piece.first),
            0, piece.count};
  }
  if (const EntryGuard guard = store.acquire({piece.entry, Place::stored}); guard.place() == Place::stored) {
    return {make_uninherited<Entry>(entry.store, entry.shape, entry.domain, piece.count, entry.source,
                                    entry.source_first + piece.first),
            0, piece.count};
  }
  Piece part = new_piece(entry.store, entry.shape, entry.domain, piece.count);
  copy_through_host(part, piece);
  return part;
}

Piece widened_if_large(const Piece& piece) {
  const Entry& entry = *piece.entry;
  if (!entry.is_narrow() || piece.count > 1 || !is_too_large(entry)) return piece;
  Piece copy = new_piece(entry.store, entry.shape, entry.domain, 1);
  copy_through_host(copy, piece);
  return copy;
}

void copy_piece(const Piece& to, const Piece& from) {
  if (to.entry == from.entry && to.first == from.first) return;
  if (!try_copy(to, from, to.encoding() == from.encoding())) try_copy(to, from, false);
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
  const bool direct =
      was_on_device && !from.entry->is_narrow() && is_cuda(*store) && is_cuda(*from.entry->store);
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

void write_piece(const Piece& to, const float* pixels) {
  Store& store = *to.entry->store;
  const EntryGuard guard =
      store.acquire({to.entry, Place::cpu, to.whole() ? Access::overwrite : Access::modify});
  store.workers()->copy(guard.data() + to.offset(), pixels, bytes_of<float>(to.size()));
}

void write_encoded(const Piece& to, const std::byte* pixels, bool pins) {
  Store& store = *to.entry->store;
  const EntryGuard guard = store.acquire({to.entry, Place::cpu, Access::overwrite, false, pins, true});
  store.workers()->copy(guard.raw(), pixels, to.entry->bytes());
}

void read_locked(const EntryGuard& guard, const Piece& from, float* pixels) {
  const Entry& entry = *from.entry;
  if (!entry.is_narrow())
    return entry.store->read_out(guard, from.first, from.count, reinterpret_cast<std::byte*>(pixels));
  entry.store->read_out(guard, from.first, from.count,
                        [&](const std::byte* part, std::int64_t first, std::int64_t count) {
                          widen_on_host(entry, part, count, pixels + first * entry.stride());
                        });
}

void visit_locked(const EntryGuard& guard, const Piece& from,
                  const std::function<void(const float*, std::int64_t, std::int64_t)>& visit) {
  const Entry& entry = *from.entry;
  const std::int64_t step = std::clamp<std::int64_t>(16_MiB / bytes_of<float>(entry.stride()), 1, from.count);
  std::optional<HostMemory> floats;
  if (entry.is_narrow()) floats.emplace(bytes_of<float>(step * entry.stride()));
  const auto pass_on = [&](const std::byte* part, std::int64_t first, std::int64_t count) {
    if (!floats) return visit(reinterpret_cast<const float*>(part), first, count);
    for (std::int64_t done = 0; done < count; done += step) {
      const std::int64_t more = std::min(step, count - done);
      widen_on_host(entry, part + done * entry.image_bytes(), more, floats->data());
      visit(floats->data(), first + done, more);
    }
  };
  entry.store->read_out(guard, from.first, from.count, pass_on);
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
