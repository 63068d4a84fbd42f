#include "interop/gl_stand_in.hpp"

#include <GL/gl.h>
#include <fmt/core.h>

#include <array>
#include <imgcache/core/error.hpp>
#include <string_view>

namespace imgcache::detail {
namespace {

using Kind = GraphicsResource::Kind;

constexpr std::string_view stand_in_label = "imgcache stand-in";

struct GlObject {
  GLuint name;
  GLenum target;
};

struct Extent {
  explicit Extent(Shape texels)
      : width(static_cast<GLsizei>(texels.nx)),
        height(static_cast<GLsizei>(texels.ny)),
        depth(static_cast<GLsizei>(texels.nz)) {}
  GLsizei width, height, depth;
};

GLenum sized(GLenum format) {
  if (format == GL_RED) return GL_R8;
  if (format == GL_RG) return GL_RG8;
  return format == GL_RGBA ? GL_RGBA8 : format;
}

/// Makes a texture complete at level 0 while it lives, as copying demands, whatever its format and mipmaps.
class CompleteTextureScope {
 public:
  explicit CompleteTextureScope(GlObject object) : name_(object.name) {
    if (object.target == GL_RENDERBUFFER) return;
    for (Setting& each : settings_) {
      glGetTextureParameteriv(name_, each.parameter, &each.before);
      if (each.before != each.needed) glTextureParameteri(name_, each.parameter, each.needed);
    }
  }
  CompleteTextureScope(const CompleteTextureScope&) = delete;
  CompleteTextureScope& operator=(const CompleteTextureScope&) = delete;

  ~CompleteTextureScope() {
    for (const Setting& each : settings_) {
      if (each.before != each.needed) glTextureParameteri(name_, each.parameter, each.before);
    }
  }

 private:
  struct Setting {
    GLenum parameter;
    GLint needed;
    GLint before = needed;
  };

  GLuint name_;
  std::array<Setting, 3> settings_{
      {{GL_TEXTURE_BASE_LEVEL, 0}, {GL_TEXTURE_MIN_FILTER, GL_NEAREST}, {GL_TEXTURE_MAG_FILTER, GL_NEAREST}}};
};

void attach(GLuint framebuffer, GlObject object, GLint layer) {
  if (object.target == GL_RENDERBUFFER) {
    glNamedFramebufferRenderbuffer(framebuffer, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, object.name);
  } else if (object.target == GL_TEXTURE_3D) {
    glNamedFramebufferTextureLayer(framebuffer, GL_COLOR_ATTACHMENT0, object.name, 0, layer);
  } else {
    glNamedFramebufferTexture(framebuffer, GL_COLOR_ATTACHMENT0, object.name, 0);
  }
}

/// For unsized formats, which glCopyImageSubData does not match with sized ones, and whose bits the driver
/// chooses. The framebuffers are not kept, because contexts do not share them.
void blit(GlObject to, GlObject from, Extent size) {
  const bool scissored = glIsEnabledi(GL_SCISSOR_TEST, 0) == GL_TRUE;
  const bool discarding = glIsEnabled(GL_RASTERIZER_DISCARD) == GL_TRUE;
  glDisablei(GL_SCISSOR_TEST, 0);
  glDisable(GL_RASTERIZER_DISCARD);
  std::array<GLuint, 2> framebuffers{};
  glCreateFramebuffers(2, framebuffers.data());
  const auto [source, destination] = framebuffers;
  for (GLint layer = 0; layer < size.depth; ++layer) {
    attach(source, from, layer);
    attach(destination, to, layer);
    glBlitNamedFramebuffer(source, destination, 0, 0, size.width, size.height, 0, 0, size.width, size.height,
                           GL_COLOR_BUFFER_BIT, GL_NEAREST);
  }
  glDeleteFramebuffers(2, framebuffers.data());
  if (scissored) glEnablei(GL_SCISSOR_TEST, 0);
  if (discarding) glEnable(GL_RASTERIZER_DISCARD);
}

class GlStandIn final : public StandIn {
 public:
  GlStandIn(GraphicsObjects& objects, GraphicsResource original, const GraphicsStorage& storage)
      : original_{static_cast<GLuint>(original.name), storage.target},
        own_{0, storage.target == GL_RENDERBUFFER ? GL_TEXTURE_2D : storage.target},
        layout_(storage.layout),
        format_(storage.format) {
    if (!(is_buffer() ? allocate_buffer() : allocate_texture())) {
      destroy();
      throw DeviceError(fmt::format("OpenGL has no room for a copy of the {} bytes of {}", layout_.bytes(),
                                    name_of(original)));
    }
    glObjectLabel(is_buffer() ? GL_BUFFER : GL_TEXTURE, own_.name, stand_in_label.size(),
                  stand_in_label.data());
    tag_ = objects.tag(resource());
  }

