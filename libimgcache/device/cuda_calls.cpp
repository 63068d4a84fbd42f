#include "device/cuda_calls.hpp"

#include <cuda.h>
#include <fmt/core.h>

#include <imgcache/core/error.hpp>

namespace imgcache::detail {
namespace {

/// Looked up at run time: linking the driver would keep the program from starting on a machine without one.
template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  check_cuda(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr), name);
#else
  check_cuda(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr), name);
#endif
  if (address == nullptr) throw DeviceUnavailable(fmt::format("the CUDA driver lacks {}", name));
  return reinterpret_cast<Function*>(address);
}

struct Driver {
  decltype(cuCtxGetCurrent)* get_context = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxSetCurrent)* set_context = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  decltype(cuDeviceGet)* get_device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(cuDevicePrimaryCtxRetain)* retain_context =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

bool is_fatal(cudaError_t status) {
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorECCUncorrectable:
    case cudaErrorContextIsDestroyed:
      return true;
    default:
      return false;
  }
}

}  // namespace

void check_cuda(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string message = fmt::format("CUDA: {}: {}", what, cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  if (is_fatal(status)) throw DeviceLost(message + " (fatal: this process cannot use the GPU again)");
  throw DeviceError(message);
}

CUctx_st* primary_context(int index) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUresult status = driver().get_device(&device, index);
  if (status == CUDA_SUCCESS) status = driver().retain_context(&context, device);
  if (status != CUDA_SUCCESS) {
    // The driver and the runtime number their errors alike.
    throw DeviceUnavailable(fmt::format("cuda:{} cannot be used: {}", index,
                                        cudaGetErrorString(static_cast<cudaError_t>(status))));
  }
  return context;
}

// NOLINTBEGIN(bugprone-exception-escape): the driver was found when the context was made
CudaScope::CudaScope(CUctx_st* context) noexcept {
  driver().get_context(&previous_);
  switched_ = previous_ != context;
  if (switched_) driver().set_context(context);
}

CudaScope::~CudaScope() {
  if (switched_) driver().set_context(previous_);
}
// NOLINTEND(bugprone-exception-escape)

}  // namespace imgcache::detail
