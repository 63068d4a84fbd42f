#include <gmock/gmock.h>

#include <algorithm>
#include <imgcache/processors/correlation.hpp>
#include <numbers>
#include <numeric>

#include "interop/graphics_api.hpp"
#include "interop/headless_gl.hpp"
#include "support/devices.hpp"

namespace imgcache::test {
namespace {

using testing::Each;
using Kind = GraphicsResource::Kind;

constexpr int width = 37;  // odd, so that rows are not aligned
constexpr int height = 20;
constexpr Shape size{width, height};
constexpr Shape rgba_shape{4L * width, height};
constexpr std::array kinds{Kind::texture, Kind::renderbuffer, Kind::buffer};

struct Variety {
  Kind kind;
  bool immutable;

  GraphicsResource make() const { return create(kind, size, GL_RGBA32F, immutable); }
};

constexpr std::array<Variety, 5> varieties{{{Kind::texture, false},
                                            {Kind::texture, true},
                                            {Kind::renderbuffer, false},
                                            {Kind::buffer, false},
                                            {Kind::buffer, true}}};

std::string trace(Variety variety, GraphicsResource resource) {
  return (variety.immutable ? "immutable " : "mutable ") + detail::name_of(resource);
}

/// Makes a texture or renderbuffer the target of drawing and reading.
class Framebuffer {
 public:
  explicit Framebuffer(GraphicsResource target) {
    glCreateFramebuffers(1, &name_);
    if (target.kind == Kind::texture) {
      glNamedFramebufferTexture(name_, GL_COLOR_ATTACHMENT0, target.name, 0);
    } else {
      glNamedFramebufferRenderbuffer(name_, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, target.name);
    }
    glBindFramebuffer(GL_FRAMEBUFFER, name_);
    EXPECT_EQ(glCheckFramebufferStatus(GL_FRAMEBUFFER), GL_FRAMEBUFFER_COMPLETE);
  }
  ~Framebuffer() { glDeleteFramebuffers(1, &name_); }

 private:
  GLuint name_ = 0;
};

void fill(GraphicsResource resource, float value) {
  const std::array colour{value, value, value, value};
  if (resource.kind == Kind::buffer) {
    return glClearNamedBufferData(resource.name, GL_R32F, GL_RED, GL_FLOAT, &value);
  }
  const Framebuffer target(resource);
  glClearBufferfv(GL_COLOR, 0, colour.data());
}

/// What OpenGL itself sees.
std::vector<float> contents(GraphicsResource resource, GLenum channels = GL_RGBA) {
  std::vector<float> pixels(channels == GL_RGBA ? rgba_shape.size() : size.size());
  if (resource.kind == Kind::buffer) {
    glGetNamedBufferSubData(resource.name, 0, std::ssize(pixels) * 4, pixels.data());
  } else {
    const Framebuffer source(resource);
    glReadPixels(0, 0, width, height, channels, GL_FLOAT, pixels.data());
  }
  return pixels;
}

/// Draws a Gaussian spot with a peak of 1 on pixel (x, y).
void render_spot(GraphicsResource resource, float x, float y) {
  const char* vertex = R"(#version 450
    void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); })";
  const char* fragment = R"(#version 450
    layout(location = 0) uniform vec2 centre;
    out vec4 colour;
    void main() { vec2 d = gl_FragCoord.xy - 0.5 - centre; colour = vec4(exp(-dot(d, d) / 4)); })";
  const GLuint program = glCreateProgram();
  for (const auto& [stage, source] : {std::pair{GL_VERTEX_SHADER, vertex}, {GL_FRAGMENT_SHADER, fragment}}) {
    const GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  glUseProgram(program);
  glUniform2f(0, x, y);
  const Framebuffer target(resource);
  glViewport(0, 0, width, height);
  glDrawArrays(GL_TRIANGLES, 0, 3);
  EXPECT_EQ(glGetError(), GL_NO_ERROR) << "rendering";
}

std::vector<float> ramp(Shape shape) {
  std::vector<float> pixels(shape.size());
  std::iota(pixels.begin(), pixels.end(), 0.F);
  return pixels;
}

bool gpu_required() {
  const char* setting = std::getenv("IMGCACHE_REQUIRE_GPU");
  return setting != nullptr && std::string_view(setting) == "1";
}

