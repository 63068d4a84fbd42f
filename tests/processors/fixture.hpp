#pragma once

#include <gmock/gmock.h>

#include <imgcache/processors.hpp>
#include <support/devices.hpp>

#include "samples.hpp"

namespace imgcache::test {

/// As a share of the largest expected value.
inline constexpr double tolerance = 2e-5;

/// Even, odd, prime and not square.
inline const std::vector<Shape> lines = {{2}, {50}, {37}};
inline const std::vector<Shape> planes = {{32, 32}, {33, 33}, {37, 31}, {24, 29}, {27, 20}};
inline const std::vector<Shape> volumes = {{8, 8, 8}, {7, 11, 5}, {10, 9, 6}};
std::vector<Shape> joined(std::initializer_list<std::vector<Shape>> lists);
inline const std::vector<Shape> all_ranks = joined({lines, planes, volumes});

Image to_image(Cache& cache, const Pixels& pixels);
Stack to_stack(Cache& cache, const Batch& batch);
/// Gives each header a pixel size.
Stack with_pixel_size(Stack stack, double angstroms);
/// Gives header i the pixel size of micrographs, and some_ctf(i).
Stack with_ctfs(Stack stack, CtfCorrection correction = CtfCorrection::none);
Pixels to_pixels(const Image& image);
Batch to_batch(const Stack& stack);

/// Whether the shapes are equal, and the values within a share of each expected image's largest.
testing::AssertionResult agrees(const Pixels& actual, const Pixels& expected, double share = tolerance);
testing::AssertionResult agrees(const Image& actual, const Pixels& expected, double share = tolerance);
testing::AssertionResult agrees(const Batch& actual, const Batch& expected, double share = tolerance);
testing::AssertionResult agrees(const Stack& actual, const Batch& expected, double share = tolerance);

/// Matches a call that throws an InvalidArgument with these words.
inline auto is_refused_with(const std::string& words) {
  return testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(words));
}

class ProcessorTest : public OnEachDevice {
 protected:
  Image image(const Pixels& pixels) { return to_image(cache(), pixels); }
  Stack stack(const Batch& batch) { return to_stack(cache(), batch); }

  /// Compares `process`, of an Image and of a Stack, with `expect`, of Pixels.
  template <class Process, class Expect>
  void check(Shape shape, Process process, Expect expect, double share = tolerance) {
    SCOPED_TRACE(to_string(shape));
    const Batch inputs = noises(shape, 3, 1);
    const Batch expected = each(inputs, expect);
    EXPECT_TRUE(agrees(process(image(inputs[1])), expected[1], share));
    EXPECT_TRUE(agrees(process(stack(inputs)), expected, share));
  }
};

}  // namespace imgcache::test

#define EXPECT_INVALID(statement) EXPECT_THROW(statement, imgcache::InvalidArgument)
