#include "report/ctf_page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pictures/plane.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"
#include "report/page.hpp"

namespace imgcache::jobs {
namespace {

using Places = std::vector<std::size_t>;
using CtfMeasure = double (*)(const CtfEstimate&);

double mean_defocus(const CtfEstimate& fit) {
  return (fit.ctf.value().defocus_u + fit.ctf.value().defocus_v) / 2;
}
double astigmatism(const CtfEstimate& fit) {
  return std::abs(fit.ctf.value().defocus_u - fit.ctf.value().defocus_v);
}
double fit_resolution(const CtfEstimate& fit) { return fit.resolution; }
double fit_score(const CtfEstimate& fit) { return fit.score; }

/// At most so many, evenly spread.
Places spread_sample(const Places& places, std::size_t most) {
  Places sample;
  const std::size_t count = std::min(places.size(), most);
  for (std::size_t i = 0; i < count; ++i) sample.push_back(places[i * places.size() / count]);
  return sample;
}

class CtfPage {
 public:
  CtfPage(std::span<const ReportedCtf> fits, const std::function<std::optional<Image>(std::size_t)>& picture)
      : fits_(fits), picture_(picture) {
    for (std::size_t i = 0; i < fits.size(); ++i)
      (!fits[i].estimate ? unread_ : fits[i].estimate->ctf ? fitted_ : ringless_).push_back(i);
  }

  std::string headlines() const {
    std::string html = headline("Micrographs", std::to_string(fits_.size())) +
                       headline("With a CTF", std::to_string(fitted_.size()));
    if (fitted_.empty()) return html;
    const auto median = [&](CtfMeasure measure) { return sorted(measure)[fitted_.size() / 2]; };
    return html + headline("Median defocus", fmt::format("{:.0f}&nbsp;&Aring;", median(mean_defocus))) +
           headline("Median resolution", fmt::format("{:.1f}&nbsp;&Aring;", median(fit_resolution)));
  }

  std::string sections() const {
    constexpr std::size_t most_shown = 64;
    constexpr std::size_t few_shown = 16;
    std::string html = warning("show no rings", ringless_) + warning("could not be read", unread_);
    if (!fitted_.empty()) {
      html += gallery("fits", "Spectra and their fits", "The fit is the left half of each spectrum.",
                      spread_sample(fitted_, most_shown), fitted_.size());
    }
    if (fitted_.size() > most_shown) {
      Places worst = fitted_;
      std::ranges::stable_sort(worst, {}, [&](std::size_t i) { return fits_[i].estimate.value().score; });
      worst.resize(few_shown);
      html += gallery("worst", "The lowest scores", "Look for ice, carbon or drift.", worst, worst.size());
    }
    if (!ringless_.empty())
      html += gallery("ringless", "Without a CTF", "These are not in the table.",
                      spread_sample(ringless_, few_shown), ringless_.size());
    if (fitted_.size() < 2) return html;
    return html + section("spread", "All fits",
                          side_by_side(chart(mean_defocus, 100, "defocus, in &Aring;") +
                                       chart(astigmatism, 10, "astigmatism, in &Aring;")) +
                              side_by_side(chart(fit_resolution, 0.1, "resolution, in &Aring;") +
                                           chart(fit_score, 0.01, "score")));
  }

 private:
  std::vector<double> sorted(CtfMeasure measure) const {
    std::vector<double> values;
    for (const std::size_t i : fitted_) values.push_back(measure(fits_[i].estimate.value()));
    std::ranges::sort(values);
    return values;
  }

  std::string chart(CtfMeasure measure, double least_span, std::string_view label) const {
    const std::vector<double> values = sorted(measure);
    Histogram histogram(values.front(), std::max(values.back(), values.front() + least_span), 40);
    for (const double value : values) histogram.add(value);
    return histogram_chart(histogram, label);
  }

  std::string warning(std::string_view what, const Places& places) const {
    constexpr std::size_t most_named = 20;
    if (places.empty()) return "";
    std::string names;
    for (std::size_t i = 0; i < std::min(places.size(), most_named); ++i)
      names += (i == 0 ? "" : ", ") + fits_[places[i]].name;
    return warning_box(fmt::format("{} of {} {}: {}{}", places.size(), fits_.size(), what, names,
                                   places.size() > most_named ? " and more" : ""));
  }

  std::string caption(const CtfEstimate& fit) const {
    if (!fit.ctf)
      return fit.status == Status::ok ? "no rings" : fit.status == Status::blank ? "blank" : "not finite";
    const Ctf& ctf = *fit.ctf;
    return fmt::format(
        "{:.0f} and {:.0f}&nbsp;&Aring; at {:.0f}&deg;{}; score {:.2f}, to {:.1f}&nbsp;&Aring;",
        ctf.defocus_u, ctf.defocus_v, ctf.defocus_angle,
        ctf.phase_shift != 0 ? fmt::format(", phase {:.0f}&deg;", ctf.phase_shift) : "", fit.score,
        fit.resolution);
  }

  std::string gallery(std::string_view id, std::string_view heading, std::string text, const Places& shown,
                      std::size_t among) const {
    // A spectrum is noise, which does not compress.
    const int longest_side = fits_.size() <= 12 ? 512 : 256;
    if (shown.size() < among) text += fmt::format(" These are {} of {}, evenly spread.", shown.size(), among);
    std::string html = paragraph(text) + "<div class=\"tiles spectra\">\n";
    for (const std::size_t i : shown) {
      std::string image;
      if (const std::optional<Image> picture = picture_(i)) {
        const Plane plane =
            shrunk(picture->to_vector().data(), picture->shape().nx, picture->shape().ny, longest_side);
        image = html_image(draw_plane(plane, robust_contrast({&plane, 1})), fits_[i].name);
      }
      html += fmt::format("<figure><div>{}</div><figcaption><b>{}</b><br>{}</figcaption></figure>\n", image,
                          html_text(fits_[i].name), caption(fits_[i].estimate.value()));
    }
    return section(id, heading, html + "</div>\n");
  }

  std::span<const ReportedCtf> fits_;
  const std::function<std::optional<Image>(std::size_t)>& picture_;
  Places fitted_;
  Places ringless_;
  Places unread_;
};

}  // namespace

void report_ctfs(Run& run, detail::OutputFile& file, const std::string& title,
                 std::span<const ReportedCtf> fits,
                 const std::function<std::optional<Image>(std::size_t)>& picture) {
  run.timeline().enter("Drawing this report");
  const CtfPage page(fits, picture);
  finish_page(run, file, title, page.headlines(), page.sections());
}

}  // namespace imgcache::jobs