class OpenGl : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    try {
      gl.emplace(cuda_display(0));
    } catch (const DeviceUnavailable& error) {
      if (gpu_required()) FAIL() << error.what();
      GTEST_SKIP() << error.what();
    }
    graphics = opengl_cache(context());
  }

  void TearDown() override { EXPECT_EQ(glGetError(), GL_NO_ERROR); }

  std::vector<float> read(GraphicsResource resource, MapOptions options = {}, Shape shape = rgba_shape) {
    Image image(cache(), shape);
    graphics->copy(image, resource, options);
    return image.to_vector();
  }

  GraphicsResource create_registered(Kind kind) {
    const GraphicsResource resource = create(kind, size);
    fill(resource, 1);
    read(resource);
    return resource;
  }

  void expect_fresh_after_reuse(MapOptions options) {
    for (const Variety variety : varieties) {
      const GraphicsResource resource = variety.make();
      SCOPED_TRACE(trace(variety, resource));
      fill(resource, 1);
      EXPECT_THAT(read(resource, options), Each(1));
      recreate(resource, size, variety.immutable);
      fill(resource, 2);
      EXPECT_THAT(read(resource), Each(2));
    }
    EXPECT_EQ(graphics->counters().stale, 5);
  }

  Image ramp_image(Shape shape = rgba_shape) { return {cache(), shape, ramp(shape)}; }

  std::optional<HeadlessGl> gl;
  std::optional<GraphicsCache> graphics;
};

TEST_P(OpenGl, RendersCorrelatesAndWritesBackWithoutTheHost) {
  const GraphicsResource frame = create(Kind::texture, size, GL_R32F);
  Image reference = Image::on_gpu(context(), size);
  Image moved = Image::on_gpu(context(), size);
  render_spot(frame, 15, 9);
  graphics->copy(reference, frame);
  render_spot(frame, 18, 10);
  graphics->copy(moved, frame);
  graphics->copy(frame, ccf(context(), moved, reference));

  const std::vector<float> map = contents(frame, GL_RED);
  const auto peak = std::max_element(map.begin(), map.end());
  EXPECT_EQ(peak - map.begin(), 1 * width + 3);
  EXPECT_NEAR(*peak, 2 * std::numbers::pi, 1e-3);  // the integral of exp(-r^2 / 2)
  EXPECT_EQ(cache().counters().bytes_uploaded, 0);
  EXPECT_EQ(cache().counters().bytes_downloaded, 0);
  EXPECT_EQ(graphics->counters().registrations, 1);
}

TEST_P(OpenGl, CopiesImagesBothWaysWithEachKindAndAccess) {
  for (const Variety variety : varieties) {
    const GraphicsResource resource = variety.make();
    SCOPED_TRACE(trace(variety, resource));
    fill(resource, 3);
    EXPECT_THAT(read(resource, {MapAccess::read_only}), Each(3));
    graphics->copy(resource, ramp_image(), {MapAccess::write_discard});
    EXPECT_EQ(contents(resource), ramp(rgba_shape));
    EXPECT_EQ(read(resource), ramp(rgba_shape));
    fill(resource, 4);
    EXPECT_THAT(read(resource), Each(4));
  }
  EXPECT_EQ(graphics->counters().registrations, 15);
  EXPECT_EQ(graphics->counters().hits, 5);
}

TEST_P(OpenGl, CopiesVolumesAndRectangles) {
  for (const auto& [depth, immutable] : {std::pair{3, true}, {3, false}, {1, true}, {1, false}}) {
    const GLenum target = depth > 1 ? GL_TEXTURE_3D : GL_TEXTURE_RECTANGLE;
    GLuint name = 0;
    glGenTextures(1, &name);
    glBindTexture(target, name);
    if (immutable) {
      depth > 1 ? glTexStorage3D(target, 1, GL_RG32F, 5, 4, depth)
                : glTexStorage2D(target, 1, GL_RG32F, 5, 4);
    } else {
      depth > 1 ? glTexImage3D(target, 0, GL_RG32F, 5, 4, depth, 0, GL_RG, GL_FLOAT, nullptr)
                : glTexImage2D(target, 0, GL_RG32F, 5, 4, 0, GL_RG, GL_FLOAT, nullptr);
    }
    const Shape shape{10, 4, depth};
    graphics->copy(gl_texture(name), ramp_image(shape));
    std::vector<float> seen(shape.size());
    glGetTextureImage(name, 0, GL_RG, GL_FLOAT, static_cast<GLsizei>(seen.size() * 4), seen.data());
    EXPECT_EQ(seen, ramp(shape));
    EXPECT_EQ(read(gl_texture(name), {}, shape), ramp(shape));
  }
}

