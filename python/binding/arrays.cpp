// Arrays in and out. nanobind speaks DLPack, and the library ties its tensors to the cache.

#include <complex>
#include <imgcache/image/external.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

/// Another library's array.
struct Array {
  nb::ndarray<nb::ro> tensor;

  float* pixels() const { return static_cast<float*>(const_cast<void*>(tensor.data())); }
  bool on_gpu() const { return tensor.device_type() == nb::device::cuda::value; }
  bool fourier() const { return tensor.dtype() == nb::dtype<std::complex<float>>(); }
  bool aligned() const { return reinterpret_cast<std::uintptr_t>(pixels()) % 8 == 0; }

  /// Whether it is laid out as images are.
  bool usable() const {
    if (!fourier() && tensor.dtype() != nb::dtype<float>()) return false;
    std::int64_t stride = 1;
    for (std::size_t axis = tensor.ndim(); axis-- > 0;) {
      if (tensor.size() > 0 && tensor.shape(axis) > 1 && tensor.stride(axis) != stride) return false;
      stride *= static_cast<std::int64_t>(tensor.shape(axis));
    }
    return true;
  }
};

Stack import_array(const Array& array, Cache& cache, Axes axes, const nb::kwargs& keywords) {
  ExternalImages images{.pixels = array.pixels(),
                        .on_gpu = array.on_gpu(),
                        .shape = shape_of(axes),
                        .domain = domain_of(array.fourier()),
                        .owner = share_with_library(std::make_shared<Array>(array))};
  const std::int64_t stride = stored_shape(images.shape, images.domain).size();
  images.count =
      static_cast<std::int64_t>(array.tensor.nbytes() / sizeof(float)) / std::max<std::int64_t>(stride, 1);
  ImportMode mode{};
  std::optional<double> pixel_size;
  read_choice(keywords, "mode", {"view", "read_only_view", "unchanging", "copy"}, mode);
  read(keywords, "pixel_size", pixel_size);
  if (pixel_size) images.header.set_pixel_size(*pixel_size);
  std::optional<WithoutGil> released;
  if (mode == ImportMode::copy) released.emplace();
  return import_stack(cache, images, mode);
}

nb::dlpack::dtype dtype_of(PixelType type) {
  using enum nb::dlpack::dtype_code;
  constexpr std::array codes = {Float, Float, UInt, Int, UInt, Int};  // in the order of PixelType
  return {static_cast<std::uint8_t>(codes.at(static_cast<std::size_t>(type))),
          static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

/// What an exported tensor owns.
class Lock {
 public:
  Lock(Context& context, std::variant<Image, Stack> target, bool writes, std::optional<std::intptr_t> stream,
       bool as_stored)
      : domain_(std::visit([](const auto& pixels) { return pixels.domain(); }, target)) {
    const WithoutGil released;
    export_ = std::make_unique<Export>(context, std::move(target), ExportOptions{writes, stream, as_stored});
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  ~Lock() {
    const WithoutGil released;
    export_.reset();
  }

  /// `gpu` is the number of the GPU that holds the pixels, if one does.
  template <class... Traits>
  nb::ndarray<nb::array_api, Traits...> tensor(const std::vector<std::size_t>& shape,
                                               std::optional<int> gpu) {
    const auto type = domain_ == Domain::real ? dtype_of(export_->type()) : nb::dtype<std::complex<float>>();
    const int device = gpu ? nb::device::cuda::value : nb::device::cpu::value;
    return {export_->data(), shape.size(), shape.data(), nb::find(this),
            nullptr,         type,         device,       gpu.value_or(0)};
  }

 private:
  Domain domain_;
  std::unique_ptr<Export> export_;
};

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def("shape",
           [](const Array& array) {
             const std::int64_t* const lengths = array.tensor.shape_ptr();
             return std::vector<std::int64_t>(lengths, lengths + array.tensor.ndim());
           })
      .def("fourier", &Array::fourier)
      .def("aligned", &Array::aligned)
      .def("usable", &Array::usable)
      .def("import_stack", import_array);

  nb::class_<Lock>(module, "Lock")
      .def(nb::init<Context&, std::variant<Image, Stack>, bool, std::optional<std::intptr_t>, bool>(),
           nb::arg("context"), nb::arg("target"), nb::arg("writes"), nb::arg("stream").none(),
           nb::arg("as_stored"))
      .def("tensor", &Lock::tensor<>, nb::arg("shape"), nb::arg("gpu").none())
      .def("read_only_tensor", &Lock::tensor<nb::ro>, nb::arg("shape"), nb::arg("gpu").none());
}

}  // namespace imgcache::python
