// The sizes and batches at which maps have kernels of their own.

#include "fixture.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"

namespace imgcache::test {
namespace {

using TunedMaps = ProcessorTest;

/// Every way into the kernels: one reference, one each, a Fourier one, none; many images and one.
Batch all_maps(Cache& cache, Context& context, const Batch& inputs, const Batch& references) {
  const Stack images = to_stack(cache, inputs), partners = to_stack(cache, references);
  Batch maps;
  for (const Stack& result :
       {ccf(context, images, partners), ccf(context, images, partners[1], {.centred = true}),
        ccf(context, images, fft(context, partners)), ccf(context, images, {.centred = true}),
        Stack(ccf(context, images[2], partners[0], {.centred = true})), Stack(ccf(context, images[1]))}) {
    maps.push_back(to_pixels(result[result.size() - 1]));
  }
  return maps;
}

TEST_P(TunedMaps, AreTheDirectSums) {
  for (Shape shape : {Shape{30, 42}, {48, 40}, {23, 19}, {37, 20}, {35, 27}, {15, 45}}) {
    const Batch a = noises(shape, 3, 1), b = noises(shape, 3, 20);
    EXPECT_TRUE(agrees(all_maps(cache(), context(), a, b),
                       {oracle::ccf(a[2], b[2]), oracle::centred(oracle::ccf(a[2], b[1])),
                        oracle::ccf(a[2], b[2]), oracle::centred(oracle::ccf(a[2], a[2])),
                        oracle::centred(oracle::ccf(a[2], b[0])), oracle::ccf(a[1], a[1])}));
  }
}

/// FFTW's maps, which the other tests hold to the direct sums, stand in for those at every radix.
TEST_P(TunedMaps, AgreeWithTheCpuAtEveryRadix) {
  if (device().kind() == DeviceKind::cpu) return;
  Cache host({.device = Device::cpu()});
  Context host_context(host);
  std::vector<Shape> shapes = {{47, 47}, {56, 54},   {72, 70},   {64, 64},     {90, 80},    {100, 60},
                               {63, 49}, {150, 210}, {240, 162}, {30, 36, 40}, {42, 30, 30}};
  if (device().kind() == DeviceKind::cuda) {
    for (std::int64_t n : {96,  108, 112, 120, 128, 144, 160, 168, 192, 200, 224, 240, 256, 280, 288, 300,
                           320, 324, 336, 360, 384, 400, 420, 448, 480, 512, 520, 528, 576, 640, 784, 1024})
      shapes.insert(shapes.end(), {{n, n}, {n, 42}, {50, n}});
    for (std::int64_t n :
         {39,  43,  45,  59,  65,  75,  81,  97,  105, 111, 121, 127, 129, 133, 143, 161, 169,
          179, 189, 203, 217, 225, 239, 245, 255, 285, 301, 315, 331, 375, 401, 405, 441})
      shapes.push_back({n, n});
    for (std::int64_t n : {72, 104, 132, 140, 180, 250, 286, 350, 392, 432, 440, 450, 720, 1000})
      shapes.push_back({n, n});
    for (std::int64_t n : {1050, 1320, 1512, 1890, 2048, 2160, 2400, 4092, 4096, 5760, 8184, 11520})
      shapes.insert(shapes.end(), {{n, 150}, {200, n}});
    shapes.insert(shapes.end(), {{64, 64, 64}, {128, 128, 36}, {256, 256, 30}, {240, 280, 30}});
    for (std::int64_t n : {54, 56, 88, 90, 104, 144, 196, 256, 270, 400}) shapes.push_back({30, 36, n});
  }
  for (Shape shape : shapes) {
    const int count = shape.size() > 200000 ? 3 : 9;
    const Batch a = noises(shape, count, 1), b = noises(shape, count, 20);
    EXPECT_TRUE(agrees(all_maps(cache(), context(), a, b), all_maps(host, host_context, a, b)))
        << to_string(shape);
  }
}

/// On some cards a call starts before the one ahead of it ends, unless it needs that one's map.
TEST_P(TunedMaps, KeepTheOrderOfSingleCalls) {
  const std::int64_t side = device().kind() == DeviceKind::cuda ? 256 : 30;
  Pixels spike({side, side});
  spike.values[side + 2] = 1;
  const Image mover = image(spike);
  const Pixels start = noise({side, side}, 1);
  std::vector<Image> moved = {image(start)}, others;
  constexpr int steps = 60;
  for (int step = 0; step < steps; ++step) {
    for (int unused = 0; unused < step % 3; ++unused) ccf(context(), mover, mover);
    if (step % 5 == 0) others.push_back(ccf(context(), moved[step / 2], mover));
    moved.push_back(ccf(context(), moved.back(), mover));
  }
  const auto after = [&](int count) { return oracle::rolled(start, {-2 * count, -count}); };
  EXPECT_TRUE(agrees(moved.back(), after(steps), 1e-4));
  for (int i = 0; i < std::ssize(others); ++i)
    EXPECT_TRUE(agrees(others[i], after(5 * i / 2 + 1), 1e-4)) << i;
}

/// Only a batch that fills the card gets the kernels of one pass, and some cards overlap its chunks.
TEST_P(TunedMaps, AgreeWithEachOtherInLargeBatches) {
  if (device().kind() != DeviceKind::cuda) return;
  std::vector<std::int64_t> positions(300);
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = i % 3;
  for (std::int64_t n :
       {43,  45,  48,  56,  59,  60,  64,  65,  70,  72,  75,  80,  84,  88,  90,  96,  100, 101, 104,
        108, 112, 120, 128, 132, 133, 140, 144, 150, 156, 160, 168, 169, 176, 180, 187, 192, 196, 200,
        208, 216, 224, 225, 240, 256, 260, 270, 280, 288, 300, 320, 324, 350, 360, 420, 432}) {
    const Stack few = stack(noises({n, n}, 3, 1));
    const Stack many = select(context(), few, positions);
    for (bool centred : {false, true}) {
      const CcfOptions options{.centred = centred};
      EXPECT_TRUE(agrees(ccf(context(), many, few[0], options)[298],
                         to_pixels(ccf(context(), few, few[0], options)[1])))
          << n;
      EXPECT_TRUE(agrees(ccf(context(), many, options)[299], to_pixels(ccf(context(), few[2], options))))
          << n;
    }
  }
}

TEST_P(TunedMaps, TransformOddBoxesAndAnySpectrumAsTheCpuDoes) {
  Cache host({.device = Device::cpu()});
  Context on_host(host);
  for (std::int64_t n :
       {21, 45, 63, 65, 75, 84, 88, 99, 108, 121, 133, 154, 156, 169, 176, 187, 198, 216, 225}) {
    const Shape shape{n, n};
    const Pixels input = noise(shape, 1), bins = noise(stored_shape(shape, Domain::fourier), 2);
    const std::vector<float> floats(bins.values.begin(), bins.values.end());
    EXPECT_TRUE(agrees(fft(context(), image(input)), to_pixels(fft(on_host, to_stack(host, {input})[0]))))
        << n;
    EXPECT_TRUE(agrees(ifft(context(), Image(cache(), shape, floats, Domain::fourier)),
                       to_pixels(ifft(on_host, Image(host, shape, floats, Domain::fourier)))))
        << n;
  }
}

TEST_P(TunedMaps, StartEarlyOnlyIfTheirOperandsAreOlderThanTheKernelsInFlight) {
  if (device().kind() == DeviceKind::cpu) return;
  const auto starts_early = [&](const Image& input, const Image& output, std::int64_t scratch = 0) {
    detail::Step step(context());
    step.read(detail::piece_of(input, 0));
    step.overwrite(detail::piece_of(output, 0));
    if (scratch > 0) step.scratch<float>(scratch);
    step.begin();
    bool early = false;
    step.launch_early([&](bool may) { early = may; });
    return early;
  };
  Image first = Image::on_gpu(context(), {8, 8});
  const Image second(cache(), {8, 8}), third(cache(), {8, 8});
  EXPECT_FALSE(starts_early(first, second));
  EXPECT_TRUE(starts_early(first, second));
  EXPECT_FALSE(starts_early(second, third)) << "the kernel before it writes its input";
  EXPECT_TRUE(starts_early(second, third));
  EXPECT_FALSE(starts_early(first, third, 1)) << "scratch may still be in use";
  add(context(), first, 1);
  EXPECT_FALSE(starts_early(first, third));
  std::vector<float> pixels(64);
  const Image borrowed = Image::view_cpu(cache(), {8, 8}, pixels.data());
  for (int call = 0; call < 2; ++call) EXPECT_FALSE(starts_early(borrowed, third));
}

TEST_P(TunedMaps, GiveWayToTheLibraryInATightBudget) {
  const bool gpu = device().kind() == DeviceKind::cuda;
  for (const auto& [side, spectra] : {std::pair{gpu ? 2048 : 240, gpu ? 7 : 6}, {gpu ? 127 : 37, 12}}) {
    const Batch inputs = noises({side, side}, 2, 1);
    Cache small({.device = device(),
                 .gpu_memory = spectra * std::int64_t{4} * side * (side + 2),
                 .log = [](auto&) {}});
    Context cramped(small);
    const Stack ours = stack(inputs), theirs = to_stack(small, inputs);
    EXPECT_TRUE(agrees(ccf(cramped, theirs, theirs[1]), to_batch(ccf(context(), ours, ours[1])))) << side;
    EXPECT_TRUE(agrees(ccf(cramped, theirs[0], theirs[1]), to_pixels(ccf(context(), ours[0], ours[1]))))
        << side;
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(TunedMaps);

}  // namespace
}  // namespace imgcache::test
