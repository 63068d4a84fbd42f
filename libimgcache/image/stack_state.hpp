#pragma once

#include <array>
#include <imgcache/image/stack.hpp>
#include <map>
#include <mutex>

#include "cache/source.hpp"
#include "image/header_source.hpp"
#include "image/piece.hpp"

namespace imgcache::detail {

/// The file behind a read-only stack.
class StackSource : public Source {
 public:
  virtual Header header(std::int64_t position) const = 0;
  /// See optics_of().
  virtual Header optics(std::int64_t position) const { return header(position); }
  virtual std::int64_t index(std::int64_t position) const = 0;
  /// True if that is known without reading the headers.
  virtual bool mixes_pixel_sizes() const { return false; }
  /// False if the optics of any one image are known to be those of all.
  virtual bool optics_vary() const { return true; }
  /// Groups of this many images are stored together, so that reading one costs as much as reading all.
  virtual std::int64_t images_stored_together() const { return 1; }
};

/// What the handles and slices of one Stack share. Chunks are made when first needed.
class StackState {
 public:
  /// Writable zeros.
  StackState(std::shared_ptr<Store> owner, Shape image_shape, Domain image_domain, std::int64_t count,
             Encoding encoding = {});
  /// Read-only, unless the source is null.
  StackState(std::shared_ptr<Store> owner, Shape image_shape, Domain image_domain, std::int64_t count,
             std::shared_ptr<const StackSource> source);
  /// A read-only view of another's pixels, with no headers yet.
  explicit StackState(std::shared_ptr<StackState> viewed);

  const std::shared_ptr<Store> store;
  const Shape shape;
  const Domain domain;
  const std::int64_t size;
  bool writable;
  /// Of all its images; none for a plain stack. Set before the state is shared.
  std::vector<Axis> axes;

  /// Null unless it is read from one.
  const StackSource* source() const { return pixels().source_.get(); }

  /// The images from `position` to the end of their chunk, but at most `most`.
  Piece piece(std::int64_t position, std::int64_t most);
  /// Makes a piece the chunk at `position`. For a stack that is being built, from its start to its end.
  void place(std::int64_t position, Piece piece);

  /// Throws if the stack's file has changed. It costs a system call.
  void verify() const {
    if (const auto& source = pixels().source_) source->verify();
  }

  Header header(std::int64_t position);
  /// See optics_of().
  HeaderSource share_optics(std::int64_t first, std::int64_t count);
  bool mixes_pixel_sizes() const { return source_ && source_->mixes_pixel_sizes(); }
  void set_header(std::int64_t position, Header header);
  /// Gives the images the headers that they have until set_header().
  void inherit_headers(HeaderSource headers) { inherited_ = std::move(headers); }
  /// The present headers of a range, numbered from 0, without reading them or keeping the pixels alive.
  HeaderSource share_headers(std::int64_t first, std::int64_t count);

  std::int64_t index(std::int64_t position) const {
    return pixels().source_ ? pixels().source_->index(position) : position;
  }

 private:
  static constexpr std::int64_t block_headers = 64;
  /// Never changed once it is shared, so that a result takes its operand's headers by copying a few pointers.
  using HeaderBlock = std::array<std::shared_ptr<const Header>, block_headers>;
  using HeaderBlocks = std::map<std::int64_t, std::shared_ptr<const HeaderBlock>>;
  template <class Blocks>
  static const std::shared_ptr<const Header>& find(const Blocks& blocks, std::int64_t position);

  const StackState& pixels() const { return viewed_ ? *viewed_ : *this; }
  void split(std::int64_t position);
  void drop_empty_chunks();

  std::shared_ptr<const StackSource> source_;
  std::shared_ptr<StackState> viewed_;
  Encoding encoding_;  ///< of new chunks without a source
  std::int64_t chunk_images_ = 0;
  std::mutex mutex_;
  std::map<std::int64_t, Piece> chunks_;  ///< by first position
  std::size_t drop_at_ = 1024;
  HeaderSource inherited_;
  HeaderBlocks headers_;
};

/// How many images of this size make a chunk. It is small beside the budget, so that eviction is
/// fine-grained.
std::int64_t chunk_images(const Store& store, Shape shape, Domain domain);
/// Those of a selection may be larger, as it is read together and then used together.
std::int64_t selected_chunk_images(const Store& store, Shape shape, Domain domain);

/// StackState::piece() for a slice, whose end it respects, after verify().
Piece piece_of(const Stack& stack, std::int64_t position, std::int64_t most = INT64_MAX);

/// That of all of its chunks, or float32 if they differ.
Encoding encoding_of(const Stack& stack);

/// Gives a new result the axes of `images`, if it has an image for each.
void keep_axes(Stack& result, const Stack& images);

/// StackState::share_headers() for a slice.
HeaderSource headers_of(const Stack& stack);

/// Enough of each header for its pixel size, CTF and offset, which may be much quicker to read than all of
/// it.
HeaderSource optics_of(const Stack& stack);

/// A pass over a stack while it is at one chunk: that chunk is kept if possible, and the next is uploaded.
class ChunkInUse {
 public:
  /// `next` is where the pass will go on; it may be the end.
  ChunkInUse(const Stack& stack, std::int64_t position, std::int64_t next);
  ChunkInUse(const ChunkInUse&) = delete;
  ChunkInUse& operator=(const ChunkInUse&) = delete;
  ~ChunkInUse();

 private:
  std::shared_ptr<Entry> entry_;  ///< null in a pass of one chunk
};

/// How many images from `position` on make a batch: the rest of their chunk, or fewer if the budgets have
/// shrunk.
std::int64_t run_length(const Stack& stack, std::int64_t position);

/// Whether writing the images of `written` in turn could change one of `read` before it is read.
bool overlaps(const Stack& written, const Stack& read);

}  // namespace imgcache::detail
