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

template <class Body>
void launch(const Executor& executor, void (*kernel)(Body), const LaunchOptions& grid, const Body& body) {
  launch_prepared(*executor.queue, reinterpret_cast<const void*>(kernel), grid, &body);
}

#endif

}  // namespace imgcache::detail
