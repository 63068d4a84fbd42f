#include "report/charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace imgcache::jobs {
namespace {

// The plot within a chart of 360 by 200.
constexpr double plot_left = 48;
constexpr double plot_right = 342;
constexpr double plot_top = 10;
constexpr double plot_bottom = 164;

/// 1, 2 or 5 times a power of ten, of which the span holds five at most.
double round_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  for (const double factor : {1, 2, 5}) {
    if (span <= 5 * factor * power) return factor * power;
  }
  return 10 * power;
}

struct ChartAxis {
  double share(double value) const { return (value - low) / (high - low); }

  std::vector<double> ticks() const {
    constexpr double slack = 1e-6;
    std::vector<double> values;
    for (auto i = std::llround(std::ceil(low / step - slack));
         i <= std::llround(std::floor(high / step + slack)); ++i)
      values.push_back(static_cast<double>(i) * step);
    return values;
  }

  double low;
  double high;
  double step = round_step(high - low);
};

ChartAxis whole_axis(double low, double high) { return {low, high, std::max(round_step(high - low), 1.0)}; }

struct Plot {
  double across(double value) const { return std::lerp(plot_left, plot_right, x.share(value)); }
  double down(double value) const { return std::lerp(plot_bottom, plot_top, y.share(value)); }

  std::string svg(std::string_view x_label, std::string_view marks) const {
    std::string text = fmt::format(R"(<svg viewBox="0 0 360 200" role="img" aria-label="{}">)", x_label);
    for (const double tick : y.ticks()) {
      text += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                          R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
                          plot_left, plot_right, down(tick), plot_left - 5, tick);
    }
    const auto below = [](double place, double drop, std::string_view label) {
      return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", place,
                         plot_bottom + drop, label);
    };
    for (const double tick : x.ticks()) text += below(across(tick), 15, fmt::format("{:.9g}", tick));
    return fmt::format("{}{}{}</svg>\n", text, below((plot_left + plot_right) / 2, 31, x_label), marks);
  }

  ChartAxis x;
  ChartAxis y;
};

}  // namespace

void Histogram::add(double value, std::int64_t times) {
  const auto bins = static_cast<double>(counts.size());
  counts[static_cast<std::size_t>(std::clamp((value - low) / (high - low) * bins, 0.0, bins - 1))] += times;
}

std::string histogram_chart(const Histogram& histogram, std::string_view x_label, HistogramStyle style) {
  const auto most = static_cast<double>(std::max<std::int64_t>(std::ranges::max(histogram.counts), 1));
  Plot plot{{histogram.low, histogram.high}, whole_axis(0, most)};
  if (style.tick > 0) plot.x.step = style.tick;
  const std::size_t bins = histogram.counts.size();
  const double width = (histogram.high - histogram.low) / static_cast<double>(bins);
  std::string bars;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const double from = histogram.low + static_cast<double>(bin) * width;
    const double top = plot.down(static_cast<double>(histogram.counts[bin]));
    const bool marked = (style.marks_ends && (bin == 0 || bin + 1 == bins)) ||
                        (style.marks_from && from + width / 2 >= *style.marks_from);
    bars += fmt::format(R"(<rect{} x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}">)"
                        "<title>{:.4g} to {:.4g}: {}</title></rect>",
                        marked ? R"( class="marked")" : "", plot.across(from) + 0.4, top,
                        plot.across(from + width) - plot.across(from) - 0.8, plot_bottom - top, from,
                        from + width, histogram.counts[bin]);
  }
  return plot.svg(x_label, bars);
}

std::string line_chart(std::span<const ChartPoint> points, std::string_view x_label) {
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &ChartPoint::y);
  const double step = round_step(std::max(highest.y - lowest.y, 1e-3));
  const double floor = std::floor(lowest.y / step) * step;
  const Plot plot{whole_axis(points.front().x, std::max(points.back().x, points.front().x + 1)),
                  {floor, std::max(std::ceil(highest.y / step) * step, floor + step), step}};
  std::string line;
  std::string dots;
  for (const auto [x, y] : points) {
    line += fmt::format("{:.1f},{:.1f} ", plot.across(x), plot.down(y));
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2"><title>{:.0f}: {:.4f}</title></circle>)",
                        plot.across(x), plot.down(y), x, y);
  }
  return plot.svg(x_label, fmt::format(R"(<polyline points="{}"/>{})", line, dots));
}

std::string path_chart(std::span<const ChartPoint> points, std::string_view x_label) {
  constexpr double aspect = (plot_right - plot_left) / (plot_bottom - plot_top);
  const auto [left, right] = std::ranges::minmax(points, {}, &ChartPoint::x);
  const auto [bottom, top] = std::ranges::minmax(points, {}, &ChartPoint::y);
  const double reach = 0.55 * std::max({top.y - bottom.y, (right.x - left.x) / aspect, 0.1});
  const ChartPoint middle{(left.x + right.x) / 2, (bottom.y + top.y) / 2};
  const Plot plot{{middle.x - reach * aspect, middle.x + reach * aspect},
                  {middle.y - reach, middle.y + reach}};
  std::string line;
  for (const auto [x, y] : points) line += fmt::format("{:.1f},{:.1f} ", plot.across(x), plot.down(y));
  return plot.svg(
      x_label, fmt::format(R"(<polyline points="{}"/><circle class="marked" cx="{:.1f}" cy="{:.1f}" r="3"/>)",
                           line, plot.across(points[0].x), plot.down(points[0].y)));
}

}  // namespace imgcache::jobs
