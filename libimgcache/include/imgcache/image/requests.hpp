#pragma once

#include <imgcache/cache/access.hpp>
#include <imgcache/image/guards.hpp>
#include <imgcache/image/image.hpp>
#include <imgcache/image/stack.hpp>
#include <variant>

// What to ask of Context::acquire(). Any thread may make a request; only acquiring it can throw.

namespace imgcache {

namespace detail {
/// A Request of any type.
struct AnyRequest {
  std::variant<Image, Stack> target;
  Place place = Place::gpu;
  Access access = Access::read;
  Filter filter = Filter::point;
  bool as_stored = false;
};

/// An Image or a Stack to write. Not a temporary Image, such as `stack[i]`, whose pixels nobody could see.
struct Written {
  // NOLINTBEGIN(google-explicit-constructor)
  Written(const Image& image) : target(image) {}
  Written(const Image&&) = delete;
  Written(Stack images) : target(std::move(images)) {}
  Written(std::variant<Image, Stack> either) : target(std::move(either)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Image, Stack> target;
};
}  // namespace detail

/// What Context::acquire() turns into a guard of type G.
template <class G>
struct [[nodiscard]] Request {
  detail::AnyRequest details;
};

// `target` is an Image, or a Stack for one pointer over all of its images. A range that spans several of the
// stack's chunks is gathered, so it needs room twice; the batches of Stack::for_each_batch() never do. Narrow
// pixels that are read are widened into room of the guard's own, and a write widens their chunk for good.

inline Request<GpuGuard<const float>> read_gpu(std::variant<Image, Stack> target) {
  return {{std::move(target), detail::Place::gpu, detail::Access::read}};
}

inline Request<GpuGuard<float>> modify_gpu(detail::Written target) {
  return {{std::move(target.target), detail::Place::gpu, detail::Access::modify}};
}

/// Copies nothing: the caller must write every pixel.
inline Request<GpuGuard<float>> overwrite_gpu(detail::Written target) {
  return {{std::move(target.target), detail::Place::gpu, detail::Access::overwrite}};
}

inline Request<CpuGuard<const float>> read_cpu(std::variant<Image, Stack> target) {
  return {{std::move(target), detail::Place::cpu, detail::Access::read}};
}

inline Request<CpuGuard<float>> modify_cpu(detail::Written target) {
  return {{std::move(target.target), detail::Place::cpu, detail::Access::modify}};
}

inline Request<CpuGuard<float>> overwrite_cpu(detail::Written target) {
  return {{std::move(target.target), detail::Place::cpu, detail::Access::overwrite}};
}

/// In Stack::stored_type(), so nothing is widened.
inline Request<StoredGuard> read_gpu_stored(std::variant<Image, Stack> target) {
  return {{std::move(target), detail::Place::gpu, detail::Access::read, Filter::point, true}};
}

inline Request<StoredGuard> read_cpu_stored(std::variant<Image, Stack> target) {
  return {{std::move(target), detail::Place::cpu, detail::Access::read, Filter::point, true}};
}

inline Request<TextureGuard> read_texture(Image image, Filter filter = Filter::point) {
  return {{std::move(image), detail::Place::texture, detail::Access::read, filter}};
}

}  // namespace imgcache
