// Tables of picks as stacks, as a C++ program sees them. tests/cli/test_extract.py covers their formats.

#include <gmock/gmock.h>

#include <future>
#include <imgcache/image/select.hpp>
#include <imgcache/jobs.hpp>
#include <random>

#include "support/devices.hpp"
#include "support/files.hpp"

namespace imgcache::test {
namespace {

class OpenPicks : public OnEachDevice {
 protected:
  static constexpr Shape field_shape{90, 70};
  static constexpr std::int64_t field_count = 4;
  static constexpr std::int64_t picks_in_each = 100;

  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped() || HasFailure()) return;
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): tests are seeded
    std::vector<double> x;
    std::vector<double> y;
    std::vector<std::string> files;
    for (std::int64_t field = 0; field < field_count; ++field) {
      std::vector<float> pixels(field_shape.size());
      for (float& pixel : pixels) pixel = static_cast<float>(random() % 1000);
      Stack image(cache(), field_shape, pixels);
      Header header;
      header.set_pixel_size(2);
      image.set_header(0, header);
      write_stack(image, folder_ / (std::to_string(field) + ".mrc"));
      std::vector<Pick> picks;
      for (std::int64_t i = 0; i < picks_in_each; ++i) {
        picks.push_back({x.emplace_back(random() % 90), y.emplace_back(random() % 70)});
        files.push_back(folder_ / (std::to_string(field) + ".mrc"));
      }
      const std::vector<float> boxes = extract(context(), image[0], picks, {.box = 16}).to_vector();
      expected_.insert(expected_.end(), boxes.begin(), boxes.end());
    }
    table_.set("x", x);
    table_.set("y", y);
    table_.set("file", files);
    write_table(table_, folder_ / "picks.csv");
  }

  std::vector<float> expected(std::int64_t first, std::int64_t last) const {
    return {expected_.begin() + first * 16 * 16, expected_.begin() + last * 16 * 16};
  }

  TemporaryFolder folder_;
  Table table_;
  std::vector<float> expected_;
};

TEST_P(OpenPicks, CutsLazilyAndReadsEachMicrographOnce) {
  Cache own({.device = device(), .gpu_memory = 16_MiB});
  const Stack boxes = open_picks(table_, {.box = 16}).stack(own);
  EXPECT_EQ(own.counters().bytes_read, 0);
  for (int pass = 0; pass < 2; ++pass) EXPECT_TRUE(boxes.to_vector() == expected_);
  EXPECT_EQ(own.counters().bytes_read, field_count * field_shape.size() * 4);
  EXPECT_EQ(own.counters().used_bytes, std::ssize(expected_) * 4);
}

TEST_P(OpenPicks, DropsBoxesRatherThanSpillThem) {
  Cache own({.device = device(), .gpu_memory = 220_KiB});
  const Stack boxes = open_picks(table_, {.box = 16}).stack(own);
  for (int pass = 0; pass < 2; ++pass) EXPECT_TRUE(boxes.to_vector() == expected_);
  EXPECT_GT(own.counters().evictions, 0);
  EXPECT_EQ(own.counters().spills, 0);
  EXPECT_LE(own.counters().peak_bytes, 220_KiB);
}

TEST_P(OpenPicks, ThreadsShareASmallCacheThatHasEnded) {
  std::optional<Cache> own(std::in_place, CacheOptions{.device = device(), .gpu_memory = 120_KiB});
  const Stack boxes = open_picks(*own, folder_ / "picks.csv", {.box = 16});
  Context selecting(*own);
  own.reset();
  std::vector<std::future<bool>> threads;
  for (std::int64_t first = 0; first < 200; first += 50) {
    threads.push_back(std::async(std::launch::async, [&, first] {
      return boxes.slice(first, first + 250).to_vector() == expected(first, first + 250);
    }));
  }
  const Stack chosen = select(selecting, boxes, {399, 7, 250});
  EXPECT_TRUE(chosen.slice(1, 2).to_vector() == expected(7, 8));
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
}

TEST_P(OpenPicks, NoticesAMicrographThatHasChanged) {
  const Stack boxes = open_picks(cache(), folder_ / "picks.csv", {.box = 16});
  std::filesystem::resize_file(folder_ / "2.mrc", 2000);
  EXPECT_THAT([&] { boxes.to_vector(); }, testing::ThrowsMessage<FileError>(testing::HasSubstr("2.mrc")));
  EXPECT_THROW(open_picks(table_, {}), UsageError);
}

IMGCACHE_TEST_ON_EACH_DEVICE(OpenPicks);

}  // namespace
}  // namespace imgcache::test
