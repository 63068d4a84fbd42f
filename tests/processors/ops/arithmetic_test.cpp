#include "definitions.hpp"

namespace imgcache::test {
namespace {

class Arithmetic : public Operation {};

template <class F>
Batch pixel_by_pixel(const Batch& a, const Batch& b, F f) {
  return generate(std::max(std::ssize(a), std::ssize(b)), [&](int i) {
    return tabulate(a[0].shape, [&](Offset p) { return f(a[i % a.size()].at(p), b[i % b.size()].at(p)); });
  });
}

TEST_P(Arithmetic, CombinesStacksImagesAndNumbersInEitherOrder) {
  for (const Shape shape : {Shape{37}, {33, 35}, {7, 11, 5}}) {
    const Batch many = each(noises(shape, 3, 1), [](const Pixels& a) { return oracle::rescaled(a, 1, 4); });
    const Batch more = {many[2], many[0], many[1]};
    const auto check_all = [&](const auto& a, const Batch& as, const auto& b, const Batch& bs) {
      EXPECT_TRUE(agrees(Stack(plus(context(), a, b)), pixel_by_pixel(as, bs, std::plus()), 1e-7));
      EXPECT_TRUE(agrees(Stack(minus(context(), a, b)), pixel_by_pixel(as, bs, std::minus()), 1e-7));
      EXPECT_TRUE(agrees(Stack(times(context(), a, b)), pixel_by_pixel(as, bs, std::multiplies()), 1e-7));
      EXPECT_TRUE(agrees(Stack(divided_by(context(), a, b)), pixel_by_pixel(as, bs, std::divides()), 1e-7));
    };
    check_all(stack(many), many, stack(more), more);
    check_all(stack(many), many, image(more[0]), {more[0]});
    check_all(image(more[0]), {more[0]}, stack(many), many);
    check_all(stack(many), many, 2.5, {Pixels(shape, 2.5)});
    check_all(3, {Pixels(shape, 3)}, image(more[0]), {more[0]});
  }
  static_assert(std::same_as<decltype(plus(context(), image(Pixels({2})), 1)), Image>);
  EXPECT_INVALID(static_cast<void>(plus(context(), stack(noises({4}, 2, 1)), stack(noises({4}, 3, 1)))));
  EXPECT_INVALID(static_cast<void>(plus(context(), image(Pixels({4})), image(Pixels({5})))));
}

TEST_P(Arithmetic, FourierImagesAreComplex) {
  const Batch inputs = noises({9, 8}, 2, 1);
  Pixels impulse({9, 8});
  impulse[{2, 1}] = 1;
  const Image ramp = fft(context(), image(impulse));
  const Stack moved = times(context(), fft(context(), stack(inputs)), ramp);
  EXPECT_TRUE(agrees(ifft(context(), moved), each(inputs, [](const Pixels& a) {
                       return oracle::rolled(a, {2, 1});
                     })));
  EXPECT_TRUE(agrees(ifft(context(), divided_by(context(), moved, ramp)), inputs));
}

TEST_P(Arithmetic, ChangesAStackInPlaceEvenByItsOwnImages) {
  Cache small({.device = device(), .gpu_memory = 256_KiB});
  Context its_context(small);
  const Batch inputs = noises({15, 13}, 20, 1);
  Stack images = to_stack(small, inputs);
  subtract(its_context, images, images[0]);
  EXPECT_TRUE(agrees(images, pixel_by_pixel(inputs, {inputs[0]}, std::minus())));

  images = to_stack(small, inputs);
  Stack later = images.slice(1, 20);
  add(its_context, later, images.slice(0, 19));
  EXPECT_TRUE(agrees(later, pixel_by_pixel({inputs.begin() + 1, inputs.end()},
                                           {inputs.begin(), inputs.end() - 1}, std::plus())));

  fill(its_context, later, 6);
  add(its_context, later, 3);
  subtract(its_context, later, 1);
  multiply(its_context, later, later);
  scale(its_context, later, 3);
  divide(its_context, later, 2);
  EXPECT_THAT(later.to_vector(), testing::Each(96));
  EXPECT_TRUE(agrees(images[0], inputs[0], 0));
  Stack read_only(images[0]);
  EXPECT_INVALID(fill(its_context, read_only, 1));
}

TEST_P(Arithmetic, ALongLoopKeepsItsHeader) {
  Image total = with_pixel_size(stack({Pixels({2})}), 3)[0];
  for (int i = 0; i < (device().kind() == DeviceKind::cpu ? 30000 : 300); ++i)
    total = clip(context(), plus(context(), total, 1), {2});
  EXPECT_EQ(total.header().pixel_size(), 3);
}

TEST_P(Arithmetic, AFunctorOfTheUsersKnowsItsPosition) {
  Cache small({.device = device(), .gpu_memory = 256_KiB});
  Context its_context(small);
  const Batch inputs = noises({7, 6, 5}, 20, 1);
  const Stack images = with_pixel_size(to_stack(small, inputs), 2);
  const Stack mapped =
      map_pixels(its_context, images, images[3], [](float value, float other, PixelPosition at) {
        return value * other + float(at.x + 2 * at.y + 3 * at.z + 4 * at.image);
      });
  EXPECT_TRUE(agrees(mapped, generate(20, [&](int i) {
                       return tabulate({7, 6, 5}, [&](Offset p) {
                         return inputs[i].at(p) * inputs[3].at(p) + p.x + 2 * p.y + 3 * p.z + 4 * i;
                       });
                     })));
  EXPECT_EQ(mapped.header(19).pixel_size(), 2);
}

IMGCACHE_TEST_ON_EACH_DEVICE(Arithmetic);

}  // namespace
}  // namespace imgcache::test
