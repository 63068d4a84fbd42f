#pragma once

#include <cstdint>
#include <imgcache/interop/graphics_cache.hpp>
#include <memory>
#include <string>

// What a GraphicsCache needs of a graphics API. Nothing here is particular to OpenGL.

namespace imgcache::detail {

/// An object's storage, as far as its API reveals it. A change in any member means new storage.
struct GraphicsStorage {
  GraphicsLayout layout;
  std::uint32_t target = 0;  ///< the API's own codes
  std::uint32_t format = 0;
  bool immutable = false;

  bool operator==(const GraphicsStorage&) const = default;
};

/// A mark on an object that dies with it, and so tells it from a later one of the same name. Destroying the
/// tag removes the mark.
class ObjectTag {
 public:
  virtual ~ObjectTag() = default;
  /// Whether the name still means the marked object.
  virtual bool present() const = 0;
};

/// A private object that is registered in place of one with mutable storage, because a driver may refuse to
/// resize what is registered. It has the original's layout. Its copies are work of the graphics API, and need
/// the original unchanged and available, and the stand-in unmapped.
class StandIn {
 public:
  /// Safe without the graphics context.
  virtual ~StandIn() = default;
  virtual GraphicsResource resource() const = 0;
  virtual GraphicsStorage storage() const = 0;
  /// Copies from the original.
  virtual void load() = 0;
  /// Copies to the original.
  virtual void store() = 0;
};

/// The graphics API's side: what names mean.
class GraphicsObjects {
 public:
  virtual ~GraphicsObjects() = default;
  /// Whether this thread can use the objects now. No other member is called unless it can.
  virtual bool reachable() const = 0;
  /// Throws InvalidArgument if there is no such object, or the device cannot share it.
  virtual GraphicsStorage describe(GraphicsResource resource) const = 0;
  virtual std::unique_ptr<ObjectTag> tag(GraphicsResource resource) = 0;
  virtual std::unique_ptr<StandIn> stand_in(GraphicsResource original, const GraphicsStorage& storage) = 0;
  /// Throws Busy while the user has an existing object mapped through the graphics API.
  virtual void require_available(GraphicsResource resource) const = 0;
};

/// Storage that is shared with the device. All work is in the order of the bridge's stream.
class Registration {
 public:
  /// Calls neither the device nor the graphics API, whose context may be gone.
  virtual ~Registration() = default;

  /// Later work waits for the graphics API's. A failure leaves the resource unmapped.
  virtual void map() = 0;
  /// The graphics API's later work waits for the stream's.
  virtual void unmap() = 0;
  /// Needs the resource unmapped, and its work done.
  virtual void unregister() noexcept = 0;

  // These need the resource mapped.
  virtual void read(void* to) = 0;
  virtual void write(const void* from) = 0;
  /// Of a buffer.
  virtual void* pointer() const = 0;
};

/// The device's side.
class GraphicsBridge {
 public:
  virtual ~GraphicsBridge() = default;
  virtual std::unique_ptr<Registration> share(GraphicsResource resource, const GraphicsStorage& storage,
                                              MapAccess access) = 0;
};

/// `bridge` works on the stream of `context`.
GraphicsCache make_graphics_cache(Context& context, std::unique_ptr<GraphicsObjects> objects,
                                  std::unique_ptr<GraphicsBridge> bridge,
                                  const GraphicsCacheOptions& options);

/// "texture 3", for messages.
std::string name_of(GraphicsResource resource);

}  // namespace imgcache::detail
