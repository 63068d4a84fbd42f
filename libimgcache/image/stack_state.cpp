#include "image/stack_state.hpp"

#include <algorithm>
#include <boost/container/flat_map.hpp>
#include <imgcache/core/bytes.hpp>
#include <set>

#include "cache/computed_source.hpp"
#include "cache/store.hpp"
#include "core/axes.hpp"
#include "core/checks.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {

namespace {

/// A chunk that was split, and so never changes again, as the source of its parts.
class FormerChunk : public Source {
 public:
  explicit FormerChunk(std::shared_ptr<Entry> entry) : entry_(std::move(entry)) {}

  Encoding encoding() const override { return entry_->encoding; }
  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    const EntryGuard guard = entry_->store->acquire({entry_, Place::stored}, nullptr, AcquireMode::brief);
    entry_->store->read_out(guard, first, count, to);
  }
  bool is_file() const override { return false; }

 private:
  std::shared_ptr<Entry> entry_;
};

/// For planning, which uses no pixels and so need not look at the file.
Piece unverified_piece(const Stack& stack, std::int64_t position, std::int64_t most = INT64_MAX) {
  return Internals::state(stack)->piece(Internals::first(stack) + position,
                                        std::min(most, stack.size() - position));
}

}  // namespace

namespace {

std::int64_t images_in_chunk_of(std::int64_t bytes, const Store& store, Shape shape, Domain domain) {
  constexpr std::int64_t deepest_texture = 8192;  // half of the limit: results may be a little larger
  // A chunk is a GPU's batch, and the end of each kernel leaves it partly idle.
  const std::int64_t scale = store.device().kind() == DeviceKind::cuda ? 4 : 1;
  const std::int64_t by_bytes =
      std::min(scale * 64_MiB, bytes) / bytes_of<float>(stored_shape(shape, domain).size());
  return std::clamp<std::int64_t>(std::min(by_bytes, deepest_texture / shape.nz), 1, scale * 2048);
}

}  // namespace

std::int64_t chunk_images(const Store& store, Shape shape, Domain domain) {
  return images_in_chunk_of(std::min(store.budget() / 80, store.host_budget() / 16), store, shape, domain);
}

std::int64_t selected_chunk_images(const Store& store, Shape shape, Domain domain) {
  const std::int64_t bytes = std::min({64_MiB, store.budget() / 16, store.host_budget() / 8});
  return std::max(images_in_chunk_of(bytes, store, shape, domain), chunk_images(store, shape, domain));
}

StackState::StackState(std::shared_ptr<Store> owner, Shape image_shape, Domain image_domain,
                       std::int64_t count, Encoding encoding)
    : store(std::move(owner)),
      shape(image_shape),
      domain(image_domain),
      size(count),
      writable(true),
      encoding_(encoding) {
  store->require_own();
  check_shape(shape, count);
  chunk_images_ = chunk_images(*store, shape, domain);
}

StackState::StackState(std::shared_ptr<Store> owner, Shape image_shape, Domain image_domain,
                       std::int64_t count, std::shared_ptr<const StackSource> source)
    : StackState(std::move(owner), image_shape, image_domain, count) {
  if (!source) return;
  source_ = std::move(source);
  writable = false;
  inherited_ = HeaderSource([file = source_](std::int64_t position) { return file->header(position); },
                            source_->optics_vary() ? HeaderSource::Optics::vary : HeaderSource::Optics::same);
}

StackState::StackState(std::shared_ptr<StackState> viewed)
    : store(viewed->store),
      shape(viewed->shape),
      domain(viewed->domain),
      size(viewed->size),
      writable(false),
      axes(viewed->axes),
      viewed_(viewed->viewed_ ? viewed->viewed_ : std::move(viewed)) {}

