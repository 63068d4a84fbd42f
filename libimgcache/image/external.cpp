#include <cstring>
#include <imgcache/core/error.hpp>
#include <imgcache/core/interruption.hpp>
#include <imgcache/image/external.hpp>

#include "cache/store.hpp"
#include "core/checks.hpp"
#include "core/portable.hpp"
#include "image/context_state.hpp"
#include "image/guard_state.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

std::int64_t floats_of_each(const ExternalImages& images) {
  return stored_shape(images.shape, images.domain).size();
}

bool is_aligned_to(const float* pixels, std::uintptr_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pixels) % bytes == 0;
}

/// Host memory as the file of a stack.
class ExternalSource : public StackSource {
 public:
  explicit ExternalSource(ExternalImages images) : images_(std::move(images)) {}

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    const std::int64_t stride = floats_of_each(images_);
    std::memcpy(to, images_.pixels + first * stride, bytes_of<float>(count * stride));
  }
  bool is_file() const override { return false; }
  Header header(std::int64_t /*position*/) const override { return images_.header; }
  std::int64_t index(std::int64_t position) const override { return position; }

 private:
  ExternalImages images_;
};

/// Image::view_cpu() or view_gpu(), for each chunk of a stack.
Stack view_in_chunks(const std::shared_ptr<Store>& store, const ExternalImages& images, Place home,
                     bool writable) {
  auto state = std::make_shared<StackState>(store, images.shape, images.domain, images.count);
  state->writable = writable;
  const std::int64_t stride = floats_of_each(images);
  std::int64_t chunk = chunk_images(*store, images.shape, images.domain);
  chunk += chunk * stride % 2;  // each stays aligned to 8 bytes
  for (std::int64_t first = 0; first < state->size; first += chunk) {
    const Piece piece = new_piece(store, images.shape, images.domain, std::min(chunk, state->size - first));
    Entry& entry = *piece.entry;
    float* const pixels = images.pixels + first * stride;
    if (home == Place::gpu) {
      entry.copies.gpu = std::make_unique<DeviceMemory>(pixels, entry.bytes(), nullptr);
    } else {
      entry.copies.host = std::make_unique<HostMemory>(pixels, entry.bytes(), store->backend());
    }
    entry.home = home;
    entry.current = Places(home);
    entry.owner = images.owner;
    state->place(first, piece);
  }
  return Internals::make<Stack>(std::move(state));
}

/// On the CPU as a device, both copies are the host's: this is the one that needs no copying. Several chunks
/// are copied either way, and only the host's block is outside the budgets.
Place nearest_on_host(const Store& store, const std::variant<Image, Stack>& target) {
  const auto* images = std::get_if<Stack>(&target);
  if (store.device().kind() != DeviceKind::cpu ||
      (images != nullptr && (images->empty() || !is_contiguous(*images))))
    return Place::cpu;
  const Piece piece =
      images != nullptr ? piece_of(*images, 0) : Internals::state(std::get<Image>(target))->piece();
  return piece.entry->home.value_or(preferred_place(*piece.entry));
}

/// Chunk by chunk, so that it needs no room in the cache and leaves none locked.
std::unique_ptr<HostMemory> copy_on_host(const Stack& images) {
  const std::int64_t stride = stored_shape(images.shape(), images.domain()).size();
  auto copy = std::make_unique<HostMemory>(bytes_of<float>(images.size() * stride));
  for (std::int64_t position = 0; position < images.size();) {
    const Piece piece = piece_of(images, position);
    read_piece(piece, copy->data() + position * stride);
    position += piece.count;
    Interruption::check();
  }
  return copy;
}

}  // namespace
}  // namespace detail

Stack import_stack(Cache& cache, const ExternalImages& images, ImportMode mode) {
  using namespace detail;
  check_shape(images.shape, images.count);
  const bool aligned = is_aligned_to(images.pixels, 8);
  const bool is_view = mode == ImportMode::view || mode == ImportMode::read_only_view;
  if (images.count > 0 && images.pixels == nullptr)
    throw InvalidArgument("a stack's memory must not be null");
  if (is_view && !aligned && (images.on_gpu || images.domain == Domain::fourier))
    throw InvalidArgument("a view's GPU memory, and its complex numbers, must be aligned to 8 bytes");
  if (images.on_gpu && mode == ImportMode::copy)
    throw InvalidArgument("only host memory is copied as it is imported; select() copies a view");

  const auto& store = Internals::store(cache);
  // For the CPU as a device, the host's memory is the device's.
  const bool on_device = images.on_gpu || (cache.device().kind() == DeviceKind::cpu && aligned);
  Stack stack = [&] {
    if (mode == ImportMode::copy) {
      const std::span<const float> pixels(images.pixels, images.count * floats_of_each(images));
      return Stack(cache, images.shape, pixels, images.domain);
    }
    if (mode == ImportMode::unchanging && !on_device) {
      return Internals::make<Stack>(std::make_shared<StackState>(
          store, images.shape, images.domain, images.count, std::make_shared<ExternalSource>(images)));
    }
    return view_in_chunks(store, images, on_device ? Place::gpu : Place::cpu, mode == ImportMode::view);
  }();
  // Not by way of the source, or a result would keep the memory for its headers.
  Internals::state(stack)->inherit_headers(HeaderSource(images.header));
  return stack;
}

void finish_work(Context& context) {
  context.synchronize();
  detail::state_of(context).store->queue().synchronize();
}

bool is_contiguous(const Stack& images) {
  return images.empty() || detail::piece_of(images, 0).count == images.size();
}

struct Export::State {
  detail::GuardData fields;
  std::unique_ptr<detail::HostMemory> copy;
  std::shared_ptr<detail::Backend> waits_for;
};

Export::Export(Context& context, std::variant<Image, Stack> target, const ExportOptions& options)
    : state_(std::make_unique<State>()) {
  using namespace detail;
  constexpr std::intptr_t unordered = -1;
  constexpr std::intptr_t legacy_default = 1;
  const auto [writes, stream, as_stored] = options;
  if (writes && as_stored) throw InvalidArgument("pixels are written as floats, not as they are stored");
  const auto* images = std::get_if<Stack>(&target);
  if (!stream && !writes && !as_stored && images != nullptr && !is_contiguous(*images)) {
    state_->copy = copy_on_host(*images);
    return;
  }
  const ContextState& own = state_of(context);
  const Place place = stream ? Place::gpu : nearest_on_host(*own.store, target);
  AnyRequest request{std::move(target), place, writes ? Access::modify : Access::read, Filter::point,
                     as_stored};
  if (stream == legacy_default) {
    // The guard's end then marks the consumer's work, and nobody waits on the host.
    const Stream consumers = Stream::wrap(context.device(), nullptr);
    acquire_all(*own.store, Internals::queue(consumers).get(), {&request, 1}, {&state_->fields, 1});
    return;
  }
  acquire_all(*own.store, own.executor.queue, {&request, 1}, {&state_->fields, 1});
  if (!stream) return;
  // Any other stream may be destroyed before the array is, so nothing can be recorded on it then.
  state_->waits_for = Internals::backend(context.device());
  if (stream != unordered)
    Stream::wrap(context.device(), reinterpret_cast<CUstream_st*>(*stream)).wait(context.stream().record());
}

Export::~Export() {
  if (state_->waits_for) detail::retry_in_destructor([&] { state_->waits_for->synchronize(); });
}

PixelType Export::type() const { return state_->fields.type; }
void* Export::data() const& { return state_->copy ? state_->copy->data() : state_->fields.data; }

}  // namespace imgcache
