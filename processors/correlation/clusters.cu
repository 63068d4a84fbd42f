// whole_image.cuh in clusters of blocks: for boxes that are too large for one block, and for a single call,
// which they spread over many multiprocessors without scratch.

#include <cooperative_groups.h>

#include "correlation/whole_image.cuh"

namespace imgcache::detail {
namespace {

/// The threads of all blocks of a cluster. Code for older cards is never launched.
struct WholeCluster {
#if __CUDA_ARCH__ >= 900
  __device__ static int block() { return static_cast<int>(__clusterRelativeBlockRank()); }
  __device__ static int blocks() { return static_cast<int>(__clusterSizeInBlocks()); }
  __device__ static void synchronize() { cooperative_groups::cluster_group::sync(); }
  __device__ static Complex* in_block(Complex* own, int block) {
    return cooperative_groups::cluster_group::map_shared_rank(own, block);
  }
#else
  __device__ static int block() { return 0; }
  __device__ static int blocks() { return 1; }
  __device__ static void synchronize() {}
  __device__ static Complex* in_block(Complex* own, int /*block*/) { return own; }
#endif
  /// Warps take turns among the blocks, so that each has as much to do.
  __device__ static int rank() {
    return (WholeBlock::rank() / 32 * blocks() + block()) * 32 + WholeBlock::rank() % 32;
  }
  __device__ static int members() { return blocks() * WholeBlock::members(); }
};

/// A run whose values lie in the blocks in turn, so many in each.
template <int Lanes>
struct AcrossBlocks {
  Strided own;

  __device__ Complex& operator[](int index) const {
    return WholeCluster::in_block(own.first, index / Lanes)[index % Lanes * own.stride];
  }
};

/// Over up to `Blocks` blocks. With two operands, it takes the pixels of a partner.
template <int Blocks, int Operands>
struct InCluster {
  static constexpr int operands = Operands;
  static constexpr bool is_cluster = true;

  static constexpr int lanes(int b) { return (b - 1) / Blocks + 1; }
  static constexpr int blocks(int b) { return (b - 1) / lanes(b) + 1; }
  __device__ static int rank() { return WholeCluster::block(); }
  template <class Team>
  __device__ static WholeCluster everyone(Team /*team*/) {
    return {};
  }
  __device__ static std::int64_t image_of(std::int64_t /*block*/) { return blockIdx.y; }
  template <int B>
  __device__ static AcrossBlocks<lanes(B)> across(Strided run) {
    return {run};
  }
};

/// A kernel, with its threads and the blocks that a multiprocessor of 228 kB holds.
template <class ItsSize, class ItsSpread, int Threads, int Blocks>
struct ClusterKernel {
  using Size = ItsSize;
  using Spread = ItsSpread;
  using Body = WholeImage<Size, Spread, WriteMaps<Size>>;
  using Shared = SharedImage<Size, Spread>;
  static constexpr int threads = Threads;
  static constexpr int blocks = Blocks;
  static auto function() { return for_each_block_kernel<Threads, Blocks, Complex, Body>; }

  static bool takes(const MapProblem& problem) {
    return Size::takes(problem) && (Size::length != 0 || has_block_radices(problem));
  }
};

template <int Length, int Cluster, int Threads, int Blocks>
using ForBatches = ClusterKernel<Box<Length>, InCluster<Cluster, 1>, Threads, Blocks>;
template <class Size>
using ForPairs = ClusterKernel<Size, InCluster<16, 2>, 512, 1>;

/// The batches' boxes are those at which a cluster measured quicker than tiles.
template <class Run>
bool with_kernel(const MapProblem& problem, bool partners, const Run& run) {
  if (partners)
    return with_box<ForPairs<Box<64>>, ForPairs<Box<128>>, ForPairs<Box<250>>, ForPairs<Box<256>>,
                    ForPairs<Box<384>>, ForPairs<Box<448>>, ForPairs<Box<0>>, ForPairs<OddBox>>(problem, run);
  return with_box<ForBatches<240, 8, 160, 6>, ForBatches<256, 8, 160, 6>, ForBatches<260, 7, 160, 5>,
                  ForBatches<270, 8, 192, 5>, ForBatches<288, 8, 192, 5>, ForBatches<300, 8, 160, 4>,
                  ForBatches<320, 4, 448, 2>, ForBatches<324, 6, 288, 3>, ForBatches<360, 5, 384, 2>>(problem,
                                                                                                      run);
}

}  // namespace

bool fits_one_cluster(const Executor& executor, const MapProblem& problem, bool partners) {
  if (executor.kind() != DeviceKind::cuda) return false;
  return with_kernel(problem, partners, [&]<class Kernel>(Kernel /*kernel*/) {
    using Spread = typename Kernel::Spread;
    return Kernel::blocks * bytes_of<Complex>(Kernel::Shared::size(problem)) <=
               executor.device().block_shared_bytes &&
           Spread::blocks(problem.y.b) <=
               prepare_kernel(executor.queue->backend(), reinterpret_cast<const void*>(Kernel::function()))
                   .largest_cluster;
  });
}

void correlate_in_clusters(const Executor& executor, const MapProblem& problem) {
  with_kernel(problem, problem.partners != nullptr, [&]<class Kernel>(Kernel /*kernel*/) {
    using Spread = typename Kernel::Spread;
    const int cluster = Spread::blocks(problem.y.b);
    launch(executor, Kernel::function(),
           {problem.count, Kernel::threads, bytes_of<Complex>(Kernel::Shared::size(problem)),
            problem.starts_early, cluster},
           typename Kernel::Body{problem, {}, Kernel::blocks * executor.device().multiprocessors / cluster});
    return true;
  });
}

}  // namespace imgcache::detail
