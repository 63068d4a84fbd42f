#include "drift/matrix.hpp"

#include <cmath>

namespace imgcache::detail {

Matrix operator*(const Matrix& left, const Matrix& right) {
  Matrix product(left.rows, right.columns);
  for (std::int64_t row = 0; row < left.rows; ++row) {
    double* const to = product.values.data() + row * right.columns;
    for (std::int64_t inner = 0; inner < left.columns; ++inner) {
      const double factor = left(row, inner);
      const double* const from = right.values.data() + inner * right.columns;
      for (std::int64_t column = 0; column < right.columns; ++column) to[column] += factor * from[column];
    }
  }
  return product;
}

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix.columns, matrix.rows);
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    for (std::int64_t j = 0; j < matrix.columns; ++j) result(j, i) = matrix(i, j);
  }
  return result;
}

Eigensystem eigensystem(Matrix matrix) {
  constexpr int most_sweeps = 30;
  const std::int64_t size = matrix.rows;
  Eigensystem system{{}, Matrix(size, size)};
  double trace = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    system.vectors(i, i) = 1;
    trace += std::abs(matrix(i, i));
  }
  bool turned = true;
  for (int sweep = 0; turned && sweep < most_sweeps; ++sweep) {
    turned = false;
    for (std::int64_t p = 0; p < size; ++p) {
      for (std::int64_t q = p + 1; q < size; ++q) {
        if (!(std::abs(matrix(p, q)) > 1e-7 * trace)) continue;
        turned = true;
        const double ratio = (matrix(q, q) - matrix(p, p)) / (2 * matrix(p, q));
        const double tangent = std::copysign(1.0, ratio) / (std::abs(ratio) + std::sqrt(ratio * ratio + 1));
        const double cosine = 1 / std::sqrt(tangent * tangent + 1);
        const auto turn = [&](double& a, double& b) {
          const double first = a;
          a = cosine * (first - tangent * b);
          b = cosine * (tangent * first + b);
        };
        for (std::int64_t i = 0; i < size; ++i) turn(matrix(p, i), matrix(q, i));
        for (std::int64_t i = 0; i < size; ++i) turn(matrix(i, p), matrix(i, q));
        for (std::int64_t i = 0; i < size; ++i) turn(system.vectors(i, p), system.vectors(i, q));
      }
    }
  }
  for (std::int64_t i = 0; i < size; ++i) system.values.push_back(std::fmax(matrix(i, i), 0));
  return system;
}

}  // namespace imgcache::detail
