#include "pick/calibration.hpp"

#include <fmt/core.h>

#include <cmath>
#include <imgcache/core/interruption.hpp>
#include <imgcache/image/select.hpp>

#include "pick/evidence.hpp"
#include "pick/skewed_noise.hpp"

namespace imgcache::detail {
namespace {

int given_sign(const PickOptions& options) {
  return !options.contrast ? 0 : options.contrast == Contrast::dark ? -1 : 1;
}

/// Files without a pixel size often say 1.
bool is_electron_micrograph(const Header& header) {
  const double pixel_size = header.pixel_size().value_or(1);
  return header.ctf() || (pixel_size != 1 && pixel_size < 50);
}

/// Further images would change little.
bool is_ample(const Evidence& evidence) {
  const int sign = evidence.sign();
  return evidence.images() >= 3 && sign != 0 && evidence.excess(sign).significance > 6;
}

/// The heights of what stands out clearly, each thing once.
void add_outliers(const Field& field, std::vector<float>& heights) {
  field.heights.each([&](int x, int y) {
    const float size = std::abs(field.heights(x, y));
    if (size <= field.clear_height) return;
    for (int v = -3; v <= 3; ++v) {
      for (int u = -3; u <= 3; ++u) {
        if (std::abs(field.heights.nearest(x + u, y + v)) > size) return;
      }
    }
    heights.push_back(field.heights(x, y));
  });
}

/// A mean over hundreds of turned templates changes little with a part of them, if each has other angles.
/// The result no longer tells a peak's angle.
TemplateSet with_fewer_angles(Context& context, TemplateSet templates) {
  const std::int64_t count = std::ssize(templates.references);
  const std::int64_t angles = std::ssize(templates.angles);
  const std::int64_t kept = std::max<std::int64_t>(12, 288 / count);
  if (kept >= angles) return templates;
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t k = 0; k < kept; ++k)
      positions.push_back(i * angles + (i + k * angles / kept) % angles);
  }
  templates.turned = select(context, templates.turned, positions);
  templates.angles.resize(kept);
  return templates;
}

struct SamplePass {
  Evidence evidence{Evidence::deviations};
  std::vector<float> outliers;
  float clear_height = 0;
};

SamplePass pass_over(Context& context, std::span<const SampleImage> sample, const TemplateSet& templates,
                     const ObstacleRule& rule) {
  SamplePass pass;
  for (const auto& [image, scale] : sample) {
    Interruption::check();
    const Field field = field_for(context, image, templates, scale, rule);
    const double diameter = templates.diameter * scale;
    const auto peaks = [&, &image = image, scale = scale](const Field& of, int sign) {
      return likelihood_scores(context, of, image.shape(), templates,
                               {scale, usual_distance * diameter, sign})
          .summits;
    };
    std::optional<Evidence::SkewedNoise> skewed;
    if (const auto noise = scrambled_if_skewed(context, field, templates.diameter / templates.factor))
      skewed = {noise->long_tail, peaks(noise->field, noise->long_tail),
                peaks(noise->field, -noise->long_tail)};
    const double sites = static_cast<double>(image.shape().size()) / (diameter * diameter);
    pass.evidence.add(peaks(field, -1), peaks(field, 1), diameter, sites,
                      std::sqrt(2 * std::log(20 * sites + 3000)), skewed);
    add_outliers(field, pass.outliers);
    pass.clear_height = std::max(pass.clear_height, field.clear_height);
    if (!templates.blobs && is_ample(pass.evidence)) break;
  }
  return pass;
}

/// Whether a pass that masked all that stands out has found so many objects that those were not them.
bool shows_faint_objects(const SamplePass& pass, int sign, bool expected) {
  const Evidence::Excess excess = pass.evidence.excess(sign);
  const auto alike = std::ranges::count_if(
      pass.outliers, [&](float height) { return height * static_cast<float>(sign) > 0; });
  // What has the other sign has halos of this one.
  const auto opposite = std::ssize(pass.outliers) - alike;
  return excess.significance >= (expected ? 2.5 : 3.5) &&
         excess.objects >= (expected ? 2 : 3) * alike + 4 * std::max<std::int64_t>(opposite - alike, 0);
}

float median_outlier(std::vector<float> heights) {
  for (float& height : heights) height = std::abs(height);
  return quantile_of(std::move(heights), 0.5);
}

