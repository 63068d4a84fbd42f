#include "image/guard_state.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <utility>

#include "cache/store.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"
#include "image/image_state.hpp"
#include "image/request_set.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

/// What a guard keeps. A range over several chunks is gathered into one block, and scattered back if written.
struct GuardState {
  struct Part {
    Piece piece;
    std::size_t request = 0;
    std::shared_ptr<EntryGuard> guard;

    float* data() const { return guard->data() + piece.offset(); }
  };

  explicit GuardState(AnyRequest wanted) : request(std::move(wanted)) {}

  bool gathers() const { return parts.size() > 1; }
  /// Its block is all that the host needs, so the parts may stay where they are.
  bool reads_into_host_block() const { return host_block && request.access == Access::read; }

  /// Copies each part to or from its place in the block.
  void exchange(bool to_block) const {
    float* next = block;
    for (const Part& part : parts) {
      float* const position = std::exchange(next, next + part.piece.size());
      if (reads_into_host_block()) {
        read_locked(*part.guard, part.piece, position);
        continue;
      }
      float* const to = to_block ? position : part.data();
      const float* const from = to_block ? part.data() : position;
      if (request.place == Place::gpu) {
        queue->copy(to, from, bytes_of<float>(part.piece.size()));
      } else {
        part.piece.entry->store->workers()->copy(to, from, bytes_of<float>(part.piece.size()));
      }
    }
  }

  AnyRequest request;
  boost::container::small_vector<Part, 1> parts;
  Queue* queue = nullptr;  ///< the guards keep it alive
  std::shared_ptr<EntryGuard> scratch;
  std::int64_t scratch_offset = 0;
  std::unique_ptr<HostMemory> host_block;
  float* block = nullptr;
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
  if (state.gathers()) {
    state.block = state.host_block ? state.host_block->data() : state.scratch->data() + state.scratch_offset;
    if (state.request.access != Access::overwrite) state.exchange(true);
    fields.data = state.block;
  } else if (state.request.place == Place::texture) {
    const Array& array = state.parts.front().guard->array();
    fields.array = array.native();
    fields.texture = array.texture(state.request.filter);
  } else if (!state.parts.empty()) {
    fields.data = state.parts.front().data();
  }
}

/// With `in_place`, the ranges that are read into a host block take no room in the cache.
EntryGuards acquire_parts(Store& store, Queue* queue, std::span<GuardData> results,
                          std::int64_t scratch_floats, bool in_place) {
  RequestSet set;
  for (GuardData& each : results) {
    GuardState& state = *each.state;
    const Place place = in_place && state.reads_into_host_block() ? Place::stored : state.request.place;
    for (GuardState::Part& part : state.parts)
      part.request = set.add(part.piece, place, state.request.access);
  }
  return store.acquire({set.requests(), queue, bytes_of<float>(scratch_floats)});
}

}  // namespace

void acquire_all(Store& store, Queue* queue, std::span<AnyRequest> requests, std::span<GuardData> results) {
  constexpr std::int64_t block_alignment = 64;  // floats
  std::int64_t scratch_floats = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    results[i].state.reset(new GuardState(std::move(requests[i])));
    GuardState& state = *results[i].state;
    state.queue = queue;
    resolve(state, results[i]);
    if (!state.gathers()) continue;
    const std::int64_t floats = results[i].count * state.parts.front().piece.entry->stride();
    if (state.request.place == Place::cpu) {
      state.host_block = std::make_unique<HostMemory>(bytes_of<float>(floats));
    } else {
      state.scratch_offset = scratch_floats;
      scratch_floats += divide_up(floats, block_alignment) * block_alignment;
    }
  }

  EntryGuards acquired;
  try {
    acquired = acquire_parts(store, queue, results, scratch_floats, false);
  } catch (const CacheFull&) {
    if (std::ranges::none_of(results,
                             [](const GuardData& each) { return each.state->reads_into_host_block(); }))
      throw;
    acquired = acquire_parts(store, queue, results, scratch_floats, true);
  }
  boost::container::small_vector<std::shared_ptr<EntryGuard>, 4> guards;
  for (EntryGuard& guard : acquired) guards.push_back(std::make_shared<EntryGuard>(std::move(guard)));
  for (GuardData& each : results) {
    GuardState& state = *each.state;
    for (GuardState::Part& part : state.parts) part.guard = guards[part.request];
    if (state.gathers() && !state.host_block) state.scratch = guards.back();
    open(state, each);
  }
  store.tell_warnings();
  for (GuardData& each : results)
    each.state->scatters = each.state->gathers() && each.state->request.access != Access::read;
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
