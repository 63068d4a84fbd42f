#pragma once

#include <cstdint>

#include "image/step.hpp"

namespace imgcache::detail {

/// A batch of matrices, each stored row by row. Distances are in elements.
struct Matrices {
  const void* data = nullptr;
  std::int64_t pitch = 0;   ///< from row to row
  std::int64_t stride = 0;  ///< from matrix to matrix
};

/// result = left * transposed(right), `count` times.
struct MatrixProduct {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t count = 1;
  Matrices left;
  Matrices right;
  Matrices result;
  bool right_as_it_is = false;  ///< `right` is depth by columns, and is not transposed
  /// All three are float16, and the sums float32. Only on a GPU, and fast where pitches are multiples of 8.
  bool half = false;
  /// The CPU multiplies this many rows at a time, so a row's rounding depends on its place among them alone.
  std::int64_t rows_together = 64;
};

/// With cuBLASLt or BLAS, after Step::begin().
void multiply(const Step& step, const MatrixProduct& product);

/// multiply() on a GPU.
void multiply_with_cublas(const Step& step, const MatrixProduct& product);

}  // namespace imgcache::detail
