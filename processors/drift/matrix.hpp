#pragma once

#include <cstdint>
#include <vector>

namespace imgcache::detail {

/// A small matrix on the host, row after row.
struct Matrix {
  Matrix() = default;
  Matrix(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  double& operator()(std::int64_t row, std::int64_t column) { return values[row * columns + column]; }
  double operator()(std::int64_t row, std::int64_t column) const { return values[row * columns + column]; }

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<double> values;
};

Matrix operator*(const Matrix& left, const Matrix& right);
Matrix transposed(const Matrix& matrix);

struct Eigensystem {
  std::vector<double> values;
  Matrix vectors;  ///< its columns
};

/// Of a symmetric matrix, by Jacobi's rotations.
Eigensystem eigensystem(Matrix matrix);

}  // namespace imgcache::detail
