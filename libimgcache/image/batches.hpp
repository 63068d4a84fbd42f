#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/image/context.hpp>

#include "image/step.hpp"

// How an operation is cut into steps that fit the cache.

namespace imgcache::detail {

/// The parts of the budget, in 160ths, that an operation may plan with.
enum class Share {
  scratch = 5,  ///< of a step
  batch = 20,   ///< what is kept of a batch from one step to the next
  tables = 40,  ///< what serves all batches, such as prepared references
  nearly_all = 144,
};

/// How many items of this size fit a share of the cache's bytes, less what other programs have taken.
std::int64_t items_within(Context& context, Share share, std::int64_t bytes_each);

/// Hint::keep_resident, for the piece's whole entry.
void keep_resident(Context& context, const Piece& piece);

/// Work that is cut to fit the budget, and cut anew if it fails because the budget has shrunk since.
class BudgetPlan {
 public:
  /// Calls `plan` if none holds, and then `work`. Both must be safe to repeat after a failure.
  void run(Context& context, const std::function<void()>& plan, const std::function<void()>& work);

 private:
  std::int64_t budget_ = 0;
  bool holds_ = false;
};

/// How many items a step should take if each needs this much scratch: enough to fill the device, but a small
/// part of the budget, and at least one.
std::int64_t batch_limit(Context& context, std::int64_t scratch_bytes);

/// The same for steps with so many kernels that small batches would leave a GPU idle. It allows four times as
/// much of the budget, and takes `least` items if they fit that.
std::int64_t roomy_batch_limit(Context& context, std::int64_t scratch_bytes, std::int64_t least = 1);

/// Calls `body(first, count)` over [0, total) in even batches. Where the cache has no room for a batch, it
/// goes on with half as many, so `body` must be safe to repeat after a failure. An Interruption may stop it
/// between batches.
void in_batches(Context& context, std::int64_t total, std::int64_t limit,
                const std::function<void(std::int64_t, std::int64_t)>& body);

/// Calls `body(first, count)` over the [0, total) items of one kernel: once on a GPU, and on the CPU in
/// slices between which an Interruption may stop it. `nanoseconds_each` is a rough bound of one thread's time
/// for an item.
void in_slices(const Executor& executor, std::int64_t total, std::int64_t nanoseconds_each,
               const std::function<void(std::int64_t, std::int64_t)>& body);

struct Batch {
  std::int64_t position = 0;
  Piece images;  ///< for reading: it may be a copy
  /// One for all of the images, or one for each; empty without partners.
  Piece partners;
};

/// in_batches() over a stack, while its next chunk is uploaded. `partners` may be null.
void for_each_batch(Context& context, const Stack& images, const Stack* partners, std::int64_t limit,
                    const std::function<void(const Batch&)>& body);

/// The partners of a batch at `position`: the one for all, or those of its own images.
inline Stack partners_of(const Stack& batch, std::int64_t position, const Stack& partners) {
  return partners.size() == 1 ? partners : partners.slice(position, position + batch.size());
}

struct Output {
  Shape shape;
  Domain domain = Domain::real;
  enum class Keeps { pixel_size, header } keeps = Keeps::pixel_size;
  /// For each image.
  std::int64_t scratch_bytes = 0;
  Place place = Place::gpu;
};

/// Makes a stack with an image for each of `images`. `body(step, batch, out)` begins the step and fills
/// `out`.
Stack map_stack(Context& context, const Stack& images, const Stack* partners, const Output& output,
                const std::function<void(Step&, const Batch&, const Step::Ref<float>&)>& body);

// These give a new result the axes of `images` too.

/// Gives a new result the headers of `images`, less what they say of the old values.
void keep_headers(Stack& result, const Stack& images);
/// Gives a new result `change(header)` for each header of `images`, when that is asked for.
void derive_headers(Stack& result, const Stack& images, std::function<Header(Header)> change);
/// The same with `change(header, position)`.
void derive_headers(Stack& result, const Stack& images, std::function<Header(Header, std::int64_t)> change);

/// What holds for any image that is made from one with this header: the pixel size, and the order of the
/// rows.
Header basic_header(const Header& source);

/// A small table as 1D images of this length, in the context's cache.
Stack stack_of_rows(Context& context, const std::vector<float>& values, std::int64_t length);

/// Gives a new result to `take(bytes, their number)` in parts of whole images. For one whose floats are the
/// bytes of other values, not pixels.
void download_parts(Context& context, const Stack& records,
                    const std::function<void(const std::byte*, std::int64_t)>& take);

template <class T>
std::vector<T> download_as(Context& context, const Stack& records) {
  std::vector<T> values;
  values.reserve(bytes_of<float>(records.size() * records.shape().size()) / sizeof(T));
  download_parts(context, records, [&](const std::byte* part, std::int64_t bytes) {
    values.insert(values.end(), reinterpret_cast<const T*>(part), reinterpret_cast<const T*>(part + bytes));
  });
  return values;
}

}  // namespace imgcache::detail
