#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <imgcache/core/error.hpp>
#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "core/portable.hpp"
#include "device/card_support.hpp"
#include "device/cuda_calls.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {
namespace {

/// IMGCACHE_MAX_CAPABILITY, such as 75, makes a card report no more than an older one, to test that one's
/// kernels.
DeviceInfo describe(int index, const cudaDeviceProp& properties) {
  DeviceInfo info{DeviceKind::cuda,
                  fmt::format("cuda:{}", index),
                  properties.name,
                  static_cast<std::int64_t>(properties.totalGlobalMem),
                  10 * properties.major + properties.minor,
                  properties.multiProcessorCount,
                  static_cast<std::int64_t>(properties.sharedMemPerMultiprocessor),
                  static_cast<std::int64_t>(properties.sharedMemPerBlockOptin)};
  std::memcpy(info.uuid.data(), properties.uuid.bytes, info.uuid.size());
  const char* const text = std::getenv("IMGCACHE_MAX_CAPABILITY");
  int cap = info.capability;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), cap);
  if (cap >= info.capability) return info;
  const std::int64_t kibibytes = cap < 75 ? 48 : cap < 80 ? 64 : cap == 80 ? 163 : 99;
  info.capability = cap;
  info.block_shared_bytes = std::min(info.block_shared_bytes, kibibytes * 1024);
  info.shared_bytes = std::min(info.shared_bytes, (kibibytes + 1) * 1024);

  return info;
}

CardFacts facts_of(int index, const cudaDeviceProp& properties) {
  int mode = cudaComputeModeDefault;
  cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index);
  CardFacts card{.capability = 10 * properties.major + properties.minor,
                 .has_memory_pools = properties.memoryPoolsSupported != 0,
                 .prohibited = mode == cudaComputeModeProhibited};
  cudaDriverGetVersion(&card.driver_version);
  return card;
}

/// The small block that was freed last. A loop of single calls frees one result for each that it makes, and
/// the pool would take a tenth of its time.
class SpareBlock {
 public:
  static constexpr std::int64_t largest = 1 << 20;

  /// Null unless it has this size, and was freed on this stream.
  void* take(cudaStream_t stream, std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    return stream == stream_ && bytes == bytes_ ? std::exchange(memory_, nullptr) : nullptr;
  }

  /// Frees the one before, with the card's context current. A stream must not be destroyed with its block
  /// here.
  void keep(cudaStream_t stream, void* memory, std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (memory_ != nullptr) check_cuda(cudaFreeAsync(memory_, stream_), "freeing");
    stream_ = stream;
    memory_ = memory;
    bytes_ = bytes;
  }

  void free() { keep(nullptr, nullptr, 0); }

 private:
  std::mutex mutex_;
  cudaStream_t stream_ = nullptr;
  void* memory_ = nullptr;
  std::int64_t bytes_ = 0;
};

class CudaBackend : public Backend {
 public:
  CudaBackend(int index, const cudaDeviceProp& properties)
      : Backend(describe(index, properties)),
        index_(index),
        largest_textures_{
            {{properties.maxTexture1D},
             {properties.maxTexture2D[0], properties.maxTexture2D[1]},
             {properties.maxTexture3D[0], properties.maxTexture3D[1], properties.maxTexture3D[2]}}} {}

  ~CudaBackend() override {
    if (pool_ == nullptr) return;
    const CudaScope scope(context_);
    cudaMemPoolDestroy(pool_);
  }

  /// Made on first use, so that listing the devices takes no memory on them.
  CUctx_st* context() {
    if (!ready_) start();
    return context_;
  }
  cudaMemPool_t pool() const { return pool_; }
  SpareBlock& spare() { return spare_; }

