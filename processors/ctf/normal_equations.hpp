#pragma once

#include <cmath>
#include <vector>

namespace imgcache::detail {

/// A small problem of linear least squares.
class NormalEquations {
 public:
  explicit NormalEquations(int unknowns)
      : size_(unknowns), matrix_(static_cast<std::size_t>(unknowns) * unknowns), right_(unknowns) {}

  /// Only the lower triangle is read.
  double& matrix(int row, int column) { return matrix_[row * size_ + column]; }
  double& right(int row) { return right_[row]; }

  /// The problem with only the first unknowns.
  NormalEquations leading(int unknowns) const {
    NormalEquations part(unknowns);
    for (int row = 0; row < unknowns; ++row) {
      part.right_[row] = right_[row];
      for (int column = 0; column <= row; ++column) part.matrix(row, column) = matrix_[row * size_ + column];
    }
    return part;
  }

  /// By Cholesky's method, once. An unknown that nothing determines is 0.
  std::vector<double> solve() {
    std::vector<double> inverse(size_);  // of the factor's diagonal
    for (int row = 0; row < size_; ++row) {
      for (int column = 0; column <= row; ++column) {
        double rest = matrix(row, column);
        for (int k = 0; k < column; ++k) rest -= matrix(row, k) * matrix(column, k);
        if (column < row) {
          matrix(row, column) = rest * inverse[column];
        } else if (rest > 1e-10 * matrix(row, row)) {
          inverse[row] = 1 / std::sqrt(rest);
        }
      }
      for (int k = 0; k < row; ++k) right_[row] -= matrix(row, k) * right_[k];
      right_[row] *= inverse[row];
    }
    for (int row = size_ - 1; row >= 0; --row) {
      for (int k = row + 1; k < size_; ++k) right_[row] -= matrix(k, row) * right_[k];
      right_[row] *= inverse[row];
    }
    return right_;
  }

 private:
  int size_;
  std::vector<double> matrix_;
  std::vector<double> right_;
};

}  // namespace imgcache::detail
