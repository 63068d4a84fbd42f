#include "image/guard_state.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <utility>

#include "cache/store.hpp"
#include "cache/widen.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"
#include "image/image_state.hpp"
#include "image/request_set.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

/// What a guard keeps. A range over several chunks is gathered into one block, and scattered back if written.
/// Narrow pixels are widened into such a block.
struct GuardState {
  struct Part {
    Piece piece;
    std::size_t request = 0;
    std::shared_ptr<EntryGuard> guard;

    std::byte* data() const { return piece.in(*guard); }
  };

  explicit GuardState(AnyRequest wanted) : request(std::move(wanted)) {}

  /// Its block is all that the host needs, so the parts may stay where they are.
  bool reads_into_host_block() const { return host_block && request.access == Access::read; }

  bool all_parts_have(Encoding wanted) const {
    return std::ranges::all_of(parts, [&](const Part& part) { return part.piece.encoding() == wanted; });
  }

  /// Copies each part to or from its place in the block.
  void exchange(bool to_block) const {
    std::byte* next = block;
    for (const Part& part : parts) {
      const Piece& piece = part.piece;
      Store& store = *piece.entry->store;
      const std::int64_t bytes = encoding.image_bytes(piece.size());
      std::byte* const position = std::exchange(next, next + bytes);
      auto* const floats = reinterpret_cast<float*>(position);
      const bool widens = piece.encoding() != encoding;
      if (reads_into_host_block()) {
        widens ? read_locked(*part.guard, piece, floats)
               : store.read_out(*part.guard, piece.first, piece.count, position);
      } else if (widens) {
        widen_images({queue, store.workers()}, piece.encoding(), part.data(), piece.entry->stride(),
                     piece.count, floats);
      } else {
        std::byte* const to = to_block ? position : part.data();
        const std::byte* const from = to_block ? part.data() : position;
        request.place == Place::gpu ? queue->copy(to, from, bytes) : store.workers()->copy(to, from, bytes);
      }
    }
  }

  AnyRequest request;
  boost::container::small_vector<Part, 1> parts;
  Queue* queue = nullptr;  ///< the guards keep it alive
  std::shared_ptr<EntryGuard> scratch;
  std::int64_t scratch_offset = 0;
  std::unique_ptr<HostMemory> host_block;
  Encoding encoding;  ///< in which its holder gets the pixels
  bool has_block = false;
  std::byte* block = nullptr;
  bool scatters = false;
};

void GuardStateDeleter::operator()(GuardState* state) const noexcept {
  const std::unique_ptr<GuardState> owned(state);
  if (!state->scatters || state->parts.front().piece.entry->store->inherited()) return;
  if (state->request.access == Access::overwrite && state->parts.front().guard->failing()) return;
  retry_in_destructor([&] { state->exchange(false); });
}

