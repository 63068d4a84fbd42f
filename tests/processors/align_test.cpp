#include <cmath>
#include <complex>
#include <numbers>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

/// The particle's offset from the centre of its box.
std::complex<double> offset(const Pose& pose) {
  return -std::complex(pose.tx, pose.ty) * std::polar(1.0, pose.alpha * std::numbers::pi / 180);
}

void expect_pose(const Alignment& found, std::int64_t reference, const Pose& pose, double degrees = 2,
                 double pixels = 0.5) {
  SCOPED_TRACE(testing::Message() << "alpha " << pose.alpha << ", mirror " << pose.mirror);
  EXPECT_EQ(to_string(found.status), "ok");
  EXPECT_EQ(found.reference, reference);
  EXPECT_EQ(found.pose.mirror, pose.mirror);
  EXPECT_TRUE(found.pose.alpha >= 0 && found.pose.alpha < 360) << found.pose.alpha;
  EXPECT_NEAR(std::remainder(found.pose.alpha - pose.alpha, 360), 0, degrees);
  EXPECT_LE(std::abs(offset(found.pose) - offset(pose)), pixels);
  EXPECT_LE(std::abs(found.score), 1 + tolerance);
}

void expect_same(const Alignment& found, const Alignment& expected) {
  expect_pose(found, expected.reference, expected.pose, 0.05, 0.02);
  EXPECT_NEAR(found.score, expected.score, 1e-3);
}

class Align : public ProcessorTest {
 protected:
  /// Aligns one particle of kind 0 to its own reference.
  Alignment aligned(const Pose& pose, const AlignOptions& options) {
    return align(context(), image(blobs(box, 0, pose)), image(blobs(box, 0)), options);
  }

  static constexpr Shape box{64, 64};
};

TEST_P(Align, FindsKnownPosesInEachQuadrantWithAndWithoutMirrors) {
  std::vector<Pose> poses;
  for (double alpha : {0.0, 33.3, 90.0, 141.0, 180.0, 217.7, 305.0, 359.4}) {
    for (bool mirror : {false, true}) {
      poses.push_back(pose_at(alpha, 3.3 * std::cos(poses.size()), 2.7 * std::sin(2 * poses.size()), mirror));
    }
  }
  for (Shape shape : {box, {49, 49}, {53, 53}, {60, 47}, {45, 58}}) {
    SCOPED_TRACE(to_string(shape));
    const Batch references = blob_references(shape, 3);
    const Stack inputs =
        stack(generate(std::ssize(poses), [&](int i) { return blobs(shape, i % 3, poses[i]); }));
    const std::vector<Alignment> found = align(context(), inputs, stack(references), {.max_shift = 5});
    ASSERT_EQ(found.size(), poses.size());
    for (int i = 0; i < std::ssize(poses); ++i) {
      expect_pose(found[i], i % 3, poses[i]);
      EXPECT_GT(found[i].score, 0.9);
      const Pixels moved = to_pixels(transform(context(), inputs[i], found[i].pose));
      EXPECT_GT(oracle::correlation(moved, references[i % 3]), 0.98);
    }
    expect_same(align(context(), inputs[5], stack(references), {.max_shift = 5}), found[5]);
  }
}

TEST_P(Align, GivesAReferenceTheIdentity) {
  for (Shape shape : {box, {41, 41}, {50, 37}}) {
    const Stack references = stack(blob_references(shape, 4));
    const std::vector<Alignment> found = align(context(), references, references);
    for (int i = 0; i < 4; ++i) expect_same(found.at(i), {.reference = i, .score = 1});
  }
}

TEST_P(Align, LeavesMirrorsOutOnRequest) {
  const Pose plain = pose_at(250, 1, -2), mirrored = pose_at(250, 1, -2, true);
  expect_pose(aligned(plain, {.mirror = false}), 0, plain);
  const Alignment without = aligned(mirrored, {.mirror = false});
  EXPECT_FALSE(without.pose.mirror);
  EXPECT_LT(without.score, aligned(mirrored, {}).score - 0.05);
}

TEST_P(Align, LimitsTheOffsetInTheParticlesFrame) {
  for (bool mirror : {false, true}) {
    // Here t is 8.1 long on one axis, though the offset is within the limit.
    const Pose within = pose_at(45, 5.7, 5.7, mirror);
    expect_pose(aligned(within, {.max_shift = 6}), 0, within);
    // Here t is within the limit on both axes, though the offset is not.
    for (std::int64_t limit : {0, 6}) {
      const auto found = offset(aligned(pose_at(45, 8, 0, mirror), {.max_shift = limit}).pose);
      EXPECT_LE(std::abs(found.real()), limit + 1e-3);
      EXPECT_LE(std::abs(found.imag()), limit + 1e-3);
    }
  }
}

TEST_P(Align, FindsTheAngleWhenNoShiftIsAllowed) {
  expect_pose(aligned({.alpha = 200}, {.max_shift = 0}), 0, {.alpha = 200}, 2, 1e-6);
}

TEST_P(Align, ReachesFarOffsetsByDefaultAndWithAHugeLimit) {
  const Pose pose = pose_at(110, -10, 7);
  expect_pose(aligned(pose, {}), 0, pose);
  expect_pose(aligned(pose, {.max_shift = 1000}), 0, pose);
}

TEST_P(Align, IgnoresALargeMeanAndAnyScale) {
  const Shape shape{45, 42};
  const Batch inputs = particles(shape, 4, 2), references = blob_references(shape, 2);
  const std::vector<Alignment> expected = align(context(), stack(inputs), stack(references));
  for (const auto& [factor, mean] : {std::pair{1.0, 1e4}, {1e-6, 0.0}, {1e6, 0.0}}) {
    SCOPED_TRACE(testing::Message() << "times " << factor << " plus " << mean);
    auto change = [f = factor, m = mean](const Pixels& a) { return oracle::rescaled(a, f, m); };
    const auto found =
        align(context(), stack(each(inputs, change)), stack({references[0], change(references[1])}));
    for (int i = 0; i < 4; ++i) expect_same(found.at(i), expected[i]);
  }
}

TEST_P(Align, PassesOverBadParticlesAndReferences) {
  const Shape shape{41, 39};
  const Pose pose = pose_at(77, 2, -1, true);
  const Pixels good = blobs(shape, 0, pose), reference = blobs(shape, 0);
  const Stack inputs =
      stack({Pixels(shape, 0.1), good, spoilt(good, not_a_number), good, spoilt(good, infinity)});
  const Stack references =
      stack({Pixels(shape), spoilt(reference, not_a_number), reference, Pixels(shape, 7)});
  const std::vector<Alignment> found = align(context(), inputs, references);
  for (int i : {1, 3}) expect_pose(found.at(i), 2, pose);
  for (int i : {0, 2, 4}) {
    EXPECT_EQ(to_string(found.at(i).status), i == 0 ? "blank" : "not_finite");
    EXPECT_EQ(found.at(i).reference, -1);
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(Align);

}  // namespace
}  // namespace imgcache::test
