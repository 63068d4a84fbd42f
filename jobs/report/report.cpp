#include "report/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/moments.hpp"
#include "core/portable.hpp"
#include "ops/optics.hpp"
#include "report/html.hpp"
#include "run/quoting.hpp"

namespace imgcache::jobs {
namespace {

double percent(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

double mean_of(std::span<const float> scores) {
  detail::Moments moments;
  moments.add(scores);
  return moments.mean();
}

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

std::string headlines(const ResultStatistics& results, const ReportedClasses& classes) {
  std::string html = headline("Particles", std::to_string(results.particles));
  html += headline(classes.references != nullptr ? "References" : "Classes",
                   std::to_string(classes.averages.size()));
  if (results.scores.empty()) return html;
  html += headline("Mean score", fmt::format("{:.3f}", mean_of(results.scores)));
  if (results.mirrored == 0) return html;
  return html +
         headline("Mirrored", fmt::format("{:.0f}%", percent(results.mirrored, std::ssize(results.scores))));
}

std::string result_warnings(const ResultStatistics& results) {
  std::string html = results.shifts_pile_up() ? warning_box("Shifts " + results.describe_pile()) : "";
  std::string causes;
  for (const auto& [status, count] : results.failures)
    causes += fmt::format("{}{} {}", causes.empty() ? "" : ", ", count,
                          status == Status::not_finite ? "not finite" : to_string(status));
  if (causes.empty()) return html;
  return html + warning_box(fmt::format("No result for {} of {}: {}. They are left out below.",
                                        results.particles - std::ssize(results.scores),
                                        count_images(results.particles), causes));
}

std::string histogram_sections(const ResultStatistics& results) {
  constexpr double least_span = 0.01;
  const auto [lowest, highest] = std::ranges::minmax(results.scores);
  Histogram scores(std::min<double>(lowest, highest - least_span), highest, 40);
  for (const float score : results.scores) scores.add(score);
  const std::string reached =
      fmt::format("From {}. {:.1f}% are at the limit of {} on either axis.",
                  results.with_known_offset > 0 ? "each particle's stored origin" : "the box centre",
                  percent(results.at_limit, std::ssize(results.scores)), results.max_shift);
  const HistogramStyle shifts{.marks_ends = results.shifts_pile_up()};
  return side_by_side(section("scores", "Scores",
                              paragraph("A second hump on the left is often junk.") +
                                  histogram_chart(scores, "score")) +
                      section("angles", "Angles",
                              paragraph("Particles that lie at random give an even spread.") +
                                  histogram_chart(results.angles, "alpha, in degrees", {.tick = 90}))) +
         section(
             "shifts", "Shifts",
             paragraph(reached) + side_by_side(histogram_chart(results.x_shifts, "x, in pixels", shifts) +
                                               histogram_chart(results.y_shifts, "y, in pixels", shifts)));
}

std::string curve(std::string_view heading, std::span<const ChartPoint> points, std::string_view x_label) {
  return points.empty() ? "" : fmt::format("<div><h3>{}</h3>{}</div>", heading, line_chart(points, x_label));
}

std::string running_mean_charts(std::span<const float> scores) {
  const std::int64_t stretch = detail::divide_up(std::ssize(scores), 50);
  std::vector<ChartPoint> running;
  std::vector<ChartPoint> stretches;
  detail::Moments so_far;
  for (std::int64_t first = 0; first < std::ssize(scores); first += stretch) {
    const auto part = scores.subspan(first, std::min(stretch, std::ssize(scores) - first));
    const auto done = static_cast<double>(first + std::ssize(part));
    so_far.add(part);
    running.push_back({done, so_far.mean()});
    stretches.push_back({done, mean_of(part)});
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

std::string time_section(const JobSummary& summary) {
  std::string rows;
  for (const auto& [name, seconds] : summary.phases) {
    rows += fmt::format("<tr><td>{}<td class=\"bar\"><div style=\"width: {:.1f}%\"></div><td>{}\n", name,
                        100 * seconds / summary.seconds, exact_duration(seconds));
  }
  return section(
      "time", "Where the time went",
      paragraph("In this run, as the first device's thread saw it. Reading goes on in the background.") +
          "<table>" + rows + "</table>");
}

std::string cache_section(const Counters& counters, bool each) {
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
  return section(
      "cache", "Cache",
      paragraph(fmt::format("{}. A hit is a request for pixels that were on the device already.",
                            each ? "Of this device, for all its inputs so far" : "Of all devices")) +
          "<table>" + rows + "</table>");
}

std::string command_section(const Run& run) {
  const std::vector<std::string>& words = run.options().command_line;
  std::string html = words.empty() ? "" : fmt::format("<pre>{}</pre>\n", html_text(shell_words(words)));
  html += "<ul><li>imgcache " IMGCACHE_VERSION "\n";
  for (const JobMessage& message : run.first_messages())
    html += fmt::format("<li>{}\n", html_text(to_string(message)));
  return section("command", "Command", html + "</ul>");
}

}  // namespace

Report::Report(Run& run, const std::string& path, const Input& particles, const AlignOptions& search)
    : run_(run),
      file_(run.outputs().document(path, ".html")),
      particles_(particles),
      invert_(search.preprocessing.invert),
      pixel_size_(search.preprocessing.pixel_size),
      results_(search, particles.images.shape()) {}

void Report::add(const Alignment& found) {
  if (known_offsets_.empty()) {
    constexpr std::int64_t read_together = 4096;
    const Stack& images = particles_.images;
    const Stack next =
        images.slice(results_.particles, std::min(results_.particles + read_together, images.size()));
    detail::for_each_optics(next, detail::WithCtf::no, pixel_size_,
                            [&](std::int64_t /*position*/, const detail::Optics& optics) {
                              known_offsets_.emplace_back(optics.offset.x, optics.offset.y);
                            });
  }
  results_.add(found, known_offsets_.front());
  known_offsets_.pop_front();
}

void Report::finish(const ReportedClasses& classes) {
  run_.timeline().enter("Drawing this report");
  const bool aligned = classes.references != nullptr;
  std::string sections = result_warnings(results_);
  sections +=
      section("classes", aligned ? "References and averages" : "Class averages", class_gallery(classes));
  if (!results_.scores.empty()) {
    const auto gallery = [&](std::string_view id, std::string_view heading, const auto& chosen) {
      return section(
          id, heading,
          paragraph(
              "Each particle, binned and moved by its pose, beside its match; below, its number and score.") +
              particle_gallery(run_, particles_, invert_, chosen, classes));
    };
    sections += gallery("best", "Best particles", results_.best);
    sections += gallery("worst", "Worst particles", results_.worst);
    sections += histogram_sections(results_);
    sections += section("convergence", "Convergence",
                        aligned ? running_mean_charts(results_.scores) : iteration_charts(iterations_));
  }

  run_.before_commit([&run = run_, &file = file_,
                      title = (aligned ? "Alignment of " : "Classes of ") + particles_.path,
                      figures = headlines(results_, classes), sections = std::move(sections)] {
    const JobSummary& summary = run.summary();
    std::string body = fmt::format("<section id=\"summary\"><dl>{}{}</dl></section>\n", figures,
                                   headline("Time", exact_duration(summary.seconds)));
    for (const std::string& line : run.skipped()) body += warning_box(line);
    body +=
        sections + side_by_side(time_section(summary) + cache_section(summary.counters, run.options().each));
    file.append(html_page(title, body + command_section(run)));
  });
}

}  // namespace imgcache::jobs
