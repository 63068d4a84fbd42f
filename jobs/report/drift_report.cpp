#include "report/drift_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pictures/plane.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"
#include "report/page.hpp"

namespace imgcache::jobs {
namespace {

/// Of a volume, the middle section.
Plane middle_plane(const Image& image) {
  constexpr int longest = 768;
  const Shape shape = image.shape();
  const auto pixels = Stack(image).to_vector();
  return shrunk(pixels.data() + shape.nz / 2 * shape.nx * shape.ny, shape.nx, shape.ny, longest);
}

std::string means_section(const Image& before, const Image& after) {
  const std::array planes{middle_plane(before), middle_plane(after)};
  const GreyRange contrast = robust_contrast(planes);
  const auto figure = [&](const Plane& plane, std::string_view name) {
    return fmt::format("<figure><div>{}</div><figcaption><b>{}</b></figcaption></figure>\n",
                       html_image(draw_plane(plane, contrast), fmt::format("mean {}", name)), name);
  };
  return section("means", "The mean",
                 paragraph(after.shape().nz > 1 ? "Its middle section, with y upwards." : "With y upwards.") +
                     side_by_side(figure(planes[0], "before") + figure(planes[1], "after")));
}

std::string drift_sections(const TimeSeries& series, std::span<const Drift> drift, bool has_z) {
  std::vector<std::int64_t> found;
  for (std::int64_t frame = 0; frame < std::ssize(drift); ++frame) {
    if (drift[frame].status == Status::ok) found.push_back(frame);
  }
  if (found.empty()) return warning_box("No frame matches any other, so none was moved.");
  constexpr std::size_t most_points = 1000;
  const std::size_t count = std::min(found.size(), most_points);
  const auto points = [&](const auto& point_of) {
    std::vector<ChartPoint> all;
    for (std::size_t i = 0; i < count; ++i)
      all.push_back(point_of(found[i * (found.size() - 1) / std::max<std::size_t>(count - 1, 1)]));
    return all;
  };
  const auto over_time = [&](std::string_view id, std::string_view heading, double Drift::*value) {
    auto curve = points([&](std::int64_t frame) {
      return ChartPoint{static_cast<double>(series.frame_number(frame)), drift[frame].*value};
    });
    std::ranges::sort(curve, {}, &ChartPoint::x);
    return section(id, heading, line_chart(curve, "frame"));
  };
  const auto path = points([&](std::int64_t frame) { return ChartPoint{drift[frame].dx, drift[frame].dy}; });
  return side_by_side(
      section("path", "The path",
              paragraph("dy against dx, from the marked frame.") + path_chart(path, "dx, in pixels")) +
      over_time("scores", "Scores", &Drift::score) + over_time("dx", "dx, in pixels", &Drift::dx) +
      over_time("dy", "dy, in pixels", &Drift::dy) +
      (has_z ? over_time("dz", "dz, in pixels", &Drift::dz) : ""));
}

}  // namespace

void write_drift_report(Run& run, detail::OutputFile& file, const Input& input, const TimeSeries& series,
                        std::span<const Drift> drift, const Image& before, const Image& after) {
  double farthest = 0;
  for (const Drift& own : drift) farthest = std::max(farthest, std::hypot(own.dx, own.dy, own.dz));
  const auto found = std::ranges::count(drift, Status::ok, &Drift::status);
  const std::int64_t all_series = series.tracks() / series.channels();
  finish_page(
      run, file, "Registration of " + input.path,
      headline("Frames", std::to_string(drift.size())) +
          headline("Without a result", std::to_string(std::ssize(drift) - found)) +
          headline("Farthest", fmt::format("{:.2f} px", farthest)),
      (all_series > 1 ? paragraph(fmt::format("This page shows the first of {} series.", all_series)) : "") +
          means_section(before, after) + drift_sections(series, drift, after.shape().nz > 1));
}

}  // namespace imgcache::jobs
