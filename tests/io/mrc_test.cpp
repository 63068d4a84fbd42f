#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/format_test.hpp"

namespace imgcache::test {
namespace {

// Byte offsets in the header, from the MRC2014 standard.
constexpr int mx = 28, mz = 36, cella = 40, mapc = 64, ispg = 88, nsymbt = 92, nversion = 108, map = 208;
constexpr int dmin = 76, dmax = 80, dmean = 84, rms = 216, imod_stamp = 152;

/// Builds a file byte by byte, at first with no tag, stamp or cell.
class MrcBytes {
 public:
  MrcBytes(int nx, int ny, int nz, int pixel_mode, bool big_endian = false) : big_endian_(big_endian) {
    set(0, nx, ny, nz, pixel_mode);
  }

  template <class... T>
  MrcBytes& set(int offset, T... values) {
    const std::string text = (encode(values) + ...);
    bytes_.replace(offset, text.size(), text);
    return *this;
  }

  MrcBytes& tag(bool stamp_big_endian) {
    bytes_.replace(map, 6, stamp_big_endian ? "MAP \x11\x11" : "MAP DA");
    return *this;
  }

  template <class T>
  MrcBytes& add(const std::vector<T>& values) {
    for (const T value : values) bytes_ += encode(value);
    return *this;
  }

  std::string save_as(const std::string& path) const { return save(path, bytes_); }

 private:
  template <class T>
  std::string encode(T value) const {
    std::string text(sizeof value, '\0');
    std::memcpy(text.data(), &value, sizeof value);
    if (big_endian_ != (std::endian::native == std::endian::big)) std::ranges::reverse(text);
    return text;
  }

  std::string bytes_ = std::string(1024, '\0');
  bool big_endian_;
};

class Mrc : public FormatTest {
 protected:
  std::vector<float> pixels_of(const MrcBytes& bytes) const { return read_all(bytes.save_as(path)); }
  FileInfo info_of(const MrcBytes& bytes) const { return imgcache::info(bytes.save_as(path)); }

  template <class T>
  T field(int offset) const {
    T value;
    std::memcpy(&value, bytes_of(path).data() + offset, sizeof value);
    return value;
  }