  // In another context the name means something else.
  ~GlStandIn() override {
    if (tag_->present()) destroy();
  }

  GraphicsResource resource() const override {
    return {is_buffer() ? Kind::buffer : Kind::texture, own_.name};
  }

  GraphicsStorage storage() const override {
    return {.layout = layout_, .target = own_.target, .format = sized(format_), .immutable = true};
  }

  void load() override { copy(own_, original_); }
  void store() override { copy(original_, own_); }

 private:
  bool is_buffer() const { return own_.target == GL_BUFFER; }

  bool allocate_buffer() {
    glCreateBuffers(1, &own_.name);
    glNamedBufferStorage(own_.name, layout_.bytes(), nullptr, 0);
    GLint64 bytes = 0;
    glGetNamedBufferParameteri64v(own_.name, GL_BUFFER_SIZE, &bytes);
    return bytes == layout_.bytes();
  }

  bool allocate_texture() {
    const Extent size(layout_.texels);
    glCreateTextures(own_.target, 1, &own_.name);
    glTextureParameteri(own_.name, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTextureParameteri(own_.name, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    if (own_.target == GL_TEXTURE_3D) {
      glTextureStorage3D(own_.name, 1, sized(format_), size.width, size.height, size.depth);
    } else {
      glTextureStorage2D(own_.name, 1, sized(format_), size.width, size.height);
    }
    GLint width = 0;
    glGetTextureLevelParameteriv(own_.name, 0, GL_TEXTURE_WIDTH, &width);
    return width == size.width;
  }

  void destroy() const { (is_buffer() ? glDeleteBuffers : glDeleteTextures)(1, &own_.name); }

  void copy(GlObject to, GlObject from) const {
    if (is_buffer()) return glCopyNamedBufferSubData(from.name, to.name, 0, 0, layout_.bytes());
    const CompleteTextureScope completed(original_);
    const Extent size(layout_.texels);
    if (sized(format_) != format_) return blit(to, from, size);
    glCopyImageSubData(from.name, from.target, 0, 0, 0, 0, to.name, to.target, 0, 0, 0, 0, size.width,
                       size.height, size.depth);
  }

  GlObject original_;
  GlObject own_;
  GraphicsLayout layout_;
  GLenum format_;  ///< the original's
  std::unique_ptr<ObjectTag> tag_;
};

}  // namespace

std::unique_ptr<StandIn> make_gl_stand_in(GraphicsObjects& objects, GraphicsResource original,
                                          const GraphicsStorage& storage) {
  return std::make_unique<GlStandIn>(objects, original, storage);
}

bool is_gl_stand_in(GraphicsResource resource) {
  if (resource.kind == Kind::renderbuffer) return false;
  std::array<char, 64> label{};
  glGetObjectLabel(resource.kind == Kind::buffer ? GL_BUFFER : GL_TEXTURE, static_cast<GLuint>(resource.name),
                   label.size(), nullptr, label.data());
  return std::string_view(label.data()).ends_with(stand_in_label);
}

}  // namespace imgcache::detail
