#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <memory>

// A resource or an image that does not fit a call throws InvalidArgument, and a failure of the driver
// DeviceError.

namespace imgcache {

namespace detail {
class GraphicsSlots;
class GraphicsUse;
}  // namespace detail

/// An object of a graphics API. Of a texture, only level 0 is used.
struct GraphicsResource {
  enum class Kind { texture, renderbuffer, buffer };
  Kind kind = Kind::texture;
  std::uint64_t name = 0;

  auto operator<=>(const GraphicsResource&) const = default;
};

/// What a resource holds. A buffer is one row of texels of one byte.
struct GraphicsLayout {
  Shape texels;
  int channels = 1;
  int channel_bytes = 1;
  bool floats = false;  ///< whether the channels are 32-bit floats

  constexpr std::int64_t bytes() const { return texels.size() * channels * channel_bytes; }
  /// The shape of an Image with the same floats: a texel's channels lie side by side along x.
  constexpr Shape image_shape() const { return {texels.nx * channels, texels.ny, texels.nz}; }
  bool operator==(const GraphicsLayout&) const = default;
};

enum class MapAccess {
  read_write,
  read_only,
  write_discard,  ///< mapping may lose the contents, so all of them must be written
};

struct MapOptions {
  /// A resource is registered again when this changes.
  MapAccess access = MapAccess::read_write;
  /// Leaves the resource mapped, until unmap() or a use without this. The graphics API must not read or write
  /// it meanwhile; new storage of the same size and format counts as writing.
  bool keep_mapped = false;
};

struct GraphicsCacheOptions {
  /// How many resources may be registered at once: 1 to 1,024.
  std::int64_t slots = 8;
  /// False saves a copy by registering objects with mutable storage themselves. The caller must then
  /// unregister() one before giving it new storage, which the driver would otherwise refuse.
  bool stand_ins = true;
};

struct GraphicsCounters {
  std::int64_t hits = 0;  ///< uses of a registration that was still good
  std::int64_t registrations = 0;
  std::int64_t stale = 0;      ///< registrations dropped because their object was deleted or changed
  std::int64_t evictions = 0;  ///< registrations dropped to make room
  std::int64_t maps = 0;
  std::int64_t unmaps = 0;
  std::int64_t bytes_read = 0;  ///< copied out of resources
  std::int64_t bytes_written = 0;
  std::int64_t used_slots = 0;
};

/// Keeps a buffer mapped and registered while it lives. It must cover the enqueuing of work on the context's
/// stream, not its execution.
class [[nodiscard]] MappedBuffer {
 public:
  MappedBuffer(MappedBuffer&&) noexcept;
  MappedBuffer& operator=(MappedBuffer&&) noexcept;
  ~MappedBuffer();

  /// Device memory; null after release().
  void* data() const&;
  void* data() const&& = delete;
  std::int64_t bytes() const;

  /// Ends the mapping early. Unlike the destructor, this reports a failure.
  void release();

 private:
  friend class GraphicsCache;
  explicit MappedBuffer(std::unique_ptr<detail::GraphicsUse> use);
  std::unique_ptr<detail::GraphicsUse> use_;
};

/// Keeps the most recently used graphics resources registered with the device, and copies to and from them on
/// a context's stream, never through the host. Each use checks that the name still means the same object.
/// Made by opengl_cache(). Like its context, it is not for use by two threads at once.
class GraphicsCache {
 public:
  /// A texture or renderbuffer must have 32-bit float channels, and the image its layout's image_shape().
  /// A buffer must have as many bytes as the image.
  void copy(Image& to, GraphicsResource from, const MapOptions& options = {});
  void copy(GraphicsResource to, const Image& from, const MapOptions& options = {});

  /// For any format. The device memory holds rows without padding, and `bytes` is the resource's size.
  void copy(void* to, GraphicsResource from, std::int64_t bytes, const MapOptions& options = {});
  void copy(GraphicsResource to, const void* from, std::int64_t bytes, const MapOptions& options = {});

  MappedBuffer map(GraphicsResource buffer, const MapOptions& options = {});

  GraphicsLayout layout(GraphicsResource resource) const;

  // These four throw Busy, and change nothing, where a MappedBuffer stands in the way.

  /// Hands a resource that was kept mapped back to the graphics API. Does nothing to any other.
  void unmap(GraphicsResource resource);
  /// Unmaps a resource and frees its slot, if it has one.
  void unregister(GraphicsResource resource);
  /// Unregisters all resources.
  void flush();
  /// Evicts the least recently used resources that no longer fit.
  void set_slots(std::int64_t slots);

  std::int64_t slots() const;
  GraphicsCounters counters() const;

  GraphicsCache(GraphicsCache&&) noexcept = default;
  GraphicsCache& operator=(GraphicsCache&&) noexcept = default;

 private:
  friend struct detail::Internals;
  explicit GraphicsCache(std::shared_ptr<detail::GraphicsSlots> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::GraphicsSlots> state_;
};

}  // namespace imgcache
