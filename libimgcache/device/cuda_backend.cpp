#include <fmt/core.h>

#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <imgcache/core/error.hpp>
#include <limits>
#include <mutex>
#include <unordered_map>

#include "device/card_support.hpp"
#include "device/cuda_card.hpp"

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
    if (card_.pool == nullptr) return;
    const CudaScope scope(card_.context);
    cudaMemPoolDestroy(card_.pool);
  }

  /// Started on first use, so that listing the devices takes no memory on them.
  CudaCard& started() {
    if (!ready_) start();
    return card_;
  }
  CUctx_st* context() { return started().context; }

  std::int64_t free_bytes() override {
    const CudaScope scope(context());
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "asking for free memory");
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    check_cuda(cudaMemPoolGetAttribute(card_.pool, cudaMemPoolAttrReservedMemCurrent, &reserved),
               "asking the pool");
    check_cuda(cudaMemPoolGetAttribute(card_.pool, cudaMemPoolAttrUsedMemCurrent, &used), "asking the pool");
    return static_cast<std::int64_t>(free + reserved - std::min(used, reserved));
  }

  /// The pool gives back only what the host has seen freed, on whichever stream that was.
  void trim() override {
    const CudaScope scope(context());
    card_.free_spare();
    synchronize();
    check_cuda(cudaMemPoolTrimTo(card_.pool, 0), "giving memory back");
  }

  void synchronize() override {
    const CudaScope scope(context());
    check_cuda(cudaDeviceSynchronize(), "waiting for the device");
  }

  std::shared_ptr<Queue> make_queue(Priority priority) override {
    return make_cuda_queue(shared_from_this(), started(), priority);
  }

  std::shared_ptr<Queue> wrap_queue(CUstream_st* native) override {
    return wrap_cuda_queue(shared_from_this(), started(), native);
  }

  std::unique_ptr<Array> make_array(Shape extent) override {
    const Shape largest = largest_textures_[extent.rank() - 1];
    if (extent.nx > largest.nx || extent.ny > largest.ny || extent.nz > largest.nz) {
      throw InvalidArgument(fmt::format("a texture of {} is larger than the {} that {} allows",
                                        to_string(extent), to_string(largest), info().name));
    }
    return make_cuda_array(context(), extent);
  }

  bool lock_pages(void* memory, std::int64_t bytes) override {
    const CudaScope scope(context());
    if (cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess) return true;
    cudaGetLastError();
    return false;
  }

  void unlock_pages(void* memory) noexcept override {
    const CudaScope scope(card_.context);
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

  PreparedKernel prepare_kernel(const void* kernel) {
    const std::lock_guard lock(preparing_);
    if (const auto found = prepared_.find(kernel); found != prepared_.end()) return found->second;
    const CudaScope scope(context());
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    const auto most = static_cast<int>(info().block_shared_bytes - attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes < most)
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                 "giving a kernel shared memory");
    PreparedKernel prepared;
    check_cuda(cudaGetFuncBySymbol(&prepared.function, kernel), "loading a kernel");
    if (constexpr int first_with_clusters = 90;
        std::min(info().capability, attributes.ptxVersion) >= first_with_clusters) {
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                 "allowing large clusters");
      const cudaLaunchConfig_t config{dim3(16), dim3(attributes.maxThreadsPerBlock),
                                      static_cast<std::size_t>(most)};
      check_cuda(cudaOccupancyMaxPotentialClusterSize(&prepared.largest_cluster, kernel, &config),
                 "asking for clusters");
    }
    return prepared_[kernel] = prepared;
  }

 private:
  void start() {
    const std::lock_guard lock(starting_);
    if (ready_) return;
    card_.context = primary_context(index_);
    const CudaScope scope(card_.context);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, index_};
    check_cuda(cudaMemPoolCreate(&card_.pool, &properties), "making a memory pool");
    // The cache bounds its memory itself; giving it back at each synchronisation would only cost time.
    std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
    check_cuda(cudaMemPoolSetAttribute(card_.pool, cudaMemPoolAttrReleaseThreshold, &keep),
               "setting up the pool");
    ready_ = true;
  }

  int index_;
  std::array<Shape, 3> largest_textures_;
  std::mutex preparing_;
  std::unordered_map<const void*, PreparedKernel> prepared_;
  std::mutex starting_;
  std::atomic<bool> ready_ = false;
  CudaCard card_;
};

}  // namespace

CudaScope::CudaScope(Backend& backend) : CudaScope(static_cast<CudaBackend&>(backend).context()) {}

PreparedKernel prepare_kernel(Backend& backend, const void* kernel) {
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