TEST_P(OpenGl, CopiesBytesThroughABuffersPointer) {
  for (const auto& [format, immutable] : {std::pair{GL_RGBA8, true}, {GL_RGBA8, false}, {GL_RGBA, false}}) {
    SCOPED_TRACE(testing::Message() << "format " << format << ", immutable " << immutable);
    const GraphicsResource from = create(Kind::texture, size, format, immutable);
    const GraphicsResource to = create(Kind::renderbuffer, size, format);
    const GraphicsResource buffer = create(Kind::buffer, size, format, immutable);
    fill(from, 1);
    fill(to, 0);
    fill(buffer, 0);
    {
      const MappedBuffer mapping = graphics->map(buffer);
      EXPECT_EQ(mapping.bytes(), size.size() * 16);
      graphics->copy(mapping.data(), from, size.size() * 4);
      graphics->copy(to, mapping.data(), size.size() * 4);
    }
    EXPECT_THAT(contents(to), Each(1));
    std::vector<unsigned char> bytes(size.size() * 4);
    glGetNamedBufferSubData(buffer.name, 0, std::ssize(bytes), bytes.data());
    EXPECT_THAT(bytes, Each(255));
  }
}

TEST_P(OpenGl, KeepsMappedUntilUnmappedOrEvicted) {
  graphics->set_slots(2);
  std::vector<GraphicsResource> resources;
  for (const Variety variety : varieties) {
    resources.push_back(variety.make());
    graphics->copy(resources.back(), ramp_image(), {.keep_mapped = true});
    EXPECT_EQ(read(resources.back(), {.keep_mapped = true}), ramp(rgba_shape));
  }
  EXPECT_EQ(graphics->counters().maps, 5);
  EXPECT_EQ(graphics->counters().evictions, 3);
  graphics->unmap(resources[3]);
  graphics->unregister(resources[4]);
  for (const GraphicsResource resource : resources) EXPECT_EQ(contents(resource), ramp(rgba_shape));
}

TEST_P(OpenGl, NewStorageOfTheSameSizeIsAFreshHit) {
  for (const Kind kind : kinds) {
    const GraphicsResource resource = create_registered(kind);
    specify(resource, {64, 64});
    fill(resource, 2);
    specify(resource, size);
    fill(resource, 3);
    EXPECT_THAT(read(resource), Each(3)) << detail::name_of(resource);
  }
  EXPECT_EQ(graphics->counters().hits, 3);
}

TEST_P(OpenGl, AKeptMappingNeverWritesIntoAStranger) {
  for (const Variety variety : varieties) {
    const GraphicsResource resource = variety.make();
    graphics->copy(resource, ramp_image(), {.keep_mapped = true});
    recreate(resource, size, variety.immutable);
    fill(resource, 2);
    graphics->flush();
    EXPECT_THAT(contents(resource), Each(2)) << trace(variety, resource);
  }
}

TEST_P(OpenGl, NeverReadsAResizeStale) {
  for (const Kind kind : kinds) {
    const GraphicsResource resource = create_registered(kind);
    specify(resource, {8, 50});
    fill(resource, 2);
    EXPECT_THAT(read(resource, {}, {32, 50}), Each(2)) << detail::name_of(resource);
  }
  EXPECT_EQ(graphics->counters().stale, 3);
}

TEST_P(OpenGl, NeverReadsAReusedNameStale) { expect_fresh_after_reuse({}); }

TEST_P(OpenGl, NeverReadsAReusedNameStaleThatWasKeptMapped) {
  expect_fresh_after_reuse({.keep_mapped = true});
}

IMGCACHE_TEST_ON(OpenGl, "cuda");

}  // namespace
}  // namespace imgcache::test
