#pragma once

#include <cstdint>
#include <imgcache/core/header.hpp>
#include <imgcache/core/pixel_type.hpp>
#include <imgcache/core/shape.hpp>
#include <imgcache/device/filter.hpp>
#include <memory>
#include <vector>

// A guard is for one thread at a time. Its accessors check no index, and only headers() and as() can throw.

namespace imgcache {

namespace detail {
struct GuardState;
struct GuardStateDeleter {
  void operator()(GuardState* state) const noexcept;
};

/// What a guard is made from.
struct GuardData {
  std::unique_ptr<GuardState, GuardStateDeleter> state;
  Shape shape;
  Domain domain = Domain::real;
  std::int64_t count = 0;
  PixelType type = PixelType::float32;
  float* data = nullptr;  ///< of that type
  cudaArray* array = nullptr;
  unsigned long long texture = 0;
};
}  // namespace detail

/// Keeps an image, or a range of a stack, locked in one place for as long as it lives. It must cover the
/// enqueuing of work, not its execution. It counts as held by the thread that acquired it.
///
/// Pointers cannot be taken from a temporary guard, whose lock would be gone at once.
class Guard {
 public:
  explicit Guard(detail::GuardData fields) : fields_(std::move(fields)) {}

  Shape shape() const { return fields_.shape; }
  Domain domain() const { return fields_.domain; }
  /// The number of images.
  std::int64_t count() const { return fields_.count; }
  /// Numbers from one image to the next.
  std::int64_t stride() const { return stored_shape(shape(), domain()).size(); }
  /// Numbers in all.
  std::int64_t size() const { return count() * stride(); }
  /// Copies, one for each image.
  const std::vector<Header> headers() const;

  /// Ends the lock early.
  void release() { fields_ = {}; }

 protected:
  const detail::GuardData& fields() const { return fields_; }

 private:
  detail::GuardData fields_;
};

/// Pixels in host memory. T is float or const float.
template <class T>
class [[nodiscard]] CpuGuard : public Guard {
 public:
  using Guard::Guard;

  T* data() const& { return fields().data; }
  T* begin() const& { return data(); }
  T* end() const& { return data() + size(); }
  T& operator[](std::int64_t index) const { return fields().data[index]; }
  T& operator()(std::int64_t x, std::int64_t y, std::int64_t z = 0) const {
    return (*this)[(z * shape().ny + y) * stored_shape(shape(), domain()).nx + x];
  }

  T* data() const&& = delete;
  T* begin() const&& = delete;
  T* end() const&& = delete;
};

/// Pixels in device memory, for work on the stream of the context that acquired them.
template <class T>
class [[nodiscard]] GpuGuard : public Guard {
 public:
  using Guard::Guard;

  T* data() const& { return fields().data; }
  T* data() const&& = delete;
};

/// Pixels to read in the type in which they are kept, on the host or on the device.
class [[nodiscard]] StoredGuard : public Guard {
 public:
  using Guard::Guard;

  PixelType type() const { return fields().type; }
  const void* data() const& { return fields().data; }
  /// Throws InvalidArgument unless T is their type.
  template <class T>
  const T* as() const& {
    if (pixel_type_of<T>() == type()) return static_cast<const T*>(data());
    throw InvalidArgument(std::string("the pixels are ") + to_string(type()) + ", not " +
                          to_string(pixel_type_of<T>()));
  }

  const void* data() const&& = delete;
  template <class T>
  const T* as() const&& = delete;
};

/// An image as a texture of floats with the image's rank. Coordinates are in pixels, with the first pixel's
/// centre at 0.5, and the texture is zero outside the image.
class [[nodiscard]] TextureGuard : public Guard {
 public:
  using Guard::Guard;

  /// A cudaTextureObject_t.
  unsigned long long texture() const& { return fields().texture; }
  /// The array behind it; null on devices other than CUDA.
  const cudaArray* array() const& { return fields().array; }

  unsigned long long texture() const&& = delete;
  const cudaArray* array() const&& = delete;
};

}  // namespace imgcache
