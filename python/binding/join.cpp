#include "join.hpp"

#include <imgcache/core/error.hpp>
#include <map>

#include "cache/store.hpp"
#include "core/checks.hpp"
#include "core/internals.hpp"
#include "core/interruption.hpp"
#include "image/stack_state.hpp"

namespace imgcache::python {
namespace {

using detail::Internals;

std::shared_ptr<detail::StackState> room_for(const std::vector<Stack>& parts,
                                             std::shared_ptr<detail::Store> store) {
  const Stack& model = parts.at(0);
  std::int64_t total = 0;
  for (const Stack& part : parts) {
    if (part.shape() != model.shape() || part.domain() != model.domain()) {
      throw InvalidArgument("images of " + detail::describe(model.shape(), model.domain()) + " and of " +
                            detail::describe(part.shape(), part.domain()) + " cannot make one stack");
    }
    total += part.size();
  }
  return std::make_shared<detail::StackState>(std::move(store), model.shape(), model.domain(), total);
}

void copy_across(const detail::Piece& to, const detail::Piece& from) {
  try {
    if (to.entry->store == from.entry->store) return detail::copy_piece(to, from);
  } catch (const CacheFull&) {  // NOLINT(bugprone-empty-catch): no room for both on the device
  }
  std::vector<float> pixels(from.size());
  detail::read_piece(from, pixels.data());
  detail::write_piece(to, pixels.data());
}

}  // namespace

bool is_scattered(const Stack& images) {
  return !images.empty() && detail::piece_of(images, 0).count < images.size();
}

Stack concatenate(const std::vector<Stack>& parts) {
  auto whole = room_for(parts, Internals::state(parts.at(0))->store);
  std::map<std::int64_t, detail::HeaderSource> headers;
  for (std::int64_t start = 0; const Stack& part : parts) {
    headers[start] = Internals::state(part)->share_headers(Internals::first(part), part.size());
    for (std::int64_t position = 0; position < part.size();) {
      const detail::Piece piece = detail::piece_of(part, position);
      whole->place(start + position, piece);
      position += piece.count;
    }
    start += part.size();
  }
  whole->inherit_headers(detail::HeaderSource::joined(std::move(headers), whole->size));
  return Internals::make<Stack>(std::move(whole));
}

Stack copy_stacks(Cache& cache, const std::vector<Stack>& parts, std::optional<double> pixel_size) {
  auto whole = Internals::make<Stack>(room_for(parts, Internals::store(cache)));
  for (std::int64_t done = 0; const Stack& part : parts) {
    for (std::int64_t position = 0; position < part.size();) {
      detail::Piece from = detail::piece_of(part, position);
      const detail::Piece to = detail::piece_of(whole, done, from.count);
      from.count = to.count;
      copy_across(to, from);
      for (std::int64_t i = 0; i < to.count; ++i) {
        Header header = part.header(position++);
        if (pixel_size) header.set_pixel_size(*pixel_size);
        whole.set_header(done++, std::move(header));
      }
      Interruption::check();
    }
  }
  return whole;
}

}  // namespace imgcache::python
