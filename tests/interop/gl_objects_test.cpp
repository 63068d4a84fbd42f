// What names mean, against a real OpenGL. The device's side is the fake's, so no GPU is needed.

#include "interop/gl_objects.hpp"

#include <gmock/gmock.h>

#include <imgcache/imgcache.hpp>
#include <optional>

#include "interop/fake_graphics.hpp"
#include "interop/on_mesa.hpp"

namespace imgcache::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Kind = GraphicsResource::Kind;

constexpr Shape size{6, 4};
constexpr std::array kinds{Kind::texture, Kind::renderbuffer, Kind::buffer};

std::string label_of(GLuint texture) {
  std::array<char, 4096> label{};
  glGetObjectLabel(GL_TEXTURE, texture, label.size(), nullptr, label.data());
  return label.data();
}

GLint integer(GLenum parameter) {
  GLint value = 0;
  glGetIntegerv(parameter, &value);
  return value;
}

class GlObjects : public OnMesa {
 protected:
  void SetUp() override {
    OnMesa::SetUp();
    if (!IsSkipped()) graphics = make_cache();
  }

  GraphicsCache make_cache() {
    return detail::make_graphics_cache(context, detail::make_gl_objects(), device_side.make_bridge(), {});
  }

  /// Uses the resource, and says whether it had to be registered.
  bool registers(GraphicsResource resource) {
    const std::int64_t before = graphics->counters().registrations;
    const auto memory = context.acquire(overwrite_gpu(scratch));
    graphics->copy(memory.data(), resource, graphics->layout(resource).bytes());
    return graphics->counters().registrations > before;
  }

