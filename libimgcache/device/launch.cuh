#pragma once

// Runs one functor on either the GPU or the CPU's threads. For sources listed with imgcache_kernels().

#include <algorithm>
#include <cstdint>
#include <imgcache/core/pixel_walk.hpp>
#include <imgcache/core/shape.hpp>
#include <vector>

#include "core/portable.hpp"
#include "device/executor.hpp"

#ifdef __CUDACC__
#include "device/cuda_calls.hpp"
#endif

namespace imgcache::detail {

/// One element of a batch of images.
struct Site {
  int x;
  int y;
  int z;
  std::int64_t image;
  std::int64_t within;  ///< from the image's first element
  std::int64_t flat;    ///< from the batch's first element
};

/// The threads that share one item of for_each_team(). On the CPU it is a single thread.
struct SoloTeam {
  static constexpr int size = 1;
  static constexpr int rank() { return 0; }
  static constexpr void synchronize() {}
  static constexpr int members() { return 1; }
  static constexpr float sum(float value) { return value; }
  /// Gives every member the combination of all members' values. `combine` must be commutative.
  template <class T, class Combine>
  static constexpr T reduce(T value, Combine /*combine*/) {
    return value;
  }
};

/// Shares one image among a team: calls `visit(x, y, z, within)` for this member's elements.
template <class Team, class Visit>
IMGCACHE_PORTABLE void share_sites(Team team, int nx, int ny, int nz, Visit visit) {
  if constexpr (Team::size == 1) {
    std::int64_t within = 0;
    for (int z = 0; z < nz; ++z) {
      for (int y = 0; y < ny; ++y, within += nx) {
        for (int x = 0; x < nx; ++x) visit(x, y, z, within + x);
      }
    }
  } else {
    const PixelWalk walk(nx, ny, Team::size);
    PixelPosition at = walk.start(team.rank());
    for (std::int64_t within = team.rank(); at.z < nz; within += Team::size, walk.advance(at))
      visit(at.x, at.y, at.z, within);
  }
}

struct Plus {
  template <class T>
  IMGCACHE_PORTABLE T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

#ifdef __CUDACC__

template <int Size>
struct BlockTeam {
  static constexpr int size = Size;
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static void synchronize() { __syncthreads(); }

  // Not CUB's: its headers would double the time that each kernel file takes to compile.
  template <class T, class Combine>
  __device__ static T reduce(T value, Combine combine) {
    constexpr int warp = 32;
    constexpr int words = sizeof(T) / sizeof(int);
    static_assert(Size % warp == 0 && sizeof(T) % sizeof(int) == 0);
    for (int distance = warp / 2; distance > 0; distance /= 2) {
      int bits[words];
      memcpy(bits, &value, sizeof(T));
      for (int& word : bits) word = __shfl_xor_sync(~0U, word, distance);
      T other;
      memcpy(&other, bits, sizeof(T));
      value = combine(value, other);
    }
    if constexpr (Size > warp) {
      __shared__ int of_warps[Size / warp][words];
      if (rank() % warp == 0) memcpy(of_warps[rank() / warp], &value, sizeof(T));
      __syncthreads();
      memcpy(&value, of_warps[0], sizeof(T));
      for (int i = 1; i < Size / warp; ++i) {
        T other;
        memcpy(&other, of_warps[i], sizeof(T));
        value = combine(value, other);
      }
      __syncthreads();
    }
    return value;
  }
};

/// The team of for_each_block(), whose size is chosen at the launch.
struct WholeBlock {
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static int members() { return static_cast<int>(blockDim.x); }
  __device__ static void synchronize() { __syncthreads(); }

  /// Once in a kernel.
  __device__ static float sum(float value) {
    __shared__ float of_warps[32];
    value = BlockTeam<32>::reduce(value, Plus());
    if (rank() % 32 == 0) of_warps[rank() / 32] = value;
    __syncthreads();
    return BlockTeam<32>::reduce(rank() % 32 < members() / 32 ? of_warps[rank() % 32] : 0.0F, Plus());
  }
};

/// Divides by a multiplication where all numbers fit 32 bits, as the GPU has no integer divider.
struct Divisor {
  Divisor(std::int64_t by, std::int64_t largest)
      : value(by), reciprocal(by > 1 && largest <= UINT32_MAX ? UINT64_MAX / by + 1 : 0) {}

  __device__ std::int64_t divide(std::int64_t n) const {
    if (reciprocal != 0)
      return static_cast<std::int64_t>(__umul64hi(reciprocal, static_cast<std::uint32_t>(n)));
    return value == 1 ? n : n / value;
  }

