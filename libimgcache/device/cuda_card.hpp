#pragma once

#include <mutex>

#include "device/cuda_calls.hpp"

namespace imgcache::detail {

/// What the queues of one card share.
class CudaCard {
 public:
  CUctx_st* context = nullptr;
  cudaMemPool_t pool = nullptr;

  /// The spare is the small block that was freed last. A loop of single calls frees one result for each that
  /// it makes, and the pool would take a tenth of its time.
  static constexpr std::int64_t largest_spare = 1 << 20;
  /// Null unless it has this size, and was freed on this stream.
  void* take_spare(cudaStream_t stream, std::int64_t bytes);
  /// Frees the one before. A stream must not be destroyed with its block here.
  void keep_spare(cudaStream_t stream, void* memory, std::int64_t bytes);
  void free_spare() { keep_spare(nullptr, nullptr, 0); }

 private:
  std::mutex spare_mutex_;
  cudaStream_t spare_stream_ = nullptr;
  void* spare_ = nullptr;
  std::int64_t spare_bytes_ = 0;
};

/// The `backend` owns the `card`.
std::shared_ptr<Queue> make_cuda_queue(std::shared_ptr<Backend> backend, CudaCard& card, Priority priority);
std::shared_ptr<Queue> wrap_cuda_queue(std::shared_ptr<Backend> backend, CudaCard& card, cudaStream_t stream);
std::unique_ptr<Array> make_cuda_array(CUctx_st* context, Shape extent);

}  // namespace imgcache::detail
