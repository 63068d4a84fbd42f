#include <cmath>
#include <cstring>

#include "io/format_test.hpp"

namespace imgcache::test {
namespace {

class OutsideFiles : public FormatTest {
 protected:
  void SetUp() override { SKIP_WITHOUT_SHARED_DATA(); }

  static std::vector<std::string> all_with(const std::vector<std::string>& extensions) {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(shared_data(""))) {
      if (std::ranges::count(extensions, entry.path().extension().string()) > 0)
        paths.push_back(entry.path());
    }
    EXPECT_FALSE(paths.empty());
    return paths;
  }
};

TEST_F(OutsideFiles, PixelsAreThoseThatEman2Reads) {
  for (const std::string name :
       {"float.hdf", "deflate_float.hdf", "deflate_5bit.hdf", "deflate_12bit.hdf", "stack.mrcs"}) {
    const std::string path = shared_data("eman2/" + name);
    EXPECT_EQ(extent_of(path), "12 of 48x48");
    EXPECT_EQ(imgcache::info(path).pixel_size, 2.5);
    const auto expected = read_all(shared_data("eman2/reference.h5:/decoded/" + name));
    EXPECT_THAT(read_all(path), testing::Pointwise(testing::FloatNear(2e-6F), expected)) << name;
  }
}

TEST_F(OutsideFiles, Eman2HeadersSurviveACopyUnchanged) {
  const auto reader = open_reader(shared_data("eman2/float.hdf"));
  const Header header = reader->header(3);
  EXPECT_EQ(to_pose(header.get<Transform>("xform.align2d")).mirror, true);
  EXPECT_NEAR(to_pose(header.get<Transform>("xform.align2d")).alpha, 90, 1e-4);
  EXPECT_NE(header.find<bool>("is_good"), nullptr);
  write_all(folder / "copy.hdf", {48, 48}, read_range(*reader, 3, 1), header);
  EXPECT_EQ(open_reader(folder / "copy.hdf")->header(0), header);
}

TEST_F(OutsideFiles, OddFilesHaveTheRightExtents) {
  EXPECT_EQ(extent_of(shared_data("eman2/gaps.hdf")), "2 of 48x48");
  EXPECT_EQ(open_reader(shared_data("eman2/gaps.hdf"))->index(1), 3);
  EXPECT_EQ(extent_of(shared_data("real/EMD-3001.map")), "1 of 43x25x73");
  EXPECT_EQ(extent_of(shared_data("real/fei2_mode6.mrc")), "1 of 16x16");
  EXPECT_EQ(extent_of(shared_data("real/holes1_mode1.mrc")), "1 of 512x512");
  EXPECT_EQ(extent_of(shared_data("real/aspire/sample.mrcs")), "17 of 200x200");
  EXPECT_EQ(extent_of(shared_data("real/xmipp_small.stk")), "4 of 64x64");
}

TEST_F(OutsideFiles, HalfFloatsMatchTheRangeThatRelionNoted) {
  const std::string path = shared_data("real/bgal/Extract/job009/Movies/20170629_00021_frameImage.mrcs");
  std::array<float, 2> noted{};
  std::memcpy(noted.data(), bytes_of(path).data() + 76, sizeof noted);
  const auto [low, high] = std::ranges::minmax(read_all(path));
  EXPECT_NEAR(low, noted[0], std::abs(low) / 1024);
  EXPECT_NEAR(high, noted[1], high / 1024);
  EXPECT_EQ(imgcache::info(path).pixel_size, 3.54);
}

TEST_F(OutsideFiles, EveryFileConvertsToEveryFormat) {
  for (const std::string& path : all_with({".mrc", ".mrcs", ".map", ".hdf"})) {
    const auto pixels = read_all(path);
    for (const std::string& copy : {folder / "a.hdf", folder / "a.h5", folder / "a.mrc"}) {
      write_all(copy, imgcache::info(path).shape, pixels, open_reader(path)->header(0));
      EXPECT_EQ(extent_of(copy), extent_of(path)) << path;
      EXPECT_TRUE(read_all(copy) == pixels) << path;
      EXPECT_FLOAT_EQ(imgcache::info(copy).pixel_size.value_or(0),
                      imgcache::info(path).pixel_size.value_or(0))
          << path;
    }
  }
}

}  // namespace
}  // namespace imgcache::test