  std::string path = folder / "a.mrc";
};

TEST_F(Mrc, ReadsEveryModeInBothByteOrders) {
  for (const bool big : {false, true}) {
    const auto file = [&](int pixel_mode) { return MrcBytes(3, 1, 1, pixel_mode, big).set(nversion, 20140); };
    EXPECT_THAT(pixels_of(file(0).add<std::int8_t>({-128, 1, 127})), ElementsAre(-128, 1, 127));
    EXPECT_THAT(pixels_of(file(1).add<std::int16_t>({-32768, 1, 300})), ElementsAre(-32768, 1, 300));
    EXPECT_THAT(pixels_of(file(2).add<float>({-1.5, 0, 1e20F})), ElementsAre(-1.5, 0, 1e20F));
    EXPECT_THAT(pixels_of(file(6).add<std::uint16_t>({65535, 1, 300})), ElementsAre(65535, 1, 300));
    EXPECT_THAT(pixels_of(file(12).add<std::uint16_t>({0xc100, 0x0001, 0x7bff})),
                ElementsAre(-2.5, 0x1p-24, 65504));
    EXPECT_THAT(pixels_of(file(12).add<std::uint16_t>({0x7c00, 0xfc00, 0x7e00})),
                ElementsAre(INFINITY, -INFINITY, testing::IsNan()));
  }
}

TEST_F(Mrc, FourBitRowsStartOnAByte) {
  const auto reader =
      open_reader(MrcBytes(3, 1, 2, 101).add<std::uint8_t>({0x21, 0x03, 0xf4, 0x06}).save_as(path));
  EXPECT_EQ(reader->info().pixel_type, "uint4");
  EXPECT_THAT(read_range(*reader, 0, 2), ElementsAre(1, 2, 3, 4, 15, 6));
  EXPECT_THAT(read_range(*reader, 1, 1), ElementsAre(4, 15, 6));
}

TEST_F(Mrc, TheSignOfBytesFollowsTheWriter) {
  const auto old_file = [] { return MrcBytes(1, 1, 1, 0).add<std::uint8_t>({200}); };
  EXPECT_THAT(pixels_of(old_file()), ElementsAre(200));
  EXPECT_THAT(info_of(old_file()).notes, Contains(HasSubstr("unsigned")));
  EXPECT_THAT(pixels_of(old_file().set(dmin, -56.0F, -56.0F)), ElementsAre(-56));
  EXPECT_THAT(pixels_of(old_file().set(nversion, 20141)), ElementsAre(-56));
  EXPECT_THAT(pixels_of(old_file().set(imod_stamp, 1146047817, 1)), ElementsAre(-56));
  EXPECT_THAT(pixels_of(old_file().set(imod_stamp, 1146047817, 0)), ElementsAre(200));
}

TEST_F(Mrc, AWrongStampIsOverruled) {
  for (const bool big : {false, true}) {
    EXPECT_EQ(pixels_of(MrcBytes(4, 3, 2, 2, big).tag(!big).add(ramp(24))), ramp(24));
    EXPECT_EQ(pixels_of(MrcBytes(4, 3, 2, 0, big).tag(!big).add(ramp<std::int8_t>(24))), ramp(24));
  }
}

TEST_F(Mrc, SkipsAnExtendedHeaderEvenIfItIsHdf5) {
  std::vector<char> extended = {'\x89', 'H', 'D', 'F', '\r', '\n', '\x1a', '\n', 'x'};
  EXPECT_EQ(pixels_of(MrcBytes(2, 2, 1, 2).tag(false).set(nsymbt, 9).add(extended).add(ramp(4))), ramp(4));
}

TEST_F(Mrc, ConvertsLongRunsOfPixels) {
  std::vector<std::int16_t> stored(300 * 301);
  for (std::size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<std::int16_t>(i % 30011);
  EXPECT_EQ(pixels_of(MrcBytes(300, 301, 1, 1).add(stored)),
            std::vector<float>(stored.begin(), stored.end()));
}

TEST_F(Mrc, PutsEveryOrderOfAxesRight) {
  const std::array lengths = {4, 3, 5};
  const std::array strides = {1, 4, 12};
  std::array axes = {0, 1, 2};
  do {
    const auto [c, r, s] = axes;
    std::vector<float> stored;
    for (int i = 0; i < 120; ++i) {
      const auto position = i % lengths[c] * strides[c] + i / lengths[c] % lengths[r] * strides[r] +
                            i % 60 / (lengths[c] * lengths[r]) * strides[s] + i / 60 * 60;
      stored.push_back(static_cast<float>(position));
    }
    auto file = MrcBytes(lengths[c], lengths[r], lengths[s], 2).set(mapc, c + 1, r + 1, s + 1).add(stored);
    EXPECT_EQ(extent_of(file.save_as(path), {.stack = true}), "5 of 4x3");
    EXPECT_EQ(read_all(path, {.volume = true}), ramp(60));
    const auto all = ramp(120);
    EXPECT_EQ(read_range(*open_reader(path), 2, 2), std::vector(all.begin() + 24, all.begin() + 48));
    EXPECT_EQ(pixels_of(file.set(8, 2 * lengths[s]).set(mz, lengths[s]).set(ispg, 401)), all);
    EXPECT_EQ(extent_of(path), "2 of 4x3x5");
  } while (std::ranges::next_permutation(axes).found);
}

TEST_F(Mrc, TakesOnlyAPositivePixelSize) {
  auto file = MrcBytes(4, 1, 1, 2).add(ramp(4));
  EXPECT_EQ(info_of(file.set(cella, 14.16F)).pixel_size, 3.54);
  EXPECT_EQ(info_of(file.set(mx, 8)).pixel_size, 1.77);
  EXPECT_EQ(open_reader(path)->header(0).pixel_size(), 1.77);
  for (const float bad : {0.0F, -4.0F, NAN, INFINITY})
    EXPECT_EQ(info_of(file.set(cella, bad)).pixel_size, std::nullopt);
}

TEST_F(Mrc, TheOptionsOverruleWhatTheHeaderMarks) {
  const auto file = MrcBytes(4, 3, 2, 2).set(mz, 2).set(ispg, 1).add(ramp(24));
  EXPECT_THAT(info_of(file).notes, ElementsAre(HasSubstr("--stack")));
  EXPECT_EQ(extent_of(path), "1 of 4x3x2");
  EXPECT_EQ(extent_of(path, {.stack = true}), "2 of 4x3");
  EXPECT_THROW(imgcache::info(path, {.volume = true, .stack = true}), InvalidArgument);
  EXPECT_THAT(imgcache::info(path, {.volume = true}).notes, IsEmpty());
  EXPECT_THAT(imgcache::info(file.save_as(folder / "a.MRCS")).notes, IsEmpty());
}

TEST_F(Mrc, SaysWhatIsWrongWithAHeader) {
  const auto failure = [&](MrcBytes file) {
    return open_failure(file.tag(false).add(ramp(16)).save_as(path));
  };
  EXPECT_THAT(failure({2, 2, 1, 4}), HasSubstr("mode 4"));
  EXPECT_THAT(failure({2, 2, 0, 2}), HasSubstr("invalid"));
  EXPECT_THAT(failure({-2, 2, 1, 2}), HasSubstr("invalid"));
  EXPECT_THAT(failure(MrcBytes(2, 2, 1, 2).set(nsymbt, -4)), HasSubstr("invalid"));
  EXPECT_THAT(failure(MrcBytes(2, 2, 1, 2).set(nsymbt, 4000)), HasSubstr("truncated"));
  EXPECT_THAT(failure({1 << 30, 1 << 30, 1 << 30, 2}), HasSubstr("truncated"));
}

TEST_F(Mrc, ReadsBeyondFourGibibytes) {
  MrcBytes(64, 64, 300000, 2).save_as(path);
  std::filesystem::resize_file(path, 1024 + 300000LL * 64 * 64 * 4 - 4);
  const float last = 7;
  std::ofstream(path, std::ios::app | std::ios::binary)
      .write(reinterpret_cast<const char*>(&last), sizeof last);
  EXPECT_EQ(read_range(*open_reader(path), 299999, 1).back(), last);
}

TEST_F(Mrc, AFileThatShrinksIsAnError) {
  const auto reader = open_reader(MrcBytes(2, 2, 2, 2).add(ramp(8)).save_as(path), {.stack = true});
  std::filesystem::resize_file(path, 1030);
  EXPECT_EQ(failure_of([&] { read_range(*reader, 0, 2); }), path + ": is truncated");
}

TEST_F(Mrc, MarksStacksAndVolumes) {
  const auto marks = [&](Shape shape, int count) {
    write_all(path, shape, ramp(count * shape.size()));
    return std::array{field<int>(8), field<int>(mz), field<int>(ispg)};
  };
  EXPECT_THAT(marks({4, 3}, 1), ElementsAre(1, 1, 0));
  EXPECT_THAT(marks({4, 3}, 5), ElementsAre(5, 1, 0));
  EXPECT_THAT(marks({4, 3, 2}, 1), ElementsAre(2, 2, 1));
  EXPECT_THAT(marks({4, 3, 2}, 5), ElementsAre(10, 2, 401));
  EXPECT_EQ(bytes_of(path).substr(map, 4), "MAP ");
  EXPECT_EQ(field<int>(nversion), 20140);
  path += "s";
  EXPECT_THAT(marks({4, 3, 2}, 1), ElementsAre(2, 2, 401));
}

TEST_F(Mrc, StatisticsCoverAllBatchesDespiteALargeMean) {
  auto pixels = ramp(99);
  for (float& pixel : pixels) pixel += 1e7F;
  const auto writer = open_writer(path);
  for (const int image : {1, 2, 0}) writer->append({11, 3}, &pixels[33 * image], std::vector<Header>(1));
  writer->commit();
  EXPECT_EQ(field<float>(dmin), 1e7F);
  EXPECT_EQ(field<float>(dmax), 1e7F + 98);
  EXPECT_EQ(field<float>(dmean), 1e7F + 49);
  EXPECT_FLOAT_EQ(field<float>(rms), std::sqrt((99 * 99 - 1) / 12.0F));
}

TEST_F(Mrc, StatisticsOfNonFinitePixelsAreMarkedUnknown) {
  write_all(path, {3}, {1, NAN, 2});
  EXPECT_LT(field<float>(dmax), field<float>(dmin));
  EXPECT_LT(field<float>(dmean), field<float>(dmax));
  EXPECT_LT(field<float>(rms), 0);
}

}  // namespace
}  // namespace imgcache::test
