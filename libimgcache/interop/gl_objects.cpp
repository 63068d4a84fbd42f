#include "interop/gl_objects.hpp"

#include <GL/gl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <imgcache/core/error.hpp>
#include <string_view>

#include "interop/gl_stand_in.hpp"

namespace imgcache::detail {
namespace {

using Kind = GraphicsResource::Kind;

/// One of OpenGL's separate spaces of names.
struct NameSpace {
  GLenum identifier;
  GLboolean (*contains)(GLuint);
};

NameSpace name_space(Kind kind) {
  if (kind == Kind::texture) return {GL_TEXTURE, glIsTexture};
  if (kind == Kind::renderbuffer) return {GL_RENDERBUFFER, glIsRenderbuffer};
  return {GL_BUFFER, glIsBuffer};
}

/// A number, never used twice, at the front of an object's debug label. A new object has no label.
class LabelTag final : public ObjectTag {
 public:
  LabelTag(NameSpace space, GLuint name) : space_(space), name_(name) {
    static std::atomic<std::uint64_t> serial = 0;
    mark_ = fmt::format("[imgcache {}] ", ++serial);
    GLint limit = 0;
    glGetIntegerv(GL_MAX_LABEL_LENGTH, &limit);
    buffer_.resize(limit);
    const std::string marked = mark_ + std::string(label());
    const std::size_t fitting = std::min(marked.size(), buffer_.size() - 1);
    overflow_ = marked.substr(fitting);
    set_label(marked.substr(0, fitting));
  }

  ~LabelTag() override {
    if (!present()) return;
    std::string restored(label());
    restored.erase(restored.find(mark_), mark_.size());
    restored += overflow_;
    restored.resize(std::min(restored.size(), buffer_.size() - 1));
    set_label(restored);
  }

  // Another cache's mark may stand before this one.
  bool present() const override {
    return space_.contains(name_) == GL_TRUE && label().find(mark_) != std::string_view::npos;
  }

 private:
  /// Valid until the next call.
  std::string_view label() const {
    buffer_.front() = '\0';
    glGetObjectLabel(space_.identifier, name_, static_cast<GLsizei>(buffer_.size()), nullptr, buffer_.data());
    return buffer_.c_str();
  }

  void set_label(const std::string& text) const {
    glObjectLabel(space_.identifier, name_, -1, text.empty() ? nullptr : text.c_str());
  }

