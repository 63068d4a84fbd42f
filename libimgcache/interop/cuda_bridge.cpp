#include "interop/cuda_bridge.hpp"

#include <fmt/core.h>

#include <imgcache/core/error.hpp>

#include "core/internals.hpp"
#include "device/cuda_calls.hpp"
#include "device/queue.hpp"

namespace imgcache::detail {
namespace {

unsigned register_flags(MapAccess access) {
  if (access == MapAccess::read_only) return cudaGraphicsRegisterFlagsReadOnly;
  if (access == MapAccess::write_discard) return cudaGraphicsRegisterFlagsWriteDiscard;
  return cudaGraphicsRegisterFlagsNone;
}

class CudaRegistration : public Registration {
 public:
  CudaRegistration(std::shared_ptr<Queue> queue, GraphicsResource resource, const GraphicsStorage& storage,
                   MapAccess access, const RegisterCall& call)
      : queue_(std::move(queue)), resource_(resource), layout_(storage.layout) {
    const CudaScope scope(queue_->backend());
    check(call(&handle_, resource, storage, register_flags(access)),
          "registering (which needs the graphics context on the same GPU)");
  }

  void map() override {
    const CudaScope scope(queue_->backend());
    check(cudaGraphicsMapResources(1, &handle_, queue_->native()), "mapping");
    try {
      // Each mapping may put the memory elsewhere.
      is_buffer() ? locate_buffer() : locate_array();
    } catch (const std::exception&) {
      ignore(cudaGraphicsUnmapResources(1, &handle_, queue_->native()));
      throw;
    }
  }

  void unmap() override {
    const CudaScope scope(queue_->backend());
    check(cudaGraphicsUnmapResources(1, &handle_, queue_->native()), "unmapping");
  }

  void unregister() noexcept override {
    const CudaScope scope(queue_->backend());
    ignore(cudaGraphicsUnregisterResource(handle_));
  }

  void read(void* to) override {
    if (is_buffer()) return queue_->copy(to, pointer_, layout_.bytes());
    copy_texels({.srcArray = array_, .dstPtr = rows(to)});
  }

  void write(const void* from) override {
    if (is_buffer()) return queue_->copy(pointer_, from, layout_.bytes());
    copy_texels({.srcPtr = rows(const_cast<void*>(from)), .dstArray = array_});
  }

  void* pointer() const override { return pointer_; }

 private:
  bool is_buffer() const { return resource_.kind == GraphicsResource::Kind::buffer; }
  int texel_bytes() const { return layout_.channels * layout_.channel_bytes; }

  cudaExtent extent() const {
    const auto size = [](std::int64_t n) { return static_cast<std::size_t>(n); };
    return {size(layout_.texels.nx), size(layout_.texels.ny), size(layout_.texels.nz)};
  }

  cudaPitchedPtr rows(void* memory) const {
    const std::size_t pitch = extent().width * texel_bytes();
    return {memory, pitch, pitch, extent().height};
  }

  void copy_texels(cudaMemcpy3DParms copy) const {
    copy.extent = extent();
    copy.kind = cudaMemcpyDeviceToDevice;
    const CudaScope scope(queue_->backend());
    check(cudaMemcpy3DAsync(&copy, queue_->native()), "copying");
  }

  void locate_buffer() {
    std::size_t bytes = 0;
    check(cudaGraphicsResourceGetMappedPointer(&pointer_, &bytes, handle_), "finding the memory");
    if (bytes >= extent().width) return;
    throw DeviceError(
        fmt::format("CUDA maps only {} of the {} bytes of {}", bytes, layout_.bytes(), name_of(resource_)));
  }

  void locate_array() {
    check(cudaGraphicsSubResourceGetMappedArray(&array_, handle_, 0, 0), "finding the array");
    cudaChannelFormatDesc format{};
    cudaExtent size{};
    unsigned flags = 0;
    check(cudaArrayGetInfo(&format, &size, &flags, array_), "describing the array");
    const int bytes = (format.x + format.y + format.z + format.w) / 8;
    if (bytes == texel_bytes() && size.width == extent().width) return;
    throw DeviceError(fmt::format("CUDA maps {} as rows of {} texels of {} bytes, not {} of {}",
                                  name_of(resource_), size.width, bytes, extent().width, texel_bytes()));
  }

  void check(cudaError_t status, const char* step) const {
    if (status != cudaSuccess) check_cuda(status, fmt::format("{}: {}", name_of(resource_), step).c_str());
  }

  static void ignore(cudaError_t status) {
    if (status != cudaSuccess) cudaGetLastError();
  }

  std::shared_ptr<Queue> queue_;
  GraphicsResource resource_;
  GraphicsLayout layout_;
  cudaGraphicsResource_t handle_ = nullptr;
  cudaArray_t array_ = nullptr;
  void* pointer_ = nullptr;
};

class CudaBridge : public GraphicsBridge {
 public:
  CudaBridge(const Stream& stream, RegisterCall call)
      : queue_(Internals::queue(stream)), call_(std::move(call)) {}

  std::unique_ptr<Registration> share(GraphicsResource resource, const GraphicsStorage& storage,
                                      MapAccess access) override {
    return std::make_unique<CudaRegistration>(queue_, resource, storage, access, call_);
  }

 private:
  std::shared_ptr<Queue> queue_;
  RegisterCall call_;
};

}  // namespace

std::unique_ptr<GraphicsBridge> make_cuda_bridge(const Stream& stream, RegisterCall call) {
  return std::make_unique<CudaBridge>(stream, std::move(call));
}

}  // namespace imgcache::detail
