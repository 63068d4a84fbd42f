#pragma once

#include <imgcache/interop/graphics_cache.hpp>

namespace imgcache {

/// A cache for the objects of the current OpenGL context, which must be of version 4.5 or later and on the
/// GPU of `context`. Both contexts must outlive the cache, and `context` must not be moved. Calls throw
/// InvalidArgument while no OpenGL context with those objects is current.
///
/// It is for the thread of that OpenGL context. Throws DeviceUnavailable unless `context` is on a CUDA
/// device.
GraphicsCache opengl_cache(Context& context, const GraphicsCacheOptions& options = {});

/// A 2D, rectangle or 3D texture.
constexpr GraphicsResource gl_texture(unsigned name) { return {GraphicsResource::Kind::texture, name}; }
constexpr GraphicsResource gl_renderbuffer(unsigned name) {
  return {GraphicsResource::Kind::renderbuffer, name};
}
/// A pixel buffer, or any other buffer object.
constexpr GraphicsResource gl_buffer(unsigned name) { return {GraphicsResource::Kind::buffer, name}; }

}  // namespace imgcache
