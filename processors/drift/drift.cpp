#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>

#include "drift/local_drift.hpp"
#include "drift/separable.hpp"
#include "drift/tracking.hpp"
#include "drift/undo_drift.hpp"
#include "drift/warp.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"
#include "ops/moved_headers.hpp"

namespace imgcache {
namespace detail {
namespace {

void check_drift_options(const Stack& frames, const DriftOptions& options) {
  constexpr std::int64_t most_patches = 16;
  constexpr std::int64_t least_patch = 16;
  require_real("find_drift", frames, 2);
  for (const auto axes = frames.axes(); const Axis& axis : axes) {
    if (axis.length > 1 && (axis.name == 'c' || axis.length < frames.size()))
      throw InvalidArgument(
          "find_drift needs one series of frames, but the stack has channels or several axes");
  }
  if (options.reference) require_alike("find_drift", frames, *options.reference);
  if (options.reference && options.reference_frame)
    throw InvalidArgument("find_drift takes a reference or a reference frame, not both");
  if (options.reference_frame) require_position(frames, *options.reference_frame);
  if (options.patches == 0) return;
  if (options.patches < 2 || options.patches > most_patches) {
    throw InvalidArgument("there can be 2 to " + std::to_string(most_patches) + " patches a side, not " +
                          std::to_string(options.patches));
  }
  if (frames.shape().rank() != 2) throw InvalidArgument("patches are for 2D frames, not for volumes");
  if (2 * shortest_side(frames.shape()) / (options.patches + 1) < least_patch) {
    throw InvalidArgument("frames of " + to_string(frames.shape()) + " are too small for " +
                          std::to_string(options.patches) + " patches a side");
  }
}

void check_drift(const Stack& frames, std::span<const Drift> drift) {
  require_real("undo_drift", frames, 2);
  if (std::ssize(drift) != frames.size()) {
    throw InvalidArgument("undo_drift needs the drift of each of " + std::to_string(frames.size()) +
                          " frames, not of " + std::to_string(drift.size()));
  }
  constexpr double farthest = 1e6;
  const auto is_sound = [](double value) { return std::abs(value) < farthest; };
  for (const Drift& own : drift) {
    if (!is_sound(std::abs(own.dx) + std::abs(own.dy) + std::abs(own.dz)) ||
        !std::ranges::all_of(own.local, is_sound))
      throw InvalidArgument("undo_drift needs finite drift, of less than a million pixels");
    const std::int64_t side = nodes_of(own);
    if (side == 1 || 2 * side * side != std::ssize(own.local))
      throw InvalidArgument("a local drift needs a pair for each node of a square grid, of at least 2 by 2");
    if (frames.shape().nz == 1 && own.dz != 0)
      throw InvalidArgument("the drift has a dz, but the frames are 2D");
    if (frames.shape().nz > 1 && side > 0)
      throw InvalidArgument("the drift has a local warp, but the frames are volumes");
  }
}

}  // namespace

FrameRegion shared_region(Shape shape, std::span<const Drift> drift) {
  Point low{};
  Point high{};
  for (const Drift& own : drift) {
    if (own.status != Status::ok) continue;
    const int side = nodes_of(own);
    for (int i = 0; i < std::max(side, 1); ++i) {
      const double along = side > 1 ? i / (side - 1.0) : 0;
      low = {std::min(low[0], own.at(0, along).dx), std::min(low[1], own.at(along, 0).dy),
             std::min(low[2], own.dz)};
      high = {std::max(high[0], own.at(1, along).dx), std::max(high[1], own.at(along, 1).dy),
              std::max(high[2], own.dz)};
    }
  }
  // A twentieth of a pixel is no reason to lose a row.
  const auto lost = [](double pixels) { return static_cast<std::int64_t>(std::ceil(pixels - 0.05)); };
  const Offset corner{lost(-low[0]), lost(-low[1]), lost(-low[2])};
  const Shape kept{shape.nx - corner.x - lost(high[0]), shape.ny - corner.y - lost(high[1]),
                   shape.nz - corner.z - lost(high[2])};
  if (std::min({kept.nx, kept.ny, kept.nz}) < 1)
    throw InvalidArgument("the frames drift so far that they share no area, so there is nothing to crop to");
  return {corner, kept};
}

Stack undo_drift_in(Context& context, const Stack& frames, std::span<const Drift> drift,
                    const FrameRegion& region, PixelType type) {
  check_drift(frames, drift);
  if (type == PixelType::float16) type = PixelType::float32;
  std::vector<Shift> whole;
  for (const Drift& own : drift)
    whole.push_back(own.status == Status::not_finite ? Shift() : Shift{own.dx, own.dy, own.dz});

  // In runs of frames that take the same kernel. The host prepares one while the device works on another.
  constexpr std::int64_t longest = 256;
  const auto bends = [](const Drift& own) { return !own.local.empty() && own.status != Status::not_finite; };
  std::vector<Stack> runs;
  for (std::int64_t first = 0; runs.empty() || first < frames.size(); first += runs.back().size()) {
    std::int64_t end = first;
    while (end < std::min(frames.size(), first + longest) && bends(drift[end]) == bends(drift[first])) ++end;
    const Stack run = frames.slice(first, end);
    runs.push_back(
        !run.empty() && bends(drift[first])
            ? warped_frames(context, run, drift.subspan(first, run.size()), region, type)
            : displaced_frames(context, run, std::span(whole).subspan(first, run.size()), region, type));
  }
  Stack moved = runs.size() == 1 ? runs.front() : concatenated_view(runs);
  Internals::state(moved)->writable = true;  // nobody else has its chunks
  derive_headers(
      moved, frames,
      [whole = std::move(whole), region, from = frames.shape()](Header header, std::int64_t position) {
        const Shift& by = whole[position];
        header = shifted_header(std::move(header), {-by.dx, -by.dy, -by.dz});
        if (region.shape == from) return header;
        return clipped_header(std::move(header), from, region.shape,
                              to_int3({region.corner.x, region.corner.y, region.corner.z}));
      });
  return moved;
}

}  // namespace detail

using namespace detail;

Shift Drift::at(double x, double y) const {
  const int side = nodes_of(*this);
  if (side < 2 || std::ssize(local) != std::int64_t{2} * side * side) return {dx, dy, dz};
  const Complex own = between_nodes(reinterpret_cast<const Complex*>(local.data()), side,
                                    static_cast<float>(x), static_cast<float>(y));
  return {dx + own.re, dy + own.im, dz};
}

std::vector<Drift> find_drift(Context& context, const Stack& frames, const DriftOptions& options) {
  check_drift_options(frames, options);
  if (frames.empty()) return {};
  // A reference is measured as a frame before the first.
  const bool foreign = options.reference.has_value();
  const Stack series = foreign ? concatenated_view({*options.reference, frames}) : frames;
  const std::int64_t extra = series.size() - frames.size();
  const LapseReducer reduce(context, series);
  Sightings sightings = track(context, series, foreign, reduce, [&](std::int64_t done) {
    if (options.progress) options.progress(done - extra);
  });
  if (std::ranges::count_if(sightings, &Sighting::usable) == 1) {
    *std::ranges::find_if(sightings, &Sighting::usable) = {.status = Status::ok, .score = 1};
  }
  fill_gaps(sightings);

  std::int64_t origin = std::ranges::find_if(sightings, &Sighting::found) - sightings.begin();
  if (foreign || options.reference_frame) {
    origin = options.reference_frame.value_or(0);
    if (const Status status = sightings[origin].status; status != Status::ok) {
      throw InvalidArgument(std::string("the reference ") + (status == Status::blank ? "is blank"
                                                             : status == Status::no_match
                                                                 ? "does not match the frames"
                                                                 : "has pixels that are not finite"));
    }
  }
  std::vector<Drift> drift;
  drift.reserve(sightings.size());
  for (const Sighting& own : sightings) {
    const Point at = own.at - sightings[origin % series.size()].at;
    drift.push_back({at[0], at[1], at[2], own.score, own.status});
  }
  if (options.patches > 0) add_local_drift(context, series, options.patches, origin, foreign, reduce, drift);
  drift.erase(drift.begin(), drift.begin() + extra);
  return drift;
}

Stack undo_drift(Context& context, const Stack& frames, std::span<const Drift> drift,
                 const UndoDriftOptions& options) {
  if (options.crop) check_drift(frames, drift);
  return undo_drift_in(context, frames, drift,
                       options.crop ? shared_region(frames.shape(), drift) : FrameRegion{{}, frames.shape()},
                       frames.stored_type());
}

}  // namespace imgcache
