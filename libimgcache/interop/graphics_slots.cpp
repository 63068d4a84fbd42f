#include "interop/graphics_slots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <utility>

namespace imgcache::detail {
namespace {

constexpr std::int64_t most_slots = 1024;

/// For clean-up, which must neither stop halfway nor replace the first error.
void attempt(const auto& step) noexcept {
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
}

void require_unused(const GraphicsSlot& slot, const char* action) {
  if (slot.users == 0) return;
  throw Busy(fmt::format("{} cannot be {} while its mapping is held", name_of(slot.resource), action));
}

}  // namespace

GraphicsSlots::GraphicsSlots(Context& context, std::unique_ptr<GraphicsObjects> objects,
                             std::unique_ptr<GraphicsBridge> bridge, const GraphicsCacheOptions& options)
    : context_(context),
      stream_(context.stream()),
      objects_(std::move(objects)),
      bridge_(std::move(bridge)),
      stand_ins_(options.stand_ins) {
  resize(options.slots);
}

GraphicsSlots::~GraphicsSlots() {
  // Without their graphics context, which may be gone, registrations are not safe to touch.
  if (!objects_->reachable()) return;
  while (!slots_.empty()) drop(slots_.front());
}

GraphicsStorage GraphicsSlots::describe(GraphicsResource resource) const {
  require_reachable();
  return objects_->describe(resource);
}

GraphicsSlot& GraphicsSlots::obtain(GraphicsResource resource, MapAccess access) {
  require_reachable();
  GraphicsSlot* const slot = find(resource);
  if (slot == nullptr) return add(resource, access);

  const bool stale = is_stale(*slot);
  // If the last use could not unmap, the mapping misses what has been drawn since.
  const bool stranded = slot->mapped && !slot->keep_mapped && slot->users == 0;
  if (stale || stranded || slot->access != access) {
    require_unused(*slot, stale ? "replaced" : "given other access");
    counters_.stale += static_cast<int>(stale);
    retire(*slot);
    return add(resource, access);
  }
  slots_.splice(slots_.end(), slots_, index_.at(resource));
  ++counters_.hits;
  return *slot;
}

void GraphicsSlots::begin_use(GraphicsSlot& slot, bool keep_mapped) {
  if (!slot.mapped) {
    objects_->require_available(slot.resource);
    try {
      if (slot.stand_in && slot.access != MapAccess::write_discard) slot.stand_in->load();
      slot.registration->map();
    } catch (const std::exception&) {
      drop(slot);  // so that a bad registration does not fail every later use
      throw;
    }
    slot.mapped = true;
    ++counters_.maps;
  }
  slot.keep_mapped = keep_mapped;
  ++slot.users;
}

void GraphicsSlots::end_use(GraphicsSlot& slot) {
  if (--slot.users > 0 || slot.keep_mapped) return;
  require_reachable();
  unmap(slot);
}

void GraphicsSlots::unmap(GraphicsResource resource) {
  require_reachable();
  GraphicsSlot* const slot = find(resource);
  if (slot == nullptr || !slot->mapped) return;
  require_unused(*slot, "unmapped");
  if (!is_stale(*slot)) return unmap(*slot);
  ++counters_.stale;
  drop(*slot);
}

void GraphicsSlots::unregister(GraphicsResource resource) {
  require_reachable();
  if (GraphicsSlot* const slot = find(resource)) {
    require_unused(*slot, "unregistered");
    retire(*slot);
  }
}

void GraphicsSlots::flush() {
  require_reachable();
  for (const GraphicsSlot& slot : slots_) require_unused(slot, "flushed");
  while (!slots_.empty()) retire(slots_.front());
}

void GraphicsSlots::resize(std::int64_t capacity) {
  if (capacity < 1 || capacity > most_slots) {
    throw InvalidArgument(fmt::format("a graphics cache has 1 to {} slots, not {}", most_slots, capacity));
  }
  require_reachable();
  if (!evict_down_to(capacity)) {
    throw Busy(fmt::format("the graphics cache cannot shrink to {}: more mappings are held", capacity));
  }
  capacity_ = capacity;
}

void GraphicsSlots::require_reachable() const {
  if (!objects_->reachable()) {
    throw InvalidArgument("the graphics context that this cache was made for is not current on this thread");
  }
}

GraphicsSlot* GraphicsSlots::find(GraphicsResource resource) {
  const auto found = index_.find(resource);
  return found == index_.end() ? nullptr : &*found->second;
}

bool GraphicsSlots::is_stale(const GraphicsSlot& slot) const {
  if (!slot.tag->present()) return true;
  try {
    return !slot.storage.immutable && objects_->describe(slot.resource) != slot.storage;
  } catch (const InvalidArgument&) {
    return true;
  }
}

GraphicsSlot& GraphicsSlots::add(GraphicsResource resource, MapAccess access) {
  const GraphicsStorage storage = objects_->describe(resource);
  if (!evict_down_to(capacity_ - 1)) {
    throw CacheFull(fmt::format("no slot for {}: the mappings of all {} in the graphics cache are held",
                                name_of(resource), capacity_));
  }
  auto tag = objects_->tag(resource);
  auto stand_in = storage.immutable || !stand_ins_ ? nullptr : objects_->stand_in(resource, storage);
  auto registration = stand_in ? bridge_->share(stand_in->resource(), stand_in->storage(), access)
                               : bridge_->share(resource, storage, access);
  slots_.push_back({resource, storage, access, std::move(tag), std::move(stand_in), std::move(registration)});
  index_[resource] = std::prev(slots_.end());
  ++counters_.registrations;
  ++counters_.used_slots;
  return slots_.back();
}

bool GraphicsSlots::evict_down_to(std::int64_t count) {
  const auto unused = [](const GraphicsSlot& slot) { return slot.users == 0; };
  if (std::ssize(slots_) - std::count_if(slots_.begin(), slots_.end(), unused) > count) return false;
  while (std::ssize(slots_) > count) {
    retire(*std::find_if(slots_.begin(), slots_.end(), unused));
    ++counters_.evictions;
  }
  return true;
}

bool GraphicsSlots::needs_store(const GraphicsSlot& slot) const {
  return slot.stand_in && slot.written && !is_stale(slot);
}

void GraphicsSlots::hand_back(GraphicsSlot& slot) {
  slot.registration->unmap();
  slot.mapped = false;
  ++counters_.unmaps;
  if (needs_store(slot)) {
    objects_->require_available(slot.resource);
    slot.stand_in->store();
  }
  slot.written = false;
}

void GraphicsSlots::unmap(GraphicsSlot& slot) {
  if (needs_store(slot)) objects_->require_available(slot.resource);
  try {
    hand_back(slot);
  } catch (const std::exception&) {
    drop(slot);
    throw;
  }
}

void GraphicsSlots::retire(GraphicsSlot& slot) {
  if (slot.mapped && !is_stale(slot)) unmap(slot);
  drop(slot);
}

void GraphicsSlots::drop(GraphicsSlot& slot) noexcept {
  // Unmapping may well fail for an object that was deleted. A lost device is reported to its next user.
  if (slot.mapped) attempt([&] { hand_back(slot); });
  attempt([&] { stream_.synchronize(); });
  slot.registration->unregister();
  slots_.erase(index_.extract(slot.resource).mapped());
  --counters_.used_slots;
}

GraphicsUse::GraphicsUse(std::shared_ptr<GraphicsSlots> slots, GraphicsSlot& slot, bool keep_mapped)
    : slots_(std::move(slots)), slot_(&slot) {
  slots_->begin_use(slot, keep_mapped);
}

GraphicsUse::~GraphicsUse() {
  attempt([&] { end(); });
}

void GraphicsUse::read(void* to) {
  slot_->registration->read(to);
  slots_->counters().bytes_read += slot_->storage.layout.bytes();
}

void GraphicsUse::write(const void* from) {
  slot_->registration->write(from);
  slot_->written = true;
  slots_->counters().bytes_written += slot_->storage.layout.bytes();
}

void GraphicsUse::end() {
  if (slot_ != nullptr) slots_->end_use(*std::exchange(slot_, nullptr));
}

}  // namespace imgcache::detail
