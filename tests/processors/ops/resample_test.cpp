#include "definitions.hpp"

namespace imgcache::test {
namespace {

class Resampling : public Operation {};

/// Band-limited interpolation, at points that are measured from the centre pixel.
Pixels interpolated(const Pixels& a, Shape shape) {
  const auto weight = [](std::int64_t i, std::int64_t j, std::int64_t n, std::int64_t m) {
    const std::int64_t old_index = i - n / 2, new_index = j - m / 2;
    double sum = 0;
    for (std::int64_t k = -std::min(n, m) / 2; k <= std::min(n, m) / 2; ++k)
      sum += (2 * std::abs(k) == n ? 0.5 : 1) *
             std::cos(2 * std::numbers::pi * k * (double(new_index) / m - double(old_index) / n));
    return sum / n;
  };
  return real_part(along_axes({a.values.begin(), a.values.end()}, a.shape, shape, weight), shape);
}

TEST_P(Resampling, CropsAndPadsAtAnyParity) {
  const std::vector<std::pair<Shape, Shape>> cases = {
      {{50}, {21}},         {{32, 32}, {16, 16}},   {{16, 16}, {32, 32}},
      {{33, 31}, {20, 14}}, {{24, 29}, {37, 29}},   {{27, 20}, {27, 20}},
      {{20, 12}, {9, 30}},  {{8, 8, 8}, {4, 6, 4}}, {{7, 10, 5}, {12, 7, 8}}};
  for (const auto& [from, to] : cases) {
    check_both_domains(
        from, [&, to = to](const auto& in) { return resample(context(), in, to); },
        [to = to](const Pixels& a) { return interpolated(a, to); });
  }
  EXPECT_INVALID(resample(context(), image(Pixels({8, 8})), {8, 8, 8}));
}

TEST_P(Resampling, BinsToAnExactPixelSize) {
  const Pixels a = noise({35, 31}, 1);
  const Stack binned = bin(context(), with_pixel_size(stack({a}), 1.5), 3);
  EXPECT_TRUE(agrees(binned[0], interpolated(oracle::clip(a, {33, 30}), {11, 10}), op_tolerance));
  EXPECT_EQ(binned.header(0).pixel_size(), 4.5);
  EXPECT_INVALID(bin(context(), image(a), 0));
  EXPECT_THAT([&] { bin(context(), image(a), 16); }, is_refused_with("too little"));
}

TEST_P(Resampling, StretchedPixelsAreNotTakenForSquare) {
  const Image stretched = resample(context(), with_ctfs(stack({noise({24, 24}, 1)}))[0], {12, 8});
  EXPECT_EQ(stretched.header().get<double>("apix_x"), 2 * micrograph_pixel);
  EXPECT_EQ(stretched.header().get<double>("apix_y"), 3 * micrograph_pixel);
  EXPECT_THAT([&] { filter(context(), stretched, {.lowpass = 30}); }, is_refused_with("square pixels"));
  EXPECT_INVALID(apply_ctf(context(), stretched, CtfOperation::flip));
}

TEST_P(Resampling, KeepsTheHeaderTrue) {
  const Pose pose = pose_at(40, 4, -2);
  Image particle = with_ctfs(stack({blobs({64, 64}, 0, pose)}))[0];
  particle.header().set("xform.align2d", to_transform(pose));
  particle.header().set("particle_offset", std::vector{4.0, -2.0});
  const Image binned = bin(context(), particle, 2);
  EXPECT_EQ(binned.header().pixel_size(), 2 * micrograph_pixel);
  EXPECT_EQ(binned.header().ctf(), particle.header().ctf());
  EXPECT_THAT(binned.header().get<std::vector<double>>("particle_offset"), testing::ElementsAre(2, -1));
  const Image moved = transform(context(), binned, to_pose(binned.header().get<Transform>("xform.align2d")));
  EXPECT_GT(oracle::correlation(to_pixels(moved), interpolated(blobs({64, 64}, 0), {32, 32})), 0.99);
}

IMGCACHE_TEST_ON_EACH_DEVICE(Resampling);

}  // namespace
}  // namespace imgcache::test
