// The copies to and from stand-ins, against a real OpenGL.

#include <gmock/gmock.h>

#include <imgcache/core/error.hpp>

#include "interop/gl_objects.hpp"
#include "interop/on_mesa.hpp"

namespace imgcache::test {
namespace {

using Kind = GraphicsResource::Kind;
using Bytes = std::vector<unsigned char>;

constexpr int width = 8;
constexpr int height = 4;

struct Format {
  GLenum internal, channels, type;
};

constexpr Format unsized{GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE};
constexpr std::array<Format, 5> formats{{{GL_RGBA32F, GL_RGBA, GL_FLOAT},
                                         {GL_RG16UI, GL_RG_INTEGER, GL_UNSIGNED_SHORT},
                                         {GL_R8, GL_RED, GL_UNSIGNED_BYTE},
                                         {GL_RED, GL_RED, GL_UNSIGNED_BYTE},
                                         unsized}};

/// Bytes under 127, of which no float is NaN.
Bytes pattern(std::int64_t count, int start) {
  Bytes bytes(count);
  for (unsigned char& byte : bytes) byte = 1 + start++ % 113;
  return bytes;
}

/// With the default filters, which leave it incomplete.
GraphicsResource fresh_texture(GLenum target, Format format) {
  GLuint name = 0;
  glGenTextures(1, &name);
  glBindTexture(target, name);
  const auto internal = static_cast<GLint>(format.internal);
  if (target == GL_TEXTURE_3D) {
    glTexImage3D(target, 0, internal, width, height, 3, 0, format.channels, format.type, nullptr);
  } else {
    glTexImage2D(target, 0, internal, width, height, 0, format.channels, format.type, nullptr);
  }
  return gl_texture(name);
}

std::array<GLint, 3> sampling_of(GraphicsResource texture) {
  std::array<GLint, 3> values{GL_TEXTURE_BASE_LEVEL, GL_TEXTURE_MIN_FILTER, GL_TEXTURE_MAG_FILTER};
  for (GLint& value : values) glGetTextureParameteriv(texture.name, value, &value);
  return values;
}

class GlStandIn : public OnMesa {
 protected:
  void SetUp() override {
    OnMesa::SetUp();
    if (!IsSkipped()) objects = detail::make_gl_objects();
  }

  auto stand_in_for(GraphicsResource original) {
    return objects->stand_in(original, objects->describe(original));
  }

  static void put(GraphicsResource to, Shape texels, Format format, const Bytes& bytes) {
    if (to.kind == Kind::buffer) {
      GLuint staging = 0;
      glCreateBuffers(1, &staging);
      glNamedBufferStorage(staging, std::ssize(bytes), bytes.data(), 0);
      glCopyNamedBufferSubData(staging, to.name, 0, 0, std::ssize(bytes));
    } else if (texels.nz > 1) {
      glTextureSubImage3D(to.name, 0, 0, 0, 0, width, height, 3, format.channels, format.type, bytes.data());
    } else {
      glTextureSubImage2D(to.name, 0, 0, 0, width, height, format.channels, format.type, bytes.data());
    }
  }

  static Bytes get(GraphicsResource from, Format format, std::int64_t count) {
    Bytes bytes(count);
    if (from.kind == Kind::buffer) {
      glGetNamedBufferSubData(from.name, 0, count, bytes.data());
    } else {
      glGetTextureImage(from.name, 0, format.channels, format.type, static_cast<GLsizei>(count),
                        bytes.data());
    }
    return bytes;
  }

  /// Stores through one stand-in and loads through another, which suits renderbuffers too.
  void expect_round_trip(GraphicsResource original, Format format) {
    const auto writer = stand_in_for(original);
    const auto reader = stand_in_for(original);
    const GraphicsLayout layout = writer->storage().layout;
    for (const int start : {0, 50}) {
      const Bytes bytes = pattern(layout.bytes(), start);
      put(writer->resource(), layout.texels, format, bytes);
      writer->store();
      if (original.kind != Kind::renderbuffer) {
        EXPECT_EQ(get(original, format, layout.bytes()), bytes);
      }
      reader->load();
      EXPECT_EQ(get(reader->resource(), format, layout.bytes()), bytes);
    }
    EXPECT_EQ(glGetError(), GL_NO_ERROR);
  }

  std::unique_ptr<detail::GraphicsObjects> objects;
};

TEST_F(GlStandIn, CopiesIncompleteTexturesOfEachTargetAndFormat) {
  for (const GLenum target : {GL_TEXTURE_2D, GL_TEXTURE_RECTANGLE, GL_TEXTURE_3D}) {
    for (const Format format : formats) {
      for (const int base_level : {0, target == GL_TEXTURE_RECTANGLE ? 0 : 2}) {
        SCOPED_TRACE(testing::Message() << std::hex << target << ' ' << format.internal << ' ' << base_level);
        const GraphicsResource texture = fresh_texture(target, format);
        glTextureParameteri(texture.name, GL_TEXTURE_BASE_LEVEL, base_level);
        const auto before = sampling_of(texture);
        expect_round_trip(texture, format);
        EXPECT_EQ(sampling_of(texture), before);
      }
    }
  }
}

TEST_F(GlStandIn, CopiesRenderbuffersAndBuffers) {
  for (const Format format : formats) {
    SCOPED_TRACE(testing::Message() << std::hex << format.internal);
    expect_round_trip(create(Kind::renderbuffer, {width, height}, format.internal), format);
  }
  expect_round_trip(create(Kind::buffer, {width, height}), {});
}

TEST_F(GlStandIn, NeitherHeedsNorChangesTheStateOfDrawing) {
  glScissor(0, 0, 1, 1);
  for (const GLenum state : {GL_SCISSOR_TEST, GL_RASTERIZER_DISCARD}) {
    glEnable(state);
    expect_round_trip(fresh_texture(GL_TEXTURE_2D, unsized), unsized);
    EXPECT_EQ(glIsEnabled(state), GL_TRUE);
  }
}

TEST_F(GlStandIn, IsPrivateAndDeletedOnlyInItsOwnContext) {
  const GraphicsResource original = create(Kind::texture, {width, height});
  auto stand_in = stand_in_for(original);
  GraphicsResource own = stand_in->resource();
  EXPECT_THROW(objects->describe(own), InvalidArgument);
  stand_in.reset();
  EXPECT_EQ(glIsTexture(own.name), GL_FALSE);

  stand_in = stand_in_for(original);
  own = stand_in->resource();
  {
    const HeadlessGl stranger(surfaceless_display());
    while (create(Kind::texture, {width, height}).name < own.name) continue;
    stand_in.reset();
    EXPECT_EQ(glIsTexture(own.name), GL_TRUE);
  }
  gl->make_current();
}

}  // namespace
}  // namespace imgcache::test
