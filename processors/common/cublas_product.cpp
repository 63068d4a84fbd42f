#include <cublasLt.h>
#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/error.hpp>

#include "common/late_library.hpp"
#include "common/matrix_product.hpp"
#include "device/cuda_calls.hpp"

namespace imgcache::detail {
namespace {

/// Those that end in _internal are what the header's inline functions call.
struct CublasLt {
  LateLibrary library{"cublasLt", CUBLAS_VER_MAJOR};
  IMGCACHE_LATE_FUNCTION(cublasLtCreate);
  IMGCACHE_LATE_FUNCTION(cublasLtDestroy);
  IMGCACHE_LATE_FUNCTION(cublasLtGetStatusString);
  IMGCACHE_LATE_FUNCTION(cublasLtMatmul);
  IMGCACHE_LATE_FUNCTION(cublasLtMatmulDescInit_internal);
  IMGCACHE_LATE_FUNCTION(cublasLtMatmulDescSetAttribute);
  IMGCACHE_LATE_FUNCTION(cublasLtMatrixLayoutInit_internal);
  IMGCACHE_LATE_FUNCTION(cublasLtMatrixLayoutSetAttribute);
};

const CublasLt& cublas() {
  static const CublasLt functions;
  return functions;
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  check_cuda(cudaGetLastError(), "multiplying matrices");
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("multiplying matrices: out of memory");
  throw DeviceError(fmt::format("multiplying matrices: {}", cublas().cublasLtGetStatusString(status)));
}

/// cuBLAS stores column by column, so it sees each of our matrices transposed.
cublasLtMatrixLayoutOpaque_t layout_of(const Matrices& matrices, std::int64_t rows, std::int64_t columns,
                                       const MatrixProduct& product, std::int32_t count) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check(cublas().cublasLtMatrixLayoutInit_internal(
      &layout, sizeof layout, product.half ? CUDA_R_16F : CUDA_R_32F, columns, rows, matrices.pitch));
  check(cublas().cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                                  sizeof count));
  check(cublas().cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                  &matrices.stride, sizeof matrices.stride));
  return layout;
}

}  // namespace

class BlasHandle {
 public:
  explicit BlasHandle(Queue& queue) : queue_(queue.shared_from_this()) {
    check(cublas().cublasLtCreate(&handle_));
  }
  BlasHandle(const BlasHandle&) = delete;
  BlasHandle& operator=(const BlasHandle&) = delete;
  ~BlasHandle() {
    if (LateLibrary::any_has_ended()) return;
    const CudaScope scope(queue_->backend());
    cublas().cublasLtDestroy(handle_);
  }

  /// With no work area, which also rules out the methods whose sums are in no fixed order.
  void multiply(const MatrixProduct& product, std::int64_t first, std::int32_t count) const {
    cublasLtMatmulDescOpaque_t operation{};
    check(cublas().cublasLtMatmulDescInit_internal(&operation, sizeof operation, CUBLAS_COMPUTE_32F,
                                                   CUDA_R_32F));
    const cublasOperation_t turn = product.right_as_it_is ? CUBLAS_OP_N : CUBLAS_OP_T;
    check(
        cublas().cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &turn, sizeof turn));
    auto left = layout_of(product.left, product.rows, product.depth, product, count);
    auto right = product.right_as_it_is
                     ? layout_of(product.right, product.depth, product.columns, product, count)
                     : layout_of(product.right, product.columns, product.depth, product, count);
    auto result = layout_of(product.result, product.rows, product.columns, product, count);
    const auto start = [&](const Matrices& matrices) {
      return static_cast<char*>(const_cast<void*>(matrices.data)) +
             first * matrices.stride * (product.half ? 2 : 4);
    };
    const float one = 1;
    const float zero = 0;
    check(cublas().cublasLtMatmul(handle_, &operation, &one, start(product.right), &right,
                                  start(product.left), &left, &zero, start(product.result), &result,
                                  start(product.result), &result, nullptr, nullptr, 0, queue_->native()));
  }

 private:
  std::shared_ptr<Queue> queue_;
  cublasLtHandle_t handle_ = nullptr;
};

void multiply_with_cublas(const Step& step, const MatrixProduct& product) {
  constexpr std::int64_t most_at_once = 32768;  // a grid's depth is 16 bits
  Queue& queue = *step.executor().queue;
  const CudaScope scope(queue.backend());
  auto& handle = step.context().blas;
  if (!handle) handle = std::make_shared<BlasHandle>(queue);
  for (std::int64_t first = 0; first < product.count; first += most_at_once)
    handle->multiply(product, first,
                     static_cast<std::int32_t>(std::min(most_at_once, product.count - first)));
}

}  // namespace imgcache::detail