  std::int64_t free_bytes() override {
    const CudaScope scope(context());
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "asking for free memory");
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    check_cuda(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved),
               "asking the pool");
    check_cuda(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "asking the pool");
    return static_cast<std::int64_t>(free + reserved - std::min(used, reserved));
  }

  /// The pool gives back only what the host has seen freed, on whichever stream that was.
  void trim() override {
    const CudaScope scope(context());
    spare_.free();
    synchronize();
    check_cuda(cudaMemPoolTrimTo(pool_, 0), "giving memory back");
  }

  void synchronize() override {
    const CudaScope scope(context());
    check_cuda(cudaDeviceSynchronize(), "waiting for the device");
  }

  std::shared_ptr<Queue> make_queue(Priority priority) override;
  std::shared_ptr<Queue> wrap_queue(CUstream_st* native) override;
  std::unique_ptr<Array> make_array(Shape extent) override;

  bool lock_pages(void* memory, std::int64_t bytes) override {
    const CudaScope scope(context());
    if (cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess) return true;
    cudaGetLastError();
    return false;
  }

  void unlock_pages(void* memory) noexcept override {
    const CudaScope scope(context_);
    cudaHostUnregister(memory);
  }

  bool is_locked(const void* memory, std::int64_t bytes) override {
    const CudaScope scope(context());
    const auto locked = [](const void* address) {
      cudaPointerAttributes attributes{};
      return cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
             attributes.type == cudaMemoryTypeHost;
    };
    return locked(memory) && locked(static_cast<const char*>(memory) + bytes - 1);
  }

  int prepare_kernel(const void* kernel) {
    const std::lock_guard lock(preparing_);
    if (const auto found = prepared_.find(kernel); found != prepared_.end()) return found->second;
    const CudaScope scope(context());
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    const auto most = static_cast<int>(info().block_shared_bytes - attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes < most)
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                 "giving a kernel shared memory");
    int blocks = 0;
    if (constexpr int first_with_clusters = 90;
        std::min(info().capability, attributes.ptxVersion) >= first_with_clusters) {
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                 "allowing large clusters");
      const cudaLaunchConfig_t config{dim3(16), dim3(attributes.maxThreadsPerBlock),
                                      static_cast<std::size_t>(most)};
      check_cuda(cudaOccupancyMaxPotentialClusterSize(&blocks, kernel, &config), "asking for clusters");
    }
    return prepared_[kernel] = blocks;
  }

 private:
  void start() {
    const std::lock_guard lock(starting_);
    if (ready_) return;
    context_ = primary_context(index_);
    const CudaScope scope(context_);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, index_};
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "making a memory pool");
    // The cache bounds its memory itself; giving it back at each synchronisation would only cost time.
    std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep), "setting up the pool");
    ready_ = true;
  }

  int index_;
  std::array<Shape, 3> largest_textures_;
  std::mutex preparing_;
  std::unordered_map<const void*, int> prepared_;
  std::mutex starting_;
  std::atomic<bool> ready_ = false;
  CUctx_st* context_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  SpareBlock spare_;
};

class CudaArray : public Array {
 public:
  CudaArray(CUctx_st* context, Shape extent) : Array(extent), context_(context) {}
  ~CudaArray() override {
    const CudaScope scope(context_);
    for (const cudaTextureObject_t texture : textures_) {
      if (texture != 0) cudaDestroyTextureObject(texture);
    }
    if (array_ != nullptr) cudaFreeArray(array_);
  }

  /// Apart from the constructor, so that the destructor cleans up after a failure.
  void create() {
    const CudaScope scope(context_);
    const Shape size = extent();
    const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
    // CUDA takes the rank from the axes whose length is not zero.
    const auto length = [&](std::int64_t n, int axis) {
      return static_cast<std::size_t>(axis < size.rank() ? n : 0);
    };
    check_cuda(
        cudaMalloc3DArray(&array_, &format, {length(size.nx, 0), length(size.ny, 1), length(size.nz, 2)}),
        "allocating an array");
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array_;
    cudaTextureDesc description{};
    // The hardware reads a 1D array at the edge of a row, and would blend it with a border along y.
    for (int axis = 0; axis < 3; ++axis)
      description.addressMode[axis] = axis < size.rank() ? cudaAddressModeBorder : cudaAddressModeClamp;
    for (const Filter filter : {Filter::point, Filter::linear}) {
      description.filterMode = filter == Filter::point ? cudaFilterModePoint : cudaFilterModeLinear;
      check_cuda(
          cudaCreateTextureObject(&textures_[static_cast<int>(filter)], &resource, &description, nullptr),
          "making a texture");
    }
  }

  unsigned long long texture(Filter filter) const override { return textures_[static_cast<int>(filter)]; }
  cudaArray* native() const override { return array_; }

