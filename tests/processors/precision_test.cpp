// Maps that float32 cannot hold.

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using Precision = ProcessorTest;

const auto names_normalise = is_refused_with("--normalise");

TEST_P(Precision, AMapOfTwoOffsetImagesIsRefused) {
  for (Shape shape : {Shape{90}, {48, 40}, {37, 31}, {12, 11, 10}}) {
    SCOPED_TRACE(to_string(shape));
    const Pixels plain = noise(shape, 1), counts = oracle::rescaled(plain, 10, 32768);
    const Image one = image(counts);
    const Stack last = stack({plain, Pixels(shape), oracle::rolled(counts, {7})});
    for (const CcfOptions& options : {CcfOptions{}, {.centred = true, .texture = true}, {.linear = true}}) {
      for (const Stack& images : {last, last.slice(2, 3), fft(context(), last)}) {
        EXPECT_THAT([&] { ccf(context(), images, one, options); }, names_normalise);
        EXPECT_THAT([&] { ccf(context(), images, fft(context(), one), options); }, names_normalise);
        EXPECT_THAT(
            [&] {
              ccf(context(), images, images.size() == 1 ? Stack(one) : stack(Batch(3, counts)), options);
            },
            names_normalise);
        EXPECT_THAT([&] { ccf(context(), images, options); }, names_normalise);
      }
    }
    EXPECT_NEAR(find_peak(context(), ccf(context(), last[2], one, {.normalise = true})).dx,
                shape.nx > 14 ? 7 : -5, 1e-3);
    if (shape.rank() == 3) continue;
    EXPECT_THAT([&] { ccfx(context(), last, one); }, names_normalise);
    const Peak peak = find_peak(context(), ccfx(context(), last[2], one, {.normalise = true}));
    EXPECT_NEAR(peak.dx, 7, 1e-3);
    EXPECT_NEAR(peak.value, 1, tolerance);
  }
}

TEST_P(Precision, AMapBeyondTheRangeOfFloatsIsRefused) {
  for (double factor : {1e20, 1e-25}) {
    const Stack images = stack(Batch(2, oracle::rescaled(noise({40, 40}, 1), factor, 0)));
    EXPECT_THAT([&] { ccf(context(), images); }, names_normalise);
    EXPECT_THAT([&] { ccf(context(), images[0], images[1]); }, names_normalise);
  }
}

TEST_P(Precision, OrdinaryImagesAreNotRefused) {
  const Shape shape{45, 40};
  const Pixels plain = noise(shape, 1), counts = oracle::rescaled(plain, 10, 32768);
  const Stack images = stack({Pixels(shape), Pixels(shape, 32768.3), oracle::rescaled(plain, 100, 1e4),
                              spoilt(counts, not_a_number)});
  EXPECT_NO_THROW(ccf(context(), images));
  EXPECT_NO_THROW(ccf(context(), fft(context(), images)));
  EXPECT_NO_THROW(ccf(context(), images, images[2]));
  EXPECT_NO_THROW(ccf(context(), images[1], image(counts)));
  EXPECT_NEAR(find_peak(context(), ccf(context(), image(oracle::rolled(counts, {7})), image(plain))).dx, 7,
              0.02);
}

TEST_P(Precision, AReferenceIsJudgedAgainWhenItChanges) {
  const Pixels plain = noise({40, 40}, 1);
  const Image counts = image(oracle::rescaled(plain, 1, 5000));
  Image reference = image(plain);
  EXPECT_NO_THROW(ccf(context(), counts, reference));
  add(context(), reference, counts);
  EXPECT_THROW(ccf(context(), counts, reference), PrecisionLost);
}

TEST_P(Precision, ACircularFootprintIgnoresAnOffset) {
  const Pixels plain = noise({48, 48}, 1);
  EXPECT_TRUE(agrees(footprint(context(), image(oracle::rescaled(plain, 1, 1e4)), {.circular = true}),
                     oracle::unwrap(oracle::footprint_map(plain, true))));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Precision);

}  // namespace
}  // namespace imgcache::test