Piece StackState::piece(std::int64_t position, std::int64_t most) {
  if (viewed_) return viewed_->piece(position, most);
  store->require_own();
  const std::lock_guard lock(mutex_);
  auto chunk = chunks_.upper_bound(position);
  if (chunk != chunks_.begin() && position < std::prev(chunk)->first + std::prev(chunk)->second.count) {
    --chunk;
  } else {
    if (chunks_.size() >= drop_at_) drop_empty_chunks();
    const std::int64_t first = position - position % chunk_images_;
    const std::int64_t count = std::min(chunk_images_, size - first);
    Piece made = source_
                     ? Piece{make_uninherited<Entry>(store, shape, domain, count, source_, first), 0, count}
                     : new_piece(store, shape, domain, count, encoding_);
    chunk = chunks_.emplace(first, std::move(made)).first;
  }
  // Only while nobody else holds the chunk, so that no view and no write is left with the old one.
  const auto& entry = chunk->second.entry;
  if (entry->count > 1 && entry.use_count() == 1 && is_too_large(*entry)) {
    split(chunk->first);
    chunk = std::prev(chunks_.upper_bound(position));
  }
  const std::int64_t skipped = position - chunk->first;
  return {chunk->second.entry, chunk->second.first + skipped, std::min(most, chunk->second.count - skipped)};
}

/// Copies nothing: the parts read from the old chunk when they are needed.
void StackState::split(std::int64_t position) {
  const Piece whole = chunks_.at(position);
  // Parts are read within an acquisition, where nothing can be computed, so they take such a source over.
  const auto [computed, first] = store->observe([&] {
    return std::pair(computed_source_of(*whole.entry) ? whole.entry->source : nullptr,
                     whole.entry->source_first);
  });
  const auto former = computed ? computed : std::make_shared<FormerChunk>(whole.entry);
  const std::int64_t start = whole.first + (computed ? first : 0);
  store->hint(whole.entry, Hint::will_not_need);
  const std::int64_t step = chunk_images(*store, shape, domain);
  std::map<std::int64_t, Piece> parts;
  for (std::int64_t done = 0; done < whole.count; done += step) {
    const std::int64_t count = std::min(step, whole.count - done);
    const auto part = make_uninherited<Entry>(store, shape, domain, count, former, start + done);
    part->version = 1;  // it cannot be made again
    parts.emplace(position + done, Piece{part, 0, count});
  }
  chunks_.erase(position);
  chunks_.merge(parts);
}

/// A chunk that holds nothing can be made again, so a long pass over a file leaves nothing behind.
void StackState::drop_empty_chunks() {
  std::erase_if(chunks_, [&](const auto& chunk) {
    const auto& entry = chunk.second.entry;
    return entry.use_count() == 1 && store->observe([&] {
      return entry->version == 0 && !entry->kept_resident && entry->current == Places(Place::stored);
    });
  });
  drop_at_ = std::max(drop_at_, 2 * chunks_.size());
}

void StackState::place(std::int64_t position, Piece piece) {
  const std::lock_guard lock(mutex_);
  chunks_.insert_or_assign(position, std::move(piece));
}

template <class Blocks>
const std::shared_ptr<const Header>& StackState::find(const Blocks& blocks, std::int64_t position) {
  static constinit const std::shared_ptr<const Header> none;
  const auto block = blocks.find(position / block_headers);
  return block == blocks.end() ? none : (*block->second)[position % block_headers];
}

Header StackState::header(std::int64_t position) {
  store->require_own();
  std::shared_ptr<const Header> own;
  {
    const std::lock_guard lock(mutex_);
    own = find(headers_, position);
  }
  return own ? *own : inherited_(position);
}

HeaderSource StackState::share_optics(std::int64_t first, std::int64_t count) {
  if (!source_) return share_headers(first, count);
  store->require_own();
  const auto read = [file = source_](std::int64_t position) { return file->optics(position); };
  return HeaderSource(read,
                      inherited_.optics_vary() ? HeaderSource::Optics::vary : HeaderSource::Optics::same)
      .from(first);
}

