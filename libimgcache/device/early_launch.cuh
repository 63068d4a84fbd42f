#pragma once

// What cards have from compute capability 9.0 on: clusters of blocks, and kernels that start before the one
// ahead of them ends. Step::launch_early() knows when that is safe.

#include "device/launch.cuh"

namespace imgcache::detail {

/// Lets a kernel that starts early begin, once all blocks of this one have.
IMGCACHE_INLINE void admit_next_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Each thread of a kernel that may start early calls this before it writes to the device's memory.
IMGCACHE_INLINE void await_earlier_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

#ifdef __CUDACC__

struct LaunchOptions {
  int count;  ///< of blocks, or of clusters along y
  int threads;
  std::int64_t shared_bytes;
  bool starts_early = false;  ///< if the card can
  int cluster = 0;
};

template <class Body>
void launch(const Executor& executor, void (*kernel)(Body), const LaunchOptions& grid, const Body& body) {
  Backend& backend = executor.queue->backend();
  const CudaScope scope(backend);
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                       {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.programmaticStreamSerializationAllowed = int{grid.starts_early};
  attributes[1].val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  const bool is_recent = prepare_kernel(backend, reinterpret_cast<const void*>(kernel)) > 0;
  const cudaLaunchConfig_t config{grid.cluster > 0 ? dim3(grid.cluster, grid.count) : dim3(grid.count),
                                  dim3(grid.threads),
                                  static_cast<std::size_t>(grid.shared_bytes),
                                  executor.queue->native(),
                                  attributes,
                                  grid.cluster > 0 ? 2U : unsigned{is_recent}};
  check_cuda(cudaLaunchKernelEx(&config, kernel, body), "launching a kernel");
}

#endif

}  // namespace imgcache::detail
