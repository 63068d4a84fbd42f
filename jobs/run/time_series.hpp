#pragma once

#include "run/input.hpp"

namespace imgcache::jobs {

/// A stack as one or more series. They run along the axis t, or else along the slowest that is not c. Each
/// place on the other axes has a series of its own, in which the axis c counts the channels.
class TimeSeries {
 public:
  /// Throws FileError if --images cuts through a time point.
  explicit TimeSeries(const Input& input);

  std::int64_t frames() const { return axes_[time_].length; }
  std::int64_t channels() const { return channel_ ? axes_[*channel_].length : 1; }
  /// A track is one channel of one series. They are in the stack's order.
  std::int64_t tracks() const { return size_ / frames(); }
  std::vector<Axis> track_axes() const;

  std::int64_t frame_of(std::int64_t position) const { return position / stride(time_) % frames(); }
  std::int64_t track_of(std::int64_t position) const;
  std::int64_t position_of(std::int64_t track, std::int64_t frame) const;
  /// The track of the same series in a channel.
  std::int64_t in_channel(std::int64_t track, std::int64_t channel) const;

  /// These two take the number that the file gives it, and throw FileError if it is not there.
  std::int64_t find_frame(std::int64_t number) const;
  std::int64_t find_channel(std::int64_t number) const;
  std::int64_t frame_number(std::int64_t frame) const {
    return axes_[time_].first + frame * axes_[time_].step;
  }

 private:
  std::int64_t stride(std::size_t axis) const;
  std::int64_t find(const Axis& axis, std::int64_t number, std::string_view what) const;

  std::string path_;
  std::int64_t size_;
  std::vector<Axis> axes_;
  std::size_t time_ = 0;
  std::optional<std::size_t> channel_;
};

}  // namespace imgcache::jobs
