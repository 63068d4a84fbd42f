#include "picks/picks_page.hpp"

#include <fmt/core.h>

#include <cmath>

#include "pictures/plane.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"
#include "report/page.hpp"

namespace imgcache::jobs {
namespace {

constexpr std::size_t most_fields = 12;
constexpr std::size_t few_fields = 4;

/// Binned until an object is about 16 pixels wide, as faint ones show only then.
Canvas draw_picks(const Image& image, const std::vector<Pick>& picks, double diameter, int side) {
  constexpr double pixels_across_object = 16;
  const auto [nx, ny, nz] = image.shape();
  const auto longest = static_cast<double>(std::max(nx, ny));
  const double block = std::max(std::ceil(longest / side), std::floor(diameter / pixels_across_object));
  const Plane plane = shrunk(image.to_vector().data(), nx, ny, static_cast<int>(std::ceil(longest / block)));
  const int binned = std::max(plane.nx, plane.ny);
  Canvas canvas = draw_plane(plane, robust_contrast({&plane, 1}), std::max(side / binned, 1));
  const double used_block = std::ceil(longest / std::ceil(longest / block));
  const double across = canvas.width() / (plane.nx * used_block);
  const double down = canvas.height() / (plane.ny * used_block);
  const double radius = std::clamp(diameter / 2 * std::min(across, down), 3.0, 1.0 * side);
  for (const Pick& pick : picks) {
    for (const double outwards : {-0.7, 0.0, 0.7})
      canvas.ring((pick.x + 0.5) * across, canvas.height() - (pick.y + 0.5) * down, radius + outwards,
                  Ink::count);
  }
  return canvas;
}

class PicksPage {
 public:
  PicksPage(Run& run, const PickedImages& picked, const std::function<double(const Image&)>& diameter)
      : picked_(picked),
        totals_(picked.results),
        diameter_(diameter),
        images_(run.cache(), run.options().open),
        run_(run) {}

  std::string headlines() const {
    return headline("Images", std::to_string(picked_.results.size())) +
           headline("Picks", std::to_string(totals_.picks)) + headline("Objects", totals_.contrast_word()) +
           headline("Threshold", totals_.threshold_words());
  }

  std::string sections() {
    const std::size_t all = totals_.counts.size();
    std::string html = failures() + section("scores", "Scores", charts());
    std::vector<std::size_t> shown;
    for (std::size_t i = 0; i < std::min(all, most_fields); ++i)
      shown.push_back(totals_.counts[i * all / std::min(all, most_fields)].second);
    html += gallery("picks", "Picks",
                    shown.size() < all
                        ? fmt::format("These are {} of {} images, evenly spread. ", shown.size(), all)
                        : "",
                    shown);
    if (all <= most_fields) return html;
    auto ranked = totals_.counts;
    std::ranges::sort(ranked);
    shown.clear();
    for (std::size_t i = 0; i < few_fields; ++i)
      shown.push_back(ranked[i < few_fields / 2 ? i : all - few_fields + i].second);
    return html + gallery("extremes", "The fewest and the most picks", "", shown);
  }

 private:
  const Micrograph& source(std::size_t position) const {
    return picked_.list.items()[picked_.first + position];
  }
  ImagePicks image_at(std::size_t position) const {
    return ImagePicks::from(picked_.results[position].value());
  }

  std::string failures() const {
    constexpr std::size_t most_named = 20;
    const std::size_t failed = picked_.results.size() - totals_.counts.size();
    std::string names;
    for (std::size_t i = 0, named = 0; named < std::min(failed, most_named); ++i) {
      if (!picked_.results[i]) names += (named++ == 0 ? "" : ", ") + source(i).name();
    }
    if (failed == 0) return "";
    return warning_box(fmt::format("{} of {} could not be searched: {}{}", failed, picked_.results.size(),
                                   names, failed > most_named ? " and more" : ""));
  }

