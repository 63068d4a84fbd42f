#include <fmt/core.h>

#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/image/stack.hpp>

#include "cache/store.hpp"
#include "core/axes.hpp"
#include "core/checks.hpp"
#include "core/internals.hpp"
#include "image/image_state.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace {

using detail::Internals;
using detail::Piece;
using detail::StackState;

template <class Visit>
void for_each_chunk(const Stack& stack, Visit visit) {
  for (std::int64_t position = 0; position < stack.size();) {
    const Piece piece = detail::piece_of(stack, position);
    visit(piece, position);
    position += piece.count;
  }
}

Stack copy_of(Cache& cache, Shape shape, Domain domain, std::span<const std::byte> pixels, PixelType type) {
  detail::check_shape(shape);
  const std::int64_t stride = stored_shape(shape, domain).size() * size_of(type);
  if (std::ssize(pixels) % stride != 0) {
    throw InvalidArgument(fmt::format("{} numbers of {} are no whole number of images of {}",
                                      pixels.size() / size_of(type), to_string(type), to_string(shape)));
  }
  const auto& store = Internals::store(cache);
  auto stack = Internals::make<Stack>(std::make_shared<StackState>(
      store, shape, domain, std::ssize(pixels) / stride, detail::Encoding{type}));
  // A stack that the device cannot hold will be uploaded again and again.
  const bool streams = std::ssize(pixels) > store->budget();
  for_each_chunk(stack, [&](const Piece& piece, std::int64_t position) {
    detail::write_encoded(piece, &pixels[position * stride], streams && piece.entry->bytes() >= 1_MiB);
  });
  return stack;
}

}  // namespace

Stack::Stack(std::shared_ptr<StackState> state) : state_(std::move(state)), size_(state_->size) {}

Stack::Stack(Cache& cache, Shape shape, std::int64_t count, Domain domain)
    : Stack(std::make_shared<StackState>(Internals::store(cache), shape, domain, count)) {}

Stack::Stack(Cache& cache, Shape shape, std::span<const float> pixels, Domain domain)
    : Stack(copy_of(cache, shape, domain, std::as_bytes(pixels), PixelType::float32)) {}

Stack::Stack(Cache& cache, Shape shape, std::span<const std::byte> pixels, PixelType type)
    : Stack(copy_of(cache, shape, Domain::real, pixels, type)) {}

Stack::Stack(const Image& image) : size_(1) {
  const auto& viewed = Internals::state(image);
  Piece piece = viewed->piece();
  state_ = std::make_shared<StackState>(piece.entry->store, image.shape(), image.domain(), 1);
  state_->writable = false;
  state_->place(0, std::move(piece));
  state_->inherit_headers(viewed->share_header());
}

Shape Stack::shape() const { return state_->shape; }
Domain Stack::domain() const { return state_->domain; }
bool Stack::writable() const { return state_->writable; }

PixelType Stack::stored_type() const { return detail::encoding_of(*this).plain_type(); }

std::vector<Axis> Stack::axes() const {
  std::vector<Axis> own = detail::axes_of_range(state_->axes, first_, size_);
  return own.empty() ? std::vector{Axis{.length = size_}} : own;
}

Stack Stack::with_axes(std::vector<Axis> axes) const {
  detail::check_axes(axes);
  if (const std::int64_t count = detail::images_along(axes); count != size_)
    throw InvalidArgument(fmt::format("axes for {} images do not fit a stack of {}", count, size_));
  Stack view =
      size_ == state_->size ? with_headers([](Header&, std::int64_t) {}) : concatenated_view({*this});
  view.state_->axes = std::move(axes);
  return view;
}

Image Stack::operator[](std::int64_t position) const {
  detail::require_position(*this, position);
  return detail::make_image(detail::piece_of(*this, position, 1), true,
                            state_->share_headers(first_ + position, 1));
}

void Stack::set(std::int64_t position, const Image& image) {
  detail::require_writable(*this);
  detail::require_position(*this, position);
  if (image.shape() != shape() || image.domain() != domain()) {
    throw InvalidArgument(fmt::format("an image of {} does not fit a stack of {}",
                                      detail::describe(image.shape(), image.domain()),
                                      detail::describe(shape(), domain())));
  }
  Header header = image.header();
  detail::copy_piece(detail::piece_of(*this, position, 1), Internals::state(image)->piece());
  state_->set_header(first_ + position, std::move(header));
}

const Header Stack::header(std::int64_t position) const {
  detail::require_position(*this, position);
  return state_->header(first_ + position);
}

void Stack::set_header(std::int64_t position, Header header) {
  detail::require_writable(*this);
  detail::require_position(*this, position);
  state_->set_header(first_ + position, std::move(header));
}

std::int64_t Stack::index(std::int64_t position) const {
  detail::require_position(*this, position);
  return state_->index(first_ + position);
}

Stack Stack::slice(std::int64_t first, std::int64_t last) const {
  if (first < 0 || first > last || last > size_) {
    throw InvalidArgument(fmt::format("{}:{} is no range of a stack of {}", first, last, size_));
  }
  Stack part = *this;
  part.first_ += first;
  part.size_ = last - first;
  return part;
}

Stack Stack::with_headers(std::function<void(Header&, std::int64_t)> edit) const {
  const auto edited = [edit = std::move(edit)](const detail::HeaderSource& headers, std::int64_t position) {
    Header header = headers(position);
    edit(header, position);
    return header;
  };
  Stack view = *this;
  view.state_ = std::make_shared<StackState>(state_);
  view.state_->inherit_headers(state_->share_headers(first_, size_)
                                   .changed(size_, detail::HeaderSource::Optics::vary, edited)
                                   .from(-first_));
  return view;
}

void Stack::for_each_batch(const std::function<void(const Stack&, std::int64_t)>& visit) const {
  for (std::int64_t position = 0; position < size_;) {
    const std::int64_t next = position + detail::run_length(*this, position);
    const detail::ChunkInUse sweep(*this, position, next);
    visit(slice(position, next), position);
    position = next;
  }
}

void Stack::hint(Hint hint) const {
  for_each_chunk(
      *this, [&](const Piece& piece, std::int64_t /*position*/) { state_->store->hint(piece.entry, hint); });
}

void Stack::evict() const {
  for_each_chunk(*this,
                 [&](const Piece& piece, std::int64_t /*position*/) { state_->store->evict(*piece.entry); });
}

std::vector<float> Stack::to_vector() const {
  const std::int64_t stride = stored_shape(shape(), domain()).size();
  std::vector<float> pixels(size_ * stride);
  for_each_chunk(*this, [&](const Piece& piece, std::int64_t position) {
    detail::read_piece(piece, pixels.data() + position * stride);
  });
  return pixels;
}

}  // namespace imgcache
