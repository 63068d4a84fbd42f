// What C++ callers share with the command and with Python: warnings, and results at any budget.

#include <cmath>
#include <fstream>

#include "cache/cache_fixture.hpp"
#include "support/files.hpp"

namespace imgcache::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SeamsTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(SeamsTest);

TEST_P(SeamsTest, ARangeIsReadOnTheHostBeyondBothBudgets) {
  Cache cache({.device = device(), .gpu_memory = 16 * tile_bytes, .host_memory = 4 * tile_bytes});
  Context context(cache);
  const std::vector<float> pixels = ramp(0, 40 * tile.size());
  const Stack stack(cache, tile, pixels);
  context.acquire(modify_gpu(stack.slice(3, 4))).release();
  const auto range = context.acquire(read_cpu(stack));
  EXPECT_TRUE(std::ranges::equal(std::span(range.data(), range.size()), pixels));
  EXPECT_THROW((void)context.acquire(modify_cpu(stack.slice(9, 10))), Busy);
}

TEST_P(SeamsTest, TheLogGetsNotesAndSkippedImagesOnce) {
  const TemporaryFolder folder;
  const std::string path = folder / "cut.mrcs";
  write_stack(Stack(cache(), tile, ramp(0, 5 * tile.size())), path);
  std::filesystem::resize_file(path, 1024 + 3 * tile_bytes + 8);
  std::vector<std::string> lines;
  Cache logging({.device = device(), .log = [&](const std::string& line) { lines.push_back(line); }});
  EXPECT_THROW(open_stack(logging, path), FileError);

  const Stack stack = open_stack(logging, path, {.skip_bad = true});
  EXPECT_THAT(lines, ElementsAre(HasSubstr("; skipped images 3-4 of " + path)));
  EXPECT_EQ(stack.slice(0, 3).to_vector(), ramp(0, 3 * tile.size()));
  EXPECT_TRUE(std::isnan(stack[3].to_vector()[0]));
  EXPECT_EQ(lines.size(), 1);

  const std::string bytes = folder / "bytes.mrcs";
  std::filesystem::copy_file(path, bytes);
  std::fstream(bytes, std::ios::in | std::ios::out).seekp(12).put(0);  // the mode
  open_stack(logging, bytes);
  EXPECT_THAT(lines.back(), HasSubstr(bytes + ": its bytes are read as"));
}

}  // namespace
}  // namespace imgcache::test
