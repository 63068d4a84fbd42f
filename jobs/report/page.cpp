#include "report/page.hpp"

#include <fmt/core.h>

#include "report/html.hpp"
#include "run/quoting.hpp"

namespace imgcache::jobs {

double percent(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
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

namespace {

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

void finish_page(Run& run, detail::OutputFile& file, std::string title, std::string headlines,
                 std::string sections) {
  run.before_commit([&run, &file, title = std::move(title), headlines = std::move(headlines),
                     sections = std::move(sections)] {
    const JobSummary& summary = run.summary();
    std::string body = fmt::format("<section id=\"summary\"><dl>{}{}</dl></section>\n", headlines,
                                   headline("Time", exact_duration(summary.seconds)));
    for (const std::string& line : run.skipped()) body += warning_box(line);
    body +=
        sections + side_by_side(time_section(summary) + cache_section(summary.counters, run.options().each));
    file.append(html_page(title, body + command_section(run)));
  });
}

}  // namespace imgcache::jobs
