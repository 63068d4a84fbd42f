#include "fixture.hpp"

#include <algorithm>
#include <cmath>

namespace imgcache::test {

std::vector<Shape> joined(std::initializer_list<std::vector<Shape>> lists) {
  std::vector<Shape> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Image to_image(Cache& cache, const Pixels& pixels) {
  return {cache, pixels.shape, std::vector<float>(pixels.values.begin(), pixels.values.end())};
}

Stack to_stack(Cache& cache, const Batch& batch) {
  std::vector<float> all;
  for (const Pixels& pixels : batch) all.insert(all.end(), pixels.values.begin(), pixels.values.end());
  return {cache, batch.at(0).shape, all};
}

Stack with_pixel_size(Stack stack, double angstroms) {
  Header header;
  header.set_pixel_size(angstroms);
  for (int i = 0; i < stack.size(); ++i) stack.set_header(i, header);
  return stack;
}

Stack with_ctfs(Stack stack, CtfCorrection correction) {
  for (int i = 0; i < stack.size(); ++i) {
    Header header;
    header.set_pixel_size(micrograph_pixel);
    header.set_ctf(some_ctf(i, correction));
    stack.set_header(i, header);
  }
  return stack;
}

Pixels to_pixels(const Image& image) {
  Pixels pixels(stored_shape(image.shape(), image.domain()));
  std::ranges::copy(image.to_vector(), pixels.values.begin());
  return pixels;
}

Batch to_batch(const Stack& stack) {
  const std::vector<float> all = stack.to_vector();
  auto next = all.begin();
  return generate(stack.size(), [&](int) {
    return tabulate(stored_shape(stack.shape(), stack.domain()), [&](Offset) { return *next++; });
  });
}

testing::AssertionResult agrees(const Pixels& actual, const Pixels& expected, double share) {
  if (actual.shape != expected.shape) {
    return testing::AssertionFailure()
           << "the shape is " << to_string(actual.shape) << ", not " << to_string(expected.shape);
  }
  double largest = 0;
  for (double value : expected.values) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    if (!(std::abs(actual.values[i] - expected.values[i]) <= share * largest)) {
      return testing::AssertionFailure()
             << "value " << i << " of " << to_string(actual.shape) << " is " << actual.values[i] << ", not "
             << expected.values[i] << "; the largest is " << largest;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult agrees(const Image& actual, const Pixels& expected, double share) {
  return agrees(to_pixels(actual), expected, share);
}

testing::AssertionResult agrees(const Batch& actual, const Batch& expected, double share) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " images, not " << expected.size();
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (auto result = agrees(actual[i], expected[i], share); !result) return result << ", in image " << i;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult agrees(const Stack& actual, const Batch& expected, double share) {
  return agrees(to_batch(actual), expected, share);
}

}  // namespace imgcache::test
