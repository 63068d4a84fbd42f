#include "interop/headless_gl.hpp"

#include <EGL/eglext.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <imgcache/core/error.hpp>

namespace imgcache::test {
namespace {

using Kind = GraphicsResource::Kind;

void require(bool succeeded, const char* step) {
  if (!succeeded) throw DeviceUnavailable(fmt::format("EGL: {} failed with {:#x}", step, eglGetError()));
}

template <class Function>
Function extension(const char* name) {
  const auto address = eglGetProcAddress(name);
  require(address != nullptr, name);
  return reinterpret_cast<Function>(address);
}

EGLDisplay open_display(EGLenum platform, void* native) {
  EGLDisplay display =
      extension<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT")(platform, native, nullptr);
  require(display != EGL_NO_DISPLAY, "finding a display");
  require(eglInitialize(display, nullptr, nullptr) == EGL_TRUE, "eglInitialize");
  return display;
}

GraphicsResource generate(Kind kind) {
  GLuint name = 0;
  (kind == Kind::texture  ? glGenTextures
   : kind == Kind::buffer ? glGenBuffers
                          : glGenRenderbuffers)(1, &name);
  return {kind, name};
}

}  // namespace

EGLDisplay surfaceless_display() {
  setenv("force_gl_names_reuse", "true", 1);  // as NVIDIA's driver does, and older Mesa only on request
  return open_display(EGL_PLATFORM_SURFACELESS_MESA, nullptr);
}

EGLDisplay cuda_display(int index) {
  std::array<EGLDeviceEXT, 64> devices{};
  EGLint count = 0;
  const auto list = extension<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
  require(list(devices.size(), devices.data(), &count) == EGL_TRUE, "listing the devices");
  const auto attribute = extension<PFNEGLQUERYDEVICEATTRIBEXTPROC>("eglQueryDeviceAttribEXT");
  std::string others;
  for (int i = 0; i < count; ++i) {
    EGLAttrib cuda_index = -1;
    if (attribute(devices[i], EGL_CUDA_DEVICE_NV, &cuda_index) == EGL_TRUE && cuda_index == index) {
      return open_display(EGL_PLATFORM_DEVICE_EXT, devices[i]);
    }
    others += fmt::format(" {}", cuda_index);
  }
  throw DeviceUnavailable(
      fmt::format("EGL: none of {} devices is cuda:{}; their CUDA indices are [{} ]", count, index, others));
}

HeadlessGl::HeadlessGl(EGLDisplay display, const HeadlessGl* shares_with) : display_(display) {
  require(eglBindAPI(EGL_OPENGL_API) == EGL_TRUE, "eglBindAPI");
  const std::array wanted{EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  require(eglChooseConfig(display, wanted.data(), &config, 1, &count) == EGL_TRUE && count == 1,
          "eglChooseConfig");
  const std::array version{EGL_CONTEXT_MAJOR_VERSION,
                           4,
                           EGL_CONTEXT_MINOR_VERSION,
                           5,
                           EGL_CONTEXT_OPENGL_PROFILE_MASK,
                           EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT,
                           EGL_NONE};
  context_ = eglCreateContext(
      display, config, shares_with != nullptr ? shares_with->context_ : EGL_NO_CONTEXT, version.data());
  require(context_ != EGL_NO_CONTEXT, "making an OpenGL 4.5 context");
  make_current();
  GLuint vertices = 0;
  glCreateVertexArrays(1, &vertices);
  glBindVertexArray(vertices);
}

HeadlessGl::~HeadlessGl() {
  if (eglGetCurrentContext() == context_) {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  }
  eglDestroyContext(display_, context_);
}

void HeadlessGl::make_current() const {
  require(eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_TRUE, "eglMakeCurrent");
}

GraphicsResource create(Kind kind, Shape texels, GLenum format, bool immutable) {
  const GraphicsResource resource = generate(kind);
  specify(resource, texels, format, immutable);
  return resource;
}

void specify(GraphicsResource resource, Shape texels, GLenum format, bool immutable) {
  const auto name = static_cast<GLuint>(resource.name);
  const auto width = static_cast<GLsizei>(texels.nx);
  const auto height = static_cast<GLsizei>(texels.ny);
  if (resource.kind == Kind::texture) {
    glBindTexture(GL_TEXTURE_2D, name);
    if (immutable) return glTexStorage2D(GL_TEXTURE_2D, 1, format, width, height);
    glTexImage2D(GL_TEXTURE_2D, 0, static_cast<GLint>(format), width, height, 0, GL_RGBA, GL_FLOAT, nullptr);
  } else if (resource.kind == Kind::renderbuffer) {
    glBindRenderbuffer(GL_RENDERBUFFER, name);
    glRenderbufferStorage(GL_RENDERBUFFER, format, width, height);
  } else {
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, name);
    immutable ? glBufferStorage(GL_PIXEL_UNPACK_BUFFER, texels.size() * 16, nullptr, GL_DYNAMIC_STORAGE_BIT)
              : glBufferData(GL_PIXEL_UNPACK_BUFFER, texels.size() * 16, nullptr, GL_DYNAMIC_COPY);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
  }
}

void destroy(GraphicsResource resource) {
  const auto name = static_cast<GLuint>(resource.name);
  if (resource.kind == Kind::texture) glDeleteTextures(1, &name);
  if (resource.kind == Kind::renderbuffer) glDeleteRenderbuffers(1, &name);
  if (resource.kind == Kind::buffer) glDeleteBuffers(1, &name);
}

void recreate(GraphicsResource resource, Shape texels, bool immutable) {
  destroy(resource);
  glFinish();  // a driver may hold the name back while work on the object is pending
  for (int tries = 0; tries < 1024; ++tries) {
    if (generate(resource.kind) == resource) return specify(resource, texels, GL_RGBA32F, immutable);
  }
  throw Error(fmt::format("the OpenGL driver does not hand out the name {} again", resource.name));
}

}  // namespace imgcache::test
