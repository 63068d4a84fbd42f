#include <utility>

#include "core/portable.hpp"
#include "device/cuda_card.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {
namespace {

class CudaMarker : public Marker {
 public:
  CudaMarker(CUctx_st* context, bool timed) : context_(context) {
    check_cuda(cudaEventCreateWithFlags(&event_, timed ? cudaEventDefault : cudaEventDisableTiming),
               "making an event");
  }
  ~CudaMarker() override {
    const CudaScope scope(context_);
    cudaEventDestroy(event_);
  }

  cudaEvent_t native() const override { return event_; }

  void synchronize() override {
    const CudaScope scope(context_);
    check_cuda(cudaEventSynchronize(event_), "waiting for work");
  }

  bool reached() noexcept override {
    const CudaScope scope(context_);
    return cudaEventQuery(event_) != cudaErrorNotReady;
  }

  std::optional<double> seconds_since(const Marker& earlier) const noexcept override {
    const CudaScope scope(context_);
    float milliseconds = 0;
    if (cudaEventElapsedTime(&milliseconds, earlier.native(), event_) == cudaSuccess)
      return milliseconds / 1e3;
    cudaGetLastError();
    return std::nullopt;
  }

 private:
  CUctx_st* context_;
  cudaEvent_t event_ = nullptr;
};

/// Fills in one side of a 3D copy. Linear memory gets its corner in its pointer, because the unit of its
/// position depends on whether the other side is an array.
void describe(const BoxEnd& end, cudaArray_t& array, cudaPitchedPtr& memory, cudaPos& position) {
  const auto size = [](std::int64_t n) { return static_cast<std::size_t>(n); };
  if (end.array != nullptr) {
    array = end.array->native();
    position = {size(end.corner.x), size(end.corner.y), size(end.corner.z)};
  } else {
    memory = {end.memory + end.row_start(0, 0), size(end.extent.nx) * sizeof(float), size(end.extent.nx),
              size(end.extent.ny)};
  }
}

class CudaQueue : public Queue {
 public:
  CudaQueue(std::shared_ptr<Backend> backend, CudaCard& card, cudaStream_t borrowed)
      : Queue(std::move(backend)), card_(card), stream_(borrowed) {}

  CudaQueue(std::shared_ptr<Backend> backend, CudaCard& card, Priority priority)
      : CudaQueue(std::move(backend), card, nullptr) {
    const CudaScope scope(card_.context);
    int lowest = 0;
    int highest = 0;
    check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "asking for priorities");
    check_cuda(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking,
                                            priority == Priority::high ? highest : lowest),
               "making a stream");
    owned_ = true;
  }

  ~CudaQueue() override {
    const CudaScope scope(card_.context);
    if (!owned_) return;
    retry_in_destructor([&] { card_.free_spare(); });
    cudaStreamDestroy(stream_);
  }

  CUstream_st* native() const override { return stream_; }

  void* allocate(std::int64_t bytes) override {
    void* memory = card_.take_spare(stream_, bytes);
    if (memory != nullptr) return memory;
    const CudaScope scope(card_.context);
    check_cuda(cudaMallocFromPoolAsync(&memory, bytes, card_.pool, stream_), "allocating");
    return memory;
  }

  void free(void* memory) override {
    const CudaScope scope(card_.context);
    check_cuda(cudaFreeAsync(memory, stream_), "freeing");
  }

  void recycle(void* memory, std::int64_t bytes) override {
    if (!owned_ || bytes > CudaCard::largest_spare) return free(memory);
    card_.keep_spare(stream_, memory, bytes);
  }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    const CudaScope scope(card_.context);
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }

  void copy_box(const BoxEnd& to, const BoxEnd& from, Shape box) override {
    cudaMemcpy3DParms copy{};
    describe(to, copy.dstArray, copy.dstPtr, copy.dstPos);
    describe(from, copy.srcArray, copy.srcPtr, copy.srcPos);
    const bool counts_pixels = to.array != nullptr || from.array != nullptr;
    copy.extent = {static_cast<std::size_t>(counts_pixels ? box.nx : bytes_of<float>(box.nx)),
                   static_cast<std::size_t>(box.ny), static_cast<std::size_t>(box.nz)};
    copy.kind = cudaMemcpyDefault;
    const CudaScope scope(card_.context);
    check_cuda(cudaMemcpy3DAsync(&copy, stream_), "copying a region");
  }

  void clear(void* memory, std::int64_t bytes) override {
    const CudaScope scope(card_.context);
    check_cuda(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing");
  }

  void enqueue(std::function<void()> work) override {
    using Work = std::function<void()>;
    auto owned = std::make_unique<Work>(std::move(work));
    const auto run = [](void* address) { (*std::unique_ptr<Work>(static_cast<Work*>(address)))(); };
    const CudaScope scope(card_.context);
    check_cuda(cudaLaunchHostFunc(stream_, run, owned.get()), "enqueuing a host function");
    static_cast<void>(owned.release());
  }

  std::shared_ptr<Marker> record(bool timed) override {
    const CudaScope scope(card_.context);
    auto marker = std::make_shared<CudaMarker>(card_.context, timed);
    check_cuda(cudaEventRecord(marker->native(), stream_), "recording an event");
    return marker;
  }

  void wait(const std::shared_ptr<Marker>& marker) override {
    const CudaScope scope(card_.context);
    check_cuda(cudaStreamWaitEvent(stream_, marker->native()), "ordering streams");
  }

  void synchronize() override {
    const CudaScope scope(card_.context);
    check_cuda(cudaStreamSynchronize(stream_), "waiting for a stream");
  }

 private:
  CudaCard& card_;
  cudaStream_t stream_;
  bool owned_ = false;
};

}  // namespace

void* CudaCard::take_spare(cudaStream_t stream, std::int64_t bytes) {
  const std::lock_guard lock(spare_mutex_);
  return stream == spare_stream_ && bytes == spare_bytes_ ? std::exchange(spare_, nullptr) : nullptr;
}

void CudaCard::keep_spare(cudaStream_t stream, void* memory, std::int64_t bytes) {
  const std::lock_guard lock(spare_mutex_);
  if (spare_ != nullptr) {
    const CudaScope scope(context);
    check_cuda(cudaFreeAsync(spare_, spare_stream_), "freeing");
  }
  spare_stream_ = stream;
  spare_ = memory;
  spare_bytes_ = bytes;
}

std::shared_ptr<Queue> make_cuda_queue(std::shared_ptr<Backend> backend, CudaCard& card, Priority priority) {
  return std::make_shared<CudaQueue>(std::move(backend), card, priority);
}

std::shared_ptr<Queue> wrap_cuda_queue(std::shared_ptr<Backend> backend, CudaCard& card,
                                       cudaStream_t stream) {
  return std::make_shared<CudaQueue>(std::move(backend), card, stream);
}

}  // namespace imgcache::detail
