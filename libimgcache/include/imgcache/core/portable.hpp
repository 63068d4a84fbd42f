#pragma once

/// Marks a function that is written once for the CPU and the GPU. It needs no CUDA to compile.
#ifdef __CUDACC__
#define IMGCACHE_PORTABLE __host__ __device__
#define IMGCACHE_INLINE __host__ __device__ __forceinline__
#else
#define IMGCACHE_PORTABLE
#define IMGCACHE_INLINE inline
#endif
