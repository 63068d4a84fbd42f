#include "image/image_state.hpp"

#include <utility>

#include "cache/store.hpp"
#include "core/internals.hpp"

// Copies are made, and old pieces dropped, outside the mutex: either may wait, or run a user's callback.

namespace imgcache::detail {

ImageState::ImageState(Piece piece, bool view, HeaderSource read_header)
    : shape(piece.entry->shape),
      domain(piece.entry->domain),
      store_(*piece.entry->store),
      piece_(std::move(piece)),
      view_(view),
      read_header_(std::move(read_header)) {}

std::unique_lock<std::mutex> ImageState::locked() {
  store_.require_own();
  return std::unique_lock(mutex_);
}

std::uint64_t ImageState::version() const {
  return piece_.entry->store->observe([&] { return piece_.entry->version; });
}

Piece ImageState::piece() {
  const auto lock = locked();
  return piece_;
}

Piece ImageState::piece_for_writing() {
  auto lock = locked();
  if (!view_) return piece_;
  const Piece viewed = piece_;
  lock.unlock();

  Piece own = clone_piece(viewed);
  lock.lock();
  if (std::exchange(view_, false)) {
    piece_ = own;
    texture_copy_ = {};
  }
  return piece_;
}

Piece ImageState::piece_for_texture() {
  auto lock = locked();
  if (piece_.whole() && !piece_.entry->is_narrow()) return piece_;
  const std::uint64_t current = version();
  if (texture_copy_.entry && texture_version_ == current) return texture_copy_;
  const Piece viewed = piece_;
  lock.unlock();
  Piece copy = clone_piece(viewed);
  lock.lock();
  texture_copy_ = copy;
  texture_version_ = current;
  return copy;
}

Piece ImageState::texture_copy() {
  const auto lock = locked();
  return texture_copy_;
}

Currency ImageState::currency() {
  const auto lock = locked();
  Currency flags = currency_of(*piece_.entry);
  if (texture_copy_.entry && texture_version_ == version() && currency_of(*texture_copy_.entry).gpu_ro) {
    flags.gpu_ro = true;
  }
  return flags;
}

Header& ImageState::header() {
  const auto lock = locked();
  if (read_header_) {
    header_ = read_header_(0);
    read_header_ = {};
  }
  return header_;
}

HeaderSource ImageState::share_header() {
  const auto lock = locked();
  if (read_header_) return read_header_;
  return HeaderSource(header_);
}

HeaderSource ImageState::share_header(Header (*part)(const Header&)) {
  auto lock = locked();
  if (!read_header_) return HeaderSource(part(header_));
  const HeaderSource whole = read_header_;
  lock.unlock();
  return whole.changed(1, HeaderSource::Optics::same, [part](const HeaderSource& own, std::int64_t position) {
    return part(own(position));
  });
}

Image make_image(Piece piece, bool view, HeaderSource read_header) {
  return Internals::make<Image>(std::make_shared<ImageState>(std::move(piece), view, std::move(read_header)));
}

}  // namespace imgcache::detail
