#include <gmock/gmock.h>

#include <imgcache/imgcache.hpp>
#include <imgcache/interop/opengl.hpp>
#include <random>

#include "interop/fake_graphics.hpp"

namespace imgcache::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr GraphicsLayout rgba{{3, 2}, 4, 4, true};
constexpr GraphicsLayout wider{{5, 2}, 4, 4, true};
constexpr GraphicsLayout raw{{rgba.bytes()}};
constexpr GraphicsResource texture = gl_texture(1);
constexpr GraphicsResource buffer = gl_buffer(1);
constexpr MapOptions kept{.keep_mapped = true};

/// The parameter says whether `texture` and `buffer` start with immutable storage.
class Graphics : public testing::TestWithParam<bool> {
 protected:
  Graphics() {
    api.create(texture, rgba, 1, GetParam());
    api.create(buffer, raw, 2, GetParam());
  }

  void TearDown() override {
    graphics.flush();
    EXPECT_EQ(api.registered, abandoned);
    EXPECT_EQ(api.mapped, 0);
    EXPECT_EQ(api.tags, 0);
    EXPECT_EQ(api.stand_ins, 0);
  }

  Image filled(float value, Shape shape = rgba.image_shape()) {
    return {cache, shape, std::vector<float>(shape.size(), value)};
  }

  std::vector<float> read(GraphicsResource resource, MapOptions options = {}, GraphicsLayout layout = rgba) {
    Image image = filled(-1, layout.image_shape());
    graphics.copy(image, resource, options);
    return image.to_vector();
  }

  void use_new_textures(unsigned first, unsigned last) {
    for (unsigned name = first; name <= last; ++name) {
      api.create(gl_texture(name), rgba, 0);
      read(gl_texture(name));
    }
  }

  Cache cache{{.device = Device::simulated(), .gpu_memory = 1_MiB}};
  Context context{cache};
  FakeGraphics api{context};
  GraphicsCache graphics = api.make_cache();
  int abandoned = 0;
};

TEST_P(Graphics, CopiesBothWaysWithoutTheHost) {
  Image image = Image::on_gpu(context, {12, 2});
  graphics.copy(image, texture);
  graphics.copy(buffer, image);
  EXPECT_THAT(api.contents(buffer), Each(1));
  EXPECT_EQ(cache.counters().bytes_uploaded + cache.counters().bytes_downloaded, 0);
  EXPECT_EQ(graphics.counters().bytes_read, 96);
  EXPECT_EQ(graphics.counters().bytes_written, 96);
}

TEST_P(Graphics, CopiesAnyFormatWithAPointerButOnlyFloatsWithAnImage) {
  api.create(texture, {{12, 2}, 4, 1}, 5);
  Image image = filled(0);
  EXPECT_THROW(graphics.copy(image, texture), InvalidArgument);
  const auto memory = context.acquire(overwrite_gpu(image));
  graphics.copy(memory.data(), texture, 96);
  graphics.copy(buffer, memory.data(), 96);
  EXPECT_THAT(api.contents(buffer), Each(5));
  EXPECT_THROW(graphics.copy(memory.data(), texture, 92), InvalidArgument);
  EXPECT_THROW(graphics.copy(nullptr, texture, 96), InvalidArgument);
}

TEST_P(Graphics, ARefusedCopyLosesNothing) {
  const auto wrong_shape = [&] { graphics.copy(texture, filled(0, {6, 4}), {MapAccess::write_discard}); };
  EXPECT_THAT(wrong_shape, ThrowsMessage<InvalidArgument>(HasSubstr("an image of 12x2, not 6x4")));
  EXPECT_THROW(graphics.copy(texture, filled(0), {MapAccess::read_only}), InvalidArgument);
  EXPECT_THROW(read(texture, {MapAccess::write_discard}), InvalidArgument);
  EXPECT_THROW(static_cast<void>(graphics.map(texture)), InvalidArgument);
  EXPECT_THAT(api.contents(texture), Each(1));
}

TEST_P(Graphics, RegistersAgainOnlyWhenTheAccessChanges) {
  read(texture, {MapAccess::read_only});
  read(texture, {MapAccess::read_only});
  EXPECT_EQ(api.last_access, MapAccess::read_only);
  EXPECT_EQ(graphics.counters().hits, 1);
  graphics.copy(texture, filled(7), {MapAccess::write_discard});
  EXPECT_EQ(api.last_access, MapAccess::write_discard);
  EXPECT_EQ(graphics.counters().registrations, 2);
  EXPECT_THAT(api.contents(texture), Each(7));
}

