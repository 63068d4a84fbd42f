#include <gmock/gmock.h>

#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/header.hpp>
#include <imgcache/core/pose.hpp>
#include <numbers>

#include "core/checks.hpp"

namespace imgcache {
namespace {

using detail::check_shape;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Bytes, ParsesUnitsAsPowersOf1024) {
  EXPECT_EQ(parse_bytes("0"), 0);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  EXPECT_EQ(parse_bytes("7B"), 7);
  EXPECT_EQ(parse_bytes("512K"), 512 * 1024);
  EXPECT_EQ(parse_bytes("1.5G"), 1536_MiB);
  EXPECT_EQ(parse_bytes("1T"), 1024_GiB);
  for (const char* text : {"2G", "2GiB", "2gb", "2 GiB"}) EXPECT_EQ(parse_bytes(text), 2147483648) << text;
}

TEST(Bytes, RefusesWhatIsNotASize) {
  for (const char* text : {"", "G", "-1", "2X", "2GG", "2Gxib", "2iB", "nan", "inf", "1e30", "2G x"}) {
    EXPECT_THROW(parse_bytes(text), InvalidArgument) << text;
  }
}

TEST(Bytes, FormatsInTheLargestUnit) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536_KiB), "1.5 MiB");
  EXPECT_EQ(format_bytes(8_GiB), "8 GiB");
}

TEST(Header, KeepsTypesApart) {
  Header header;
  header.set("class_id", std::int64_t{3});
  header.set("name", "ribosome");
  EXPECT_EQ(header.get<std::int64_t>("class_id"), 3);
  EXPECT_EQ(header.get<std::string>("name"), "ribosome");
  EXPECT_EQ(header.find<double>("class_id"), nullptr);
  EXPECT_THAT([&] { header.get<double>("class_id"); },
              ThrowsMessage<InvalidArgument>(HasSubstr("another type")));
  header.erase("class_id");
  EXPECT_THAT([&] { header.get<double>("class_id"); }, ThrowsMessage<InvalidArgument>(HasSubstr("absent")));
}

TEST(Header, HasAPixelSizeOnlyIfItIsPositive) {
  Header header;
  EXPECT_EQ(header.pixel_size(), std::nullopt);
  header.set_pixel_size(1.25);
  EXPECT_EQ(header.pixel_size(), 1.25);
  EXPECT_EQ(header.get<double>("apix_z"), 1.25);
  header.set("apix_x", std::int64_t{2});
  EXPECT_EQ(header.pixel_size(), 2.0);
  for (const double bad : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
    header.set_pixel_size(bad);
    EXPECT_EQ(header.pixel_size(), std::nullopt) << bad;
  }
}

Header with_ctf(const std::string& text) {
  Header header;
  header.set("ctf", text);
  return header;
}

double phase_degrees(const Ctf& ctf) {
  return std::asin(ctf.amplitude_contrast) * 180 / std::numbers::pi + ctf.phase_shift;
}

template <class T>
constexpr bool changes_a_copy = requires(T header) {
  header.ctf()->defocus_u = 1;
};
static_assert(!changes_a_copy<Header>);

TEST(HeaderCtf, IsHeldAsAValue) {
  const Ctf ctf{1e4 / 3, 1e4 / 7, 1.0 / 3, 200, 2.7, 0.07, 100.0 / 3, CtfCorrection::premultiplied};
  Header header;
  header.set_ctf(ctf);
  EXPECT_EQ(header.size(), 1);
  EXPECT_EQ(header.get<Ctf>("ctf"), ctf);
  EXPECT_EQ(header.ctf(), ctf);
  header.erase("ctf");
  EXPECT_EQ(header.ctf(), std::nullopt);
}

TEST(HeaderCtf, EmansFlagHoldsForAValueToo) {
  Header header;
  header.set_ctf({});
  header.set("ctf_phase_flipped", 1);
  EXPECT_EQ(header.ctf()->correction, CtfCorrection::phase_flipped);
}

TEST(FileError, KeepsItsPartsInALongerMessage) {
  const FileError failure("a: b.mrcs", "cannot open", std::make_error_code(std::errc::permission_denied));
  const FileError longer(std::string("list.star: ") + failure.what(), failure);
  EXPECT_STREQ(longer.what(), "list.star: a: b.mrcs: cannot open");
  EXPECT_EQ(longer.path(), "a: b.mrcs");
  EXPECT_EQ(longer.cause(), "cannot open");
  EXPECT_EQ(longer.code(), std::errc::permission_denied);
}

TEST(HeaderCtf, ReadsBothOfEmansForms) {
  EXPECT_EQ(Header().ctf(), std::nullopt);
  EXPECT_EQ(with_ctf("E0 0 0 0 0 0 0 1 -1 0 0").ctf(), std::nullopt);
  EXPECT_EQ(with_ctf("E1.5 0.25 30 80 10 200 2.7 2.5 0.01 2,4,5 0").ctf(),
            (Ctf{16250, 13750, 30, 200, 2.7, 0.1}));
  EXPECT_EQ(with_ctf("O-2.5 100 1 0.25 0 0 0 0 120 2 3.1").ctf(), (Ctf{25000, 25000, 0, 120, 2, 0.25}));
}

TEST(HeaderCtf, TakesAnyBlanksBetweenNumbers) {
  EXPECT_EQ(with_ctf(" E1.5\t0.25  30 80 10 200 2.7 2.5\r\n").ctf(), (Ctf{16250, 13750, 30, 200, 2.7, 0.1}));
}

TEST(HeaderCtf, ATinyVoltageIsReadBack) {
  Header header;
  header.set_ctf({.defocus_u = 1, .voltage = 1e-20});
  EXPECT_EQ(eman_attributes(header).ctf()->voltage, 1e-20);
}

