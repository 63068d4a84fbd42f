#include "definitions.hpp"

namespace imgcache::test {
namespace {

class SoftMask : public Operation {};

TEST_P(SoftMask, FallsSmoothlyToItsDiameter) {
  for (const Shape shape : op_shapes) {
    const auto expect = [&](const Pixels& a) {
      return tabulate(shape,
                      [&](Offset p) { return a.at(p) * smooth((6.5 - distance_from_centre(shape, p)) / 4); });
    };
    check(
        shape, [&](const auto& in) { return mask(context(), in, {.diameter = 13, .edge = 4}); }, expect,
        op_tolerance);
  }
}

TEST_P(SoftMask, IsTheAlignersByDefault) {
  for (const auto& [shape, diameter] : {std::pair{Shape{33, 41}, 32}, {{256, 256}, 256}})
    EXPECT_TRUE(
        agrees(mask(context(), image(Pixels(shape, 1))), oracle::mask(shape, diameter), op_tolerance));
  EXPECT_INVALID(mask(context(), image(Pixels({8, 8})), {.diameter = 0}));
  EXPECT_INVALID(mask(context(), image(Pixels({8, 8})), {.edge = -1}));
}

TEST_P(SoftMask, FollowsEachPixelSizeInAngstroms) {
  const Shape shape{40, 40};
  Stack images = with_pixel_size(stack({Pixels(shape, 1), Pixels(shape, 1)}), 2);
  const MaskOptions options{.diameter = 60, .angstroms = true};
  EXPECT_TRUE(agrees(mask(context(), images, options)[1], oracle::mask(shape, 30)));
  images.set_header(1, with_pixel_size(stack({Pixels({2})}), 3).header(0));
  EXPECT_TRUE(agrees(mask(context(), images, options), {oracle::mask(shape, 30), oracle::mask(shape, 20)}));
  EXPECT_THAT([&] { mask(context(), image(Pixels(shape)), options); }, is_refused_with("pixel size"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(SoftMask);

}  // namespace
}  // namespace imgcache::test
