#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/array/array_part.hpp"

// What an array's axes mean. Each has a letter: x, y and z are an image's, and any other is the stack's.

namespace imgcache::detail {

/// What a file says of its array.
struct ArrayLabels {
  std::string axes;      ///< empty if it says nothing
  bool assumed = false;  ///< they are only the format's habit
  /// In angstroms, along x, y and z.
  std::array<std::optional<double>, 3> pixel_size{};
  bool reversed_rows = false;              ///< y = 0 is stored last
  std::optional<double> frame_interval{};  ///< in seconds, along t
};

/// The letters for names such as "time", "channel" and "y". Empty if all names are.
std::string letters_of(const std::vector<std::string>& names);

/// Distinct letters for axes of the stack that have no name.
std::string unnamed_axes(std::size_t count);

/// For an array that nothing describes.
std::string guess_axes(const Lengths& lengths);

/// A positive length in angstroms, from one in a unit such as "nm" or "micron".
std::optional<double> in_angstroms(std::optional<double> length, std::string_view unit);

/// A positive time in seconds, from one in a unit such as "ms" or "min".
std::optional<double> in_seconds(std::optional<double> time, std::string_view unit);

/// The attribute that holds ArrayLabels::frame_interval.
constexpr const char* frame_interval_key = "frame_interval";

}  // namespace imgcache::detail
