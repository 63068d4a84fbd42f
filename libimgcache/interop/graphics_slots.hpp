#pragma once

#include <list>
#include <map>
#include <memory>

#include "interop/graphics_api.hpp"

namespace imgcache::detail {

struct GraphicsSlot {
  GraphicsResource resource;
  GraphicsStorage storage;
  MapAccess access = MapAccess::read_write;
  std::unique_ptr<ObjectTag> tag;
  std::unique_ptr<StandIn> stand_in;  ///< what is registered, unless the storage is immutable
  std::unique_ptr<Registration> registration;
  bool mapped = false;
  bool written = false;  ///< possibly, since it was mapped
  bool keep_mapped = false;
  int users = 0;  ///< a slot with users is mapped, and stays
};

/// The registrations of a GraphicsCache, and their order of use.
class GraphicsSlots {
 public:
  GraphicsSlots(Context& context, std::unique_ptr<GraphicsObjects> objects,
                std::unique_ptr<GraphicsBridge> bridge, const GraphicsCacheOptions& options);
  ~GraphicsSlots();

  Context& context() const { return context_; }
  std::int64_t capacity() const { return capacity_; }
  GraphicsCounters& counters() { return counters_; }
  GraphicsStorage describe(GraphicsResource resource) const;

  /// A registration, with this access, of the object that the name means now.
  GraphicsSlot& obtain(GraphicsResource resource, MapAccess access);
  void begin_use(GraphicsSlot& slot, bool keep_mapped);
  void end_use(GraphicsSlot& slot);

  void unmap(GraphicsResource resource);
  void unregister(GraphicsResource resource);
  void flush();
  void resize(std::int64_t capacity);

 private:
  void require_reachable() const;
  GraphicsSlot* find(GraphicsResource resource);
  bool is_stale(const GraphicsSlot& slot) const;
  GraphicsSlot& add(GraphicsResource resource, MapAccess access);
  /// False, with nothing evicted, if more than `count` slots have users.
  bool evict_down_to(std::int64_t count);
  bool needs_store(const GraphicsSlot& slot) const;
  /// Unmaps, and passes what was written to a stand-in on to its original.
  void hand_back(GraphicsSlot& slot);
  /// Changes nothing if the object is not available. Drops the slot on any other failure.
  void unmap(GraphicsSlot& slot);
  /// Drops the slot, and reports a failure to hand what was written back to a live object.
  void retire(GraphicsSlot& slot);
  void drop(GraphicsSlot& slot) noexcept;

  Context& context_;
  Stream stream_;
  std::unique_ptr<GraphicsObjects> objects_;
  std::unique_ptr<GraphicsBridge> bridge_;
  bool stand_ins_;
  std::int64_t capacity_ = 0;
  std::list<GraphicsSlot> slots_;  ///< the least recently used first
  std::map<GraphicsResource, std::list<GraphicsSlot>::iterator> index_;
  GraphicsCounters counters_;
};

/// Keeps a slot mapped for one copy or one MappedBuffer.
class GraphicsUse {
 public:
  GraphicsUse(std::shared_ptr<GraphicsSlots> slots, GraphicsSlot& slot, bool keep_mapped);
  GraphicsUse(const GraphicsUse&) = delete;
  GraphicsUse& operator=(const GraphicsUse&) = delete;
  ~GraphicsUse();

  const GraphicsSlot& slot() const { return *slot_; }
  void read(void* to);
  void write(const void* from);
  /// For writes that do not go through write().
  void assume_written() { slot_->written = true; }
  /// What the destructor does, but with errors reported.
  void end();

 private:
  std::shared_ptr<GraphicsSlots> slots_;
  GraphicsSlot* slot_;
};

}  // namespace imgcache::detail