TEST_P(Graphics, EvictsTheLeastRecentlyUsedOfEight) {
  use_new_textures(1, 8);
  EXPECT_EQ(graphics.counters().evictions, 0);
  read(gl_texture(1));
  use_new_textures(9, 9);
  for (const unsigned name : {1, 3, 4, 5, 6, 7, 8, 9}) read(gl_texture(name));
  EXPECT_EQ(graphics.counters().registrations, 9);
  EXPECT_EQ(graphics.counters().evictions, 1);
}

TEST_P(Graphics, ResizesWhileInUse) {
  graphics.set_slots(1024);
  use_new_textures(1, 1024);
  EXPECT_EQ(api.registered, 1024);
  graphics.set_slots(1);
  read(gl_texture(1024));
  EXPECT_EQ(graphics.counters().hits, 1);
  EXPECT_EQ(graphics.counters().used_slots, 1);
  EXPECT_THROW(graphics.set_slots(0), InvalidArgument);
  EXPECT_THROW(graphics.set_slots(1025), InvalidArgument);
  EXPECT_THROW(api.make_cache({.slots = 0}), InvalidArgument);
  EXPECT_EQ(graphics.slots(), 1);
}

TEST_P(Graphics, KeepsAResourceMappedOnRequest) {
  graphics.copy(texture, filled(3), kept);
  EXPECT_THAT(read(texture, kept), Each(3));
  EXPECT_EQ(graphics.counters().maps, 1);
  EXPECT_EQ(graphics.counters().unmaps, 0);
  graphics.unmap(texture);
  graphics.unmap(texture);
  EXPECT_THAT(api.contents(texture), Each(3));
  graphics.copy(texture, filled(4), kept);
  graphics.unregister(texture);
  EXPECT_THAT(api.contents(texture), Each(4));
  EXPECT_EQ(api.registered, 0);
}

TEST_P(Graphics, AMappedBufferHoldsItsSlot) {
  api.create(gl_buffer(2), raw, 0);
  MappedBuffer first = graphics.map(buffer);
  const MappedBuffer second = graphics.map(gl_buffer(2));
  EXPECT_THROW(graphics.unmap(buffer), Busy);
  EXPECT_THROW(graphics.unregister(buffer), Busy);
  EXPECT_THROW(graphics.flush(), Busy);
  EXPECT_THROW(graphics.set_slots(1), Busy);
  EXPECT_THROW(read(buffer, {MapAccess::read_only}), Busy);
  graphics.set_slots(2);
  EXPECT_THROW(read(texture), CacheFull);
  graphics.set_slots(3);
  use_new_textures(2, 5);
  graphics.copy(first.data(), texture, first.bytes());
  EXPECT_THAT(read(buffer), Each(1));
  first.release();
  EXPECT_EQ(first.data(), nullptr);
  EXPECT_THAT(api.contents(buffer), Each(1));
}

TEST_P(Graphics, AMappedBufferMayOutliveTheCache) {
  MappedBuffer mapping = api.make_cache().map(buffer);
  graphics.copy(mapping.data(), texture, mapping.bytes());
  mapping.release();
  EXPECT_THAT(api.contents(buffer), Each(1));
}

TEST_P(Graphics, NeverReadsAReusedNameOrAResizedTextureStale) {
  for (const MapOptions options : {MapOptions{}, kept}) {
    read(texture, options);
    api.create(texture, rgba, 5);
    EXPECT_THAT(read(texture, options), Each(5));
    api.respecify(texture, wider, 6);
    EXPECT_THAT(read(texture, options, wider), Each(6));
    api.destroy(texture);
    EXPECT_THROW(read(texture, options, wider), InvalidArgument);
    EXPECT_EQ(api.registered, 0);
    api.create(texture, rgba, 1, true);
  }
  EXPECT_EQ(graphics.counters().stale, 6);
}

TEST_P(Graphics, NewStorageOfTheSameSizeIsAFreshHit) {
  api.create(texture, rgba, 1);
  read(texture);
  api.respecify(texture, rgba, 5);
  EXPECT_THAT(read(texture), Each(5));
  EXPECT_EQ(graphics.counters().hits, 1);
}

TEST_P(Graphics, CopiesThroughAStandInOnlyWhatItMust) {
  const int copies = GetParam() ? 0 : 1;
  graphics.copy(texture, filled(3), {MapAccess::write_discard});
  EXPECT_EQ(api.loads, 0);
  read(texture, kept);
  read(texture);
  EXPECT_EQ(api.stand_ins, copies);
  EXPECT_EQ(api.loads, copies);
  EXPECT_EQ(api.stores, copies);
}

TEST_P(Graphics, DoesWithoutStandInsOnRequest) {
  graphics = api.make_cache({.stand_ins = false});
  for (int use = 0; use < 2; ++use) EXPECT_THAT(read(texture), Each(1));
  EXPECT_EQ(api.stand_ins, 0);
  EXPECT_EQ(graphics.counters().hits, 1);
}

