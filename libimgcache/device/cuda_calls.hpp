#pragma once

#include <cuda_runtime_api.h>

#include "device/backend.hpp"

struct CUctx_st;

namespace imgcache::detail {

/// Throws OutOfMemory, DeviceLost or DeviceError, and clears CUDA's last error where that can be done.
void check_cuda(cudaError_t status, const char* what);

/// A GPU's primary context, retained for good: other CUDA users in the process share it.
CUctx_st* primary_context(int index);

/// Lets a kernel have all the shared memory of a block. Returns the most blocks in a cluster of it, or 0 if
/// the card, or the code that was built for it, is too old for clusters and early starts. `backend` is a CUDA
/// one.
int prepare_kernel(Backend& backend, const void* kernel);

/// Makes a GPU current for this thread, and then restores the caller's device and context.
class CudaScope {
 public:
  explicit CudaScope(CUctx_st* context) noexcept;
  /// `backend` is a CUDA one.
  explicit CudaScope(Backend& backend);
  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;
  ~CudaScope();

 private:
  CUctx_st* previous_ = nullptr;
  bool switched_ = false;
};

}  // namespace imgcache::detail