  void expect_refusal(GraphicsResource resource, const char* cause) {
    EXPECT_THAT([&] { registers(resource); }, ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
  }

  Cache cache{{.device = Device::simulated(), .gpu_memory = 1_MiB}};
  Context context{cache};
  Image scratch{cache, {1024}};
  FakeGraphics device_side{context};
  std::optional<GraphicsCache> graphics;
};

TEST_F(GlObjects, SeesAReusedNameAndAResize) {
  for (const Kind kind : kinds) {
    const GraphicsResource resource = create(kind, size);
    SCOPED_TRACE(detail::name_of(resource));
    EXPECT_TRUE(registers(resource));
    EXPECT_FALSE(registers(resource));
    recreate(resource, size);
    EXPECT_TRUE(registers(resource));
    specify(resource, {6, 5});
    EXPECT_TRUE(registers(resource));
    EXPECT_FALSE(registers(resource));
    destroy(resource);
    EXPECT_THROW(graphics->copy(scratch, resource), InvalidArgument);
    EXPECT_EQ(graphics->counters().used_slots, 0);
  }
}

TEST_F(GlObjects, SeesANewFormatAndIgnoresMipmaps) {
  const GraphicsResource texture = create(Kind::texture, size);
  for (const GLenum format : {GL_RGBA16F, GL_RGBA16, GL_RG32F, GL_RGBA8}) {
    specify(texture, size, format);
    EXPECT_TRUE(registers(texture));
  }
  glGenerateTextureMipmap(texture.name);
  EXPECT_FALSE(registers(texture));
  specify(texture, size, GL_RGBA8, true);
  EXPECT_TRUE(registers(texture));
}

TEST_F(GlObjects, RefusesABufferWhileTheUserHasItMapped) {
  const GraphicsResource buffer = create(Kind::buffer, size);
  glMapNamedBuffer(buffer.name, GL_READ_ONLY);
  EXPECT_THAT([&] { registers(buffer); }, ThrowsMessage<Busy>(HasSubstr("glUnmapBuffer")));
  glUnmapNamedBuffer(buffer.name);
  EXPECT_NO_THROW(registers(buffer));
}

TEST_F(GlObjects, DescribesEachTarget) {
  GLuint name = 0;
  glCreateTextures(GL_TEXTURE_3D, 1, &name);
  glTextureStorage3D(name, 1, GL_RG32F, 5, 4, 3);
  EXPECT_EQ(graphics->layout(gl_texture(name)), (GraphicsLayout{{5, 4, 3}, 2, 4, true}));
  EXPECT_TRUE(detail::make_gl_objects()->describe(gl_texture(name)).immutable);
  glCreateTextures(GL_TEXTURE_RECTANGLE, 1, &name);
  glTextureStorage2D(name, 1, GL_R16UI, 5, 4);
  EXPECT_EQ(graphics->layout(gl_texture(name)), (GraphicsLayout{{5, 4}, 1, 2, false}));
  EXPECT_EQ(graphics->layout(create(Kind::renderbuffer, size)).image_shape(), (Shape{24, 4}));
  EXPECT_EQ(graphics->layout(create(Kind::buffer, size)).bytes(), 384);
  for (const Kind kind : kinds) {
    EXPECT_FALSE(detail::make_gl_objects()->describe(create(kind, size)).immutable);
  }
}

TEST_F(GlObjects, RefusesWhatCannotBeShared) {
  for (const Kind kind : kinds) {
    expect_refusal({kind, 0}, "does not exist");
    expect_refusal(create(kind, {0, 0}), "no storage");
  }
  const GraphicsResource texture = create(Kind::texture, size);
  specify(texture, size, GL_RGB32F);
  expect_refusal(texture, "format 0x8815");
  GLuint name = 0;
  glCreateTextures(GL_TEXTURE_CUBE_MAP, 1, &name);
  glTextureStorage2D(name, 1, GL_R32F, 4, 4);
  expect_refusal(gl_texture(name), "target");
  glCreateTextures(GL_TEXTURE_BUFFER, 1, &name);
  glTextureBuffer(name, GL_R32F, create(Kind::buffer, size).name);
  expect_refusal(gl_texture(name), "target");
  glCreateRenderbuffers(1, &name);
  glNamedRenderbufferStorageMultisample(name, 4, GL_RGBA8, 4, 4);
  expect_refusal(gl_renderbuffer(name), "multisampled");
}

TEST_F(GlObjects, RestoresTheUsersLabel) {
  const GraphicsResource texture = create(Kind::texture, size);
  const std::string longest(integer(GL_MAX_LABEL_LENGTH) - 1, 'x');
  for (const std::string& label : {std::string(), std::string("frame"), longest}) {
    glObjectLabel(GL_TEXTURE, texture.name, -1, label.c_str());
    registers(texture);
    EXPECT_FALSE(registers(texture));
    EXPECT_THAT(label_of(texture.name), HasSubstr(label.substr(0, 100)));
    graphics->flush();
    EXPECT_EQ(label_of(texture.name), label);
  }
  registers(texture);
  glObjectLabel(GL_TEXTURE, texture.name, -1, "renamed");
  EXPECT_TRUE(registers(texture));
  graphics.reset();
  EXPECT_EQ(label_of(texture.name), "renamed");
}

TEST_F(GlObjects, TwoCachesMayHoldOneObject) {
  const GraphicsResource texture = create(Kind::texture, size);
  GraphicsCache other = make_cache();
  registers(texture);
  other.copy(texture, Image(cache, {24, 4}));
  EXPECT_FALSE(registers(texture));
  graphics->flush();
  other.copy(texture, Image(cache, {24, 4}));
  EXPECT_EQ(other.counters().hits, 1);
  other.flush();
  EXPECT_EQ(label_of(texture.name), "");
}

TEST_F(GlObjects, LeavesBindingsAndErrorsAlone) {
  for (const Kind kind : kinds) {
    const GraphicsResource resource = create(kind, size, GL_RGBA);
    create(kind, size);
    const auto bindings = [] {
      return std::array{integer(GL_TEXTURE_BINDING_2D),          integer(GL_RENDERBUFFER_BINDING),
                        integer(GL_PIXEL_UNPACK_BUFFER_BINDING), integer(GL_SAMPLER_BINDING),
                        integer(GL_DRAW_FRAMEBUFFER_BINDING),    integer(GL_READ_FRAMEBUFFER_BINDING)};
    };
    const auto before = bindings();
    glEnable(GL_RGBA32F);  // the user's own mistake
    registers(resource);
    graphics->flush();
    EXPECT_EQ(glGetError(), GL_INVALID_ENUM);
    EXPECT_EQ(bindings(), before);
  }
}

TEST_F(GlObjects, KnowsItsContextFromOthers) {
  const GraphicsResource texture = create(Kind::texture, size);
  registers(texture);
  {
    const HeadlessGl stranger(surfaceless_display());
    const GraphicsCache strangers_cache = make_cache();
    EXPECT_EQ(create(Kind::texture, size), texture);
    expect_refusal(texture, "not current");
    EXPECT_EQ(glGetError(), GL_NO_ERROR);
  }
  expect_refusal(texture, "not current");
  EXPECT_THROW(make_cache(), InvalidArgument);
  const HeadlessGl sibling(surfaceless_display(), &*gl);
  EXPECT_FALSE(registers(texture));
  gl->make_current();
}

TEST_F(GlObjects, ThePublicCacheNeedsCuda) { EXPECT_THROW(opengl_cache(context), DeviceUnavailable); }

}  // namespace
}  // namespace imgcache::test
