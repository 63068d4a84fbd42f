#include "common/matrix_product.hpp"

#include <algorithm>

#include "common/blas.hpp"

namespace imgcache::detail {
namespace {

float* row_of(const Matrices& matrices, std::int64_t index, std::int64_t row) {
  return static_cast<float*>(const_cast<void*>(matrices.data)) + index * matrices.stride +
         row * matrices.pitch;
}

}  // namespace

void multiply(const Step& step, const MatrixProduct& product) {
#if IMGCACHE_HAS_CUDA
  if (step.executor().kind() == DeviceKind::cuda) return multiply_with_cublas(step, product);
#endif
  prepare_blas();
  const std::int64_t parts = divide_up(product.rows, product.rows_together);
  const std::int64_t work =
      std::min(product.rows, product.rows_together) * product.columns * product.depth / 16;
  step.executor().on_host(parts * product.count, work, [p = product](std::int64_t begin, std::int64_t end) {
    const BlasTurn blas;
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t index = item % p.count;
      const std::int64_t row = item / p.count * p.rows_together;
      blas.sgemm(CblasRowMajor, CblasNoTrans, p.right_as_it_is ? CblasNoTrans : CblasTrans,
                 static_cast<int>(std::min(p.rows_together, p.rows - row)), static_cast<int>(p.columns),
                 static_cast<int>(p.depth), 1, row_of(p.left, index, row), static_cast<int>(p.left.pitch),
                 row_of(p.right, index, 0), static_cast<int>(p.right.pitch), 0, row_of(p.result, index, row),
                 static_cast<int>(p.result.pitch));
    }
  });
}

}  // namespace imgcache::detail
