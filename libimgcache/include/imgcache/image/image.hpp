#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/cache/cache.hpp>
#include <imgcache/core/header.hpp>
#include <imgcache/core/shape.hpp>
#include <imgcache/image/guards.hpp>
#include <memory>
#include <span>
#include <vector>

// Whatever needs the pixels may throw CacheFull, Busy, DeviceError, or FileError if they are in a file.
// A shape with an axis below 1, or with too many pixels, throws InvalidArgument.

namespace imgcache {

class Context;

namespace detail {
class ImageState;
}  // namespace detail

/// A 1D, 2D or 3D image of floats whose copies a cache keeps current. A shared handle: copies of it name the
/// same pixels and header, and clone() makes new ones.
///
/// Any thread may acquire the pixels. The header is a plain value, which must not change while others read
/// it. A write to a temporary, such as `stack[i]`, does not compile, because nobody could see it.
class Image {
 public:
  /// Zeros. They take no memory until they are used.
  Image(Cache& cache, Shape shape, Domain domain = Domain::real);
  /// A copy of `pixels`, on the host. Throws InvalidArgument if their number does not fit the shape.
  Image(Cache& cache, Shape shape, std::span<const float> pixels, Domain domain = Domain::real);

  Image(const Image&) = default;
  Image(Image&&) noexcept = default;
  // Not to a temporary, so that `stack[i] = image` does not compile: Stack::set() does that.
  Image& operator=(const Image&) & = default;
  Image& operator=(Image&&) & noexcept = default;
  ~Image() = default;

  /// Zeros on the device, with no host copy.
  static Image on_gpu(Context& context, Shape shape, Domain domain = Domain::real);

  /// Takes over device memory that is ready in the order of the context's stream, and aligned to 8 bytes.
  /// `deleter` runs once no work uses the memory: when the image dies, is evicted, or is written on the host.
  /// If this throws, the memory is still the caller's.
  static Image adopt(Context& context, Shape shape, float* device_pixels, std::function<void(float*)> deleter,
                     Domain domain = Domain::real);

  // A view of the caller's memory copies nothing. As others may write that memory unseen, it is never
  // evicted, counts against no budget, and is the only copy that outlives a guard: each use elsewhere copies
  // again, and writes go back when their guard ends. The memory must outlive the image, whose end waits for
  // work on it; `owner` is kept until then.

  static Image view_cpu(Cache& cache, Shape shape, float* host_pixels, std::shared_ptr<void> owner = {},
                        Domain domain = Domain::real);
  /// The memory is aligned to 8 bytes. The caller's own work on it must be done, or be on the stream of the
  /// context that uses the image next.
  static Image view_gpu(Cache& cache, Shape shape, float* device_pixels, std::shared_ptr<void> owner = {},
                        Domain domain = Domain::real);

  Shape shape() const;
  Domain domain() const;
  const Header& header() const&;
  Header& header() &;
  /// Names the image in the cache's dump, trace and callbacks. Views of a stack share their chunk's.
  std::uint64_t id() const;

  /// Which copies are current. Another thread may change that at once.
  Currency currency() const;
  /// Whether a pass over the image would be quicker on the GPU than on the host, with the copy that either
  /// needs first. The cache learns this from the copies that it times.
  bool prefers_gpu() const;

  /// New pixels and a new header, copied where the image is.
  Image clone() const;
  /// The same in another cache, which may be on another device.
  Image clone(Cache& cache) const;

  void hint(Hint hint) const;

  /// Frees the image's device memory, after a download if the only copy is there. Throws Busy if it is
  /// locked.
  void evict() const;

  /// Locks the host copy, after a download if it is not current.
  CpuGuard<const float> read_cpu() const;
  /// The same for writing, which makes the other copies stale.
  CpuGuard<float> modify_cpu() &;
  /// Copies nothing: the caller must write every pixel.
  CpuGuard<float> overwrite_cpu() &;

  /// A copy of the pixels, x fastest.
  std::vector<float> to_vector() const;

 private:
  friend struct detail::Internals;
  explicit Image(std::shared_ptr<detail::ImageState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::ImageState> state_;
};

}  // namespace imgcache
