#include <imgcache/core/error.hpp>
#include <imgcache/interop/opengl.hpp>

#if IMGCACHE_HAS_CUDA
#include <cuda_gl_interop.h>

#include "interop/cuda_bridge.hpp"
#include "interop/gl_objects.hpp"
#endif

namespace imgcache {

GraphicsCache opengl_cache(Context& context, [[maybe_unused]] const GraphicsCacheOptions& options) {
#if IMGCACHE_HAS_CUDA
  const auto register_object = [](cudaGraphicsResource_t* handle, GraphicsResource resource,
                                  const detail::GraphicsStorage& storage, unsigned flags) {
    const auto name = static_cast<GLuint>(resource.name);
    return resource.kind == GraphicsResource::Kind::buffer
               ? cudaGraphicsGLRegisterBuffer(handle, name, flags)
               : cudaGraphicsGLRegisterImage(handle, name, storage.target, flags);
  };
  if (context.device().kind() == DeviceKind::cuda) {
    return detail::make_graphics_cache(context, detail::make_gl_objects(),
                                       detail::make_cuda_bridge(context.stream(), register_object), options);
  }
#endif
  throw DeviceUnavailable("sharing with OpenGL needs a CUDA device, not " + context.device().id());
}

}  // namespace imgcache
