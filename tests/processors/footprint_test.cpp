#include <algorithm>
#include <functional>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

Pixels expected_footprint(const Pixels& input, const FootprintOptions& options = {}) {
  const Pixels map = oracle::footprint_map(input, options.circular);
  return options.unwrap && input.shape.nz == 1 ? oracle::unwrap(map) : map;
}

const FootprintOptions variants[] = {
    {}, {.circular = true}, {.unwrap = false}, {.circular = true, .unwrap = false}};

class Footprint : public ProcessorTest {
 protected:
  /// Whether a remembered result served the call, which must be right either way.
  template <class Input>
  bool remembered(const Input& input, const FootprintOptions& options = {}) {
    const std::int64_t before = cache().counters().derived_hits;
    const Stack result = footprint(context(), input, options);
    const bool hit = cache().counters().derived_hits > before;
    EXPECT_TRUE(agrees(
        result, each(to_batch(input), [&](const Pixels& a) { return expected_footprint(a, options); })));
    return hit;
  }

  static constexpr Shape small{19, 17};
};

TEST_P(Footprint, IsTheDirectSum) {
  // At 17x40 the clip to 3n/2 is taller than the padded map.
  for (Shape shape : joined({planes, {{17, 40}, {8, 8, 8}, {7, 9, 6}}})) {
    for (const FootprintOptions& options : variants) {
      SCOPED_TRACE(testing::Message() << "circular " << options.circular << ", unwrap " << options.unwrap);
      check(
          shape, [&](const auto& input) { return footprint(context(), input, options); },
          [&](const Pixels& input) { return expected_footprint(input, options); });
    }
  }
}

/// Padded to sizes that the tuned kernels take, or that they reach only by adding the lags that overlap.
TEST_P(Footprint, AgreesWithTheCpuAtCommonSizes) {
  if (device().kind() == DeviceKind::cpu) return;
  Cache host({.device = Device::cpu()});
  Context host_context(host);
  std::vector<Shape> shapes = {{20, 20}, {24, 24}, {32, 32}, {40, 32},
                               {32, 48}, {48, 48}, {50, 50}, {45, 45}};
  if (device().kind() == DeviceKind::cuda) {
    for (std::int64_t n : {60, 64, 65, 80, 96, 100, 128, 160, 192, 200, 256, 300, 360})
      shapes.push_back({n, n});
  }
  for (Shape shape : shapes) {
    const Batch inputs =
        each(noises(shape, 3, 1), [](const Pixels& a) { return oracle::rescaled(a, 1, 0.1); });
    for (const FootprintOptions& options : variants) {
      EXPECT_TRUE(agrees(footprint(context(), stack(inputs), options),
                         to_batch(footprint(host_context, to_stack(host, inputs), options))))
          << to_string(shape) << ", circular " << options.circular << ", unwrap " << options.unwrap;
    }
  }
}

TEST_P(Footprint, IgnoresShifts) {
  const Pixels particle = noise({15, 15}, 1);
  const Image centred = footprint(context(), image(oracle::clip(particle, {33, 32})));
  const Image moved = footprint(context(), image(oracle::clip(particle, {33, 32}, {-2, -16})));
  EXPECT_TRUE(agrees(moved, to_pixels(centred)));
}

TEST_P(Footprint, MovesAlongXWhenTheParticleTurns) {
  const Pixels still = to_pixels(footprint(context(), image(blobs({64, 64}, 0))));
  const Image turned = footprint(context(), image(blobs({64, 64}, 0, {.alpha = 45})));
  EXPECT_GT(oracle::correlation(to_pixels(turned), oracle::rolled(still, {still.shape.nx / 4})), 0.999);
}

TEST_P(Footprint, IsRememberedForEachSetOfOptions) {
  const Image one = image(noise(small, 1));
  const Stack many = stack(noises(small, 3, 2));
  for (bool again : {false, true}) {
    for (const FootprintOptions& options : variants) {
      EXPECT_EQ(remembered(one, options), again);
      EXPECT_EQ(remembered(many, options), again);
    }
  }
  cache().forget_derived();
  EXPECT_FALSE(remembered(one));
  EXPECT_FALSE(remembered(many));
}