  std::int64_t value;
  std::uint64_t reciprocal;
};

constexpr int threads_per_block = 256;
constexpr int sites_per_thread = 2;

template <class Body>
__global__ void __launch_bounds__(threads_per_block)
    for_each_kernel(Body body, std::int64_t total, Divisor image, Divisor row, Divisor column) {
  std::int64_t flat = std::int64_t{blockIdx.x} * (threads_per_block * sites_per_thread) + threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < sites_per_thread && flat < total; ++i, flat += threads_per_block) {
    const std::int64_t index = image.divide(flat);
    const std::int64_t within = flat - index * image.value;
    const std::int64_t line = row.divide(within);
    const std::int64_t z = column.divide(line);
    body(Site{static_cast<int>(within - line * row.value), static_cast<int>(line - z * column.value),
              static_cast<int>(z), index, within, flat});
  }
}

template <int Size, class Body>
__global__ void __launch_bounds__(Size) for_each_team_kernel(Body body) {
  body(BlockTeam<Size>{}, std::int64_t{blockIdx.x});
}

template <int MostThreads, int Blocks, class Shared, class Body>
__global__ void __launch_bounds__(MostThreads, Blocks)
    for_each_block_kernel(const __grid_constant__ Body body) {
  extern __shared__ uint4 block_memory[];
  body(WholeBlock{}, std::int64_t{blockIdx.x}, reinterpret_cast<Shared*>(block_memory));
}

/// Launches on the executor's stream, whichever device is current.
template <class... Parameters, class... Arguments>
void launch(const Executor& executor, void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
            std::size_t shared_bytes, const Arguments&... arguments) {
  const CudaScope scope(executor.queue->backend());
  if (shared_bytes > 47 * 1024)
    prepare_kernel(executor.queue->backend(), reinterpret_cast<const void*>(kernel));
  const cudaLaunchConfig_t config{blocks, threads, shared_bytes, executor.queue->native(), nullptr, 0};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

#endif

/// Calls `body(Site)` for every element of `count` images of a shape.
template <class Body>
void for_each(const Executor& executor, Shape shape, std::int64_t count, const Body& body) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    const std::int64_t total = shape.size() * count;
    const auto blocks = static_cast<unsigned>(divide_up(total, threads_per_block * sites_per_thread));
    launch(executor, for_each_kernel<Body>, blocks, threads_per_block, 0, body, total,
           Divisor(shape.size(), total), Divisor(shape.nx, shape.size()), Divisor(shape.ny, shape.size()));
    return;
  }
#endif
  const std::int64_t rows = shape.ny * shape.nz;
  executor.on_host(count * rows, shape.nx, [=](std::int64_t begin, std::int64_t end) {
    const Body local = body;  // stores cannot alias a local copy's members, so the inner loop can vectorise
    const int width = static_cast<int>(shape.nx);
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t image = row / rows;
      const std::int64_t line = row % rows;
      const auto y = static_cast<int>(line % shape.ny);
      const auto z = static_cast<int>(line / shape.ny);
      for (int x = 0; x < width; ++x) local(Site{x, y, z, image, line * width + x, row * width + x});
    }
  });
}

/// Calls `body(team, item)` for `count` items, each costing about `work` pixels. On the GPU a team is `Size`
/// threads, which must all reach each reduce().
template <int Size = 256, class Body>
void for_each_team(const Executor& executor, std::int64_t count, std::int64_t work, const Body& body) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    launch(executor, for_each_team_kernel<Size, Body>, static_cast<unsigned>(count), Size, 0, body);
    return;
  }
#endif
  executor.on_host(count, work, [=](std::int64_t begin, std::int64_t end) {
    const Body local = body;
    for (std::int64_t item = begin; item < end; ++item) local(SoloTeam{}, item);
  });
}

template <class Shared, class Body>
void for_each_block_on_host(const Executor& executor, std::int64_t count, std::int64_t shared_count,
                            const Body& body) {
  executor.on_host(count, shared_count, [=](std::int64_t begin, std::int64_t end) {
    std::vector<Shared> shared(shared_count);
    for (std::int64_t item = begin; item < end; ++item) body(SoloTeam{}, item, shared.data());
  });
}

/// Calls `body(team, item, shared memory)` for `count` items. The compiler keeps the registers few enough for
/// `Blocks` teams of `MostThreads` on a multiprocessor.
template <int MostThreads, int Blocks, class Shared, class Body>
void for_each_block(const Executor& executor, std::int64_t count, [[maybe_unused]] int threads,
                    std::int64_t shared_count, const Body& body) {
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    return launch(executor, for_each_block_kernel<MostThreads, Blocks, Shared, Body>,
                  static_cast<unsigned>(count), threads, bytes_of<Shared>(shared_count), body);
  }
#endif
  for_each_block_on_host<Shared>(executor, count, shared_count, body);
}

}  // namespace imgcache::detail
