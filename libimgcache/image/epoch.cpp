#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/image/epoch.hpp>
#include <imgcache/image/select.hpp>
#include <numeric>

#include "core/keyed_random.hpp"
#include "image/batches.hpp"
#include "image/fetch.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

using Positions = std::vector<std::int64_t>;

Positions counting(std::int64_t first, std::int64_t count) {
  Positions positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return positions;
}

/// Not std::shuffle(), whose order differs between standard libraries.
Positions permutation(std::int64_t count, KeyedRandom random) {
  Positions order = counting(0, count);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[random() % (i + 1)]);
  return order;
}

/// Every position of a stack once, in runs that come in random order.
class ShuffledRuns {
 public:
  ShuffledRuns(const Stack& images, std::int64_t length, std::uint64_t seed)
      : length_(length),
        skipped_(Internals::first(images) % length),
        size_(images.size()),
        runs_(permutation(divide_up(skipped_ + size_, length), KeyedRandom(seed, 0))) {}

  /// The next ones, or as many as are left.
  Positions take(std::int64_t count) {
    Positions taken;
    while (std::ssize(taken) < count && (next_ < end_ || !runs_.empty())) {
      if (next_ == end_) {
        const std::int64_t start = runs_.back() * length_ - skipped_;
        runs_.pop_back();
        next_ = std::max<std::int64_t>(start, 0);
        end_ = std::min(start + length_, size_);
      }
      taken.push_back(next_++);
    }
    return taken;
  }

 private:
  std::int64_t length_;
  std::int64_t skipped_;  ///< so that the runs of a slice start where those of its file do
  std::int64_t size_;
  Positions runs_;
  std::int64_t next_ = 0;
  std::int64_t end_ = 0;
};

/// Long enough for a disk, but many to a buffer, so that a stack that is sorted is well mixed.
std::int64_t run_length_for(const Stack& images, std::int64_t buffer, std::int64_t image_bytes) {
  const std::int64_t bytes = buffer * image_bytes;
  const std::int64_t wanted = std::min(std::clamp<std::int64_t>(bytes / 256, 2_MiB, 16_MiB), bytes / 16);
  const StackSource* source = Internals::state(images)->source();
  const std::int64_t group = source != nullptr ? source->images_stored_together() : 1;
  return std::max<std::int64_t>(wanted / image_bytes / group, 1) * group;
}

}  // namespace
}  // namespace detail

using namespace detail;

/// While batches are drawn from one buffer, the next is filled at the same pace.
class Epoch::State {
 public:
  State(Context& context, Stack images, const EpochOptions& options)
      : images_(std::move(images)), options_(options) {
    if (options.batch_size < 1) throw InvalidArgument("a batch needs at least one image");
    if (options.buffer.value_or(1) < 1) throw InvalidArgument("a shuffle buffer needs at least one image");
    options_.batch_size = std::min(options.batch_size, images_.size() + 1);
    if (!options.shuffle) return;
    const std::int64_t image_bytes =
        encoding_of(images_).image_bytes(stored_shape(images_.shape(), images_.domain()).size());
    const std::int64_t most = options.buffer.value_or(
        fits_device(context, images_) ? images_.size() : items_within(context, Share::tables, image_bytes));
    if (most >= images_.size()) {
      drawn_ = {counting(0, images_.size()), {images_}};
      start_drawing();
      return;
    }
    // All of about one size, so that the last mixes as well as the others.
    const std::int64_t even =
        divide_up(images_.size(), divide_up(images_.size(), std::max<std::int64_t>(most, 1)));
    buffer_ = divide_up(even, options_.batch_size) * options_.batch_size;
    run_ = run_length_for(images_, buffer_, image_bytes);
    least_load_ = std::max(run_, std::min<std::int64_t>(64_MiB / image_bytes, buffer_ / 4));
    runs_.emplace(images_, run_, options.seed);
    filling_.positions = runs_->take(buffer_);
  }

  std::int64_t size() const {
    return (images_.size() + (options_.drop_last ? 0 : options_.batch_size - 1)) / options_.batch_size;
  }

  std::optional<Batch> next(Context& context) {
    if (done_ == size()) return std::nullopt;
    const std::int64_t first = done_ * options_.batch_size;
    const std::int64_t count = std::min(options_.batch_size, images_.size() - first);
    Batch batch = options_.shuffle ? draw(context, count) : in_order(first, count);
    if (++done_ == size()) drawn_ = filling_ = {};
    return batch;
  }

 private:
  struct Buffer {
    Positions positions;  ///< in the whole stack
    std::vector<Stack> parts;
    std::int64_t loaded = 0;
  };

  Batch in_order(std::int64_t first, std::int64_t count) const {
    const ChunkInUse sweep(images_, first, first + run_length(images_, first));
    return {images_.slice(first, first + count), counting(first, count)};
  }

  void load(Context& context, std::int64_t wanted) {
    const std::int64_t total = std::ssize(filling_.positions);
    if (filling_.loaded >= std::min(wanted, total)) return;
    std::int64_t end = std::min(std::max(wanted, filling_.loaded + least_load_), total);
    const auto& positions = filling_.positions;
    for (const std::int64_t most = std::min(end + run_, total);
         end < most && positions[end] == positions[end - 1] + 1;)
      ++end;
    filling_.parts.push_back(
        select(context, images_, {positions.begin() + filling_.loaded, positions.begin() + end}));
    filling_.loaded = end;
    filling_.parts.back().hint(Hint::keep_resident);  // or what an earlier pass has left would push it out
  }

  void start_drawing() {
    if (drawn_.parts.size() > 1) drawn_.parts = {concatenated_view(drawn_.parts)};
    order_ = permutation(std::ssize(drawn_.positions), KeyedRandom(options_.seed, done_ + 1));
    taken_ = 0;
  }

  Batch draw(Context& context, std::int64_t count) {
    if (taken_ == std::ssize(order_)) {
      drawn_ = {};
      load(context, buffer_);
      drawn_ = std::exchange(filling_, {runs_.value().take(buffer_)});
      start_drawing();
    }
    load(context, taken_ + count);
    Positions chosen(order_.begin() + taken_, order_.begin() + taken_ + count);
    Stack images = select(context, drawn_.parts.front(), chosen);
    taken_ += count;
    for (std::int64_t& position : chosen) position = drawn_.positions[position];
    return {std::move(images), std::move(chosen)};
  }

  Stack images_;
  EpochOptions options_;
  std::int64_t done_ = 0;  ///< batches

  // In images.
  std::int64_t buffer_ = 0;
  std::int64_t run_ = 0;
  std::int64_t least_load_ = 0;

  std::optional<ShuffledRuns> runs_;  ///< empty if one buffer is the whole stack
  Buffer filling_;
  Buffer drawn_;
  Positions order_;  ///< within drawn_
  std::int64_t taken_ = 0;
};

Epoch::Epoch(Context& context, Stack images, const EpochOptions& options)
    : state_(std::make_unique<State>(context, std::move(images), options)) {}
Epoch::Epoch(Epoch&&) noexcept = default;
Epoch& Epoch::operator=(Epoch&&) noexcept = default;
Epoch::~Epoch() = default;

std::int64_t Epoch::size() const { return state_->size(); }
std::optional<Epoch::Batch> Epoch::next(Context& context) { return state_->next(context); }

}  // namespace imgcache
