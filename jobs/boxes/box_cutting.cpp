#include "boxes/box_cutting.hpp"

#include <algorithm>
#include <imgcache/core/interruption.hpp>

#include "cache/store.hpp"
#include "image/context_state.hpp"
#include "image/stack_state.hpp"
#include "io/cut_images.hpp"

namespace imgcache::jobs {
namespace {

using detail::BoxSite;
using detail::bytes_of;
using detail::Internals;
using detail::Piece;

/// A micrograph stays in the cache only while its file is open.
constexpr std::size_t most_open_micrographs = 64;

/// `read(y, x, count, to)` gives a part of a row. The edge pixels are repeated, as in cut_windows().
template <class Read>
void read_window(Shape shape, const BoxSite& site, std::int64_t box, const Read& read, float* to) {
  const std::int64_t left = site.x - box / 2;
  const std::int64_t begin = std::max<std::int64_t>(left, 0) - left;
  const std::int64_t end = std::min(left + box, shape.nx) - left;
  for (std::int64_t y = 0; y < box; ++y, to += box) {
    read(std::clamp<std::int64_t>(site.y - box / 2 + y, 0, shape.ny - 1), left + begin, end - begin,
         to + begin);
    std::fill(to, to + begin, to[begin]);
    std::fill(to + end, to + box, to[end - 1]);
  }
}

}  // namespace

BoxCutting::BoxCutting(Cache& cache, std::shared_ptr<const BoxPlaces> places, const ExtractOptions& options,
                       Reading reading)
    : places_(std::move(places)),
      cutter_(options),
      reading_(reading),
      store_(Internals::store(cache)),
      hollow_(cache) {
  contexts_.push_back(std::move(hollow_));
  for (const BoxPlaces::Field& field : places_->fields) all_bytes_ += bytes_of<float>(field.shape.size());
}

/// Each thread has its own, as one that waited for another's might hold the room that the other needs.
Context BoxCutting::take_context() const {
  const std::lock_guard lock(mutex_);
  if (!contexts_.empty()) {
    Context context = std::move(contexts_.back());
    contexts_.pop_back();
    return context;
  }
  Context context = std::move(hollow_);
  const Stream stream(store_->device());
  Internals::state(context) = std::make_unique<detail::ContextState>(detail::ContextState{
      store_, stream, stream, {Internals::queue(stream).get(), store_->workers()}, {}, {}});
  return context;
}

Piece BoxCutting::cut(std::span<const std::int64_t> boxes) const {
  Context context = take_context();
  Piece made = cutter_.make(context, std::ssize(boxes), [&](std::int64_t first, const Piece& windows) {
    fill(context, boxes.subspan(first, windows.count), windows);
  });
  detail::state_of(context).executor.queue->mark();
  const std::lock_guard lock(mutex_);
  contexts_.push_back(std::move(context));
  return made;
}

bool BoxCutting::is_worth_caching(const BoxPlaces::Field& field, bool in_a_sweep) const {
  const std::int64_t budget = store_->budget();
  if (reading_ == Reading::sparse || bytes_of<float>(field.shape.size()) > budget / 4) return false;
  const bool all_fit = all_bytes_ <= budget / 2 && places_->files.size() <= most_open_micrographs;
  return all_fit || (in_a_sweep && field.runs <= 2);
}

void BoxCutting::fill(Context& context, std::span<const std::int64_t> boxes, const Piece& windows) const {
  std::map<std::int32_t, Sites> by_field;
  for (int place = 0; const std::int64_t number : boxes) {
    const BoxPlaces::Box& box = places_->boxes[number];
    by_field[box.field].push_back({box.x, box.y, 0, place++});
  }
  const bool in_a_sweep =
      std::ranges::adjacent_find(boxes, [](auto a, auto b) { return b != a + 1; }) == boxes.end();
  const auto is_cached = [&](std::int32_t field) {
    return is_worth_caching(places_->fields[field], in_a_sweep);
  };

  std::vector<std::int32_t> cached;
  std::vector<float> read;
  for (const auto& [field, sites] : by_field) {
    if (is_cached(field)) {
      cached.push_back(field);
      continue;
    }
    read.resize(windows.size());
    read_windows(places_->fields[field], sites, read.data());
  }
  if (!read.empty()) detail::write_piece(windows, read.data());

  const std::int64_t next = boxes.back() + 1;
  for (std::size_t i = 0; i < cached.size(); ++i) {
    Interruption::check();
    const BoxPlaces::Field& field = places_->fields[cached[i]];
    const Piece image = piece_of(field);
    if (i + 1 < cached.size()) {
      prefetch(places_->fields[cached[i + 1]]);
    } else if (in_a_sweep && next < std::ssize(places_->boxes) && is_cached(places_->boxes[next].field)) {
      prefetch(places_->fields[places_->boxes[next].field]);
    }
    cut_windows(context, image, by_field[cached[i]], windows);
    // The boxes are what is used again. A chunk of several micrographs goes with its last.
    if (!in_a_sweep || field.last_box >= next || image.first + 1 < image.entry->count) continue;
    try {
      store_->evict(*image.entry);
    } catch (const Busy&) {  // NOLINT(bugprone-empty-catch): another thread is cutting from it
    }
  }
}

void BoxCutting::read_windows(const BoxPlaces::Field& field, const Sites& sites, float* windows) const {
  Interruption::check();
  const OpenFile file = open(field.file);
  const auto read_all = [&](const auto& read) {
    const Shape window = cutter_.window_shape();
    store_->workers()->parallel_for(std::ssize(sites), 1, [&](std::int64_t begin, std::int64_t end) {
      for (const BoxSite& site : std::span(sites).subspan(begin, end - begin))
        read_window(field.shape, site, window.nx, read, windows + site.place * window.size());
    });
  };
  if (const auto plain = file.reader->plain_pixels()) {
    read_all([&](std::int64_t y, std::int64_t x, std::int64_t count, float* to) {
      const std::int64_t first = (field.position * field.shape.ny + y) * field.shape.nx + x;
      read_pixels(*plain->file, plain->offset + first * plain->type.bytes, plain->type, to, count);
    });
    return Internals::state(file.images)->verify();
  }
  const Piece image = detail::piece_of(file.images, field.position, 1);
  try {
    store_->acquire({image.entry, detail::Place::cpu});  // so that it is decoded once, if the host has room
  } catch (const CacheFull&) {                           // NOLINT(bugprone-empty-catch)
  }
  std::vector<float> pixels(image.size());
  detail::read_piece(image, pixels.data());
  read_all([&](std::int64_t y, std::int64_t x, std::int64_t count, float* to) {
    std::copy_n(&pixels[y * field.shape.nx + x], count, to);
  });
}

Piece BoxCutting::piece_of(const BoxPlaces::Field& field) const {
  return detail::fitting(detail::piece_of(open(field.file).images, field.position, 1));
}

void BoxCutting::prefetch(const BoxPlaces::Field& field) const {
  constexpr std::int64_t room = 8;  // in a tighter cache, it would push out what is needed now
  if (bytes_of<float>(field.shape.size()) * room <= store_->budget())
    store_->hint(piece_of(field).entry, Hint::prefetch);
}

BoxCutting::OpenFile BoxCutting::open(std::size_t file) const {
  const auto find = [&]() -> std::optional<OpenFile> {
    const auto found = std::ranges::find(open_, file, &OpenFile::number);
    if (found == open_.end()) return std::nullopt;
    open_.splice(open_.begin(), open_, found);
    return *found;
  };
  std::list<OpenFile> closed;  // outside the mutex, as ending a stack may wait for the cache
  std::unique_lock lock(mutex_);
  if (auto found = find()) return *found;
  lock.unlock();
  const BoxPlaces::File& named = places_->files[file];
  const std::shared_ptr<const detail::Reader> reader = named.open();
  closed.push_back({file, reader, detail::stack_in(store_, named.path, reader)});
  lock.lock();
  if (auto found = find()) return *found;
  open_.splice(open_.begin(), closed);
  if (open_.size() > most_open_micrographs) closed.splice(closed.end(), open_, std::prev(open_.end()));
  return open_.front();
}

}  // namespace imgcache::jobs
