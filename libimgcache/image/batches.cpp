#include "image/batches.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <optional>
#include <utility>

#include "cache/store.hpp"
#include "core/header_keys.hpp"
#include "core/interruption.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

std::int64_t items_within(Context& context, Share share, std::int64_t bytes_each) {
  constexpr double whole = 160;
  const auto budget = static_cast<double>(state_of(context).store->budget());
  return static_cast<std::int64_t>(budget * static_cast<int>(share) / whole) / bytes_each;
}

void keep_resident(Context& context, const Piece& piece) {
  state_of(context).store->hint(piece.entry, Hint::keep_resident);
}

void BudgetPlan::run(Context& context, const std::function<void()>& plan, const std::function<void()>& work) {
  const Store& store = *state_of(context).store;
  while (true) {
    try {
      if (!holds_) {
        budget_ = store.budget();
        plan();
        holds_ = true;
      }
      return work();
    } catch (const CacheFull&) {
      if (store.budget() >= budget_) throw;
    } catch (const OutOfMemory&) {
      if (store.budget() >= budget_) throw;
    }
    holds_ = false;
  }
}

static std::int64_t limit_within(Context& context, Share share, std::int64_t scratch_bytes,
                                 std::int64_t least) {
  const ContextState& state = state_of(context);
  scratch_bytes = std::max<std::int64_t>(scratch_bytes, 1);
  // The CPU is fastest when each thread's share stays in its cache.
  const std::int64_t wanted = state.executor.kind() == DeviceKind::cuda
                                  ? 2_GiB
                                  : state.executor.workers->threads() * std::max(2_MiB, 4 * scratch_bytes);
  return std::max<std::int64_t>(
      std::min(std::max(wanted / scratch_bytes, least), items_within(context, share, scratch_bytes)), 1);
}

std::int64_t batch_limit(Context& context, std::int64_t scratch_bytes) {
  return limit_within(context, Share::scratch, scratch_bytes, 1);
}

std::int64_t roomy_batch_limit(Context& context, std::int64_t scratch_bytes, std::int64_t least) {
  return limit_within(context, Share::batch, scratch_bytes, least);
}

void in_batches(Context& context, std::int64_t total, std::int64_t limit,
                const std::function<void(std::int64_t, std::int64_t)>& body) {
  Store& store = *state_of(context).store;
  bool flushed = false;
  for (std::int64_t first = 0; first < total;) {
    Interruption::check();
    const std::int64_t count = divide_up(total - first, divide_up(total - first, limit));
    try {
      body(first, count);
      first += count;
      flushed = false;
      continue;
    } catch (const CacheFull&) {
      if (count == 1) throw;
    } catch (const OutOfMemory&) {
      // FFT plans and kernels take memory that the cache does not manage, and can only leave free.
      if (count > 1) {
        store.make_way();
      } else if (std::exchange(flushed, true)) {
        throw;
      } else {
        store.flush();
      }
    }
    limit = std::max<std::int64_t>(count / 2, 1);
  }
}

void in_slices(const Executor& executor, std::int64_t total, std::int64_t nanoseconds_each,
               const std::function<void(std::int64_t, std::int64_t)>& body) {
  constexpr std::int64_t nanoseconds_a_slice = 150'000'000;
  const std::int64_t size =
      executor.kind() == DeviceKind::cuda
          ? total
          : executor.workers->threads() * divide_up(nanoseconds_a_slice, nanoseconds_each + 1);
  for (std::int64_t first = 0; first < total; first += size) {
    Interruption::check();
    body(first, std::min(size, total - first));
  }
}

void for_each_batch(Context& context, const Stack& images, const Stack* partners, std::int64_t limit,
                    const std::function<void(const Batch&)>& body) {
  const bool paired = partners != nullptr && partners->size() == images.size();
  for (std::int64_t start = 0; start < images.size();) {
    // Holding the pieces keeps their chunks from being split while we are in them.
    const Piece own = piece_of(images, start, run_length(images, start));
    const Piece others = partners == nullptr ? Piece()
                         : paired            ? piece_of(*partners, start, run_length(*partners, start))
                                             : piece_of(*partners, 0);
    const std::int64_t run = paired ? std::min(own.count, others.count) : own.count;
    const ChunkInUse sweep(images, start, start + run);
    std::optional<ChunkInUse> partners_sweep;
    if (paired) partners_sweep.emplace(*partners, start, start + run);
    in_batches(context, run, limit, [&](std::int64_t first, std::int64_t count) {
      Batch batch{start + first, fitting({own.entry, own.first + first, count}), {}};
      if (partners != nullptr)
        batch.partners = fitting(paired ? Piece{others.entry, others.first + first, count} : others);
      body(batch);
      // Lets a download of this batch, or the reuse of its memory, start before later batches are done.
      if (images.size() > 1) state_of(context).executor.queue->mark();
    });
    start += run;
  }
}

