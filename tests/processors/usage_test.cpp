// Textures, residency, progress and wrong arguments.

#include <algorithm>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

class Textures : public ProcessorTest {
 protected:
  /// Compares `process(input, texture)` with and without textures, for each way of holding images.
  template <class Process>
  void compare(const std::vector<Shape>& shapes, Process process) {
    auto expect_equal = [&](const auto& input, const char* what) {
      const Stack through_texture = process(input, true);
      cache().forget_derived();
      EXPECT_TRUE(agrees(through_texture, to_batch(process(input, false)))) << what;
    };
    for (Shape shape : shapes) {
      SCOPED_TRACE(to_string(shape));
      Image one = image(noise(shape, 1));
      Stack many = stack(noises(shape, 4, 2));
      expect_equal(one, "an image");
      EXPECT_TRUE(one.currency().gpu_ro);
      expect_equal(many[1], "a view");
      expect_equal(many[2], "another view");
      expect_equal(many.slice(1, 4), "a slice");
      expect_equal(many, "a stack");

      one.modify_cpu()[shape.size() / 2] = 9;
      expect_equal(one, "an image changed on the host");
      scale(context(), one, -2);
      expect_equal(one, "an image changed on the device");
      many.set(1, one);
      expect_equal(many[1], "a view of a changed stack");
      expect_equal(many, "a changed stack");
    }
  }

  const std::vector<Shape> flat_ = {{32, 32}, {23, 19}};
};

TEST_P(Textures, GiveThePlainCcf) {
  const auto shapes = joined({{{37}}, flat_, {{7, 11, 5}}});
  compare(shapes,
          [&](const auto& input, bool texture) { return ccf(context(), input, {.texture = texture}); });
  compare(shapes, [&](const auto& input, bool texture) {
    Shape larger = input.shape();
    larger.nx += 3;
    return ccf(context(), input, image(noise(larger, 3)), {true, texture});
  });
  compare(shapes, [&](const auto& input, bool texture) {
    return ccf(context(), fft(context(), input), input, {.texture = texture});
  });
}

TEST_P(Textures, GiveThePlainColumnSum) {
  compare(joined({{{37}}, flat_}),
          [&](const auto& input, bool texture) { return column_sum(context(), input, {texture}); });
}

TEST_P(Textures, GiveThePlainUnwrapAlsoBeyondTheEdges) {
  compare(flat_, [&](const auto& input, bool texture) {
    return unwrap(context(), input, {.r1 = 25, .full_turn = true, .texture = texture});
  });
}

TEST_P(Textures, GiveThePlainFootprints) {
  for (bool circular : {false, true}) {
    compare(joined({flat_, {{7, 9, 6}}}), [&](const auto& input, bool texture) {
      return footprint(context(), input, {.circular = circular, .texture = texture});
    });
  }
}

TEST_P(Textures, GiveThePlainMatches) {
  for (oracle::Limit limit : {oracle::Limit{}, oracle::Limit{2}}) {
    compare(joined({{{37}}, flat_, {{7, 11, 5}}}), [&](const Stack& input, bool texture) {
      const auto found = ccf_peaks(context(), input, stack(noises(input.shape(), 3, 5)), {limit, texture});
      std::vector<float> numbers;
      for (const Match& m : found) {
        for (double number : {double(m.reference), m.dx, m.dy, m.dz, m.score}) numbers.push_back(number);
      }
      return Stack(cache(), {5}, numbers);
    });
  }
}

using Usage = ProcessorTest;

TEST_P(Usage, AMapStaysOnTheDeviceAndASecondOneUploadsNothing) {
  const Image a = image(noise({33, 31}, 1)), b = image(noise({33, 31}, 2));
  const std::int64_t image_bytes = 33 * 31 * sizeof(float);
  for (bool texture : {false, false, true, true}) {
    const Image map = ccf(context(), a, b, {.texture = texture});
    EXPECT_TRUE(map.currency() == Currency{.gpu_rw = true});
    EXPECT_EQ(cache().counters().bytes_uploaded, 2 * image_bytes);
    EXPECT_EQ(cache().counters().bytes_downloaded, 0);
  }
}

TEST_P(Usage, OneContextTakesUpAnothersResults) {
  Context second(cache());
  const Pixels a = noise({19, 18}, 1);
  const Image input = image(a);
  EXPECT_TRUE(agrees(ccf(second, fft(context(), input), input), oracle::ccf(a, a)));
  footprint(context(), input);
  EXPECT_TRUE(agrees(footprint(second, input), oracle::unwrap(oracle::footprint_map(a, false))));
}

TEST_P(Usage, ProgressCountsUpToAllImagesAndMayStopTheCall) {
  Cache small({.device = device(), .gpu_memory = 512_KiB});
  Context worker(small);
  const Stack images = to_stack(small, particles({24, 24}, 70, 2)), references = images.slice(0, 2);
  const std::function<void(Progress)> searches[] = {
      [&](const Progress& progress) {
        ccf_peaks(worker, images.slice(10, 70), references, {.progress = progress});
      },
      [&](const Progress& progress) {
        align(worker, images.slice(10, 70), references, {.progress = progress});
      }};
  for (const auto& search : searches) {
    EXPECT_THROW(search([](std::int64_t) { throw std::range_error("stop"); }), std::range_error);
    std::vector<std::int64_t> told;
    search([&](std::int64_t done) { told.push_back(done); });
    ASSERT_FALSE(told.empty());
    EXPECT_TRUE(std::ranges::is_sorted(told));
    EXPECT_EQ(told.back(), 60);
  }
}

