#include "fixture.hpp"

namespace imgcache::test {
namespace {

using Clip = ProcessorTest;
using Sums = ProcessorTest;
using Unwrap = ProcessorTest;
using Transforms = ProcessorTest;

constexpr double exactly = 0;

struct Region {
  Shape image;
  Shape shape;
  Offset corner;
};

const Region regions[] = {{{12, 10}, {7, 5}, {2, 3}},
                          {{11, 9}, {6, 4}, {-2, 7}},
                          {{11, 10}, {16, 15}, {-3, -1}},
                          {{12, 9}, {17, 4}, {1, -2}},
                          {{7, 7}, {7, 7}, {0, 0}},
                          {{7, 7}, {3, 3}, {7, 0}},
                          {{7, 7}, {3, 3}, {-(1LL << 32), 0}},
                          {{13}, {6}, {9}},
                          {{6}, {13}, {-4}},
                          {{6, 7, 8}, {9, 4, 5}, {-1, 2, 5}},
                          {{5, 6, 7}, {5, 6}, {0, 0, 2}},
                          {{5, 6}, {4, 7, 3}, {1, 0, -1}}};

TEST_P(Clip, KeepsTheCentrePixelInTheCentre) {
  for (const Region& region : regions) {
    check(
        region.image, [&](const auto& input) { return clip(context(), input, region.shape); },
        [&](const Pixels& input) { return oracle::clip(input, region.shape); }, exactly);
  }
}

TEST_P(Clip, TakesARegionAtAnOffset) {
  for (const Region& region : regions) {
    check(
        region.image, [&](const auto& input) { return clip(context(), input, region.shape, region.corner); },
        [&](const Pixels& input) { return oracle::clip(input, region.shape, region.corner); }, exactly);
  }
}

TEST_P(Clip, InsertsOnePatchIntoEachImage) {
  for (const Region& region : regions) {
    const Pixels patch = noise(region.shape, 2);
    auto insert = [&](auto target) {
      insert_clip(context(), target, image(patch), region.corner);
      return target;
    };
    check(
        region.image, insert,
        [&](const Pixels& input) { return oracle::insert_clip(input, patch, region.corner); }, exactly);
  }
}

TEST_P(Clip, InsertsAPatchEachIntoASliceAlone) {
  Batch expected = noises({9, 7}, 4, 1);
  const Batch patches = noises({3, 5}, 2, 2);
  const Stack whole = stack(expected);
  Stack middle = whole.slice(1, 3);
  insert_clip(context(), middle, stack(patches), {7, -1});
  for (int i : {1, 2}) expected[i] = oracle::insert_clip(expected[i], patches[i - 1], {7, -1});
  EXPECT_TRUE(agrees(whole, expected, exactly));
}

TEST_P(Clip, InsertingIntoAViewLeavesItsStackAlone) {
  const Batch inputs = noises({9, 7}, 3, 1);
  const Stack whole = stack(inputs);
  Image view = whole[1];
  insert_clip(context(), view, whole[2], {4, 2});
  EXPECT_TRUE(agrees(view, oracle::insert_clip(inputs[1], inputs[2], {4, 2}), exactly));
  EXPECT_TRUE(agrees(whole, inputs, exactly));
}

TEST_P(Clip, InsertsAnImageIntoItself) {
  auto insert = [&](auto target) {
    insert_clip(context(), target, target, {2, 1});
    return target;
  };
  check(
      {9, 7}, insert,
      [](const Pixels& input) {
        return oracle::insert_clip(input, input, {2, 1});
      },
      exactly);
}

TEST_P(Sums, ColumnSumAddsTheRows) {
  for (Shape shape : joined({lines, planes, {{300, 3}, {3, 300}}})) {
    check(
        shape, [&](const auto& input) { return column_sum(context(), input); }, oracle::column_sum);
  }
}

TEST_P(Sums, EdgeMeanCountsCornersTwiceOnlyIn2D) {
  auto one_corner = [&](Shape shape) {
    return image(tabulate(shape, [](Offset p) { return p == Offset{}; }));
  };
  EXPECT_FLOAT_EQ(edge_mean(context(), one_corner({5})), 1.0F / 2);
  EXPECT_FLOAT_EQ(edge_mean(context(), one_corner({5, 3})), 2.0F / 16);
  EXPECT_FLOAT_EQ(edge_mean(context(), one_corner({3, 3, 3})), 1.0F / 26);
}

TEST_P(Sums, EdgeMeanIsTheDirectSum) {
  for (Shape shape : joined({all_ranks, {{2, 2}, {301, 200}, {2, 2, 2}, {33, 20, 31}}})) {
    SCOPED_TRACE(to_string(shape));
    const Batch inputs = noises(shape, 3, 1);
    const std::vector<float> means = edge_mean(context(), stack(inputs));
    ASSERT_EQ(means.size(), 3U);
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(means[i], oracle::edge_mean(inputs[i]), 1e-6);
    EXPECT_NEAR(edge_mean(context(), image(inputs[1])), oracle::edge_mean(inputs[1]), 1e-6);
  }
}

TEST_P(Unwrap, HasEman2sDefaults) {
  for (Shape shape : joined({planes, {{16, 16}, {75, 75}, {21, 50}}})) {
    check(
        shape, [&](const auto& input) { return unwrap(context(), input); },
        [](const Pixels& input) { return oracle::unwrap(input); });
  }
}

TEST_P(Unwrap, TakesAGoodNumberOfAnglesAtEachSize) {
  for (std::int64_t ny = 16; ny < 640; ny += 7) {
    const Pixels input({8, ny});
    EXPECT_EQ(unwrap(context(), image(input), {.r1 = 5}).shape().nx,
              oracle::unwrap(input, {.r1 = 5}).shape.nx)
        << ny << " rows";
  }
}

TEST_P(Unwrap, FollowsEachOption) {
  const UnwrapOptions choices[] = {{.r0 = 0},           {.r0 = 7, .r1 = 8},      {.r1 = 30},
                                   {.angles = 37},      {.angles = 1},           {.full_turn = true},
                                   {.weighted = false}, {0, 25, 50, true, false}};
  for (const UnwrapOptions& o : choices) {
    for (Shape shape : {Shape{32, 32}, {37, 31}}) {
      check(
          shape, [&](const auto& input) { return unwrap(context(), input, o); },
          [&](const Pixels& input) {
            return oracle::unwrap(input, {o.r0, o.r1, o.angles, o.full_turn, o.weighted});
          });
    }
  }
}

TEST_P(Transforms, MovesAPointAsTheConventionsSay) {
  for (Shape shape : {Shape{12, 12}, {11, 14}}) {
    auto point = [&](std::int64_t x, std::int64_t y) {
      return tabulate(shape, [&](Offset p) { return p == Offset{shape.nx / 2 + x, shape.ny / 2 + y}; });
    };
    const Image start = image(point(3, 1));
    EXPECT_TRUE(agrees(transform(context(), start, {90}), point(1, -3)));
    EXPECT_TRUE(agrees(transform(context(), start, {90, 2, 1}), point(3, -2)));
    EXPECT_TRUE(agrees(transform(context(), start, {90, 2, 1, true}), point(-3, -2)));
  }
}

TEST_P(Transforms, ResamplesEachImageByItsOwnPose) {
  const std::vector<Pose> poses = {{},           {0, 0.5, -0.25}, {30, 2, -3}, {123.4, -1.5, 2.75, true},
                                   {180},        {270, 1, 0},     {-47, 0, 9}, {725, 0, 0, true},
                                   {10, 500, 0}, {0, 0, -1e12}};
  for (Shape shape : planes) {
    const Batch inputs = noises(shape, std::ssize(poses), 1);
    const Batch expected =
        generate(std::ssize(poses), [&](int i) { return oracle::transform(inputs[i], poses[i]); });
    EXPECT_TRUE(agrees(transform(context(), stack(inputs), poses), expected));
    EXPECT_TRUE(agrees(transform(context(), image(inputs[3]), poses[3]), expected[3]));
  }
}

TEST_P(Transforms, KeepsTheHeaderAndAddsThePose) {
  const auto posed = [](Header header, const Pose& pose) {
    header.set("xform.align2d", to_transform(pose));
    return header;
  };
  Image input = image(noise({9, 8}, 1));
  input.header().set_pixel_size(2.5);
  EXPECT_TRUE(transform(context(), input, {30}).header() == posed(input.header(), {30}));

  Stack inputs = stack(noises({9, 8}, 3, 1));
  inputs.set_header(2, input.header());
  const Stack turned = transform(context(), inputs.slice(1, 3), std::vector<Pose>{{}, {10, 1, 2}});
  EXPECT_TRUE(turned.header(0) == posed({}, {}));
  EXPECT_TRUE(turned.header(1) == posed(input.header(), {10, 1, 2}));
}

TEST_P(Transforms, TurnsTheAstigmatismAndDropsTheOffset) {
  Image input = image(noise({9, 8}, 1));
  input.header().set_ctf({.defocus_u = 21'000, .defocus_v = 19'000, .defocus_angle = 20});
  input.header().set("particle_offset", std::vector{1.0, 2.0});
  const Header turned = transform(context(), input, {50}).header();
  EXPECT_NEAR(turned.ctf().value().defocus_angle, 150, 1e-6);
  EXPECT_FALSE(turned.contains("particle_offset"));
  EXPECT_NEAR(transform(context(), input, {50, 0, 0, true}).header().ctf().value().defocus_angle, 30, 1e-6);
}

TEST_P(Transforms, CopiesAnImageWithoutAPose) {
  Stack inputs = stack({noise({9, 8}, 1), spoilt(noise({9, 8}, 2), infinity)});
  Header header;
  header.set("particle_offset", std::vector{1.0, 2.0});
  Header posed = header;
  posed.set("xform.align2d", to_transform({30}));
  inputs.set_header(1, posed);
  const Stack moved = transform(context(), inputs, std::vector<std::optional<Pose>>{Pose{90}, std::nullopt});
  EXPECT_EQ(moved[0].to_vector(), transform(context(), inputs[0], {90}).to_vector());
  EXPECT_EQ(moved[1].to_vector(), inputs[1].to_vector());
  EXPECT_TRUE(moved.header(1) == header);
}

TEST_P(Clip, HasAHeaderThatFollowsTheRegion) {
  Image input = image(noise({12, 10}, 1));
  Header& header = input.header();
  header.set_pixel_size(2);
  header.set("nx", std::int64_t{12});
  header.set("origin_y", 100.0);
  header.set("particle_offset", std::vector{3.0, -1.0});
  header.set("xform.align2d", to_transform(pose_at(30, 3, -1, true)));

  // The new centre was at (2, -2).
  const Header moved = clip(context(), input, {6, 4}, {5, 1}).header();
  EXPECT_EQ(moved.get<std::int64_t>("nx"), 6);
  EXPECT_FALSE(moved.contains("ny"));
  EXPECT_EQ(moved.get<double>("origin_y"), 102);
  EXPECT_THAT(moved.get<std::vector<double>>("particle_offset"), testing::ElementsAre(1, 1));
  EXPECT_LT(std::abs(offset_of(to_pose(moved.get<Transform>("xform.align2d"))) - std::complex(1.0, 1.0)),
            1e-5);

  const Header padded = clip(context(), input, {15, 20}).header();
  EXPECT_EQ(padded.get<double>("origin_y"), 90);
  EXPECT_THAT(padded.get<std::vector<double>>("particle_offset"), testing::ElementsAre(3, -1));
  EXPECT_EQ(padded.get<Transform>("xform.align2d"), header.get<Transform>("xform.align2d"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Clip);
IMGCACHE_TEST_ON_EACH_DEVICE(Sums);
IMGCACHE_TEST_ON_EACH_DEVICE(Unwrap);
IMGCACHE_TEST_ON_EACH_DEVICE(Transforms);

}  // namespace
}  // namespace imgcache::test
