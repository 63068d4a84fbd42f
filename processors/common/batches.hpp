#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/image/context.hpp>

#include "image/step.hpp"

// How an operation is cut into steps that fit the cache.

namespace imgcache::detail {

/// The cache's bytes, less what other programs have taken.
std::int64_t usable_budget(Context& context);

/// How many items a step should take if each needs this much scratch: enough to fill the device, but a small
/// part of the budget, and at least one.
std::int64_t batch_limit(Context& context, std::int64_t scratch_bytes);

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

struct Output {
  Shape shape;
  Domain domain = Domain::real;
  enum class Keeps { pixel_size, header } keeps = Keeps::pixel_size;
  /// For each image.
  std::int64_t scratch_bytes = 0;
};

/// Makes a stack with an image for each of `images`. `body(step, batch, out)` begins the step and fills
/// `out`.
Stack map_stack(Context& context, const Stack& images, const Stack* partners, const Output& output,
                const std::function<void(Step&, const Batch&, const Step::Ref<float>&)>& body);

/// Gives a new result `change(header, position)` for each header of `images`, when that is asked for.
void derive_headers(Stack& result, const Stack& images, std::function<Header(Header, std::int64_t)> change);

/// What holds for any image that is made from one with this header: the pixel size, and the order of the
/// rows.
Header basic_header(const Header& source);

/// The only image of a new result, as an image of its own.
Image only_image(const Stack& result);

}  // namespace imgcache::detail
