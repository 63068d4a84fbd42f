#pragma once

#include <EGL/egl.h>
#include <GL/gl.h>

#include <imgcache/interop/opengl.hpp>

namespace imgcache::test {

// These and HeadlessGl's constructor throw DeviceUnavailable, with the reason.

/// Mesa's display without a window system, which needs no GPU.
EGLDisplay surfaceless_display();
/// The display on the GPU that CUDA knows by this index.
EGLDisplay cuda_display(int index);

/// An OpenGL 4.5 core context, current from the start, with a vertex array bound.
class HeadlessGl {
 public:
  explicit HeadlessGl(EGLDisplay display, const HeadlessGl* shares_with = nullptr);
  HeadlessGl(const HeadlessGl&) = delete;
  HeadlessGl& operator=(const HeadlessGl&) = delete;
  ~HeadlessGl();

  void make_current() const;

 private:
  EGLDisplay display_;
  EGLContext context_ = EGL_NO_CONTEXT;
};

/// Changes the bindings, as the others here do. A renderbuffer cannot be immutable.
GraphicsResource create(GraphicsResource::Kind kind, Shape texels, GLenum format = GL_RGBA32F,
                        bool immutable = false);
/// New storage for the same object. A buffer gets 16 bytes a texel.
void specify(GraphicsResource resource, Shape texels, GLenum format = GL_RGBA32F, bool immutable = false);
void destroy(GraphicsResource resource);
/// Deletes the object and makes another of the same name.
void recreate(GraphicsResource resource, Shape texels, bool immutable = false);

}  // namespace imgcache::test
