#include "definitions.hpp"

namespace imgcache::test {
namespace {

class FourierShift : public Operation {};

Pixels ramped(const Pixels& a, const Shift& by) {
  return with_gain(a, [&](const Vector3& k) {
    return std::polar(1.0, -2 * std::numbers::pi * (k[0] * by.dx + k[1] * by.dy + k[2] * by.dz));
  });
}

TEST_P(FourierShift, MovesByFractionsOfAPixel) {
  for (const Shape shape : op_shapes) {
    const Shift by{1002.3, shape.ny > 1 ? -1.6 : 0, shape.nz > 1 ? 0.4 : 0};
    check_both_domains(
        shape, [&](const auto& in) { return shift(context(), in, by); },
        [&](const Pixels& a) { return ramped(a, by); });
  }
}

TEST_P(FourierShift, TakesAShiftForEachImage) {
  const Batch inputs = noises({24, 18}, 2, 1);
  const std::vector<Shift> shifts = {{3, -2}, {0.5, 0.25}};
  EXPECT_TRUE(agrees(shift(context(), stack(inputs), shifts),
                     {oracle::rolled(inputs[0], {3, -2}), ramped(inputs[1], shifts[1])}, op_tolerance));
  EXPECT_INVALID(shift(context(), stack(inputs).slice(0, 1), shifts));
  EXPECT_INVALID(shift(context(), stack(inputs), {.dz = 1}));
  EXPECT_INVALID(shift(context(), stack(inputs), {.dx = not_a_number}));
}

TEST_P(FourierShift, KeepsThePoseTrue) {
  const Pose pose = pose_at(70, 1, 2, true);
  Image particle = image(blobs({48, 48}, 1, pose));
  particle.header().set("xform.align2d", to_transform(pose));
  const Image moved = shift(context(), particle, {2.5, -3});
  const Image aligned = transform(context(), moved, to_pose(moved.header().get<Transform>("xform.align2d")));
  EXPECT_GT(oracle::correlation(to_pixels(aligned), blobs({48, 48}, 1)), 0.99);
}

IMGCACHE_TEST_ON_EACH_DEVICE(FourierShift);

}  // namespace
}  // namespace imgcache::test