  /// Its bins have an edge at the threshold. Lower scores are shown as far as the picks reach above it.
  Histogram scores() const {
    constexpr int bins = 48;
    const double threshold = totals_.least_threshold;
    double low = threshold;
    double high = threshold;
    for (const auto& [count, position] : totals_.counts) {
      const ImagePicks image = image_at(position);
      if (!image.picks.empty()) high = std::max(high, image.picks.front().score);
      if (!image.lower_scores.empty()) low = std::min(low, image.lower_scores.front());
    }
    if (high > threshold) low = std::max(low, threshold - (high - threshold));
    const double width = std::max({high - low, 1e-3, 1e-6 * std::abs(threshold)}) / (bins - 1);
    low = threshold - std::ceil((threshold - low) / width) * width;
    Histogram histogram(low, low + bins * width, bins);
    for (const auto& [count, position] : totals_.counts) {
      const ImagePicks image = image_at(position);
      for (const Pick& pick : image.picks) histogram.add(pick.score);
      const std::int64_t kept = std::ssize(image.lower_scores);
      for (std::int64_t i = 0; i < kept; ++i) {
        if (image.lower_scores[i] < low) continue;
        histogram.add(image.lower_scores[i],
                      image.passed_over * (i + 1) / kept - image.passed_over * i / kept);
      }
    }
    return histogram;
  }

  std::string charts() const {
    std::string html = histogram_chart(scores(), "score", {.marks_from = totals_.least_threshold});
    if (totals_.counts.size() > 1) {
      constexpr int bins = 30;
      const std::int64_t width = std::ranges::max(totals_.counts).first / bins + 1;
      Histogram counts(0, static_cast<double>(width * bins), bins);
      for (const auto& [count, position] : totals_.counts) counts.add(static_cast<double>(count) + 0.5);
      html += histogram_chart(counts, "picks in an image");
    }
    return paragraph(fmt::format("Peaks from the threshold of {} up are picks, and are marked.",
                                 totals_.threshold_words())) +
           side_by_side(html);
  }

  std::string gallery(std::string_view id, std::string_view heading, const std::string& text,
                      const std::vector<std::size_t>& shown) {
    // Noise does not compress.
    const int side = totals_.counts.size() <= few_fields ? 1152 : 720;
    std::string html =
        paragraph(text + "Each ring is a pick, and y runs upwards.") + "<div class=\"tiles fields\">\n";
    for (const std::size_t position : shown) {
      run_.check();
      const std::string name = source(position).name();
      const ImagePicks found = image_at(position);
      std::string picture;
      try {
        const Image image = images_.open(source(position)).image[0];
        picture = html_image(draw_picks(image, found.picks, diameter_(image), side), name);
      } catch (const FileError&) {
        picture = "It can no longer be read.";
      }
      html += fmt::format("<figure><div>{}</div><figcaption><b>{}</b>{} picks</figcaption></figure>\n",
                          picture, html_text(name), found.picks.size());
    }
    return section(id, heading, html + "</div>\n");
  }

  const PickedImages& picked_;
  PickTotals totals_;
  const std::function<double(const Image&)>& diameter_;
  MicrographImages images_;
  Run& run_;
};

}  // namespace

PickTotals::PickTotals(MicrographJob::Results results) {
  for (std::size_t position = 0; position < results.size(); ++position) {
    if (!results[position]) continue;
    const ImagePicks image = ImagePicks::from(*results[position]);
    picks += counts.emplace_back(std::ssize(image.picks), position).first;
    contrast = image.contrast;
    least_threshold = std::min(least_threshold, image.threshold);
    most_threshold = std::max(most_threshold, image.threshold);
  }
}

std::string PickTotals::threshold_words() const {
  const std::string least = fmt::format("{:.4g}", least_threshold);
  const std::string most = fmt::format("{:.4g}", most_threshold);
  return least == most ? least : least + " to " + most;
}

void report_picks(Run& run, detail::OutputFile& file, const std::string& title, const PickedImages& picked,
                  const std::function<double(const Image&)>& diameter) {
  run.timeline().enter("Drawing this report");
  PicksPage page(run, picked, diameter);
  finish_page(run, file, title, page.headlines(), page.sections());
}

}  // namespace imgcache::jobs
