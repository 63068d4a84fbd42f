#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/error.hpp>

#include "cache/store.hpp"
#include "extract/cutter.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Between the steps that fill an entry, it is evicted only after all that is not in use, as a pass's chunk
/// is.
class BeingFilled {
 public:
  explicit BeingFilled(Entry& entry) : entry_(entry) {
    entry_.store->observe([&] { ++entry_.sweeps; });
  }
  BeingFilled(const BeingFilled&) = delete;
  BeingFilled& operator=(const BeingFilled&) = delete;
  ~BeingFilled() {
    entry_.store->observe([&] { --entry_.sweeps; });
  }

 private:
  Entry& entry_;
};

}  // namespace

int centre_pixel(double coordinate) { return static_cast<int>(coordinate); }

bool touches_image(Shape image, std::int64_t box, double x, double y) {
  const std::int64_t before = box / 2;
  const auto touches = [&](double centre, std::int64_t length) {
    const double first = std::trunc(centre) - static_cast<double>(before);
    return first < static_cast<double>(length) && first + static_cast<double>(box) > 0;
  };
  return touches(x, image.nx) && touches(y, image.ny);
}

Cutter::Cutter(const ExtractOptions& options) : options_(options), size_(options.size.value_or(options.box)) {
  constexpr std::int64_t smallest_box = 4;
  constexpr std::int64_t largest_box = 16384;
  if (options.box < smallest_box || options.box > largest_box) {
    throw InvalidArgument(fmt::format("extract: the box must be from {} to {}, not {}", smallest_box,
                                      largest_box, options.box));
  }
  if (size_ < smallest_box || size_ > options.box) {
    throw InvalidArgument(fmt::format("extract: the binned size must be from {} to the box, {}, not {}",
                                      smallest_box, options.box, size_));
  }
  require_positive("extract", "the diameter", options.diameter);
  const auto box = static_cast<double>(options.box);
  const double diameter = options.diameter.value_or(0.75 * box);
  if (!options.normalise) return;
  if (diameter > box) {
    throw InvalidArgument(
        fmt::format("extract: the background's diameter, {:g} pixels, is larger than the box, {}", diameter,
                    options.box));
  }
  radius_ = static_cast<int>(diameter / 2 * static_cast<double>(size_) / box);
}

Piece Cutter::make(Context& context, std::int64_t count,
                   const std::function<void(std::int64_t, const Piece&)>& fill) const {
  const auto& store = state_of(context).store;
  Piece boxes = new_piece(store, shape(), Domain::real, count);
  const BeingFilled filling(*boxes.entry);
  if (size_ == options_.box) {
    fill(0, boxes);
    finish(context, boxes, boxes);
    return boxes;
  }
  const std::int64_t most = selected_chunk_images(*store, window_shape(), Domain::real);
  in_batches(context, count, most, [&](std::int64_t first, std::int64_t more) {
    const Piece windows = new_piece(store, window_shape(), Domain::real, more);
    const BeingFilled filling_windows(*windows.entry);
    fill(first, windows);
    finish(context, windows, {boxes.entry, first, more});
  });
  return boxes;
}

}  // namespace detail

using namespace detail;

Stack extract(Context& context, const Image& image, std::span<const Pick> picks,
              const ExtractOptions& options) {
  const Stack whole(image);
  require_real("extract", whole, 2, 2);
  const Cutter cutter(options);
  for (const Pick& pick : picks) {
    if (touches_image(image.shape(), options.box, pick.x, pick.y)) continue;
    throw InvalidArgument(fmt::format("extract: the box at {:g}, {:g} lies outside the image of {}", pick.x,
                                      pick.y, to_string(image.shape())));
  }

  const auto& store = state_of(context).store;
  const Piece source = widened_if_large(fitting(piece_of(whole, 0)));
  const auto result = std::make_shared<StackState>(store, cutter.shape(), Domain::real, std::ssize(picks));
  const std::int64_t chunk = chunk_images(*store, cutter.shape(), Domain::real);
  in_batches(context, std::ssize(picks), chunk, [&](std::int64_t start, std::int64_t count) {
    result->place(start, cutter.make(context, count, [&](std::int64_t first, const Piece& windows) {
      std::vector<BoxSite> sites;
      for (int place = 0; const Pick& pick : picks.subspan(start + first, windows.count))
        sites.push_back({centre_pixel(pick.x), centre_pixel(pick.y), 0, place++});
      cut_windows(context, source, sites, windows);
    }));
  });

  const Header own = whole.header(0);
  Header header = basic_header(own);
  if (const auto size = own.pixel_size())
    header.set_pixel_size(*size * static_cast<double>(options.box) / static_cast<double>(cutter.shape().nx));
  const std::optional<Ctf> ctf = own.ctf();
  std::vector<double> defoci(ctf ? picks.size() : 0);
  std::ranges::transform(picks.first(defoci.size()), defoci.begin(), &Pick::defocus);
  const bool alike = std::ranges::adjacent_find(defoci, std::not_equal_to()) == defoci.end();
  result->inherit_headers(HeaderSource(
      [header, ctf, defoci = std::move(defoci)](std::int64_t position) {
        Header its = header;
        if (!ctf) return its;
        Ctf local = *ctf;
        local.defocus_u += defoci[position];
        local.defocus_v += defoci[position];
        its.set_ctf(local);
        return its;
      },
      alike ? HeaderSource::Optics::same : HeaderSource::Optics::vary));
  return Internals::make<Stack>(result);
}

}  // namespace imgcache