class WrongArguments : public ProcessorTest {
 protected:
  Image line() { return image(noise({24}, 1)); }
  Image plane() { return image(noise({24, 20}, 1)); }
  Image volume() { return image(noise({24, 20, 3}, 1)); }
  Image spectrum() { return fft(context(), plane()); }
  Stack several(int count) { return stack(noises({24, 20}, count, 1)); }
};

TEST_P(WrongArguments, Domains) {
  Image real = plane(), fourier = spectrum();
  EXPECT_INVALID(fft(context(), fourier));
  EXPECT_INVALID(ifft(context(), real));
  EXPECT_INVALID(clip(context(), fourier, {8, 8}));
  EXPECT_INVALID(insert_clip(context(), fourier, real, {}));
  EXPECT_INVALID(insert_clip(context(), real, fourier, {}));
  EXPECT_INVALID(ccfx(context(), fourier, real));
  EXPECT_INVALID(ccfx(context(), real, fourier));
  EXPECT_INVALID(column_sum(context(), fourier));
  EXPECT_INVALID(edge_mean(context(), fourier));
  EXPECT_INVALID(unwrap(context(), fourier));
  EXPECT_INVALID(footprint(context(), fourier));
  EXPECT_INVALID(transform(context(), fourier, {}));
  EXPECT_INVALID(find_peak(context(), fourier));
  EXPECT_INVALID(ccf_peaks(context(), fourier, real));
  EXPECT_INVALID(ccf_peaks(context(), real, fourier));
  EXPECT_INVALID(align(context(), fourier, real));
  EXPECT_INVALID(align(context(), real, fourier));
}

TEST_P(WrongArguments, Shapes) {
  for (const Image& not_2d : {line(), volume()}) {
    SCOPED_TRACE(to_string(not_2d.shape()));
    EXPECT_INVALID(unwrap(context(), not_2d));
    EXPECT_INVALID(transform(context(), not_2d, {}));
    EXPECT_INVALID(align(context(), not_2d, not_2d));
  }
  EXPECT_INVALID(footprint(context(), line()));
  EXPECT_INVALID(column_sum(context(), volume()));
  EXPECT_INVALID(ccfx(context(), volume(), volume()));
  const Image wider = image(noise({25, 20}, 1)), tiny = image(noise({6, 6}, 1));
  EXPECT_INVALID(ccfx(context(), plane(), wider));
  EXPECT_INVALID(align(context(), image(noise({3, 3}, 1)), plane()));
  EXPECT_INVALID(unwrap(context(), tiny));
  EXPECT_INVALID(footprint(context(), tiny));
  EXPECT_INVALID(clip(context(), plane(), {0, 4}));
  EXPECT_INVALID(clip(context(), several(2), {-4, -4}, {}));
}

TEST_P(WrongArguments, Counts) {
  Stack three = several(3);
  for (const Stack& misfit : {three.slice(0, 0), several(2), several(4)}) {
    EXPECT_INVALID(ccf(context(), three, misfit));
    EXPECT_INVALID(ccfx(context(), three, misfit));
    EXPECT_INVALID(insert_clip(context(), three, misfit, {}));
    EXPECT_INVALID(transform(context(), three, std::vector<Pose>(misfit.size())));
  }
  EXPECT_TRUE(agrees(three, to_batch(several(3)), 0));
}

TEST_P(WrongArguments, NoUsableReference) {
  const Stack unusable = stack({Pixels({24, 20}, 2), spoilt(noise({24, 20}, 1), not_a_number)});
  for (const Stack& references : {unusable, unusable.slice(0, 0)}) {
    EXPECT_INVALID(ccf_peaks(context(), plane(), references));
    EXPECT_INVALID(align(context(), plane(), references));
  }
}

TEST_P(WrongArguments, Options) {
  for (const CcfxOptions& rows : {CcfxOptions{-1, 4}, {0, 21}, {5, 5}, {6, 5}, {.y0 = 20}}) {
    EXPECT_INVALID(ccfx(context(), plane(), plane(), rows)) << "from row " << rows.y0;
  }
  for (const UnwrapOptions& polar : {UnwrapOptions{-1}, {5, 5}, {6, 5}, {9}, {.angles = 0}, {.angles = -8}}) {
    EXPECT_INVALID(unwrap(context(), plane(), polar)) << "from radius " << polar.r0;
  }
  EXPECT_INVALID(find_peak(context(), plane(), {.max_shift = -1}));
  EXPECT_INVALID(ccf_peaks(context(), plane(), plane(), {.max_shift = -1}));
  EXPECT_INVALID(align(context(), plane(), plane(), {.max_shift = -1}));
  EXPECT_INVALID(transform(context(), plane(), {.alpha = not_a_number}));
  EXPECT_INVALID(transform(context(), plane(), {.tx = infinity}));
}

TEST_P(WrongArguments, AReadOnlyTarget) {
  Stack read_only = plane();
  EXPECT_INVALID(insert_clip(context(), read_only, plane(), {}));
}

IMGCACHE_TEST_ON_EACH_DEVICE(Textures);
IMGCACHE_TEST_ON_EACH_DEVICE(Usage);
IMGCACHE_TEST_ON_EACH_DEVICE(WrongArguments);

}  // namespace
}  // namespace imgcache::test
