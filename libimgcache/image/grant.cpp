#include "image/grant.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <utility>

#include "cache/store.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"
#include "image/claim_set.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

/// What a guard keeps. A range over several chunks is gathered into one block, and scattered back if written.
struct Hold {
  struct Part {
    Piece piece;
    std::size_t claim = 0;
    std::shared_ptr<Lease> lease;

    float* data() const { return lease->data() + piece.offset(); }
  };

  explicit Hold(Wish wanted) : wish(std::move(wanted)) {}

  bool gathers() const { return parts.size() > 1; }
  /// Its block is all that the host needs, so the parts may stay where they are.
  bool reads_into_host_block() const { return host_block && wish.access == Access::read; }

  /// Copies each part to or from its place in the block.
  void exchange(bool to_block) const {
    float* next = block;
    for (const Part& part : parts) {
      float* const position = std::exchange(next, next + part.piece.size());
      if (reads_into_host_block()) {
        read_leased(*part.lease, part.piece, position);
        continue;
      }
      float* const to = to_block ? position : part.data();
      const float* const from = to_block ? part.data() : position;
      if (wish.place == Place::gpu) {
        queue->copy(to, from, bytes_of<float>(part.piece.size()));
      } else {
        part.piece.entry->store->workers()->copy(to, from, bytes_of<float>(part.piece.size()));
      }
    }
  }

  Wish wish;
  boost::container::small_vector<Part, 1> parts;
  Queue* queue = nullptr;  ///< the leases keep it alive
  std::shared_ptr<Lease> scratch;
  std::int64_t scratch_offset = 0;
  std::unique_ptr<HostMemory> host_block;
  float* block = nullptr;
  bool scatters = false;
};

void HoldDeleter::operator()(Hold* hold) const noexcept {
  const std::unique_ptr<Hold> owned(hold);
  if (!hold->scatters || hold->parts.front().piece.entry->store->inherited()) return;
  if (hold->wish.access == Access::overwrite && hold->parts.front().lease->failing()) return;
  retry_in_destructor([&] { hold->exchange(false); });
}

namespace {

/// Finds the pieces that a wish covers.
void resolve(Hold& hold, Grant& grant) {
  const Wish& wish = hold.wish;
  if (const auto* image = std::get_if<Image>(&wish.target)) {
    ImageState& state = *Internals::state(*image);
    grant.shape = state.shape;
    grant.domain = state.domain;
    grant.count = 1;
    hold.parts.push_back({wish.access != Access::read    ? state.piece_for_writing()
                          : wish.place == Place::texture ? state.piece_for_texture()
                                                         : fitting(state.piece())});
    return;
  }
  const auto& stack = std::get<Stack>(wish.target);
  if (wish.access != Access::read) require_writable(stack);
  grant.shape = stack.shape();
  grant.domain = stack.domain();
  for (grant.count = 0; grant.count < stack.size(); grant.count += hold.parts.back().piece.count) {
    const Piece piece = piece_of(stack, grant.count);
    hold.parts.push_back({wish.access == Access::read ? fitting(piece) : piece});
  }
}

void open(Hold& hold, Grant& grant) {
  if (hold.gathers()) {
    hold.block = hold.host_block ? hold.host_block->data() : hold.scratch->data() + hold.scratch_offset;
    if (hold.wish.access != Access::overwrite) hold.exchange(true);
    grant.data = hold.block;
  } else if (hold.wish.place == Place::texture) {
    const Array& array = hold.parts.front().lease->array();
    grant.array = array.native();
    grant.texture = array.texture(hold.wish.filter);
  } else if (!hold.parts.empty()) {
    grant.data = hold.parts.front().data();
  }
}

/// With `in_place`, the ranges that are read into a host block take no room in the cache.
Leases acquire_parts(Store& store, Queue* queue, std::span<Grant> grants, std::int64_t scratch_floats,
                     bool in_place) {
  ClaimSet set;
  for (Grant& each : grants) {
    Hold& hold = *each.hold;
    const Place place = in_place && hold.reads_into_host_block() ? Place::stored : hold.wish.place;
    for (Hold::Part& part : hold.parts) part.claim = set.add(part.piece, place, hold.wish.access);
  }
  return store.acquire({set.claims(), queue, bytes_of<float>(scratch_floats)});
}

}  // namespace

void grant(Store& store, Queue* queue, std::span<Wish> wishes, std::span<Grant> grants) {
  constexpr std::int64_t block_alignment = 64;  // floats
  std::int64_t scratch_floats = 0;
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    grants[i].hold.reset(new Hold(std::move(wishes[i])));
    Hold& hold = *grants[i].hold;
    hold.queue = queue;
    resolve(hold, grants[i]);
    if (!hold.gathers()) continue;
    const std::int64_t floats = grants[i].count * hold.parts.front().piece.entry->stride();
    if (hold.wish.place == Place::cpu) {
      hold.host_block = std::make_unique<HostMemory>(bytes_of<float>(floats));
    } else {
      hold.scratch_offset = scratch_floats;
      scratch_floats += divide_up(floats, block_alignment) * block_alignment;
    }
  }

  Leases acquired;
  try {
    acquired = acquire_parts(store, queue, grants, scratch_floats, false);
  } catch (const CacheFull&) {
    if (std::ranges::none_of(grants, [](const Grant& each) { return each.hold->reads_into_host_block(); }))
      throw;
    acquired = acquire_parts(store, queue, grants, scratch_floats, true);
  }
  boost::container::small_vector<std::shared_ptr<Lease>, 4> leases;
  for (Lease& lease : acquired) leases.push_back(std::make_shared<Lease>(std::move(lease)));
  for (Grant& each : grants) {
    Hold& hold = *each.hold;
    for (Hold::Part& part : hold.parts) part.lease = leases[part.claim];
    if (hold.gathers() && !hold.host_block) hold.scratch = leases.back();
    open(hold, each);
  }
  store.tell_warnings();
  for (Grant& each : grants)
    each.hold->scatters = each.hold->gathers() && each.hold->wish.access != Access::read;
}

}  // namespace imgcache::detail

const std::vector<imgcache::Header> imgcache::Guard::headers() const {
  if (!grant_.hold) return {};
  const auto& target = grant_.hold->wish.target;
  if (const auto* image = std::get_if<Image>(&target)) return {image->header()};
  std::vector<Header> all;
  all.reserve(count());
  for (std::int64_t position = 0; position < count(); ++position)
    all.push_back(std::get<Stack>(target).header(position));
  return all;
}
