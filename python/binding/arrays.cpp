// Arrays in and out. nanobind speaks DLPack; this file ties its tensors to the cache's memory and streams.

#include <complex>
#include <cstring>

#include <imgcache/image/select.hpp>
#include "binding.hpp"
#include "cache/store.hpp"
#include "core/checks.hpp"
#include "core/portable.hpp"
#include "image/context_state.hpp"
#include "image/guard_state.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "join.hpp"

namespace imgcache::python {

namespace {

using detail::Internals;
using detail::Place;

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

  std::int64_t floats() const { return static_cast<std::int64_t>(tensor.nbytes() / sizeof(float)); }
  std::int64_t count(Shape shape) const {
    detail::check_shape(shape);
    return floats() / stored_shape(shape, domain_of(fourier())).size();
  }
};

/// A host array as the file of a stack.
class ArraySource : public detail::StackSource {
 public:
  ArraySource(const Array& array, Shape shape)
      : owner_(share_with_library(std::make_shared<Array>(array))),
        pixels_(array.pixels()),
        stride_(stored_shape(shape, domain_of(array.fourier())).size()) {}

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    std::memcpy(pixels, pixels_ + first * stride_, detail::bytes_of<float>(count * stride_));
  }
  bool is_file() const override { return false; }
  Header header(std::int64_t /*position*/) const override { return {}; }
  std::int64_t index(std::int64_t position) const override { return position; }

 private:
  std::shared_ptr<void> owner_;
  const float* pixels_;
  std::int64_t stride_;
};

/// For the CPU as a device, the host's memory is the device's.
bool is_on_device(const Array& array, const Cache& cache) {
  return array.on_gpu() || (cache.device().kind() == DeviceKind::cpu && array.aligned());
}

/// Image::view_cpu() and view_gpu(), for each chunk of a stack.
Stack view_array(const Array& array, Cache& cache, Axes axes, bool writable) {
  const auto& store = Internals::store(cache);
  const Shape shape = shape_of(axes);
  const Domain domain = domain_of(array.fourier());
  auto state = std::make_shared<detail::StackState>(store, shape, domain, array.count(shape));
  state->writable = writable;
  const std::shared_ptr<void> owner = share_with_library(std::make_shared<Array>(array));
  const std::int64_t stride = stored_shape(shape, domain).size();
  std::int64_t chunk = detail::chunk_images(*store, shape, domain);
  chunk += chunk * stride % 2;  // each stays aligned to 8 bytes
  for (std::int64_t first = 0; first < state->size; first += chunk) {
    const detail::Piece piece = detail::new_piece(store, shape, domain, std::min(chunk, state->size - first));
    detail::Entry& entry = *piece.entry;
    float* const pixels = array.pixels() + first * stride;
    entry.home = is_on_device(array, cache) ? Place::gpu : Place::cpu;
    if (entry.home == Place::gpu) {
      entry.copies.gpu = std::make_unique<detail::DeviceMemory>(pixels, entry.bytes, nullptr);
    } else {
      entry.copies.host = std::make_unique<detail::HostMemory>(pixels, entry.bytes, store->backend());
    }
    entry.current = detail::Places(*entry.home);
    entry.owner = owner;
    state->place(first, piece);
  }
  return Internals::make<Stack>(std::move(state));
}

/// For an array that will not change, which unlike a view is uploaded only once.
Stack read_array(const Array& array, Cache& cache, Axes axes) {
  if (is_on_device(array, cache)) return view_array(array, cache, axes, false);
  const Shape shape = shape_of(axes);
  return Internals::make<Stack>(
      std::make_shared<detail::StackState>(Internals::store(cache), shape, domain_of(array.fourier()),
                                           array.count(shape), std::make_shared<ArraySource>(array, shape)));
}

/// For an array on the host.
Stack copy_array(const Array& array, Cache& cache, Axes axes) {
  const std::span<const float> pixels(array.pixels(), array.floats());
  return {cache, shape_of(axes), pixels, domain_of(array.fourier())};
}

