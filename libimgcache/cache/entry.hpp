#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <imgcache/core/shape.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cache/coherence.hpp"
#include "cache/memory.hpp"
#include "cache/source.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {

class Store;
struct Entry;

/// An entry's pixels in each place. A copy exists while it is current, and during a write that makes it
/// stale.
struct Copies {
  std::unique_ptr<HostMemory> host;
  std::unique_ptr<DeviceMemory> gpu;
  std::unique_ptr<ArrayMemory> texture;

  Fences& fences(Place place) const {
    return place == Place::texture ? texture->fences : place == Place::gpu ? gpu->fences : host->fences;
  }
  std::byte* memory(Place place) const { return place == Place::gpu ? gpu->raw() : host->raw(); }
  BoxEnd box_end(Place place, Shape extent) const {
    if (place == Place::texture) return {.array = texture->array.get(), .extent = extent};
    return {.memory = place == Place::gpu ? gpu->data() : host->data(), .extent = extent};
  }
};

/// A result remembered with the pixels that it was computed from.
struct Derived : boost::intrusive::list_base_hook<> {
  Entry* owner = nullptr;
  std::string key;
  std::unique_ptr<DeviceMemory> memory;
};

/// The unit of caching: one image, one chunk of a stack, or a processor's intermediate data.
/// Handles share it; the store only points at it while it is on the device.
struct Entry {
  /// Zeros.
  Entry(std::shared_ptr<Store> its_store, Shape image_shape, Domain image_domain, std::int64_t images,
        Encoding its_encoding = {});
  /// In the encoding of the source, or zeros if that is null.
  Entry(std::shared_ptr<Store> its_store, Shape image_shape, Domain image_domain, std::int64_t images,
        std::shared_ptr<const Source> origin, std::int64_t first_in_origin);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry();

  /// Floats in one image.
  std::int64_t stride() const { return stored_shape(shape, domain).size(); }
  bool is_narrow() const { return encoding.load().is_narrow(); }
  std::int64_t image_bytes() const { return encoding.load().image_bytes(stride()); }
  /// Of one copy.
  std::int64_t bytes() const { return image_bytes() * count; }
  std::int64_t bytes_as_floats() const { return bytes_of<float>(stride() * count); }
  /// All images as one box of floats, stacked along z: the extent of the texture.
  Shape extent() const {
    const Shape one = stored_shape(shape, domain);
    return {one.nx, one.ny, one.nz * count};
  }
  bool locked() const { return readers > 0 || writer; }
  /// Whether its copies may be taken away.
  bool idle() const { return !locked() && !in_transit && pending_copies == 0; }
  bool needs_slot(Places places) const {
    return places.has(Place::texture) || (places.has(Place::gpu) && home != Place::gpu);
  }
  /// Whether the current pixels are the zeros that the entry began with.
  bool zeros() const { return current.has(Place::stored) && !source; }

  const std::shared_ptr<Store> store;
  const std::uint64_t id;
  const Shape shape;
  const Domain domain;
  const std::int64_t count;
  /// Of all its copies and its source. The first write of floats makes it float32 for good, and only a lock
  /// keeps that from happening. A narrow entry has no texture.
  std::atomic<Encoding> encoding;

  /// Set, before the entry is shared, if that copy is a user's memory: it is then the only one between locks.
  std::optional<Place> home;
  std::shared_ptr<void> owner;

  // The store's mutex guards the rest. A lock on the entry also keeps the locked copy and its writer's fence.
  Places current{Place::stored};
  Copies copies;
  std::shared_ptr<const Source> source;
  std::int64_t source_first = 0;
  std::map<std::string, Derived> derived;
  std::uint64_t version = 0;

  int readers = 0;
  int brief_readers = 0;  ///< those among the readers that never wait for the cache
  bool writer = false;
  int waiting_writers = 0;
  bool in_transit = false;  ///< a thread is copying it outside the mutex

  int pending_copies = 0;  ///< users' copies that are still running
  int sweeps = 0;          ///< passes over its stack that are at this chunk

  std::int64_t slot = -1;
  std::int64_t charged = 0;  ///< its share of the device's bytes
  std::int64_t host_charged = 0;
  boost::intrusive::list_member_hook<> host_hook;
  boost::intrusive::list_member_hook<> unwanted_hook;
  boost::intrusive::list_member_hook<> result_hook;
  bool kept_resident = false;
  bool pushed_out = false;  ///< last left the device for lack of room
  bool prefetch_wanted = false;
  std::optional<std::int64_t> prefetched_at;  ///< the count of evictions then; empty once it is used
};

}  // namespace imgcache::detail
