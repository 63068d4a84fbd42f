#include "definitions.hpp"

namespace imgcache::test {
namespace {

class OverAStack : public Operation {};

/// Of each pixel's difference from `origin`, to a power.
Pixels mean_power(const Batch& inputs, const Pixels& origin, int power) {
  return tabulate(origin.shape, [&](Offset p) {
    double total = 0;
    for (const Pixels& a : inputs) total += std::pow(a.at(p) - origin.at(p), power);
    return total / inputs.size();
  });
}

TEST_P(OverAStack, SumMeanAndVarianceKeepTheirDigits) {
  for (const auto& [shape, count] :
       {std::pair{Shape{37}, 1}, {{9, 7}, 1100}, {{33, 20}, 45}, {{7, 11, 5}, 300}}) {
    const Batch inputs =
        each(noises(shape, count, 1), [](const Pixels& a) { return oracle::rescaled(a, 1, 1e4); });
    const Pixels expected = mean_power(inputs, Pixels(shape), 1);
    // With a small budget, the images lie in many chunks.
    for (const std::int64_t budget : {1_GiB, 2_MiB}) {
      Cache other({.device = device(), .gpu_memory = budget});
      Context its_context(other);
      const Stack images = to_stack(other, inputs);
      EXPECT_TRUE(agrees(mean(its_context, images), expected, 1e-7));
      EXPECT_TRUE(agrees(sum(its_context, images), oracle::rescaled(expected, count, 0), 1e-7));
      EXPECT_TRUE(agrees(variance(its_context, images), mean_power(inputs, expected, 2), op_tolerance));
    }
  }
}

TEST_P(OverAStack, AFewLargeImagesOnTheDeviceGiveTheSame) {
  const Batch inputs = noises({800, 700}, 3, 1);
  const Pixels expected = mean_power(inputs, Pixels(inputs[0].shape), 1);
  const Stack images = plus(context(), stack(inputs), 0);
  EXPECT_TRUE(agrees(mean(context(), images), expected, 1e-7));
  EXPECT_TRUE(agrees(sum(context(), images), oracle::rescaled(expected, 3, 0), 1e-7));
  EXPECT_TRUE(agrees(variance(context(), images), mean_power(inputs, expected, 2), 1e-7));
}

TEST_P(OverAStack, BatchesGiveTheSameBits) {
  const Stack images = normalise(context(), stack(noises({13, 9}, 700, 1)));
  Accumulator accumulator(context());
  for (const auto& [first, last] : {std::pair{0, 1}, {1, 1}, {1, 333}, {333, 700}})
    accumulator.add(images.slice(first, last));
  EXPECT_EQ(accumulator.count(), 700);
  EXPECT_EQ(accumulator.variance().to_vector(), variance(context(), images).to_vector());
  EXPECT_INVALID(accumulator.add(stack({Pixels({9, 13})})));
}

TEST_P(OverAStack, TheHeaderHasWhatHoldsForAll) {
  Stack images = with_ctfs(stack(noises({8, 8}, 3, 1)));
  const Image average = mean(context(), images);
  EXPECT_EQ(average.header().pixel_size(), micrograph_pixel);
  EXPECT_EQ(average.header().get<std::int64_t>("ptcl_repr"), 3);
  EXPECT_FALSE(average.header().ctf());
  EXPECT_TRUE(agrees(ifft(context(), mean(context(), fft(context(), images))), to_pixels(average)));

  images.set_header(2, with_pixel_size(stack({Pixels({2})}), 1).header(0));
  const Image mixed = mean(context(), images);
  EXPECT_FALSE(mixed.header().pixel_size());
  EXPECT_INVALID(mean(context(), images.slice(0, 0)));
  EXPECT_INVALID(variance(context(), fft(context(), images)));
}

IMGCACHE_TEST_ON_EACH_DEVICE(OverAStack);

}  // namespace
}  // namespace imgcache::test
