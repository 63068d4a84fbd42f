#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Charts as SVG, which the page's style sheet colours.

namespace imgcache::jobs {

struct Histogram {
  /// `from` is below `to`.
  Histogram(double from, double to, int bins) : low(from), high(to), counts(bins) {}
  /// A value beyond an end counts in the bin there.
  void add(double value, std::int64_t times = 1);

  double low;
  double high;
  std::vector<std::int64_t> counts;
};

struct ChartPoint {
  double x = 0;
  double y = 0;
};

struct HistogramStyle {
  double tick = 0;  ///< the step of the x axis; by default, a round one
  bool marks_ends = false;
  std::optional<double> marks_from{};  ///< the bins whose middles are at this value or above
};

std::string histogram_chart(const Histogram& histogram, std::string_view x_label, HistogramStyle style = {});

/// Joins one point or more, whose x are increasing whole numbers.
std::string line_chart(std::span<const ChartPoint> points, std::string_view x_label);

/// Joins one point or more in their order, with x and y to one scale, and marks the first.
std::string path_chart(std::span<const ChartPoint> points, std::string_view x_label);

}  // namespace imgcache::jobs
