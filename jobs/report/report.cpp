#include "report/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/moments.hpp"
#include "core/portable.hpp"
#include "ops/optics.hpp"
#include "report/html.hpp"
#include "report/page.hpp"

namespace imgcache::jobs {
namespace {

double mean_of(std::span<const float> scores) {
  detail::Moments moments;
  moments.add(scores);
  return moments.mean();
}

std::string headlines(const ResultStatistics& results, const ReportedClasses& classes) {
  std::string html = headline("Particles", std::to_string(results.particles));
  html += headline(classes.references != nullptr ? "References" : "Classes",
                   std::to_string(classes.averages.size()));
  html += classes.headlines;
  if (results.rejected > 0) html += headline("Rejected in earlier rounds", std::to_string(results.rejected));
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
                                        results.particles - std::ssize(results.scores) - results.rejected,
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
  std::string text =
      "Both level off as the classes settle. The score falls while finer detail joins the comparison, and "
      "both jump where a class is split or a round begins.";
  if (const std::int64_t earlier = iterations.front().iteration; earlier > 0)
    text += fmt::format(" The job was resumed at iteration {}.", earlier + 1);
  return paragraph(text) + side_by_side(curve("Mean score", scores, "iteration") +
                                        curve("Particles that changed class, in %", changes, "iteration"));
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

  finish_page(run_, file_, (aligned ? "Alignment of " : "Classes of ") + particles_.path,
              headlines(results_, classes), std::move(sections));
}

}  // namespace imgcache::jobs