  NameSpace space_;
  GLuint name_;
  std::string mark_;
  std::string overflow_;  ///< the end of the user's label, if the mark left no room for it
  mutable std::string buffer_;
};

/// Formats that CUDA can share, with one, two and four channels.
struct FormatFamily {
  std::array<GLenum, 3> formats;
  int channel_bytes;
  bool floats = false;
};

constexpr std::array<FormatFamily, 11> format_families{{
    {{GL_R32F, GL_RG32F, GL_RGBA32F}, 4, true},
    {{GL_R16F, GL_RG16F, GL_RGBA16F}, 2},
    {{GL_RED, GL_RG, GL_RGBA}, 1},
    {{GL_R8, GL_RG8, GL_RGBA8}, 1},
    {{GL_R16, GL_RG16, GL_RGBA16}, 2},
    {{GL_R8UI, GL_RG8UI, GL_RGBA8UI}, 1},
    {{GL_R16UI, GL_RG16UI, GL_RGBA16UI}, 2},
    {{GL_R32UI, GL_RG32UI, GL_RGBA32UI}, 4},
    {{GL_R8I, GL_RG8I, GL_RGBA8I}, 1},
    {{GL_R16I, GL_RG16I, GL_RGBA16I}, 2},
    {{GL_R32I, GL_RG32I, GL_RGBA32I}, 4},
}};

[[noreturn]] void refuse(GraphicsResource resource, std::string_view cause) {
  throw InvalidArgument(fmt::format("OpenGL {} {}", name_of(resource), cause));
}

GraphicsLayout layout_of(GraphicsResource resource, Shape texels, GLenum format) {
  for (const FormatFamily& family : format_families) {
    for (int i = 0; i < 3; ++i) {
      if (family.formats[i] == format) return {texels, 1 << i, family.channel_bytes, family.floats};
    }
  }
  refuse(resource, fmt::format("has the format {:#x}; only plain R, RG and RGBA ones can be shared", format));
}

GraphicsStorage describe_texture(GraphicsResource resource, GLuint name) {
  const auto whole = [&](GLenum parameter) {
    GLint value = 0;
    glGetTextureParameteriv(name, parameter, &value);
    return static_cast<GLenum>(value);
  };
  const auto level = [&](GLenum parameter) {
    GLint value = 0;
    glGetTextureLevelParameteriv(name, 0, parameter, &value);
    return value;
  };
  const Shape texels{level(GL_TEXTURE_WIDTH), level(GL_TEXTURE_HEIGHT), level(GL_TEXTURE_DEPTH)};
  if (texels.size() == 0) refuse(resource, "has no storage at level 0");
  // Asking a buffer texture for its target is an OpenGL error.
  const GLenum target =
      level(GL_TEXTURE_BUFFER_DATA_STORE_BINDING) != 0 ? GL_TEXTURE_BUFFER : whole(GL_TEXTURE_TARGET);
  if (target != GL_TEXTURE_2D && target != GL_TEXTURE_RECTANGLE && target != GL_TEXTURE_3D) {
    refuse(resource, fmt::format("has the target {:#x}, and is no 2D, rectangle or 3D texture", target));
  }
  const auto format = static_cast<GLenum>(level(GL_TEXTURE_INTERNAL_FORMAT));
  return {.layout = layout_of(resource, texels, format),
          .target = target,
          .format = format,
          .immutable = whole(GL_TEXTURE_IMMUTABLE_FORMAT) != GL_FALSE};
}

GraphicsStorage describe_renderbuffer(GraphicsResource resource, GLuint name) {
  const auto query = [&](GLenum parameter) {
    GLint value = 0;
    glGetNamedRenderbufferParameteriv(name, parameter, &value);
    return value;
  };
  const Shape texels{query(GL_RENDERBUFFER_WIDTH), query(GL_RENDERBUFFER_HEIGHT)};
  if (texels.size() == 0) refuse(resource, "has no storage");
  if (query(GL_RENDERBUFFER_SAMPLES) != 0) refuse(resource, "is multisampled: blit it to one that is not");
  const auto format = static_cast<GLenum>(query(GL_RENDERBUFFER_INTERNAL_FORMAT));
  return {.layout = layout_of(resource, texels, format), .target = GL_RENDERBUFFER, .format = format};
}

GLint64 buffer_parameter(GLuint name, GLenum parameter) {
  GLint64 value = 0;
  glGetNamedBufferParameteri64v(name, parameter, &value);
  return value;
}

GraphicsStorage describe_buffer(GraphicsResource resource, GLuint name) {
  const Shape bytes{buffer_parameter(name, GL_BUFFER_SIZE)};
  if (bytes.size() == 0) refuse(resource, "has no storage");
  return {.layout = {bytes},
          .target = GL_BUFFER,
          .format = static_cast<GLenum>(buffer_parameter(name, GL_BUFFER_USAGE)),
          .immutable = buffer_parameter(name, GL_BUFFER_IMMUTABLE_STORAGE) != GL_FALSE};
}

GLuint make_sampler() {
  GLuint name = 0;
  glCreateSamplers(1, &name);
  return name;
}

/// Knows its context by a tagged sampler of its own. Unlike a context's handle, that cannot come back as
/// another context, and it needs neither EGL nor GLX.
class GlObjects final : public GraphicsObjects {
 public:
  ~GlObjects() override {
    if (reachable()) glDeleteSamplers(1, &sentinel_);
  }

  bool reachable() const override { return sentinel_tag_.present(); }

  GraphicsStorage describe(GraphicsResource resource) const override {
    const auto name = static_cast<GLuint>(resource.name);
    // A stand-in may have been given the name of an object that the user deleted.
    if (name != resource.name || name_space(resource.kind).contains(name) != GL_TRUE ||
        is_gl_stand_in(resource)) {
      refuse(resource, "does not exist");
    }
    if (resource.kind == Kind::texture) return describe_texture(resource, name);
    if (resource.kind == Kind::renderbuffer) return describe_renderbuffer(resource, name);
    return describe_buffer(resource, name);
  }

  std::unique_ptr<ObjectTag> tag(GraphicsResource resource) override {
    return std::make_unique<LabelTag>(name_space(resource.kind), static_cast<GLuint>(resource.name));
  }

  std::unique_ptr<StandIn> stand_in(GraphicsResource original, const GraphicsStorage& storage) override {
    return make_gl_stand_in(*this, original, storage);
  }

  void require_available(GraphicsResource resource) const override {
    if (resource.kind != Kind::buffer) return;
    const auto name = static_cast<GLuint>(resource.name);
    if (buffer_parameter(name, GL_BUFFER_MAPPED) == GL_FALSE) return;
    if ((buffer_parameter(name, GL_BUFFER_ACCESS_FLAGS) & GL_MAP_PERSISTENT_BIT) != 0) return;
    throw Busy(fmt::format("OpenGL {} is mapped: call glUnmapBuffer first", name_of(resource)));
  }

 private:
  GLuint sentinel_ = make_sampler();
  LabelTag sentinel_tag_{{GL_SAMPLER, glIsSampler}, sentinel_};
};

}  // namespace

std::unique_ptr<GraphicsObjects> make_gl_objects() {
  const auto* version = reinterpret_cast<const char*>(glGetString(GL_VERSION));
  if (version == nullptr) throw InvalidArgument("no OpenGL context is current on this thread");
  std::pair number{0, 0};
  if (std::sscanf(version, "%d.%d", &number.first, &number.second) != 2 || number < std::pair{4, 5}) {
    throw InvalidArgument(fmt::format("OpenGL 4.5 is needed, and the current context has {}", version));
  }
  return std::make_unique<GlObjects>();
}

}  // namespace imgcache::detail
