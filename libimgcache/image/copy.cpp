#include <fmt/core.h>

#include <imgcache/core/error.hpp>
#include <imgcache/image/copy.hpp>
#include <limits>

#include "cache/store.hpp"
#include "core/portable.hpp"
#include "device/event_state.hpp"
#include "device/host_array.hpp"
#include "image/context_state.hpp"
#include "image/image_state.hpp"

namespace imgcache {
namespace detail {
namespace {

std::string to_string(Offset at) { return fmt::format("({}, {}, {})", at.x, at.y, at.z); }

void check_region(const Image& image, const char* role, Offset corner, Shape size) {
  const Shape whole = stored_shape(image.shape(), image.domain());
  const auto fits = [](std::int64_t at, std::int64_t length, std::int64_t room) {
    return at >= 0 && length >= 1 && at < room && length <= room - at;
  };
  if (fits(corner.x, size.nx, whole.nx) && fits(corner.y, size.ny, whole.ny) &&
      fits(corner.z, size.nz, whole.nz))
    return;
  throw InvalidArgument(fmt::format("copy: a region of {} at {} is not within the {} of {}", to_string(size),
                                    to_string(corner), role, to_string(whole)));
}

/// Two views of a user's memory can overlap although they are different images.
bool overlap(const BoxEnd& a, const BoxEnd& b, Shape size) {
  if (a.memory == nullptr || b.memory == nullptr) return false;
  if (a.memory == b.memory && a.extent == b.extent) {
    return std::abs(a.corner.x - b.corner.x) < size.nx && std::abs(a.corner.y - b.corner.y) < size.ny &&
           std::abs(a.corner.z - b.corner.z) < size.nz;
  }
  const auto past = [&](const BoxEnd& end) {
    return end.memory + end.row_start(size.ny - 1, size.nz - 1) + size.nx;
  };
  return std::less<>()(a.memory + a.row_start(0, 0), past(b)) &&
         std::less<>()(b.memory + b.row_start(0, 0), past(a));
}

Place to_place(Location location) {
  return location == Location::cpu ? Place::cpu : location == Location::gpu ? Place::gpu : Place::texture;
}

/// The quickest of the routes that the options allow, counting the copies that would make its ends current.
Move choose_route(const Entry& source, const Entry& target, const CopyOptions& options, std::int64_t bytes) {
  const auto allows = [](const Entry& entry, std::optional<Location> request, Place place) {
    return entry.home ? place == *entry.home : !request || place == to_place(*request);
  };
  const auto to_request = options.to == Location::texture ? Location::gpu : options.to;
  Move best{Place::gpu, Place::gpu};
  double least = std::numeric_limits<double>::infinity();
  for (const Place to : {Place::gpu, Place::cpu}) {
    for (const Place from : {Place::gpu, Place::cpu, Place::texture}) {
      // One image is read where it is written.
      const bool allowed = &source == &target ? from == to : allows(source, options.from, from);
      if (!allowed || !allows(target, to_request, to)) continue;
      const double seconds =
          source.store->costs().seconds(link_between(from, to), bytes) + seconds_to_reach(source, from) +
          (bytes < target.bytes_as_floats() && &source != &target ? seconds_to_reach(target, to) : 0);
      if (seconds >= least) continue;
      least = seconds;
      best = {from, to};
    }
  }
  return best;
}

BoxEnd end_of(const EntryGuard& guard, const Piece& piece, Offset corner) {
  BoxEnd end = guard.entry().copies.box_end(guard.place(), guard.entry().extent());
  end.corner = {corner.x, corner.y, corner.z + piece.first * piece.shape().nz};
  return end;
}

void enqueue_copy(Queue& queue, Move route, const BoxEnd& to, const BoxEnd& from, Shape size) {
  const auto contiguous = [&](const BoxEnd& end) {
    return end.memory != nullptr &&
           end.row_start(size.ny - 1, size.nz - 1) + size.nx - end.row_start(0, 0) == size.size();
  };
  if (link_between(route.from, route.to) == Link::host) {
    queue.enqueue([=] { copy_box_on_host(to, from, size); });  // CUDA would make the caller wait for this one
  } else if (contiguous(to) && contiguous(from)) {
    queue.copy(to.memory + to.row_start(0, 0), from.memory + from.row_start(0, 0),
               bytes_of<float>(size.size()));
  } else {
    queue.copy_box(to, from, size);
  }
}

std::shared_ptr<Marker> start_copy(Context& context, const Image& source, Image& target,
                                   const CopyOptions& options, Shape size) {
  Store& store = *state_of(context).store;
  Queue& queue = *state_of(context).executor.queue;
  const std::int64_t bytes = bytes_of<float>(size.size());
  const Piece to = Internals::state(target)->piece_for_writing();
  Piece from = fitting(Internals::state(source)->piece());
  if (from.entry != to.entry && from.entry->is_narrow()) from = clone_piece(from);
  const Move route = choose_route(*from.entry, *to.entry, options, bytes);
  if (route.from == Place::texture && options.from) from = Internals::state(source)->piece_for_texture();

  const bool crosses = on_device(route.from) != on_device(route.to);
  const bool same = from.entry == to.entry;
  const std::array requests = {
      EntryRequest{to.entry, route.to,
                   bytes == to.entry->bytes_as_floats() && !same ? Access::overwrite : Access::modify, true,
                   crosses && route.to == Place::cpu},
      EntryRequest{from.entry, route.from, Access::read, true, crosses && route.from == Place::cpu}};
  const EntryGuards guards = store.acquire({.requests = {requests.data(), same ? 1U : 2U}, .queue = &queue});
  const BoxEnd to_end = end_of(guards.front(), to, options.target_corner);
  const BoxEnd from_end = end_of(guards.back(), from, options.source_corner);
  if (overlap(to_end, from_end, size)) throw InvalidArgument("copy: the source and the target overlap");

  for (const Event& event : options.after) order_after(queue, event);
  // Pageable memory is read at once, not in the queue's order.
  if (crosses && route.from == Place::cpu && !from.entry->copies.host->pinned()) queue.synchronize();
  PendingCopy pending{.start = queue.record(true), .move = route, .bytes = bytes};
  enqueue_copy(queue, route, to_end, from_end, size);
  auto end = pending.end = queue.record(true);
  for (const EntryGuard& guard : guards) {
    // A view without an owner must end when its user drops it, for the memory may go next.
    if (!guard.entry().home || guard.entry().owner)
      pending.entries.push_back(&guard == &guards.front() ? to.entry : from.entry);
  }
  store.begin_copy(std::move(pending), to.entry->id);
  return end;
}

}  // namespace
}  // namespace detail

Event copy(Context& context, const Image& source, Image& target, const CopyOptions& options) {
  using namespace detail;
  if (source.domain() != target.domain())
    throw InvalidArgument("copy: a real and a Fourier image do not mix");
  const Shape whole = stored_shape(source.shape(), source.domain());
  const Offset corner = options.source_corner;
  check_region(source, "source", corner, options.size.value_or(Shape{}));
  const Shape size =
      options.size.value_or(Shape{whole.nx - corner.x, whole.ny - corner.y, whole.nz - corner.z});
  check_region(target, "target", options.target_corner, size);

  state_of(context).store->end_copies();
  const auto end = start_copy(context, source, target, options, size);
  if (options.to != Location::texture) return make_event(state_of(context).store->backend(), end);
  // The pixels have changed, so the call must not fail now. The texture's next user makes it, or is told why
  // not.
  try {
    context.acquire(read_texture(target)).release();
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return context.stream().record();
}

}  // namespace imgcache