TEST_P(Footprint, IsRememberedForEachViewAndSlice) {
  const Stack many = stack(noises(small, 4, 1));
  for (bool again : {false, true}) {
    const std::vector<bool> hits = {remembered(many[0]), remembered(many[1]), remembered(many.slice(0, 2)),
                                    remembered(many.slice(1, 3)), remembered(many.slice(1, 4))};
    EXPECT_EQ(std::ranges::all_of(hits, std::identity{}), again);
  }
}

TEST_P(Footprint, IsForgottenWhenTheImageChanges) {
  const Image other = image(noise(small, 2));
  const std::function<void(Image&)> changes[] = {
      [](Image& target) { target.modify_cpu()[5] = 9; },
      [](Image& target) {
        const auto pixels = target.overwrite_cpu();
        std::ranges::copy(noise(small, 3).values, pixels.begin());
      },
      [&](Image& target) { context().acquire(modify_gpu(target)).release(); },
      [&](Image& target) { add(context(), target, 0.5F); },
      [&](Image& target) { subtract(context(), target, other); },
      [&](Image& target) { scale(context(), target, 2); },
      [&](Image& target) { multiply(context(), target, other); },
      [&](Image& target) {
        insert_clip(context(), target, other, {4, 4});
      },
      [&](Image& target) { fill(context(), target, 1); }};
  for (const auto& change : changes) {
    SCOPED_TRACE(&change - changes);
    for (const Image& target : {image(noise(small, 1)), stack(noises(small, 2, 1))[1]}) {
      Image same_pixels = target;
      EXPECT_FALSE(remembered(target));
      change(same_pixels);
      EXPECT_FALSE(remembered(target));
      EXPECT_TRUE(remembered(target));
    }
  }
}

TEST_P(Footprint, IsForgottenWhenTheStackChanges) {
  const Image other = image(noise(small, 2));
  const std::function<void(Stack)> changes[] = {
      [&](Stack target) { target.set(0, other); },
      [&](Stack target) { target.set(0, clip(context(), other, small)); },
      [&](Stack target) { context().acquire(modify_cpu(target))[5] = 9; },
      [&](Stack target) { context().acquire(modify_gpu(target)).release(); },
      [&](Stack target) {
        insert_clip(context(), target, other, {4, 4});
      }};
  for (const auto& change : changes) {
    SCOPED_TRACE(&change - changes);
    const Stack many = stack(noises(small, 3, 1));
    const Image view = many[1];
    remembered(many);
    change(many.slice(1, 3));
    EXPECT_FALSE(remembered(many));
    remembered(view);
    change(many.slice(1, 2));
    EXPECT_FALSE(remembered(view));
  }
}

TEST_P(Footprint, OfANewImageIsNotThatOfADeadOne) {
  for (int seed = 0; seed < 3; ++seed) EXPECT_FALSE(remembered(image(noise(small, seed))));
}

TEST_P(Footprint, ChangingAResultHarmsNoOther) {
  const Pixels input = noise(small, 1), expected = expected_footprint(input);
  const Image one = image(input);
  const Stack many = stack({input, input});
  const Image kept = footprint(context(), one);
  const Stack all_kept = footprint(context(), many);
  for (int round = 0; round < 2; ++round) {
    Image on_device = footprint(context(), one), on_host = footprint(context(), one);
    scale(context(), on_device, 3);
    on_host.modify_cpu()[0] = 1e9F;
    EXPECT_TRUE(agrees(on_device, oracle::rescaled(expected, 3, 0)));
    Stack results = footprint(context(), many);
    results.set(1, on_device);
    EXPECT_TRUE(remembered(one));
    EXPECT_TRUE(remembered(many));
  }
  EXPECT_TRUE(agrees(kept, expected));
  EXPECT_TRUE(agrees(all_kept, {expected, expected}));
}

TEST_P(Footprint, ChangingTheFirstResultLeavesTheRememberedOne) {
  const Image one = image(noise(small, 1));
  Image first = footprint(context(), one);
  fill(context(), first, 0);
  EXPECT_TRUE(remembered(one));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Footprint);

}  // namespace
}  // namespace imgcache::test
