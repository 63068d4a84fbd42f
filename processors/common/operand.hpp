#pragma once

#include "common/pixels.hpp"
#include "image/step.hpp"

namespace imgcache::detail {

/// A step's input, read from linear memory or through its cached texture.
class Operand {
 public:
  Operand(Step& step, const Piece& piece, bool texture);

  /// After Step::begin(). A Fourier image is read as its floats.
  Pixels pixels() const;
  const Step::Ref<const float>& memory() const { return memory_; }

 private:
  Step::Ref<const float> memory_;
  Int3 shape_;
  std::int64_t first_;
  bool texture_;
};

/// An operand for an FFT, which needs linear memory aligned for complex numbers. A texture, or a range that
/// starts at an odd float, is copied to scratch.
class LinearOperand {
 public:
  LinearOperand(Step& step, const Piece& piece, bool texture);

  /// Call once, after Step::begin().
  const float* fetch() const;

 private:
  const Step& step_;
  Operand operand_;
  std::int64_t count_;
  bool copies_;
  Step::Ref<float> copy_;
};

/// Copies the region at `corner` of each image, with zeros where it leaves the image.
void copy_region(const Executor& executor, const Pixels& from, Int3 corner, float* to, Shape shape,
                 std::int64_t count);

/// Copies each image, moved round by `by`.
void copy_rolled(const Executor& executor, const Pixels& from, Int3 by, float* to, std::int64_t count);

void copy_scaled(const Executor& executor, const Complex* from, float factor, Complex* to, Shape shape,
                 std::int64_t count);

/// table[row][column] = exp(2 pi i * column * (first_row + row) / period)
void fill_phases(const Executor& executor, Complex* table, std::int64_t columns, std::int64_t rows,
                 std::int64_t first_row, std::int64_t period);

}  // namespace imgcache::detail
