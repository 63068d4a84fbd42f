#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>

#include "cache/entry.hpp"
#include "core/interruption.hpp"
#include "image/context_state.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

/// With the parts' headers, and as yet no pixels.
Stack room_for(const std::shared_ptr<Store>& store, const std::vector<Stack>& parts) {
  if (parts.empty()) throw InvalidArgument("concatenate needs at least one stack");
  std::map<std::int64_t, HeaderSource> headers;
  std::int64_t total = 0;
  Encoding encoding = encoding_of(parts.front());
  for (const Stack& part : parts) {
    require_alike("concatenate", parts.front(), part);
    if (encoding.is_narrow() && encoding_of(part) != encoding) encoding = {};
    headers[total] = headers_of(part);
    total += part.size();
  }
  auto whole =
      std::make_shared<StackState>(store, parts.front().shape(), parts.front().domain(), total, encoding);
  whole->inherit_headers(HeaderSource::joined(std::move(headers), total));
  auto result = Internals::make<Stack>(std::move(whole));
  keep_axes(result, parts.front());
  return result;
}

/// In the parts' own chunks.
Stack sharing_chunks(const std::shared_ptr<Store>& store, const std::vector<Stack>& parts) {
  Stack whole = room_for(store, parts);
  for (std::int64_t done = 0; const Stack& part : parts) {
    for (std::int64_t position = 0; position < part.size();) {
      const Piece piece = piece_of(part, position);
      if (piece.entry->store != store) throw InvalidArgument("the images belong to different caches");
      Internals::state(whole)->place(done, piece);
      position += piece.count;
      done += piece.count;
    }
  }
  return whole;
}

void read_headers(const Stack& images) {
  std::vector<Header> all;
  for (std::int64_t position = 0; position < images.size(); ++position) {
    all.push_back(images.header(position));
    Interruption::check();
  }
  Internals::state(images)->inherit_headers(
      HeaderSource([all = std::move(all)](std::int64_t position) { return all[position]; }));
}

void copy_across(const Piece& to, const Piece& from) {
  try {
    if (to.entry->store == from.entry->store) return copy_piece(to, from);
  } catch (const CacheFull&) {  // NOLINT(bugprone-empty-catch): no room for both on the device
  }
  std::vector<float> pixels(from.size());
  read_piece(from, pixels.data());
  write_piece(to, pixels.data());
}

}  // namespace
}  // namespace detail

Stack concatenate(Context& context, const std::vector<Stack>& parts, HeaderReading headers) {
  using namespace detail;
  Stack whole = room_for(state_of(context).store, parts);
  for (std::int64_t done = 0; const Stack& part : parts) {
    for (std::int64_t position = 0; position < part.size();) {
      Piece from = piece_of(part, position);
      const Piece to = piece_of(whole, done, from.count);
      from.count = to.count;
      copy_across(to, from);
      position += to.count;
      done += to.count;
      Interruption::check();
    }
  }
  if (headers == HeaderReading::now) read_headers(whole);
  return whole;
}

Stack concatenated_view(const std::vector<Stack>& parts) {
  using namespace detail;
  Stack whole = sharing_chunks(parts.empty() ? nullptr : Internals::state(parts.front())->store, parts);
  Internals::state(whole)->writable = false;
  return whole;
}

Stack map_batches(Context& context, const Stack& images,
                  const std::function<Stack(const Stack&, std::int64_t)>& process) {
  using namespace detail;
  std::vector<Stack> parts;
  const auto add = [&](const Stack& batch, std::int64_t position) {
    Stack part = process(batch, position);
    const auto& state = Internals::state(part);
    // The chunks of a new result can be taken over. Any others are still somebody's.
    const bool is_new = state.use_count() == 1 && state->writable &&
                        state->store == state_of(context).store &&
                        (part.empty() || !borrowed_place(*piece_of(part, 0).entry));
    parts.push_back(is_new ? std::move(part) : concatenate(context, {part}));
  };
  images.empty() ? add(images, 0) : images.for_each_batch(add);
  Stack whole = sharing_chunks(state_of(context).store, parts);
  keep_axes(whole, images);
  return whole;
}

Image as_image(const Stack& one) {
  if (one.size() != 1)
    throw InvalidArgument("one image is needed, not a stack of " + std::to_string(one.size()));
  return one.writable() && detail::piece_of(one, 0).whole() ? detail::only_image(one) : one[0];
}

}  // namespace imgcache
