#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <limits>
#include <vector>

#include "device/launch.cuh"
#include "image/image_state.hpp"
#include "image/step.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr std::int64_t segment_pixels = 16384;

struct Range {
  double sum = 0;
  float minimum = std::numeric_limits<float>::infinity();
  float maximum = -std::numeric_limits<float>::infinity();

  IMGCACHE_PORTABLE Range operator+(const Range& other) const {
    return {sum + other.sum, std::min(minimum, other.minimum), std::max(maximum, other.maximum)};
  }
};

/// Squares are taken about the segment's own mean, so that a large mean costs no digits.
struct Segment {
  Range range;
  double count;
  double squares;
};

struct Summarise {
  const float* pixels;
  std::int64_t size;
  Segment* segments;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t index) const {
    const float* first = pixels + index * segment_pixels;
    const std::int64_t count = std::min(std::int64_t{segment_pixels}, size - index * segment_pixels);
    Range range;
    for (int i = team.rank(); i < count; i += Team::size) range = range + Range{first[i], first[i], first[i]};
    range = team.reduce(range, Plus());
    const double mean = range.sum / static_cast<double>(count);
    double squares = 0;
    for (int i = team.rank(); i < count; i += Team::size) squares += (first[i] - mean) * (first[i] - mean);
    squares = team.reduce(squares, Plus());
    if (team.rank() == 0) segments[index] = {range, static_cast<double>(count), squares};
  }
};

std::vector<Segment> summarise(Context& context, const Piece& piece) {
  const std::int64_t count = divide_up(piece.size(), segment_pixels);
  const Place place = preferred_place(*piece.entry);
  std::vector<Segment> on_host(place == Place::cpu ? count : 0);
  Step step(context, place);
  const auto pixels = step.read(piece);
  const auto on_device = place == Place::gpu ? step.scratch<Segment>(count) : Step::Ref<Segment>();
  step.begin();
  Segment* segments = place == Place::gpu ? on_device.get() : on_host.data();
  for_each_team(step.executor(), count, segment_pixels, Summarise{pixels.get(), piece.size(), segments});
  return place == Place::gpu ? step.download(segments, count) : on_host;
}

}  // namespace
}  // namespace detail

Statistics statistics(Context& context, const Image& image) {
  if (image.domain() != Domain::real)
    throw InvalidArgument("statistics needs a real image, not a Fourier one");
  const auto segments = detail::summarise(context, detail::fitting(detail::Internals::state(image)->piece()));
  detail::Range all;
  for (const auto& segment : segments) all = all + segment.range;
  if (!std::isfinite(all.sum)) return {NAN, NAN, NAN, NAN};

  const auto size = static_cast<double>(image.shape().size());
  const double mean = all.sum / size;
  double squares = 0;
  for (const auto& segment : segments) {
    squares += segment.squares + segment.count * std::pow(segment.range.sum / segment.count - mean, 2);
  }
  return {all.minimum, all.maximum, mean, std::sqrt(squares / size)};
}

}  // namespace imgcache
