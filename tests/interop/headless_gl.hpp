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

/// An object with mutable storage for `texels`, in RGBA32F. Changes the bindings, as the others here do.
GraphicsResource create(GraphicsResource::Kind kind, Shape texels);
/// New storage for the same object.
void specify(GraphicsResource resource, Shape texels, GLenum format = GL_RGBA32F);
void destroy(GraphicsResource resource);
/// Deletes the object and makes another of the same name.
void recreate(GraphicsResource resource, Shape texels);

}  // namespace imgcache::test
