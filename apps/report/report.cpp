#include "report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "align/pose_search.hpp"
#include "core/portable.hpp"
#include "particles/optics.hpp"
#include "report/html.hpp"

namespace imgcache::app {
namespace {

double percent(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

double sum_of(std::span<const float> scores) { return std::accumulate(scores.begin(), scores.end(), 0.0); }

std::string section(std::string_view id, std::string_view heading, std::string_view html) {
  return fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, heading, html);
}

std::string paragraph(std::string_view html) { return fmt::format("<p>{}</p>\n", html); }
std::string side_by_side(std::string_view html) {
  return fmt::format("<div class=\"row\">\n{}</div>\n", html);
}
std::string warning_box(std::string_view text) {
  return fmt::format("<div class=\"warning\">{}</div>\n", html_text(text));
}
std::string headline(std::string_view name, std::string_view value) {
  return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

std::string headlines(const Tally& tally, const ReportedClasses& classes) {
  std::string html = headline("Particles", std::to_string(tally.particles));
  html += headline(classes.references != nullptr ? "References" : "Classes",
                   std::to_string(classes.averages.size()));
  if (tally.scores.empty()) return html;
  html += headline("Mean score",
                   fmt::format("{:.3f}", sum_of(tally.scores) / static_cast<double>(tally.scores.size())));
  if (tally.mirrored == 0) return html;
  return html +
         headline("Mirrored", fmt::format("{:.0f}%", percent(tally.mirrored, std::ssize(tally.scores))));
}

/// A few particles reach any limit, as junk does.
bool shifts_pile_up(const Tally& tally) { return percent(tally.at_limit, std::ssize(tally.scores)) > 5; }

std::string result_warnings(const Tally& tally) {
  std::string html;
  if (shifts_pile_up(tally)) {
    html += warning_box(fmt::format(
        "Shifts pile up at the limit: {} of {} particles ({:.0f}%) stopped at --max-shift {}. Their true "
        "offsets may be larger, so try a higher limit.",
        tally.at_limit, tally.scores.size(), percent(tally.at_limit, std::ssize(tally.scores)),
        tally.max_shift));
  }
  std::string causes;
  for (const auto& [status, count] : tally.failures)
    causes += fmt::format("{}{} {}", causes.empty() ? "" : ", ", count,
                          status == Status::not_finite ? "not finite" : to_string(status));
  if (causes.empty()) return html;
  return html + warning_box(fmt::format("No result for {} of {}: {}. They are left out below.",
                                        tally.particles - std::ssize(tally.scores),
                                        count_images(tally.particles), causes));
}

std::string histogram_sections(const Tally& tally) {
  constexpr double least_span = 0.01;
  const auto [lowest, highest] = std::ranges::minmax(tally.scores);
  Histogram scores(std::min<double>(lowest, highest - least_span), highest, 40);
  for (const float score : tally.scores) scores.add(score);
  const std::string reached =
      fmt::format("From {}. {:.1f}% are at the limit of {} on either axis.",
                  tally.with_known_offset > 0 ? "each particle's stored origin" : "the box centre",
                  percent(tally.at_limit, std::ssize(tally.scores)), tally.max_shift);
  const HistogramStyle shifts{.marks_ends = shifts_pile_up(tally)};
  return side_by_side(section("scores", "Scores",
                              paragraph("A second hump on the left is often junk.") +
                                  histogram_chart(scores, "score")) +
                      section("angles", "Angles",
                              paragraph("Particles that lie at random give an even spread.") +
                                  histogram_chart(tally.angles, "alpha, in degrees", {.tick = 90}))) +
         section("shifts", "Shifts",
                 paragraph(reached) + side_by_side(histogram_chart(tally.x_shifts, "x, in pixels", shifts) +
                                                   histogram_chart(tally.y_shifts, "y, in pixels", shifts)));
}

std::string curve(std::string_view heading, std::span<const ChartPoint> points, std::string_view x_label) {
  return points.empty() ? "" : fmt::format("<div><h3>{}</h3>{}</div>", heading, line_chart(points, x_label));
}

std::string running_mean_charts(std::span<const float> scores) {
  const std::int64_t stretch = detail::divide_up(std::ssize(scores), 50);
  std::vector<ChartPoint> running;
  std::vector<ChartPoint> stretches;
  double sum = 0;
  for (std::int64_t first = 0; first < std::ssize(scores); first += stretch) {
    const auto part = scores.subspan(first, std::min(stretch, std::ssize(scores) - first));
    const auto done = static_cast<double>(first + std::ssize(part));
    sum += sum_of(part);
    running.push_back({done, sum / done});
    stretches.push_back({done, sum_of(part) / static_cast<double>(part.size())});
  }
  return paragraph(
             "Alignment is one pass, with no iterations. A step shows where the stack's particles change.") +
         side_by_side(curve("Mean score so far", running, "particles") +
                      curve("Mean score of each stretch", stretches, "particles"));
}

std::string iteration_charts(std::span<const detail::IterationEnd> iterations) {
  std::vector<ChartPoint> scores;
  std::vector<ChartPoint> changes;
  for (const detail::IterationEnd& end : iterations) {
    const auto number = static_cast<double>(end.iteration + 1);
    scores.push_back({number, end.mean_score});
    if (end.compared > 0) changes.push_back({number, percent(end.changed, end.compared)});
  }
  std::string text = "Both level off as the classes settle. They jump where a class was split.";
  if (const std::int64_t earlier = iterations.front().iteration; earlier > 0)
    text += fmt::format(" The job was resumed at iteration {}.", earlier + 1);
  return paragraph(text) + side_by_side(curve("Mean score", scores, "iteration") +
                                        curve("Particles that changed class, in %", changes, "iteration"));
}

std::string exact_duration(double seconds) {
  return seconds < 60 ? fmt::format("{:.2f} s", seconds) : format_duration(seconds);
}

std::string time_section(const RunSummary& run, double total) {
  std::string rows;
  for (const auto& [name, seconds] : run.phases) {
    rows += fmt::format("<tr><td>{}<td class=\"bar\"><div style=\"width: {:.1f}%\"></div><td>{}\n", name,
                        100 * seconds / total, exact_duration(seconds));
  }
  return section(
      "time", "Where the time went",
      paragraph("In this run, as the first device's thread saw it. Reading goes on in the background.") +
          "<table>" + rows + "</table>");
}

std::string cache_section(const Counters& counters) {
  const std::int64_t requests = counters.hits + counters.misses;
  std::string rows;
  const auto row = [&](std::string_view name, const std::string& value) {
    rows += fmt::format("<tr><td>{}<td>{}\n", name, value);
  };
  row("Hit rate",
      fmt::format("{:.1f}% ({} of {})", percent(counters.hits, requests), counters.hits, requests));
  row("Evictions", std::to_string(counters.evictions));
  row("Read from files", format_bytes(counters.bytes_read));
  row("Uploaded", format_bytes(counters.bytes_uploaded));
  row("Downloaded", format_bytes(counters.bytes_downloaded));
  row("Most in use", format_bytes(counters.peak_bytes));
  return section("cache", "Cache",
                 paragraph("Of all devices. A hit is a request for pixels that were on the device already.") +
                     "<table>" + rows + "</table>");
}

std::string command_section(const std::vector<std::string>& arguments, const RunSummary& run) {
  std::string html = fmt::format("<pre>imgcache {}</pre>\n<ul><li>{}\n", html_text(shell_words(arguments)),
                                 name_and_version());
  for (const std::string& line : run.information) html += fmt::format("<li>{}\n", html_text(line));
  return section("command", "Command", html + "</ul>");
}

}  // namespace

Flag report_flag(std::string& path) {
  return {.names = "--report",
          .value = "OUT.html",
          .help = "Write a page with the averages, histograms and timings",
          .set = set_path(path),
          .shapes_result = false};
}

Report::Report(Run& run, const std::string& path, const Input& particles, const AlignOptions& search)
    : run_(run),
      file_(run.outputs().document(path, ".html")),
      particles_(particles),
      invert_(search.preprocessing.invert),
      pixel_size_(search.preprocessing.pixel_size),
      tally_(std::min(detail::shift_limit(search, particles.images.shape()),
                      std::max(particles.images.shape().nx, particles.images.shape().ny) / 2)) {}

void Report::add(const Alignment& found) {
  if (known_offsets_.empty()) {
    constexpr std::int64_t read_together = 4096;
    const Stack& images = particles_.images;
    const Stack next =
        images.slice(tally_.particles, std::min(tally_.particles + read_together, images.size()));
    detail::for_each_optics(next, detail::WithCtf::no, pixel_size_,
                            [&](std::int64_t /*position*/, const detail::Optics& optics) {
                              known_offsets_.emplace_back(optics.offset.x, optics.offset.y);
                            });
  }
  tally_.add(found, known_offsets_.front());
  known_offsets_.pop_front();
}

void Report::finish(const ReportedClasses& classes) {
  run_.timeline().enter("Drawing this report");
  const bool aligned = classes.references != nullptr;
  std::string results = result_warnings(tally_);
  results +=
      section("classes", aligned ? "References and averages" : "Class averages", class_gallery(classes));
  if (!tally_.scores.empty()) {
    const auto gallery = [&](std::string_view id, std::string_view heading, const auto& chosen) {
      return section(
          id, heading,
          paragraph(
              "Each particle, binned and moved by its pose, beside its match; below, its number and score.") +
              particle_gallery(run_, particles_, invert_, chosen, classes));
    };
    results += gallery("best", "Best particles", tally_.best);
    results += gallery("worst", "Worst particles", tally_.worst);
    results += histogram_sections(tally_);
    results += section("convergence", "Convergence",
                       aligned ? running_mean_charts(tally_.scores) : iteration_charts(iterations_));
  }

  run_.before_commit([&file = file_, title = (aligned ? "Alignment of " : "Classes of ") + particles_.path,
                      figures = headlines(tally_, classes), results = std::move(results),
                      arguments = run_.options().arguments](const RunSummary& run) {
    double seconds = 0;
    for (const Timeline::Phase& phase : run.phases) seconds += phase.seconds;
    std::string body = fmt::format("<section id=\"summary\"><dl>{}{}</dl></section>\n", figures,
                                   headline("Time", exact_duration(seconds)));
    for (const std::string& line : run.warnings) body += warning_box(line);
    body += results + side_by_side(time_section(run, seconds) + cache_section(run.counters));
    file.append(html_page(title, body + command_section(arguments, run)));
  });
}

}  // namespace imgcache::app
