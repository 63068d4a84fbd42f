#include "drift/tracking.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/clip.hpp>

#include "drift/field_stop.hpp"
#include "drift/frame_matcher.hpp"

namespace imgcache::detail {
namespace {

/// The first frames are aligned with each other and become the reference. It is kept for as long as it
/// serves, so that errors do not add up, and then the latest frames replace it.
class Tracker {
 public:
  Tracker(Context& context, const Stack& frames, bool foreign, const LapseReducer& reduce, int halvings,
          bool uniform, const std::optional<FrameRegion>& part = std::nullopt)
      : context_(context),
        frames_(frames),
        foreign_(foreign),
        reduce_(reduce),
        halvings_(halvings),
        part_(part),
        shape_(part ? part->shape
                    : Shape{frames.shape().nx >> halvings, frames.shape().ny >> halvings, frames.shape().nz}),
        matcher_(context, shape_, uniform),
        sightings_(frames.size()) {
    if (!matcher_.can_compare())
      throw InvalidArgument("frames of " + to_string(frames.shape()) + " are too small to find their drift");
  }

  /// Finds the first frames that match each other. Returns false if none do.
  bool start() {
    const std::int64_t step = block_frames(shape_, reference_frames);
    for (std::int64_t first = 0; first < frames_.size(); first += step) {
      Series series = align_from(first, step);
      const bool matches = count_found(series.sightings) >= 2;
      if (first == 0 || matches) {
        reference_start_ = first;
        first_series_ = std::move(series);
      }
      if (matches) return true;
    }
    return false;
  }

  const Series& first_frames() const { return first_series_.value(); }

  Sightings finish(const Progress& progress) {
    Series first = std::exchange(first_series_, std::nullopt).value();
    matcher_.refine_among(first);
    std::int64_t next = reference_start_ + first.size();
    note(first, reference_start_);
    if (first.size() < frames_.size()) {
      const Point middle = median_position(first.sightings);
      const bool is_short = first.size() < 8 && first.sightings.back().found();
      const Point origin = is_short ? first.sightings.back().at : middle;
      adopt(std::move(first), reference_start_, origin);
    }

    const std::int64_t longest = block_frames(shape_, 1024);
    for (std::int64_t early = 0; early < reference_start_;)
      early += follow(early, std::min(longest, reference_start_ - early), true);
    for (std::int64_t length = longest; next < frames_.size();) {
      if (progress) progress(next);
      const std::int64_t asked = std::min(length, frames_.size() - next);
      const std::int64_t done = follow(next, asked, reference_count_ == 0);
      next += done;
      if (next < frames_.size()) renew(next, done < asked);
      length = std::clamp<std::int64_t>(2 * done, 8, longest);
    }
    if (progress) progress(next);

    for (Sighting& own : sightings_)
      own.at = {std::ldexp(own.at[0], halvings_), std::ldexp(own.at[1], halvings_), own.at[2]};
    return std::move(sightings_);
  }

 private:
  Series load(std::int64_t first, std::int64_t count) {
    Stack reduced = reduce_(frames_.slice(first, std::min(first + count, frames_.size())), halvings_);
    if (part_) reduced = clip(context_, reduced, part_->shape, part_->corner);
    return {context_, reduced, unit_, foreign_ && first == 0};
  }

  /// Fewer frames serve better if the specimen moves or changes fast, and more if it is faint.
  Series align_from(std::int64_t first, std::int64_t count) {
    const auto attempt = [&](std::int64_t length) {
      Series series = load(first, length);
      matcher_.search_among(series);
      return series;
    };
    const auto is_sound = [&](const Series& series) {
      const auto [low, high] = position_range(series.sightings);
      const std::int64_t found = count_found(series.sightings);
      return found >= 2 && 10 * found >= 9 * std::ranges::count_if(series.sightings, &Sighting::usable) &&
             separation(low, high, {shape_.nx, shape_.ny, 2 * shape_.nz}) < 0.5;
    };
    constexpr double faint = 9;
    Series usual = attempt(count);
    if (median_significance(usual.sightings) < faint && first + count < frames_.size()) {
      Series longer = attempt(4 * count);
      if (count_found(longer.sightings) > 2 * count_found(usual.sightings) && is_sound(longer)) return longer;
    }
    for (std::int64_t length = usual.size(); length > 2 && !is_sound(usual);) {
      length = std::max<std::int64_t>(length / 4, 2);
      if (Series shorter = attempt(length); is_sound(shorter)) return shorter;
    }
    return usual;
  }