 private:
  CUctx_st* context_;
  cudaArray* array_ = nullptr;
  std::array<cudaTextureObject_t, 2> textures_{};
};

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
  CudaQueue(const std::shared_ptr<CudaBackend>& device, cudaStream_t borrowed)
      : Queue(device),
        context_(device->context()),
        pool_(device->pool()),
        spare_(device->spare()),
        stream_(borrowed) {}

  CudaQueue(const std::shared_ptr<CudaBackend>& device, Priority priority) : CudaQueue(device, nullptr) {
    const CudaScope scope(context_);
    int lowest = 0;
    int highest = 0;
    check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "asking for priorities");
    check_cuda(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking,
                                            priority == Priority::high ? highest : lowest),
               "making a stream");
    owned_ = true;
  }

  ~CudaQueue() override {
    const CudaScope scope(context_);
    if (!owned_) return;
    retry_in_destructor([&] { spare_.free(); });
    cudaStreamDestroy(stream_);
  }

  CUstream_st* native() const override { return stream_; }

  void* allocate(std::int64_t bytes) override {
    void* memory = spare_.take(stream_, bytes);
    if (memory != nullptr) return memory;
    const CudaScope scope(context_);
    check_cuda(cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_), "allocating");
    return memory;
  }

  void free(void* memory) override {
    const CudaScope scope(context_);
    check_cuda(cudaFreeAsync(memory, stream_), "freeing");
  }

  void recycle(void* memory, std::int64_t bytes) override {
    if (!owned_ || bytes > SpareBlock::largest) return free(memory);
    const CudaScope scope(context_);
    spare_.keep(stream_, memory, bytes);
  }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    const CudaScope scope(context_);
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
    const CudaScope scope(context_);
    check_cuda(cudaMemcpy3DAsync(&copy, stream_), "copying a region");
  }

  void clear(void* memory, std::int64_t bytes) override {
    const CudaScope scope(context_);
    check_cuda(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing");
  }

  void enqueue(std::function<void()> work) override {
    using Work = std::function<void()>;
    auto owned = std::make_unique<Work>(std::move(work));
    const auto run = [](void* address) { (*std::unique_ptr<Work>(static_cast<Work*>(address)))(); };
    const CudaScope scope(context_);
    check_cuda(cudaLaunchHostFunc(stream_, run, owned.get()), "enqueuing a host function");
    static_cast<void>(owned.release());
  }

  std::shared_ptr<Marker> record(bool timed) override {
    const CudaScope scope(context_);
    auto marker = std::make_shared<CudaMarker>(context_, timed);
    check_cuda(cudaEventRecord(marker->native(), stream_), "recording an event");
    return marker;
  }

  void wait(const std::shared_ptr<Marker>& marker) override {
    const CudaScope scope(context_);
    check_cuda(cudaStreamWaitEvent(stream_, marker->native()), "ordering streams");
  }

  void synchronize() override {
    const CudaScope scope(context_);
    check_cuda(cudaStreamSynchronize(stream_), "waiting for a stream");
  }

 private:
  CUctx_st* context_;
  cudaMemPool_t pool_;
  SpareBlock& spare_;
  cudaStream_t stream_;
  bool owned_ = false;
};

std::shared_ptr<Queue> CudaBackend::make_queue(Priority priority) {
  return std::make_shared<CudaQueue>(std::static_pointer_cast<CudaBackend>(shared_from_this()), priority);
}

std::shared_ptr<Queue> CudaBackend::wrap_queue(CUstream_st* native) {
  return std::make_shared<CudaQueue>(std::static_pointer_cast<CudaBackend>(shared_from_this()), native);
}

std::unique_ptr<Array> CudaBackend::make_array(Shape extent) {
  const Shape largest = largest_textures_[extent.rank() - 1];
  if (extent.nx > largest.nx || extent.ny > largest.ny || extent.nz > largest.nz) {
    throw InvalidArgument(fmt::format("a texture of {} is larger than the {} that {} allows",
                                      to_string(extent), to_string(largest), info().name));
  }
  auto array = std::make_unique<CudaArray>(context(), extent);
  array->create();
  return array;
}

}  // namespace

CudaScope::CudaScope(Backend& backend) : CudaScope(static_cast<CudaBackend&>(backend).context()) {}

int prepare_kernel(Backend& backend, const void* kernel) {
  return static_cast<CudaBackend&>(backend).prepare_kernel(kernel);
}

int count_cuda_cards() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::shared_ptr<Backend> make_cuda_backend(int index) {
  const auto unavailable = [&](const std::string& reason) {
    cudaGetLastError();
    return DeviceUnavailable(fmt::format("no GPU cuda:{}: {}", index, reason));
  };
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    throw unavailable(fmt::format("there is no NVIDIA driver for CUDA {}", CUDART_VERSION / 1000));
  }
  if (status != cudaSuccess) throw unavailable(cudaGetErrorString(status));
  if (index < 0 || index >= count) throw unavailable(fmt::format("this machine has {}", count));
  cudaDeviceProp properties{};
  status = cudaGetDeviceProperties(&properties, index);
  if (status != cudaSuccess) throw unavailable(cudaGetErrorString(status));
  if (const auto cause = why_unusable(facts_of(index, properties), {IMGCACHE_ARCHITECTURES, CUDART_VERSION}))
    throw DeviceUnavailable(fmt::format("no usable GPU cuda:{}: {} {}", index, properties.name, *cause));
  return std::make_shared<CudaBackend>(index, properties);
}

}  // namespace imgcache::detail
