#include "device/cuda_calls.hpp"

#include <cuda.h>
#include <fmt/core.h>

#include <imgcache/core/error.hpp>

#include "device/queue.hpp"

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
  decltype(cuLaunchKernelEx)* launch = driver_function<decltype(cuLaunchKernelEx)>("cuLaunchKernelEx");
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

void launch_prepared(const Queue& queue, const void* kernel, const LaunchOptions& grid,
                     const void* argument) {
  const PreparedKernel prepared = prepare_kernel(queue.backend(), kernel);
  const auto count = static_cast<unsigned>(grid.count);
  const auto cluster = static_cast<unsigned>(grid.cluster);
  CUlaunchAttribute attributes[2] = {{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
                                     {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}};
  attributes[0].value.programmaticStreamSerializationAllowed = int{grid.starts_early};
  attributes[1].value.clusterDim = {cluster, 1, 1};
  const CUlaunchConfig config{.gridDimX = cluster > 0 ? cluster : count,
                              .gridDimY = cluster > 0 ? count : 1,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(grid.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(grid.shared_bytes),
                              .hStream = queue.native(),
                              .attrs = attributes,
                              .numAttrs = cluster > 0 ? 2U : unsigned{prepared.largest_cluster > 0}};
  void* arguments[] = {const_cast<void*>(argument)};
  const CudaScope scope(queue.backend());
  check_cuda(static_cast<cudaError_t>(driver().launch(&config, prepared.function, arguments, nullptr)),
             "launching a kernel");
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