  void note(const Series& series, std::int64_t first) {
    for (std::int64_t i = 0; i < series.size(); ++i) {
      sightings_[first + i] = series.sightings[i];
      sightings_[first + i].at = series.sightings[i].at + origin_;
    }
  }

  /// A search reaches half a frame from `origin`.
  void adopt(Series series, std::int64_t first, const Point& origin) {
    series.sightings.assign(sightings_.begin() + first, sightings_.begin() + first + series.size());
    origin_ = origin;
    for (Sighting& own : series.sightings) own.at = own.at - origin_;
    matcher_.adopt(series);
    reference_end_ = first + series.size();
    reference_count_ = count_found(series.sightings);
  }

  /// Measures frames until the reference no longer serves, and returns how many.
  std::int64_t follow(std::int64_t first, std::int64_t count, bool all) {
    constexpr std::int64_t run = 3;
    Series series = load(first, count);
    matcher_.search(series);
    const Sightings& seen = series.sightings;
    const auto fades = [&](const Sighting& own) {
      return own.usable() && (!own.found() || own.significance < 0.65 * matcher_.usual_significance() ||
                              separation(own.at, {}, shape_) > 1.0 / 3);
    };
    auto end = all ? seen.end() : std::ranges::search_n(seen, run, true, {}, fades).begin();
    // A shorter run counts at the end, if the specimen was on its way out.
    if (const auto [low, high] = position_range(seen);
        !all && std::max(separation(low, {}, shape_), separation(high, {}, shape_)) > 1.0 / 6) {
      while (end != seen.begin() && fades(end[-1])) --end;
    }
    if (end == seen.begin()) {
      // The reference is as new as it can be, so these are taken as they come.
      end = std::find_if(seen.begin(), seen.end(), std::mem_fn(&Sighting::found));
      if (end != seen.end()) ++end;
    }
    series.keep_first(end - seen.begin());
    fill_gaps(series.sightings, first > 0 ? sightings_[first - 1].at - origin_ : Point{});
    matcher_.refine(series);
    note(series, first);
    return series.size();
  }

  /// Takes the latest frames that lie together as the reference, if that is `needed` or they are many more.
  void renew(std::int64_t end, bool needed) {
    const std::int64_t most = block_frames(shape_, reference_frames);
    while (end > reference_end_ && !sightings_[end - 1].found()) --end;
    if (end == reference_end_) return;
    std::int64_t first = end;
    std::int64_t found = 0;
    for (; first > 0 && end - first < most; --first) {
      const Sighting& own = sightings_[first - 1];
      if (own.found() && found >= 2 && separation(own.at, sightings_[end - 1].at, shape_) > 1.0 / 6) break;
      found += own.found() ? 1 : 0;
    }
    if (found >= 2 && (needed || found >= 3 * reference_count_))
      adopt(load(first, end - first), first, sightings_[end - 1].at);
  }

  Context& context_;
  const Stack& frames_;
  bool foreign_;
  const LapseReducer& reduce_;
  int halvings_;
  std::optional<FrameRegion> part_;  ///< of a reduced frame, if not all of it is measured
  Shape shape_;
  FrameMatcher matcher_;
  Sightings sightings_;
  double unit_ = 0;

  std::optional<Series> first_series_;
  std::int64_t reference_start_ = 0;  ///< of the first
  std::int64_t reference_end_ = 0;
  std::int64_t reference_count_ = 0;
  Point origin_{};  ///< the reference's position
};

}  // namespace

Sightings track(Context& context, const Stack& frames, bool foreign, const LapseReducer& reduce,
                const Progress& progress) {
  // Most specimens lose little by halving, and few volumes are uniform along z. The others get a second try.
  constexpr std::int64_t least_to_halve = 256;
  const int halvings = std::min(frames.shape().nx, frames.shape().ny) >= least_to_halve ? 1 : 0;
  Tracker usual(context, frames, foreign, reduce, halvings, false);
  const bool matches = usual.start();
  if (const auto middle = matches ? moving_middle(context, usual.first_frames()) : std::nullopt) {
    if (Tracker inner(context, frames, foreign, reduce, halvings, false, middle); inner.start())
      return inner.finish(progress);
  }
  if (matches || (halvings == 0 && frames.shape().nz == 1)) return usual.finish(progress);
  Tracker whole(context, frames, foreign, reduce, 0, true);
  whole.start();
  return whole.finish(progress);
}

}  // namespace imgcache::detail
