#include "definitions.hpp"

namespace imgcache::test {
namespace {

class Selecting : public Operation {};

TEST_P(Selecting, TakesImagesWithTheirHeadersAtAnyBudget) {
  const Batch inputs = noises({15, 13}, 400, 1);
  for (const std::int64_t budget : {1_GiB, 128_KiB}) {
    Cache other({.device = device(), .gpu_memory = budget});
    Context its_context(other);
    const Stack images = with_ctfs(to_stack(other, inputs)).slice(1, 400);
    const Stack chosen = select(its_context, images, {398, 0, 70, 0});
    EXPECT_TRUE(agrees(chosen, {inputs[399], inputs[1], inputs[71], inputs[1]}, 0));
    EXPECT_EQ(chosen.header(2), images.header(70));
    EXPECT_TRUE(select(its_context, images, {}).empty());
    EXPECT_INVALID(select(its_context, images, {399}));

    const Stack joined = concatenate(context(), {chosen, stack({inputs[5]}), images.slice(7, 8)});
    EXPECT_TRUE(agrees(joined.slice(3, 6), {inputs[1], inputs[5], inputs[8]}, 0));
    EXPECT_EQ(joined.header(5), images.header(7));
    EXPECT_TRUE(joined.header(4).empty());
    EXPECT_INVALID(concatenate(context(), {chosen, stack({Pixels({2})})}));
  }
}

TEST_P(Selecting, ARangeForGivesViewsThatCannotBeWritten) {
  const Batch inputs = noises({5, 4}, 4, 1);
  Batch seen;
  for (const Image& each_image : stack(inputs).slice(1, 4)) seen.push_back(to_pixels(each_image));
  EXPECT_TRUE(agrees(seen, {inputs[1], inputs[2], inputs[3]}, 0));
  static_assert(std::ranges::input_range<Stack> &&
                std::same_as<std::ranges::range_reference_t<Stack>, const Image>);
}

TEST_P(Selecting, AViewHasOtherHeadersAndTheSamePixels) {
  Stack images = with_pixel_size(stack(noises({5, 4}, 4, 1)), 2);
  const Stack view =
      images.slice(1, 4).with_headers([](Header& header, std::int64_t at) { header.set("at", at); });
  EXPECT_EQ(view.slice(1, 3).header(1).get<std::int64_t>("at"), 2);
  EXPECT_EQ(normalise(context(), view).header(2).pixel_size(), 2);
  EXPECT_FALSE(view.writable() || images.header(3).contains("at"));
  fill(context(), images, 3);
  EXPECT_THAT(view.to_vector(), testing::Each(3));
}

TEST_P(Selecting, AChainInBatchesUploadsOnceAndSharesNothing) {
  Cache small({.device = device(), .gpu_memory = 512_KiB});
  Context its_context(small);
  const Batch inputs = noises({24, 24}, 600, 1);
  const Stack images = to_stack(small, inputs);
  const auto chain = [](Context& with, const Stack& of) {
    return bin(with, mask(with, normalise(with, of)), 4);
  };
  const Stack result = map_batches(
      its_context, images, [&](const Stack& batch, std::int64_t) { return chain(its_context, batch); });
  EXPECT_EQ(small.counters().bytes_uploaded, 600 * 24 * 24 * 4);
  EXPECT_TRUE(agrees(result, to_batch(chain(context(), stack(inputs)))));

  Stack copy = map_batches(its_context, images, [](const Stack& batch, std::int64_t) { return batch; });
  fill(its_context, copy, 0);
  EXPECT_TRUE(agrees(images, inputs, 0));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Selecting);

}  // namespace
}  // namespace imgcache::test