TEST(HeaderCtf, AContrastBeyond100PercentIsAPhaseShift) {
  EXPECT_NEAR(phase_degrees(*with_ctf("E1 0 0 0 150 300 2.7 1").ctf()), 150, 1e-9);
  EXPECT_NEAR(phase_degrees(*with_ctf("E1 0 0 0 -150 300 2.7 1").ctf()), -150, 1e-9);
  for (int shift = -360; shift <= 360; shift += 15) {
    const Ctf ctf{.defocus_u = 5000, .defocus_v = 5000, .phase_shift = static_cast<double>(shift)};
    Header header;
    header.set_ctf(ctf);
    EXPECT_NEAR(std::remainder(phase_degrees(*eman_attributes(header).ctf()) - phase_degrees(ctf), 360), 0,
                1e-6)
        << shift;
  }
}

TEST(HeaderCtf, SettingKeepsTheCurvesAndReplacesTheCorrection) {
  Header header = with_ctf("E1 0 0 80 10 300 2.7 2.5 0.01 2,4,5 1,3");
  header.set("ctf_phase_flipped", true);
  EXPECT_EQ(header.ctf()->correction, CtfCorrection::phase_flipped);
  for (const auto correction :
       {CtfCorrection::premultiplied, CtfCorrection::phase_flipped, CtfCorrection::none}) {
    header.set_ctf({21000, 20000, 45, 200, 1.4, 0.07, 0, correction});
    EXPECT_EQ(eman_attributes(header).ctf()->correction, correction);
    EXPECT_EQ(eman_attributes(header).get<std::string>("ctf"),
              "E2.05 0.1 45 80 7 200 1.4 2.5 0.01 2,4,5 1,3");
    EXPECT_EQ(header.ctf()->correction, correction);
  }
  EXPECT_THROW(header.set_ctf({.amplitude_contrast = 7}), InvalidArgument);
}

TEST(HeaderCtf, SaysWhatIsWrongWithAString) {
  for (const auto& [text, cause] : {std::pair{"", "neither E nor O"},
                                    {"E1 0 0", "has 3 numbers, but needs 8"},
                                    {"E1,5 0 0 0 10 300 2.7 1", "a number in place 1; decimals need a point"},
                                    {"E1e308 0 0 0 10 300 2.7 1", "too large a defocus"},
                                    {"O-1 1e308 1 0.1 0 0 0 0 300 2 1", "too large a B factor"},
                                    {"E1 nan 0 0 10 300 2.7 1", "a number in place 2"},
                                    {"E1 0 0 0 10 0 2.7 1", "voltage"},
                                    {"E1 0 0 0 201 300 2.7 1", "amplitude contrast"}}) {
    const Header header = with_ctf(text);
    EXPECT_THAT([&] { header.ctf(); }, testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(cause)));
  }
}

TEST(Pose, MovesAPointAsDocumented) {
  const auto move_3_1 = [](const Pose& pose) {
    const auto m = to_transform(pose).matrix;
    return std::array{3 * m[0] + m[1] + m[3], 3 * m[4] + m[5] + m[7]};
  };
  EXPECT_THAT(move_3_1({90}), ElementsAre(1, -3));
  EXPECT_THAT(move_3_1({90, 2, 1}), ElementsAre(3, -2));
  EXPECT_THAT(move_3_1({90, 2, 1, true}), ElementsAre(-3, -2));
}

TEST(Pose, AMirrorNegatesTheFirstRow) {
  const std::array<float, 12> expected = {-0.8660254F, -0.5F, 0, -2, -0.5F, 0.8660254F, 0, -3, 0, 0, 1, 0};
  EXPECT_THAT(to_transform({30, 2, -3, true}).matrix, testing::Pointwise(testing::FloatEq(), expected));
}

TEST(Pose, SurvivesATransformWithItsAngleWrapped) {
  for (int alpha = -720; alpha <= 720; alpha += 15) {
    for (const bool mirror : {false, true}) {
      const Pose pose = to_pose(to_transform({static_cast<double>(alpha), 2.5, -3, mirror}));
      EXPECT_NEAR(pose.alpha, (alpha + 720) % 360, 1e-4);
      EXPECT_EQ(pose, (Pose{pose.alpha, 2.5, -3, mirror}));
    }
  }
}

TEST(Shape, CountsPastTwoToThe31) {
  EXPECT_EQ((Shape{1291, 1291, 1291}.size()), 2151685171);
  EXPECT_NO_THROW(check_shape({1291, 1291, 1291}, 1000));
  EXPECT_NO_THROW(check_shape({1}, 0));
}

TEST(Shape, RefusesEmptyAndUnaddressableImages) {
  constexpr std::int64_t longest = detail::longest_axis;
  for (const Shape shape :
       {Shape{0}, Shape{4, -1}, Shape{4, 4, 0}, Shape{longest + 1}, Shape{longest, longest, 16}}) {
    EXPECT_THROW(check_shape(shape), InvalidArgument) << to_string(shape);
  }
  EXPECT_THROW(check_shape({4, 4}, -1), InvalidArgument);
  EXPECT_THROW(check_shape({1024, 1024}, std::int64_t{1} << 44), InvalidArgument);
}

TEST(Shape, StoresAHalfSpectrum) {
  EXPECT_EQ(stored_shape({64, 3}, Domain::fourier), (Shape{66, 3}));
  EXPECT_EQ(stored_shape({65, 3}, Domain::fourier), (Shape{66, 3}));
  EXPECT_EQ(stored_shape({65, 3}, Domain::real), (Shape{65, 3}));
}

}  // namespace
}  // namespace imgcache
