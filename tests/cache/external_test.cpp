// Stacks in another library's memory, and our memory in its arrays.

#include <imgcache/image/external.hpp>
#include <imgcache/image/select.hpp>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

class ExternalTest : public CacheFixture {
 protected:
  Stack imported(ImportMode mode) {
    ExternalImages images{.pixels = memory.data(), .shape = tile, .count = 3};
    images.header.set_pixel_size(2);
    return import_stack(cache(), images, mode);
  }

  std::vector<float> memory = ramp(0, 3 * tile.size());
};
IMGCACHE_TEST_ON_EACH_DEVICE(ExternalTest);

TEST_P(ExternalTest, EachModeSharesWhatItSays) {
  const Stack view = imported(ImportMode::view);
  const Stack read_only = imported(ImportMode::read_only_view);
  const Stack copy = imported(ImportMode::copy);
  memory[0] = 7;
  {
    const Export written(context(), view.slice(2, 3), {.writes = true});
    static_cast<float*>(written.data())[0] = 9;
  }
  finish_work(context());
  EXPECT_EQ(memory[2 * tile.size()], 9);
  EXPECT_EQ(view.to_vector(), memory);
  EXPECT_EQ(read_only.to_vector(), memory);
  EXPECT_EQ(copy.to_vector(), ramp(0, 3 * tile.size()));
  EXPECT_FALSE(read_only.writable());
  for (const Stack& images : {view, read_only, copy, imported(ImportMode::unchanging)})
    EXPECT_EQ(images.header(2).pixel_size(), 2);
  EXPECT_THROW(import_stack(cache(), {.shape = tile, .count = 1}, ImportMode::view), InvalidArgument);
}

TEST_P(ExternalTest, AnExportLocksOneChunkAndCopiesSeveral) {
  const Stack first(cache(), tile, ramp(0));
  const Stack both = concatenated_view({first, Stack(cache(), tile, ramp(256))});
  EXPECT_TRUE(is_contiguous(first));
  EXPECT_FALSE(is_contiguous(both) || both.writable());

  Image image = as_image(first);
  const Export copied(context(), both);
  {
    const Export locked(context(), first);
    EXPECT_THROW(image.modify_cpu().release(), Busy);
  }
  image.modify_cpu()[0] = 5;
  EXPECT_EQ(both.to_vector()[0], 5);
  EXPECT_EQ(std::vector(static_cast<float*>(copied.data()), static_cast<float*>(copied.data()) + 512),
            ramp(0, 512));
  EXPECT_THROW(as_image(both), InvalidArgument);
}

}  // namespace
}  // namespace imgcache::test