void StackState::set_header(std::int64_t position, Header header) {
  store->require_own();
  const std::lock_guard lock(mutex_);
  if (header.empty() && !inherited_ && !find(headers_, position)) return;
  const auto earlier = headers_.find(position / block_headers);
  auto block = std::make_shared<HeaderBlock>(earlier != headers_.end() ? *earlier->second : HeaderBlock());
  (*block)[position % block_headers] = std::make_shared<Header>(std::move(header));
  headers_.insert_or_assign(position / block_headers, std::move(block));
}

HeaderSource StackState::share_headers(std::int64_t first, std::int64_t count) {
  store->require_own();
  // Each operation does this, and a flat map is much quicker to make than a tree.
  std::unique_lock lock(mutex_);
  boost::container::flat_map<std::int64_t, HeaderBlocks::mapped_type> own(
      boost::container::ordered_unique_range, headers_.lower_bound(first / block_headers),
      headers_.lower_bound(divide_up(first + count, block_headers)));
  lock.unlock();
  if (own.empty()) return inherited_.from(first);
  if (const auto only = count == 1 ? find(own, first) : nullptr) return HeaderSource(*only);
  return inherited_.from(first).overlaid(count, [first, blocks = std::move(own)](std::int64_t position) {
    return find(blocks, first + position).get();
  });
}

Piece piece_of(const Stack& stack, std::int64_t position, std::int64_t most) {
  Internals::state(stack)->verify();
  return unverified_piece(stack, position, most);
}

Encoding encoding_of(const Stack& stack) {
  if (const StackSource* source = Internals::state(stack)->source()) return source->encoding();
  Encoding common;
  for (std::int64_t position = 0; position < stack.size();) {
    const Piece piece = unverified_piece(stack, position);
    if (position == 0) common = piece.encoding();
    if (!common.is_narrow() || piece.encoding() != common) return {};
    position += piece.count;
  }
  return common;
}

void keep_axes(Stack& result, const Stack& images) {
  const StackState& source = *Internals::state(images);
  if (!source.axes.empty() && Internals::state(result)->size == images.size())
    Internals::state(result)->axes = axes_of_range(source.axes, Internals::first(images), images.size());
}

HeaderSource headers_of(const Stack& stack) {
  return Internals::state(stack)->share_headers(Internals::first(stack), stack.size());
}

HeaderSource optics_of(const Stack& stack) {
  return Internals::state(stack)->share_optics(Internals::first(stack), stack.size());
}

ChunkInUse::ChunkInUse(const Stack& stack, std::int64_t position, std::int64_t next) {
  if (position == 0 && next == stack.size()) return;
  const auto following = next < stack.size() ? unverified_piece(stack, next).entry : nullptr;
  entry_ = unverified_piece(stack, position).entry;
  entry_->store->observe([&] { ++entry_->sweeps; });
  if (!following || following == entry_) return;
  entry_->store->expect(following, stack.size() * entry_->image_bytes());
}

ChunkInUse::~ChunkInUse() {
  if (entry_ && !entry_->store->inherited()) entry_->store->observe([&] { --entry_->sweeps; });
}

std::int64_t run_length(const Stack& stack, std::int64_t position) {
  const Piece piece = unverified_piece(stack, position);
  const Store& store = *piece.entry->store;
  return is_too_large(*piece.entry)
             ? std::min(piece.count, chunk_images(store, stack.shape(), stack.domain()))
             : piece.count;
}

bool overlaps(const Stack& written, const Stack& read) {
  if (written.empty()) return false;
  if (Internals::state(written) == Internals::state(read) && written.size() == read.size() &&
      Internals::first(written) == Internals::first(read))
    return false;
  std::set<std::shared_ptr<Entry>> entries;
  for (std::int64_t position = 0; position < written.size();) {
    const Piece piece = unverified_piece(written, position);
    entries.insert(piece.entry);
    position += piece.count;
  }
  for (std::int64_t position = 0; position < read.size();) {
    const Piece piece = unverified_piece(read, position);
    // Two views may borrow the same memory.
    if (entries.contains(piece.entry) || (piece.entry->home && (*entries.begin())->home)) return true;
    position += piece.count;
  }
  return false;
}

}  // namespace imgcache::detail
