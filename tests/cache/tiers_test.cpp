// Below the device: host memory within a budget, then the source file or the spill file.

#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "cache/ramps.hpp"
#include "support/files.hpp"

namespace imgcache::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

CacheOptions tight(const Device& device, const TemporaryFolder& spill, std::int64_t pages = 4) {
  return {.device = device,
          .gpu_memory = pages * page_bytes,
          .host_memory = pages * page_bytes,
          .spill_dir = spill.path(),
          .log = ignore_warning};
}

/// The files that this process has open in a folder, also those without a name.
std::vector<fs::path> open_files_in(const TemporaryFolder& folder) {
  std::vector<fs::path> found;
  for (const auto& link : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    if (fs::read_symlink(link, closed).parent_path() == fs::canonical(folder.path())) found.push_back(link);
  }
  return found;
}

void flip_bit(const fs::path& path, std::streamoff offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(offset).get();
  ASSERT_TRUE(file.seekp(offset).put(static_cast<char>(byte ^ 1)).flush());
}

class TiersTest : public CacheFixture {
 protected:
  static constexpr std::int64_t file_pages = 64;

  /// Dated back, as a change within the same tick of the file system's clock leaves no sign.
  std::string write_source(const std::string& name, std::int64_t start = 0) {
    std::string path = sources / name;
    write_stack(Stack(cache(), page, page_ramp(start, file_pages)), path);
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    return path;
  }

  /// After `change(name)`, the pixels that must be read again are an error, on the host and on the device.
  void expect_refusal_after(const std::function<void(const std::string&)>& change) {
    for (const std::string name : {"a.mrcs", "a.h5", "a.hdf"}) {
      SCOPED_TRACE(name);
      Cache small(tight(device(), spill));
      Context worker(small);
      const Stack stack = open_stack(small, write_source(name));
      for (int i = 0; i < file_pages; ++i) stack[i].read_cpu().release();
      ASSERT_EQ(stack[8].currency(), Currency{});
      change(name);
      EXPECT_THAT([&] { stack[8].to_vector(); }, ThrowsMessage<FileError>(HasSubstr(name)));
      EXPECT_THAT([&] { touch(worker, stack[8]); }, ThrowsMessage<FileError>(HasSubstr(name)));
      EXPECT_EQ(small.counters().used_slots, 0);
    }
  }

  TemporaryFolder spill;
  TemporaryFolder sources;
};
IMGCACHE_TEST_ON_EACH_DEVICE(TiersTest);

TEST_P(TiersTest, HoldMoreImagesThanTheDeviceAndTheHost) {
  Cache cache(tight(device(), spill));
  Ramps ramps(cache, 40);
  ramps.soil();
  EXPECT_TRUE(ramps.intact());
  for (int i = 0; i < 40; ++i) {
    EXPECT_EQ(device_pixels(ramps.context, ramps.context.acquire(read_gpu(ramps[i]))), page_ramp(i));
  }
  EXPECT_LE(cache.counters().peak_bytes, cache.gpu_memory());
  EXPECT_LE(cache.counters().peak_host_bytes, cache.host_memory());
  EXPECT_GE(cache.counters().bytes_written_to_disk, 32 * page_bytes);
}

TEST_P(TiersTest, AStackIsChangedAgainAfterEachSpill) {
  Cache cache(tight(device(), spill, 128));
  Context context(cache);
  Stack stack(cache, page, page_ramp(0, 600));
  for (int round = 0; round < 2; ++round) {
    stack.for_each_batch([&](const Stack& batch, std::int64_t) {
      for (const auto pixels = context.acquire(modify_cpu(batch)); float& pixel : pixels) ++pixel;
    });
    stack.for_each_batch(
        [&](const Stack& batch, std::int64_t) { context.acquire(modify_gpu(batch)).release(); });
  }
  EXPECT_TRUE(stack.to_vector() == page_ramp(2, 600));
  EXPECT_LE(cache.counters().peak_host_bytes, cache.host_memory());
}

TEST_P(TiersTest, AHostBudgetBelowOneImageRefusesOnlyHostGuards) {
  Cache cache(tight(device(), spill, 1));
  Ramps ramps(cache, 4);
  cache.set_host_memory(1);
  ramps.soil();
  EXPECT_THAT([&] { ramps[0].read_cpu().release(); }, ThrowsMessage<CacheFull>(HasSubstr("host budget")));
  EXPECT_TRUE(ramps.intact());
}