Stack map_stack(Context& context, const Stack& images, const Stack* partners, const Output& output,
                const std::function<void(Step&, const Batch&, const Step::Ref<float>&)>& body) {
  const auto& store = state_of(context).store;
  auto result = std::make_shared<StackState>(store, output.shape, output.domain, images.size());
  // A result a little larger than its input, such as a spectrum, should not halve the batches.
  const std::int64_t limit = std::min(divide_up(5 * chunk_images(*store, output.shape, output.domain), 4),
                                      batch_limit(context, output.scratch_bytes));
  for_each_batch(context, images, partners, limit, [&](const Batch& batch) {
    const Piece piece = new_piece(store, output.shape, output.domain, batch.images.count);
    Step step(context, output.place);
    body(step, batch, step.overwrite(piece));
    result->place(batch.position, piece);
  });
  auto mapped = Internals::make<Stack>(std::move(result));
  if (output.keeps == Output::Keeps::header) {
    keep_headers(mapped, images);
  } else {
    derive_headers(mapped, images, basic_header);
  }
  return mapped;
}

static Header without_statistics(Header header) {
  if (!header.contains("mean")) return header;
  for (const std::string_view key : statistics_keys) header.erase(std::string(key));
  return header;
}

void keep_headers(Stack& result, const Stack& images) {
  keep_axes(result, images);
  if (!headers_of(images)) return Internals::state(result)->inherit_headers({});
  derive_headers(result, images, [](Header header) { return header; });
}

void derive_headers(Stack& result, const Stack& images, std::function<Header(Header)> change) {
  keep_axes(result, images);
  Internals::state(result)->inherit_headers(
      headers_of(images).changed(images.size(), HeaderSource::Optics::same,
                                 [change = std::move(change)](const HeaderSource& headers, std::int64_t at) {
                                   return change(without_statistics(headers(at)));
                                 }));
}

void derive_headers(Stack& result, const Stack& images, std::function<Header(Header, std::int64_t)> change) {
  keep_axes(result, images);
  Internals::state(result)->inherit_headers(
      headers_of(images).changed(images.size(), HeaderSource::Optics::vary,
                                 [change = std::move(change)](const HeaderSource& headers, std::int64_t at) {
                                   return change(without_statistics(headers(at)), at);
                                 }));
}

Header basic_header(const Header& source) {
  Header header;
  if (const auto size = source.pixel_size()) header.set_pixel_size(*size);
  for (const auto& [key, value] : source) {
    if (key == bottom_up_key) header.set(key, value);
  }
  return header;
}

Stack stack_of_rows(Context& context, const std::vector<float>& values, std::int64_t length) {
  auto rows = Internals::make<Stack>(std::make_shared<StackState>(state_of(context).store, Shape{length},
                                                                  Domain::real, std::ssize(values) / length));
  for_each_batch(context, rows, nullptr, rows.size(), [&](const Batch& batch) {
    const Piece piece = piece_of(rows, batch.position, batch.images.count);
    Step step(context);
    const auto to = step.overwrite(piece);
    step.begin();
    step.copy_and_wait(to.get(), &values[batch.position * length], bytes_of<float>(piece.size()));
  });
  return rows;
}

void download_parts(Context& context, const Stack& records,
                    const std::function<void(const std::byte*, std::int64_t)>& take) {
  // On the cache's own stream, so that the first are copied while the last are computed.
  Store& store = *state_of(context).store;
  for (std::int64_t position = 0; position < records.size();) {
    const Piece piece = fitting(piece_of(records, position, run_length(records, position)));
    store.download(store.acquire({piece.entry, Place::gpu}), piece.first, piece.count,
                   [&](const std::byte* part, std::int64_t /*first*/, std::int64_t count) {
                     take(part, count * piece.entry->image_bytes());
                   });
    position += piece.count;
  }
}

Image only_image(const Stack& result) { return make_image(piece_of(result, 0), false, headers_of(result)); }

}  // namespace imgcache::detail
