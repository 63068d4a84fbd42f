#include "image/fetch.hpp"

#include <algorithm>
#include <map>

#include "cache/computed_source.hpp"
#include "cache/store.hpp"
#include "image/batches.hpp"
#include "image/request_set.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

/// Runs of images, in entries that are locked, as one source.
class LockedRuns : public Source {
 public:
  explicit LockedRuns(std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      Piece* const last = runs_.empty() ? nullptr : &runs_.back().piece;
      if (last != nullptr && last->entry == piece.entry && last->first + last->count == piece.first) {
        last->count += piece.count;
      } else {
        runs_.push_back({count_, piece});
      }
      count_ += piece.count;
    }
  }

  std::int64_t count() const { return count_; }

  /// Returns the guard of `target`, which is acquired with them.
  const EntryGuard& lock(const Piece& target, Place place, Queue* queue) {
    RequestSet set;
    set.add(target, place, Access::overwrite, true);
    for (Run& run : runs_) run.request = set.add(run.piece, Place::stored, Access::read);
    guards_ = target.entry->store->acquire({set.requests(), queue});
    return guards_.front();
  }

  bool all_have(Encoding encoding) const {
    return std::ranges::all_of(runs_, [&](const Run& run) { return run.piece.encoding() == encoding; });
  }

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    for (auto run = std::ranges::upper_bound(runs_, first, {}, &Run::start) - 1; count > 0; ++run) {
      const Entry& entry = *run->piece.entry;
      const std::int64_t skipped = first - run->start;
      const std::int64_t more = std::min(count, run->piece.count - skipped);
      entry.store->read_out(guards_[run->request], run->piece.first + skipped, more, to);
      first += more;
      count -= more;
      to += more * entry.image_bytes();
    }
  }
  bool is_file() const override { return false; }

 private:
  struct Run {
    std::int64_t start;
    Piece piece;
    std::size_t request = 0;
  };

  std::vector<Run> runs_;
  std::int64_t count_ = 0;
  EntryGuards guards_;
};

/// With the images of chunks that are not computed yet in entries of their own, which costs only those.
std::vector<Piece> with_computed(std::span<const Piece> wanted) {
  struct Missing {
    std::vector<std::size_t> pieces;
    std::vector<std::int64_t> positions;
  };
  std::vector<Piece> pieces(wanted.begin(), wanted.end());
  std::map<std::shared_ptr<const ComputedSource>, Missing> missing;
  pieces.front().entry->store->observe([&] {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Entry& entry = *pieces[i].entry;
      if (!awaits_computing(entry)) continue;
      Missing& own = missing[computed_source_of(entry)];
      own.pieces.push_back(i);
      for (std::int64_t image = 0; image < pieces[i].count; ++image)
        own.positions.push_back(entry.source_first + pieces[i].first + image);
    }
  });
  for (const auto& [source, own] : missing) {
    const std::shared_ptr<Entry> made = source->compute(own.positions);
    for (std::int64_t next = 0; const std::size_t i : own.pieces) {
      pieces[i] = {made, next, pieces[i].count};
      next += pieces[i].count;
    }
  }
  return pieces;
}

}  // namespace

bool fits_device(Context& context, const Stack& images) {
  const std::int64_t bytes =
      encoding_of(images).image_bytes(stored_shape(images.shape(), images.domain()).size());
  return state_of(context).store == Internals::state(images)->store &&
         images.size() <= items_within(context, Share::nearly_all, bytes);
}

std::vector<std::size_t> find_absent(std::span<const Piece> pieces) {
  std::vector<std::size_t> absent;
  pieces.front().entry->store->observe([&] {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (!pieces[i].entry->current.has(Place::gpu)) absent.push_back(i);
    }
  });
  return absent;
}

Piece fetch(Context& context, std::span<const Piece> pieces, Encoding encoding, Place place) {
  const ContextState& state = state_of(context);
  LockedRuns runs(with_computed(pieces));
  Piece target =
      new_piece(state.store, pieces.front().shape(), pieces.front().domain(), runs.count(), encoding);
  const EntryGuard& guard = runs.lock(target, place, state.executor.queue);
  if (!runs.all_have(encoding)) return {};
  state.store->fill(guard, runs);
  state.store->tell_warnings();
  return target;
}

}  // namespace imgcache::detail
