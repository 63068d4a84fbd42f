#include <array>

#include "device/cuda_card.hpp"

namespace imgcache::detail {
namespace {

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

}  // namespace

std::unique_ptr<Array> make_cuda_array(CUctx_st* context, Shape extent) {
  auto array = std::make_unique<CudaArray>(context, extent);
  array->create();
  return array;
}

}  // namespace imgcache::detail
