#include <fmt/core.h>

#include <imgcache/core/error.hpp>
#include <imgcache/interop/graphics_cache.hpp>

#include "core/internals.hpp"
#include "interop/graphics_slots.hpp"

namespace imgcache {

using detail::GraphicsSlot;
using detail::GraphicsUse;
using detail::name_of;

namespace {

void require_readable(GraphicsResource resource, const MapOptions& options) {
  if (options.access != MapAccess::write_discard) return;
  throw InvalidArgument(name_of(resource) + " cannot be read through a write-discard mapping");
}

void require_writable(GraphicsResource resource, const MapOptions& options) {
  if (options.access != MapAccess::read_only) return;
  throw InvalidArgument(name_of(resource) + " cannot be written through a read-only mapping");
}

void require_memory(GraphicsResource resource, const void* memory) {
  if (memory == nullptr) throw InvalidArgument(name_of(resource) + " cannot be copied with a null pointer");
}

// The two checks of size come before mapping, which may discard the contents.

GraphicsSlot& matching(GraphicsSlot& slot, std::int64_t bytes) {
  if (bytes == slot.storage.layout.bytes()) return slot;
  throw InvalidArgument(fmt::format("{} has {} bytes, but the other end of the copy has {}",
                                    name_of(slot.resource), slot.storage.layout.bytes(), bytes));
}

GraphicsSlot& matching(GraphicsSlot& slot, const Image& image) {
  const Shape shape = stored_shape(image.shape(), image.domain());
  if (slot.resource.kind == GraphicsResource::Kind::buffer) {
    return matching(slot, shape.size() * std::int64_t{sizeof(float)});
  }
  const GraphicsLayout& layout = slot.storage.layout;
  if (!layout.floats) {
    throw InvalidArgument(name_of(slot.resource) +
                          " does not hold 32-bit floats, as images do: copy it with a device pointer");
  }
  if (shape == layout.image_shape()) return slot;
  throw InvalidArgument(fmt::format("{} has {} texels of {} floats, so it needs an image of {}, not {}",
                                    name_of(slot.resource), to_string(layout.texels), layout.channels,
                                    to_string(layout.image_shape()), to_string(shape)));
}

}  // namespace

MappedBuffer::MappedBuffer(std::unique_ptr<GraphicsUse> use) : use_(std::move(use)) {}
MappedBuffer::MappedBuffer(MappedBuffer&&) noexcept = default;
MappedBuffer& MappedBuffer::operator=(MappedBuffer&&) noexcept = default;
MappedBuffer::~MappedBuffer() = default;

void* MappedBuffer::data() const& { return use_ ? use_->slot().registration->pointer() : nullptr; }

std::int64_t MappedBuffer::bytes() const { return use_ ? use_->slot().storage.layout.bytes() : 0; }

void MappedBuffer::release() {
  if (const auto use = std::move(use_)) use->end();
}

void GraphicsCache::copy(Image& to, GraphicsResource from, const MapOptions& options) {
  require_readable(from, options);
  GraphicsUse use(state_, matching(state_->obtain(from, options.access), to), options.keep_mapped);
  auto pixels = state_->context().acquire(overwrite_gpu(to));
  use.read(pixels.data());
  pixels.release();
  use.end();
}

void GraphicsCache::copy(GraphicsResource to, const Image& from, const MapOptions& options) {
  require_writable(to, options);
  // First, so that a failure here does not follow a mapping that discards.
  const auto pixels = state_->context().acquire(read_gpu(from));
  GraphicsUse use(state_, matching(state_->obtain(to, options.access), from), options.keep_mapped);
  use.write(pixels.data());
  use.end();
}

void GraphicsCache::copy(void* to, GraphicsResource from, std::int64_t bytes, const MapOptions& options) {
  require_readable(from, options);
  require_memory(from, to);
  GraphicsUse use(state_, matching(state_->obtain(from, options.access), bytes), options.keep_mapped);
  use.read(to);
  use.end();
}

void GraphicsCache::copy(GraphicsResource to, const void* from, std::int64_t bytes,
                         const MapOptions& options) {
  require_writable(to, options);
  require_memory(to, from);
  GraphicsUse use(state_, matching(state_->obtain(to, options.access), bytes), options.keep_mapped);
  use.write(from);
  use.end();
}

MappedBuffer GraphicsCache::map(GraphicsResource buffer, const MapOptions& options) {
  if (buffer.kind != GraphicsResource::Kind::buffer) {
    throw InvalidArgument(name_of(buffer) + " has no pointer, as only buffers do: copy it");
  }
  auto use =
      std::make_unique<GraphicsUse>(state_, state_->obtain(buffer, options.access), options.keep_mapped);
  if (options.access != MapAccess::read_only) use->assume_written();
  return MappedBuffer(std::move(use));
}

GraphicsLayout GraphicsCache::layout(GraphicsResource resource) const {
  return state_->describe(resource).layout;
}

void GraphicsCache::unmap(GraphicsResource resource) { state_->unmap(resource); }
void GraphicsCache::unregister(GraphicsResource resource) { state_->unregister(resource); }
void GraphicsCache::flush() { state_->flush(); }
void GraphicsCache::set_slots(std::int64_t slots) { state_->resize(slots); }
std::int64_t GraphicsCache::slots() const { return state_->capacity(); }
GraphicsCounters GraphicsCache::counters() const { return state_->counters(); }

GraphicsCache detail::make_graphics_cache(Context& context, std::unique_ptr<GraphicsObjects> objects,
                                          std::unique_ptr<GraphicsBridge> bridge,
                                          const GraphicsCacheOptions& options) {
  return Internals::make<GraphicsCache>(
      std::make_shared<GraphicsSlots>(context, std::move(objects), std::move(bridge), options));
}

std::string detail::name_of(GraphicsResource resource) {
  constexpr std::array kinds{"texture", "renderbuffer", "buffer"};
  return fmt::format("{} {}", kinds.at(static_cast<std::size_t>(resource.kind)), resource.name);
}

}  // namespace imgcache