/// On the CPU as a device, both copies are the host's: this is the one that needs no copying. Several chunks
/// are copied either way, and only the host's block is outside the budgets.
Place nearest_on_host(const detail::Store& store, const std::variant<Image, Stack>& target) {
  const auto* images = std::get_if<Stack>(&target);
  if (store.device().kind() != DeviceKind::cpu ||
      (images != nullptr && (images->empty() || is_scattered(*images))))
    return Place::cpu;
  const detail::Piece piece =
      images != nullptr ? detail::piece_of(*images, 0) : Internals::state(std::get<Image>(target))->piece();
  return piece.entry->home.value_or(detail::preferred_place(*piece.entry));
}

/// The guard that an exported tensor owns.
class Lock {
 public:
  /// `stream` is the consumer's, numbered as in DLPack; nothing for the host.
  Lock(Context& context, std::variant<Image, Stack> target, bool writes,
       std::optional<std::intptr_t> stream) {
    constexpr std::intptr_t unordered = -1;
    constexpr std::intptr_t legacy_default = 1;
    const WithoutGil released;
    const auto* images = std::get_if<Stack>(&target);
    if (!stream && !writes && images != nullptr && is_scattered(*images)) {
      copy_to_host(*images);
      return;
    }
    const detail::ContextState& state = detail::state_of(context);
    const Place place = stream ? Place::gpu : nearest_on_host(*state.store, target);
    detail::AnyRequest request{std::move(target), place,
                               writes ? detail::Access::modify : detail::Access::read};
    if (stream == legacy_default) {
      // The guard's end then marks the consumer's work, and nobody waits on the host.
      const Stream consumers = Stream::wrap(context.device(), nullptr);
      detail::acquire_all(*state.store, Internals::queue(consumers).get(), {&request, 1}, {&fields_, 1});
      return;
    }
    detail::acquire_all(*state.store, state.executor.queue, {&request, 1}, {&fields_, 1});
    if (!stream) return;
    // Any other stream may be destroyed before the tensor is, so nothing can be recorded on it then.
    waits_for_ = Internals::backend(context.device());
    if (stream != unordered)
      Stream::wrap(context.device(), reinterpret_cast<CUstream_st*>(*stream)).wait(context.stream().record());
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  ~Lock() {
    const WithoutGil released;
    if (waits_for_) detail::retry_in_destructor([&] { waits_for_->synchronize(); });
    fields_.state.reset();
  }

  /// `gpu` is the number of the GPU that holds the pixels, if one does.
  template <class... Traits>
  nb::ndarray<nb::array_api, Traits...> tensor(const std::vector<std::size_t>& shape,
                                               std::optional<int> gpu) {
    const auto type = fields_.domain == Domain::real ? nb::dtype<float>() : nb::dtype<std::complex<float>>();
    const int device = gpu ? nb::device::cuda::value : nb::device::cpu::value;
    return {fields_.data, shape.size(), shape.data(), nb::find(this), nullptr, type, device, gpu.value_or(0)};
  }

 private:
  /// Chunk by chunk, so that it needs no room in the cache and leaves none locked.
  void copy_to_host(const Stack& images) {
    const std::int64_t stride = stored_shape(images.shape(), images.domain()).size();
    copy_ = std::make_unique<detail::HostMemory>(detail::bytes_of<float>(images.size() * stride));
    fields_.data = copy_->data();
    fields_.domain = images.domain();
    for (std::int64_t position = 0; position < images.size();) {
      const detail::Piece piece = detail::piece_of(images, position);
      detail::read_piece(piece, fields_.data + position * stride);
      position += piece.count;
      Interruption::check();
    }
  }

  detail::GuardData fields_;
  std::unique_ptr<detail::HostMemory> copy_;
  std::shared_ptr<detail::Backend> waits_for_;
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
      .def("view", view_array)
      .def("read", read_array)
      .def("copy", copy_array, Released());

  nb::class_<Lock>(module, "Lock")
      .def(nb::init<Context&, std::variant<Image, Stack>, bool, std::optional<std::intptr_t>>(),
           nb::arg("context"), nb::arg("target"), nb::arg("writes"), nb::arg("stream").none())
      .def("tensor", &Lock::tensor<>, nb::arg("shape"), nb::arg("gpu").none())
      .def("read_only_tensor", &Lock::tensor<nb::ro>, nb::arg("shape"), nb::arg("gpu").none());
}

}  // namespace imgcache::python