namespace {

/// Finds the pieces that a request covers.
void resolve(GuardState& state, GuardData& fields) {
  const AnyRequest& request = state.request;
  if (const auto* image = std::get_if<Image>(&request.target)) {
    ImageState& own = *Internals::state(*image);
    fields.shape = own.shape;
    fields.domain = own.domain;
    fields.count = 1;
    state.parts.push_back({request.access != Access::read    ? own.piece_for_writing()
                           : request.place == Place::texture ? own.piece_for_texture()
                                                             : fitting(own.piece())});
    return;
  }
  const auto& stack = std::get<Stack>(request.target);
  if (request.access != Access::read) require_writable(stack);
  fields.shape = stack.shape();
  fields.domain = stack.domain();
  for (fields.count = 0; fields.count < stack.size(); fields.count += state.parts.back().piece.count) {
    const Piece piece = piece_of(stack, fields.count);
    state.parts.push_back({request.access == Access::read ? fitting(piece) : piece});
  }
}

void open(GuardState& state, GuardData& fields) {
  fields.type = state.encoding.type;
  if (state.has_block) {
    state.block = state.host_block ? state.host_block->raw() : state.scratch->raw() + state.scratch_offset;
    if (state.request.access != Access::overwrite) state.exchange(true);
    fields.data = reinterpret_cast<float*>(state.block);
  } else if (state.request.place == Place::texture) {
    const Array& array = state.parts.front().guard->array();
    fields.array = array.native();
    fields.texture = array.texture(state.request.filter);
  } else if (!state.parts.empty()) {
    fields.data = reinterpret_cast<float*>(state.parts.front().data());
  }
}

/// Chooses each guard's encoding and block, and returns the scratch that those on the device need.
std::int64_t plan_blocks(std::span<GuardData> results) {
  constexpr std::int64_t alignment = 256;
  std::int64_t scratch_bytes = 0;
  for (GuardData& each : results) {
    GuardState& state = *each.state;
    if (state.parts.empty()) continue;
    const Piece& first = state.parts.front().piece;
    const Encoding plain{first.encoding().plain_type()};
    state.encoding = state.request.as_stored && state.all_parts_have(plain) ? plain : Encoding();
    state.has_block = state.parts.size() > 1 ||
                      (state.request.access == Access::read && !state.all_parts_have(state.encoding));
    const std::int64_t bytes = state.encoding.image_bytes(each.count * first.entry->stride());
    state.host_block.reset();
    if (state.has_block && state.request.place == Place::cpu) {
      state.host_block = std::make_unique<HostMemory>(bytes);
    } else if (state.has_block) {
      state.scratch_offset = scratch_bytes;
      scratch_bytes += divide_up(bytes, alignment) * alignment;
    }
  }
  return scratch_bytes;
}

/// With `in_place`, the ranges that are read into a host block take no room in the cache.
EntryGuards acquire_parts(Store& store, Queue* queue, std::span<GuardData> results, bool in_place) {
  const std::int64_t scratch_bytes = plan_blocks(results);
  RequestSet set;
  for (GuardData& each : results) {
    GuardState& state = *each.state;
    const Place place = in_place && state.reads_into_host_block() ? Place::stored : state.request.place;
    for (GuardState::Part& part : state.parts)
      part.request = set.add(part.piece, place, state.request.access);
  }
  return store.acquire({set.requests(), queue, scratch_bytes});
}

/// False if the guard cannot do with less room.
bool economise(GuardState& state) {
  if (state.reads_into_host_block()) return true;
  if (!state.has_block || state.parts.size() > 1) return false;
  Piece& piece = state.parts.front().piece;
  piece = widened_if_large(piece);
  return !piece.entry->is_narrow();
}

EntryGuards acquire_in_any_room(Store& store, Queue* queue, std::span<GuardData> results) {
  try {
    return acquire_parts(store, queue, results, false);
  } catch (const CacheFull&) {
    if (std::ranges::count_if(results, [](GuardData& each) { return economise(*each.state); }) == 0) throw;
  }
  return acquire_parts(store, queue, results, true);
}

}  // namespace

void acquire_all(Store& store, Queue* queue, std::span<AnyRequest> requests, std::span<GuardData> results) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    results[i].state.reset(new GuardState(std::move(requests[i])));
    results[i].state->queue = queue;
    resolve(*results[i].state, results[i]);
  }
  EntryGuards acquired;
  const auto is_as_planned = [](const GuardData& each) {
    return !each.state->encoding.is_narrow() || each.state->all_parts_have(each.state->encoding);
  };
  do {  // again if a write has just widened what was to be read narrow
    acquired.clear();
    acquired = acquire_in_any_room(store, queue, results);
  } while (!std::ranges::all_of(results, is_as_planned));

  boost::container::small_vector<std::shared_ptr<EntryGuard>, 4> guards;
  for (EntryGuard& guard : acquired) guards.push_back(std::make_shared<EntryGuard>(std::move(guard)));
  for (GuardData& each : results) {
    GuardState& state = *each.state;
    for (GuardState::Part& part : state.parts) part.guard = guards[part.request];
    if (state.has_block && !state.host_block) state.scratch = guards.back();
    open(state, each);
  }
  store.tell_warnings();
  for (GuardData& each : results)
    each.state->scatters = each.state->has_block && each.state->request.access != Access::read;
}

}  // namespace imgcache::detail

const std::vector<imgcache::Header> imgcache::Guard::headers() const {
  if (!fields_.state) return {};
  const auto& target = fields_.state->request.target;
  if (const auto* image = std::get_if<Image>(&target)) return {image->header()};
  std::vector<Header> all;
  all.reserve(count());
  for (std::int64_t position = 0; position < count(); ++position)
    all.push_back(std::get<Stack>(target).header(position));
  return all;
}
