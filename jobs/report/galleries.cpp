#include "report/galleries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/processors/transform.hpp>
#include <numeric>

#include "core/moments.hpp"
#include "pictures/plane.hpp"
#include "report/html.hpp"

namespace imgcache::jobs {
namespace {

constexpr int longest_class_side = 128;
constexpr int longest_particle_side = 64;  // binning brings a particle out of its noise

/// From the file, so that a chunk is not cached for the sake of one image.
std::vector<float> read_pixels(const Input& input, std::int64_t position) {
  std::vector<float> pixels(input.images.shape().size());
  input.file.reader().read(input.first + position, 1, pixels.data());
  return pixels;
}

std::string thumbnail(const std::vector<float>& pixels, Shape shape, int longest, std::string_view what) {
  const Plane plane = shrunk(pixels.data(), shape.nx, shape.ny, longest);
  return html_image(draw_plane(plane, robust_contrast({&plane, 1})), what);
}

std::int64_t class_number(const ReportedClasses& classes, std::int64_t position) {
  return classes.references != nullptr ? classes.references->images.index(position) : position;
}

std::string average_thumbnail(const ReportedClasses& classes, std::int64_t position) {
  return thumbnail(classes.averages.slice(position, position + 1).to_vector(), classes.averages.shape(),
                   longest_class_side, fmt::format("average {}", class_number(classes, position)));
}

std::string reference_thumbnail(const Input& references, std::int64_t position) {
  return thumbnail(read_pixels(references, position), references.images.shape(), longest_class_side,
                   fmt::format("reference {}", references.images.index(position)));
}

std::string figure(std::string_view images, std::int64_t number, std::string_view remark, bool good = false) {
  return fmt::format("<figure{}><div>{}</div><figcaption><b>{}</b> <span>{}</span></figcaption></figure>\n",
                     good ? R"( class="good")" : "", images, number, remark);
}

/// With a mean of zero, like the corners that a turn brings in.
std::vector<float> moved_pixels(Run& run, const Input& particles, const ResultStatistics::Particle& particle,
                                bool invert) {
  std::vector<float> pixels = read_pixels(particles, particle.position);
  detail::Moments moments;
  moments.add(pixels);
  const auto mean = static_cast<float>(moments.mean());
  for (float& value : pixels) value = invert ? mean - value : value - mean;
  const Stack image(run.cache(), particles.images.shape(), pixels);
  return transform(run.context(), image, {&particle.found.pose, 1}).to_vector();
}

}  // namespace

std::string class_gallery(const ReportedClasses& classes) {
  constexpr std::size_t most = 256;
  std::vector<std::int64_t> counts;
  for (std::int64_t position = 0; position < classes.averages.size(); ++position)
    counts.push_back(classes.averages.header(position).get<std::int64_t>("ptcl_repr"));
  std::vector<std::int64_t> shown(counts.size());
  std::iota(shown.begin(), shown.end(), 0);
  const bool paired = classes.references != nullptr;
  std::ranges::stable_sort(shown, std::greater(), [&](std::int64_t position) {
    return paired ? static_cast<double>(counts[position]) : classes.summaries[position].quality;
  });
  shown.resize(std::min(shown.size(), most));
  if (paired) std::ranges::sort(shown);

  std::string html = fmt::format(
      "<p>{}{}</p>\n<div class=\"tiles{}\">\n",
      paired ? "Each reference, as its file has it, and on its right the average of its particles."
             : "The best first, with its particles, its quality and any resolution. Good classes are framed.",
      shown.size() < counts.size()
          ? fmt::format(" These are the {} {} of {}.", most, paired ? "largest" : "best", counts.size())
          : "",
      paired ? " pairs" : "");
  for (const std::int64_t position : shown) {
    std::string remark = fmt::format("n={}", counts[position]);
    const ClassSummary summary = paired ? ClassSummary() : classes.summaries[position];
    if (!paired) remark += fmt::format(", q={:.2f}", summary.quality);
    if (summary.resolution)
      remark += fmt::format(", {:.1f}&nbsp;{}", *summary.resolution, classes.in_angstroms ? "&Aring;" : "px");
    const std::string reference = paired ? reference_thumbnail(*classes.references, position) : "";
    html += figure(reference + average_thumbnail(classes, position), class_number(classes, position), remark,
                   summary.good);
  }
  return html + "</div>\n";
}

std::string particle_gallery(Run& run, const Input& particles, bool invert,
                             std::span<const ResultStatistics::Particle> chosen,
                             const ReportedClasses& classes) {
  const bool paired = classes.references != nullptr;
  std::string html = "<div class=\"tiles few\">\n";
  for (const ResultStatistics::Particle& particle : chosen) {
    const std::int64_t number = particles.images.index(particle.position);
    const std::int64_t match = particle.found.reference;
    std::string images = thumbnail(moved_pixels(run, particles, particle, invert), particles.images.shape(),
                                   longest_particle_side, fmt::format("particle {}", number));
    images += paired ? reference_thumbnail(*classes.references, match) : average_thumbnail(classes, match);
    html += figure(images, number,
                   fmt::format("{:.3f} to {} {}", particle.found.score, paired ? "ref." : "class",
                               class_number(classes, match)));
  }
  return html + "</div>\n";
}

}  // namespace imgcache::jobs
