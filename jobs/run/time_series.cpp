#include "run/time_series.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/axes.hpp"

namespace imgcache::jobs {

TimeSeries::TimeSeries(const Input& input)
    : path_(input.path), size_(input.images.size()), axes_(input.images.axes()) {
  if (input.whole.axes().size() > axes_.size()) {
    throw FileError(path_,
                    "--images takes only part of a time point; give whole ones, or a slice such as [10:20]");
  }
  if (!detail::are_named(axes_) && input.first > 0) axes_[0].first = input.images.index(0);
  if (axes_.size() == 1 && axes_[0].name == 'c') axes_.insert(axes_.begin(), Axis{'t'});
  const auto rank = [](const Axis& axis) {
    return axis.name == 'c' ? 3 : axis.length == 1 ? 2 : axis.name == 't' ? 0 : 1;
  };
  time_ = std::ranges::min_element(axes_, {}, rank) - axes_.begin();
  const std::size_t channel = std::ranges::find(axes_, 'c', &Axis::name) - axes_.begin();
  if (channel < axes_.size()) channel_ = channel;
}

std::int64_t TimeSeries::stride(std::size_t axis) const {
  return std::max<std::int64_t>(detail::images_along(std::span(axes_).subspan(axis + 1)), 1);
}

std::vector<Axis> TimeSeries::track_axes() const {
  std::vector<Axis> others = axes_;
  others.erase(others.begin() + static_cast<std::int64_t>(time_));
  std::erase_if(others, [](const Axis& axis) { return axis.length == 1; });
  return others;
}

std::int64_t TimeSeries::track_of(std::int64_t position) const {
  const std::int64_t step = stride(time_);
  return position / (step * frames()) * step + position % step;
}

std::int64_t TimeSeries::position_of(std::int64_t track, std::int64_t frame) const {
  const std::int64_t step = stride(time_);
  return (track / step * frames() + frame) * step + track % step;
}

std::int64_t TimeSeries::in_channel(std::int64_t track, std::int64_t channel) const {
  if (!channel_) return track;
  const std::int64_t position = position_of(track, 0);
  const std::int64_t step = stride(*channel_);
  return track_of(position + (channel - position / step % channels()) * step);
}

std::int64_t TimeSeries::find(const Axis& axis, std::int64_t number, std::string_view what) const {
  const std::int64_t place = (number - axis.first) / axis.step;
  if (place >= 0 && place < axis.length && axis.first + place * axis.step == number) return place;
  throw FileError(path_, fmt::format("has no {0} {1}; its {0}s are {2} to {3}", what, number, axis.first,
                                     axis.first + (axis.length - 1) * axis.step));
}

std::int64_t TimeSeries::find_frame(std::int64_t number) const { return find(axes_[time_], number, "frame"); }

std::int64_t TimeSeries::find_channel(std::int64_t number) const {
  if (channel_) return find(axes_[*channel_], number, "channel");
  if (number == 0) return 0;
  throw FileError(path_, "has no axis of channels for --channel; name it with --axes, such as tcyx");
}

}  // namespace imgcache::jobs
