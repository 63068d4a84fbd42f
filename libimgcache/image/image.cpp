#include <fmt/core.h>

#include <imgcache/core/error.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/image/image.hpp>

#include "cache/store.hpp"
#include "core/checks.hpp"
#include "core/portable.hpp"
#include "image/context_state.hpp"
#include "image/guard_state.hpp"
#include "image/image_state.hpp"

namespace imgcache {
namespace {

using detail::Access;
using detail::Internals;
using detail::Place;

detail::Piece new_image(const std::shared_ptr<detail::Store>& store, Shape shape, Domain domain) {
  detail::check_shape(shape);
  return detail::new_piece(store, shape, domain, 1);
}

detail::GuardData acquire_on_host(const Image& image, Access access) {
  detail::AnyRequest request{image, Place::cpu, access};
  detail::GuardData fields;
  detail::acquire_all(*Internals::state(image)->piece().entry->store, nullptr, {&request, 1}, {&fields, 1});
  return fields;
}

Image with_header(detail::Piece piece, const Header& header) {
  Image image = detail::make_image(std::move(piece));
  image.header() = header;
  return image;
}

void check_device_pointer(const float* pixels) {
  if (pixels == nullptr || reinterpret_cast<std::uintptr_t>(pixels) % 8 != 0) {
    throw InvalidArgument("an image's device memory must not be null, and must be aligned to 8 bytes");
  }
}

Image make_view(Cache& cache, Shape shape, Domain domain, Place home, float* pixels,
                std::shared_ptr<void> owner) {
  const detail::Piece piece = new_image(Internals::store(cache), shape, domain);
  detail::Entry& entry = *piece.entry;
  if (home == Place::cpu) {
    entry.copies.host = std::make_unique<detail::HostMemory>(pixels, entry.bytes(), entry.store->backend());
  } else {
    entry.copies.gpu = std::make_unique<detail::DeviceMemory>(pixels, entry.bytes(), nullptr);
  }
  entry.current = detail::Places(home);
  entry.home = home;
  entry.owner = std::move(owner);
  return detail::make_image(piece);
}

}  // namespace

Image::Image(Cache& cache, Shape shape, Domain domain)
    : Image(detail::make_image(new_image(Internals::store(cache), shape, domain))) {}

Image::Image(Cache& cache, Shape shape, std::span<const float> pixels, Domain domain)
    : Image(cache, shape, domain) {
  const detail::Piece piece = state_->piece();
  if (std::ssize(pixels) != piece.size()) {
    throw InvalidArgument(
        fmt::format("an image of {} has {} floats, not {}", to_string(shape), piece.size(), pixels.size()));
  }
  detail::write_piece(piece, pixels.data());
}

Image Image::on_gpu(Context& context, Shape shape, Domain domain) {
  const auto& state = detail::state_of(context);
  const detail::Piece piece = new_image(state.store, shape, domain);
  state.store->acquire({piece.entry, Place::gpu, Access::modify}, state.executor.queue);
  return detail::make_image(piece);
}

Image Image::adopt(Context& context, Shape shape, float* device_pixels, std::function<void(float*)> deleter,
                   Domain domain) {
  check_device_pointer(device_pixels);
  const auto& state = detail::state_of(context);
  const detail::Piece piece = new_image(state.store, shape, domain);
  Image image = detail::make_image(piece);
  // The deleter is armed only when nothing can fail any more.
  const auto armed = std::make_shared<std::function<void(float*)>>();
  auto memory =
      std::make_unique<detail::DeviceMemory>(device_pixels, piece.entry->bytes(), [armed](float* data) {
        if (*armed) (*armed)(data);
      });
  const detail::EntryRequest request{piece.entry, Place::gpu, Access::overwrite};
  const auto guards =
      state.store->acquire({.requests = {&request, 1}, .queue = state.executor.queue, .adopted = &memory});
  armed->swap(deleter);
  return image;
}

Image Image::view_cpu(Cache& cache, Shape shape, float* host_pixels, std::shared_ptr<void> owner,
                      Domain domain) {
  const std::uintptr_t alignment = domain == Domain::fourier ? 8 : 4;
  if (host_pixels == nullptr || reinterpret_cast<std::uintptr_t>(host_pixels) % alignment != 0) {
    throw InvalidArgument("an image's host memory must not be null, and must be aligned for its numbers");
  }
  return make_view(cache, shape, domain, Place::cpu, host_pixels, std::move(owner));
}

Image Image::view_gpu(Cache& cache, Shape shape, float* device_pixels, std::shared_ptr<void> owner,
                      Domain domain) {
  check_device_pointer(device_pixels);
  return make_view(cache, shape, domain, Place::gpu, device_pixels, std::move(owner));
}

Shape Image::shape() const { return state_->shape; }
Domain Image::domain() const { return state_->domain; }
const Header& Image::header() const& { return state_->header(); }
Header& Image::header() & { return state_->header(); }
std::uint64_t Image::id() const { return state_->piece().entry->id; }
Currency Image::currency() const { return state_->currency(); }

bool Image::prefers_gpu() const {
  const detail::Piece piece = state_->piece();
  detail::Store& store = *piece.entry->store;
  store.end_copies();
  // A pass over an image costs about what a copy of it does.
  const auto seconds = [&](Place place) {
    return detail::seconds_to_reach(*piece.entry, place) +
           store.costs().seconds(detail::link_between(place, place), detail::bytes_of<float>(piece.size()));
  };
  return seconds(Place::gpu) < seconds(Place::cpu);
}

Image Image::clone() const { return with_header(detail::clone_piece(state_->piece()), header()); }

Image Image::clone(Cache& cache) const {
  return with_header(detail::clone_piece(state_->piece(), Internals::store(cache)), header());
}

void Image::hint(Hint hint) const {
  const detail::Piece piece = state_->piece();
  piece.entry->store->hint(piece.entry, hint);
}

void Image::evict() const {
  for (const detail::Piece& piece : {state_->texture_copy(), state_->piece()}) {
    if (piece.entry) piece.entry->store->evict(*piece.entry);
  }
}

CpuGuard<const float> Image::read_cpu() const {
  return CpuGuard<const float>(acquire_on_host(*this, Access::read));
}
CpuGuard<float> Image::modify_cpu() & { return CpuGuard<float>(acquire_on_host(*this, Access::modify)); }
CpuGuard<float> Image::overwrite_cpu() & {
  return CpuGuard<float>(acquire_on_host(*this, Access::overwrite));
}

std::vector<float> Image::to_vector() const {
  const detail::Piece piece = state_->piece();
  std::vector<float> pixels(piece.size());
  detail::read_piece(piece, pixels.data());
  return pixels;
}

}  // namespace imgcache
