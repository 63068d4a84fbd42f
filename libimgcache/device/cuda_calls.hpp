#pragma once

#include <cuda_runtime_api.h>

#include "device/backend.hpp"

struct CUctx_st;
struct CUfunc_st;

namespace imgcache::detail {

/// Throws OutOfMemory, DeviceLost or DeviceError, and clears CUDA's last error where that can be done.
void check_cuda(cudaError_t status, const char* what);

/// A GPU's primary context, retained for good: other CUDA users in the process share it.
CUctx_st* primary_context(int index);

struct PreparedKernel {
  CUfunc_st* function = nullptr;
  /// In blocks. It is 0 if the card, or the code that was built for it, is too old for clusters and early
  /// starts.
  int largest_cluster = 0;
};

/// Lets a kernel have all the shared memory of a block. `backend` is a CUDA one.
PreparedKernel prepare_kernel(Backend& backend, const void* kernel);

struct LaunchOptions {
  int count = 0;  ///< of blocks, or of clusters along y
  int threads = 0;
  std::int64_t shared_bytes = 0;
  bool starts_early = false;  ///< if the card can
  int cluster = 0;
};

/// For a kernel of one parameter. It goes straight to the driver, which saves a single call a twentieth of
/// its time.
void launch_prepared(const Queue& queue, const void* kernel, const LaunchOptions& grid, const void* argument);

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
