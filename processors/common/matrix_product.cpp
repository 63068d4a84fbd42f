#include "common/matrix_product.hpp"

#include <cblas.h>

#include <algorithm>
#include <mutex>

// Null with a BLAS other than OpenBLAS.
#pragma weak openblas_get_parallel
#pragma weak openblas_get_num_threads
#pragma weak openblas_set_num_threads
// NOLINTBEGIN(readability-redundant-declaration)
extern "C" int openblas_get_parallel();
extern "C" int openblas_get_num_threads();
extern "C" void openblas_set_num_threads(int num_threads);
// NOLINTEND(readability-redundant-declaration)

namespace imgcache::detail {
namespace {

/// Our threads share the work, so OpenBLAS must not share it again. The setting is the whole process's, and
/// is put back when the last product ends.
class SingleThreadedBlas {
 public:
  SingleThreadedBlas() : lock_(mutex) {
    if (openblas_set_num_threads != nullptr) {
      if (users++ == 0) former_threads = openblas_get_num_threads();
      openblas_set_num_threads(1);  // in each thread, for the build that uses OpenMP
    }
    // The build without threads has no locks either, and serves one caller at a time.
    if (openblas_get_parallel == nullptr || openblas_get_parallel() != 0) lock_.unlock();
  }
  SingleThreadedBlas(const SingleThreadedBlas&) = delete;
  SingleThreadedBlas& operator=(const SingleThreadedBlas&) = delete;
  ~SingleThreadedBlas() {
    if (!lock_.owns_lock()) lock_.lock();
    if (openblas_set_num_threads != nullptr && --users == 0) openblas_set_num_threads(former_threads);
  }

 private:
  static inline std::mutex mutex;
  static inline int users = 0;
  static inline int former_threads = 1;
  std::unique_lock<std::mutex> lock_;
};

float* row_of(const Matrices& matrices, std::int64_t index, std::int64_t row) {
  return static_cast<float*>(const_cast<void*>(matrices.data)) + index * matrices.stride +
         row * matrices.pitch;
}

}  // namespace

void multiply(const Step& step, const MatrixProduct& product) {
#if IMGCACHE_HAS_CUDA
  if (step.executor().kind() == DeviceKind::cuda) return multiply_with_cublas(step, product);
#endif
  const std::int64_t parts = divide_up(product.rows, product.rows_together);
  const std::int64_t work =
      std::min(product.rows, product.rows_together) * product.columns * product.depth / 16;
  step.executor().on_host(parts * product.count, work, [p = product](std::int64_t begin, std::int64_t end) {
    const SingleThreadedBlas single_threaded;
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t index = item % p.count;
      const std::int64_t row = item / p.count * p.rows_together;
      cblas_sgemm(CblasRowMajor, CblasNoTrans, p.right_as_it_is ? CblasNoTrans : CblasTrans,
                  static_cast<int>(std::min(p.rows_together, p.rows - row)), static_cast<int>(p.columns),
                  static_cast<int>(p.depth), 1, row_of(p.left, index, row), static_cast<int>(p.left.pitch),
                  row_of(p.right, index, 0), static_cast<int>(p.right.pitch), 0, row_of(p.result, index, row),
                  static_cast<int>(p.result.pitch));
    }
  });
}

}  // namespace imgcache::detail