TEST_P(Graphics, AMappingNeverWritesIntoAStranger) {
  graphics.copy(texture, filled(3), kept);
  api.create(texture, rgba, 5);
  graphics.unmap(texture);
  EXPECT_THAT(api.contents(texture), Each(5));
  graphics.copy(texture, filled(3), kept);
  api.respecify(texture, wider, 6);
  graphics.flush();
  EXPECT_THAT(api.contents(texture), Each(6));
  MappedBuffer mapping = graphics.map(buffer);
  api.create(buffer, raw, 7);
  mapping.release();
  EXPECT_THAT(api.contents(buffer), Each(7));
}

TEST_P(Graphics, ABufferThatTheUserHasMappedLosesNothing) {
  api.create(buffer, raw, 2);
  graphics.copy(buffer, filled(3), kept);
  api.mapped_by_user = {buffer};
  EXPECT_THROW(graphics.unmap(buffer), Busy);
  api.mapped_by_user.clear();
  graphics.unmap(buffer);
  api.mapped_by_user = {buffer};
  EXPECT_THROW(graphics.copy(buffer, filled(4), {MapAccess::write_discard}), Busy);
  EXPECT_THAT(api.contents(buffer), Each(3));
}

TEST_P(Graphics, DestroyingTheCacheHandsBackAKeptMapping) {
  api.make_cache().copy(texture, filled(3), kept);
  EXPECT_THAT(api.contents(texture), Each(3));
}

TEST_P(Graphics, TouchesNothingWithoutItsGraphicsContext) {
  {
    GraphicsCache other = api.make_cache();
    other.copy(texture, filled(3));
    const MappedBuffer mapping = graphics.map(buffer, {MapAccess::read_only});
    api.current = false;
    abandoned = 1;
    EXPECT_THROW(read(texture), InvalidArgument);
    EXPECT_THROW(other.flush(), InvalidArgument);
  }
  api.current = true;
  api.draw(buffer, 9);
  EXPECT_THAT(read(buffer, {MapAccess::read_only}), Each(9));
}

TEST_P(Graphics, SurvivesAFailureOfEachStep) {
  // After registering, mapping and copying, and for mutable storage making and loading a stand-in.
  const int unmapping = GetParam() ? 4 : 6;
  for (int step = 1; step <= unmapping; ++step) {
    Image image = filled(8);
    api.calls_until_failure = step;
    EXPECT_THROW(graphics.copy(image, texture), DeviceError);
    EXPECT_THAT(image.to_vector(), Each(step == unmapping ? 1 : 8)) << "step " << step;
    EXPECT_EQ(api.mapped, 0);
    EXPECT_THAT(read(texture), Each(1));
    graphics.flush();
  }
}

TEST_P(Graphics, ReportsAFailureToHandBackAKeptMapping) {
  graphics.copy(texture, filled(3), kept);
  api.calls_until_failure = 1;
  EXPECT_THROW(graphics.flush(), DeviceError);
  EXPECT_EQ(api.registered, 0);
}

TEST_P(Graphics, AgreesWithAPlainModel) {
  std::mt19937 random(7);
  std::vector<float> model(12, 0);
  for (unsigned name = 0; name < model.size(); ++name) api.create(gl_texture(name), rgba, 0);
  for (int step = 1; step <= 3000; ++step) {
    const unsigned name = random() % model.size();
    const GraphicsResource resource = gl_texture(name);
    const GraphicsLayout layout = graphics.layout(resource);
    const bool keep = random() % 2 == 0;
    const bool narrow = random() % 2 == 0;
    const auto value = static_cast<float>(step);
    const auto action = random() % 7;
    if (action < 3) model[name] = value;
    if (action == 0) api.create(resource, narrow ? rgba : wider, value, keep);
    if (action == 1 || action == 3) graphics.unmap(resource);
    if (action == 1) api.draw(resource, value);
    if (action == 2) {
      graphics.copy(resource, filled(value, layout.image_shape()),
                    {narrow ? MapAccess::write_discard : MapAccess::read_write, keep});
    }
    if (action == 3) {
      ASSERT_THAT(api.contents(resource), Each(model[name])) << "step " << step;
    }
    if (action == 4) graphics.set_slots(1 + step % 12);
    if (action > 4) {
      const MapOptions options{narrow ? MapAccess::read_only : MapAccess::read_write, keep};
      ASSERT_THAT(read(resource, options, layout), Each(model[name])) << "step " << step;
    }
    ASSERT_EQ(graphics.counters().used_slots, api.registered);
    ASSERT_LE(api.registered, graphics.slots());
  }
}

INSTANTIATE_TEST_SUITE_P(Storage, Graphics, testing::Bool(),
                         [](const auto& each) { return each.param ? "immutable" : "mutable"; });

}  // namespace
}  // namespace imgcache::test