/// What noise would not reach, in Fisher's z, if most of these correlations are noise. They have the best
/// first.
double top_of(const std::vector<Summit>& summits) {
  if (summits.empty()) return 0;
  const auto at = [&](std::size_t part) {
    return std::atanh(std::clamp(summits[summits.size() / part].score, 0.0, 0.99));
  };
  return std::max(2 * at(2), at(2) + 7 * (at(6) - at(2)));
}

Calibration conclude(const Evidence& evidence, int sign, int usual_sign, const PickOptions& options,
                     std::vector<std::string>& notes) {
  const bool assumed = sign == 0;
  if (assumed) {
    sign = usual_sign;
    notes.push_back(fmt::format("the images do not show whether objects are dark or bright: took them as {}",
                                sign < 0 ? "dark" : "bright"));
  } else if (options.contrast && evidence.sign() == -sign && evidence.overwhelming_sign() != sign) {
    notes.push_back(
        fmt::format("the objects look {}, which is not what was given", sign < 0 ? "bright" : "dark"));
  }
  return {sign, options.threshold.value_or(evidence.threshold(sign)), {}, assumed};
}

}  // namespace

Calibration calibrate_likelihood(Context& context, std::span<const SampleImage> sample,
                                 const TemplateSet& all_templates, const PickOptions& options,
                                 std::vector<std::string>& notes) {
  const TemplateSet templates = with_fewer_angles(context, all_templates);
  const bool electrons = is_electron_micrograph(sample.front().image.header());
  const int given = given_sign(options);
  const auto sign_in = [&](const SamplePass& pass) {
    // Very strong objects lower all else, which then looks like a crowd of the other contrast.
    const int strong = electrons ? 0 : pass.evidence.overwhelming_sign();
    return given != 0 ? given : strong != 0 ? strong : pass.evidence.sign();
  };

  // Is what stands out the objects, or dirt among fainter ones? Only in fluorescence is nothing too strong.
  ObstacleRule rule{.masks = electrons || given <= 0, .sign = given};
  SamplePass pass = pass_over(context, sample, templates, rule);
  if (rule.masks) {
    const int sign = sign_in(pass) != 0 ? sign_in(pass) : -1;
    if ((electrons || sign < 0) && shows_faint_objects(pass, sign, electrons && (given != 0 || sign < 0))) {
      rule = {true, sign, pass.evidence.object_height(sign)};
      // Some of the objects were masked.
      if (ObstacleRule::crystal_objects * rule.object_height > 1.1F * pass.clear_height)
        pass = pass_over(context, sample, templates, rule);
    } else if (!electrons || !pass.outliers.empty()) {
      rule = {electrons, given, median_outlier(pass.outliers)};
      pass = pass_over(context, sample, templates, rule);
    }
  }
  Calibration calibration = conclude(pass.evidence, sign_in(pass) != 0 ? sign_in(pass) : rule.sign,
                                     electrons ? -1 : 1, options, notes);
  const float height = pass.evidence.object_height(calibration.sign);
  calibration.obstacles = {rule.masks, calibration.sign, height > 0 ? height : rule.object_height};
  return calibration;
}

Calibration calibrate_correlation(Context& context, std::span<const SampleImage> sample,
                                  const TemplateSet& templates, const PickOptions& options,
                                  std::vector<std::string>& notes) {
  if (options.contrast && options.threshold) return {given_sign(options), *options.threshold};
  Evidence evidence(Evidence::coefficients);
  for (const auto& [image, scale] : sample) {
    if (std::abs(scale - 1) > same_scale || is_ample(evidence)) continue;
    Interruption::check();

    const auto peaks = [&, &image = image](int sign) {
      return correlation_scores(context, image, templates, {1, usual_distance * templates.diameter, sign})
          .summits;
    };
    const std::vector<Summit> dark = peaks(-1);
    const std::vector<Summit> bright = peaks(1);
    const double white = 4 / std::sqrt(static_cast<double>(templates.turned.shape().size()));
    const double noise_top =
        std::tanh(std::min(std::max(std::min(top_of(dark), top_of(bright)), white), 1.1));
    evidence.add(dark, bright, templates.diameter,
                 static_cast<double>(image.shape().size()) / (templates.diameter * templates.diameter),
                 noise_top);
  }
  const int usual_sign = sample.front().image.header().ctf() || templates.inverted ? -1 : 1;
  return conclude(evidence, options.contrast ? given_sign(options) : evidence.sign(), usual_sign, options,
                  notes);
}

}  // namespace imgcache::detail