TEST_P(TiersTest, CleanDataFallsBackToItsFile) {
  Cache cache(tight(device(), spill));
  Context context(cache);
  const Stack stack = open_stack(cache, write_source("a.mrcs"));
  for (int i = 0; i < 2 * file_pages; ++i) {
    const Image image = stack[i % file_pages];
    EXPECT_EQ(image.read_cpu()[0], i % file_pages * page.size());
    touch(context, image);
  }
  EXPECT_LE(cache.counters().peak_host_bytes, cache.host_memory());
  EXPECT_EQ(cache.counters().bytes_written_to_disk, 0);
}

TEST_P(TiersTest, UnchangedPixelsAreWrittenOnce) {
  Cache cache(tight(device(), spill));
  Ramps ramps(cache, 20);
  for (int i = 0; i < 60; ++i) EXPECT_EQ(ramps[i % 20].read_cpu()[0], i % 20);
  EXPECT_LE(cache.counters().bytes_written_to_disk, 20 * page_bytes);
}

TEST_P(TiersTest, TheRoomOfDeadPixelsInTheSpillFileIsReused) {
  Cache cache(tight(device(), spill));
  Ramps ramps(cache, 20);
  for (int round = 0; round < 10; ++round) ramps.soil();
  struct stat status {};
  ASSERT_EQ(stat(open_files_in(spill).at(0).c_str(), &status), 0);
  EXPECT_LE(status.st_blocks * 512, 2 * 20 * page_bytes);
  EXPECT_GT(cache.counters().bytes_written_to_disk, 100 * page_bytes);
}

TEST_P(TiersTest, ADamagedSpillFileIsAnError) {
  Cache cache(tight(device(), spill));
  Ramps ramps(cache, 1);
  cache.set_host_memory(1);
  const fs::path file = open_files_in(spill).at(0);
  const auto refused = ThrowsMessage<FileError>(HasSubstr(spill.path().string()));

  flip_bit(file, page_bytes / 2);
  EXPECT_THAT([&] { ramps[0].to_vector(); }, refused);
  EXPECT_THAT([&] { ramps.use({0}); }, refused);
  flip_bit(file, page_bytes / 2);
  EXPECT_TRUE(ramps.intact());

  cache.set_host_memory(1);
  fs::resize_file(file, page_bytes / 2);
  EXPECT_THAT([&] { ramps[0].to_vector(); }, refused);
}

TEST_P(TiersTest, TheSpillFileHasNoNameAndEndsWithItsImages) {
  {
    Cache cache(tight(device(), spill));
    const Ramps ramps(cache, 10);
    EXPECT_THAT(open_files_in(spill), testing::SizeIs(1));
    EXPECT_TRUE(fs::is_empty(spill.path()));
  }
  EXPECT_THAT(open_files_in(spill), testing::IsEmpty());
}

TEST(SpillDeathTest, AKilledProcessLeavesNothing) {
  const TemporaryFolder spill;
  const auto spill_and_die = [&] {
    Cache cache(tight(Device::cpu(), spill));
    const Ramps ramps(cache, 10);
    if (!open_files_in(spill).empty()) std::raise(SIGKILL);
  };
  EXPECT_EXIT(spill_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(fs::is_empty(spill.path()));
}

TEST_P(TiersTest, RefusesSettingsThatCannotWork) {
  EXPECT_THAT([&] { Cache({.device = device(), .spill_dir = spill / "absent"}); },
              ThrowsMessage<FileError>(HasSubstr("absent")));
  EXPECT_THROW(Cache({.device = device(), .host_memory = 0}), InvalidArgument);
}

TEST_P(TiersTest, ASourceChangedInPlaceIsAnError) {
  expect_refusal_after([&](const std::string& name) {
    flip_bit(sources / name, static_cast<std::streamoff>(fs::file_size(sources / name) / 2));
  });
}

TEST_P(TiersTest, AReplacedSourceIsAnError) {
  expect_refusal_after(
      [&](const std::string& name) { fs::rename(write_source("new-" + name, 5), sources / name); });
}

}  // namespace
}  // namespace imgcache::test
