#include <cmath>
#include <imgcache/core/error.hpp>

#include "common/pixels.hpp"
#include "image/batches.hpp"
#include "match/scan.hpp"
#include "pick/echoes.hpp"
#include "pick/scorer.hpp"
#include "pick/spacing.hpp"

namespace imgcache::detail {
namespace {

/// The score of an object that is just worth finding. Stronger ones are found whatever is assumed.
constexpr float expected_score = 3;

// In diameters.
constexpr double edge_margin = 0.3;
constexpr double place_sigma = 0.07;

/// The noise's power as it is divided out, twice over: once for the image and once for the template.
std::vector<float> whitening_gains(const Field& field, const TemplateSet& templates) {
  std::vector<float> power = field.noise.power;
  // The background took the noise of the lowest frequencies with it, and the objects' signal too.
  const auto across = static_cast<int>(rings_a_cycle * templates.factor / templates.diameter);
  for (int ring = std::min(across, noise_ring_count - 2); ring >= 0; --ring)
    power[ring] = std::max(power[ring], power[ring + 1]);
  // Likewise where a filter or a denoiser has left next to nothing.
  const auto floor = 0.05F * power[std::min(across, noise_ring_count - 1)] + field.least_noise;
  std::vector<float> gains(noise_ring_count);
  for (int ring = 0; ring < noise_ring_count; ++ring) {
    const float taper = std::clamp(10 * (0.5F - static_cast<float>(ring) / rings_a_cycle), 0.0F, 1.0F);
    if (floor > 0) gains[ring] = taper * std::sqrt(floor) / (power[ring] + floor);
  }
  return gains;
}

/// Each template's correlation in standard deviations of the noise, times the expected score.
Stack score_terms(Context& context, const Field& field, const TemplateSet& templates,
                  const std::vector<float>& gains) {
  std::vector<float> terms;
  for (const std::vector<float>& energies : templates.ring_energies) {
    double variance = 0;
    for (int ring = 0; ring < noise_ring_count; ++ring) {
      const double gain = gains[ring];
      variance += gain * gain * energies[ring] * field.noise.transfer[ring] *
                  (field.noise.power[ring] + field.least_noise);
    }
    const auto scale = static_cast<float>(variance > 0 ? expected_score / std::sqrt(variance) : 0);
    for (std::size_t i = 0; i < templates.angles.size(); ++i) terms.insert(terms.end(), {scale, 0});
  }
  return stack_of_rows(context, terms, 2);
}

}  // namespace

Field field_for(Context& context, const Image& image, const TemplateSet& templates, double scale,
                const ObstacleRule& obstacles) {
  const double diameter = templates.diameter / templates.factor;
  FieldOptions options{templates.factor * scale, diameter, std::llround(diameter / 2), obstacles};
  options.is_electron_micrograph = obstacles.masks;
  const Header& header = image.header();
  // It would stress the rims of blobs, where they are least like the objects.
  if (const std::optional<Ctf> ctf = header.ctf(); ctf && !templates.blobs) {
    if (!header.pixel_size())
      throw InvalidArgument("match: the image has a CTF, but no pixel size (--pixel-size)");
    options.ctf = ctf_polynomial<float>(*ctf, *header.pixel_size() * options.factor);
    if (!options.ctf->is_finite())
      throw InvalidArgument("match: the image's CTF is not that of a microscope");
  }
  return prepare_field(context, image, options);
}

Scored likelihood_scores(Context& context, const Field& field, Shape original, const TemplateSet& templates,
                         const ScoreRequest& request) {
  std::vector<float> gains = whitening_gains(field, templates);
  const Stack terms = score_terms(context, field, templates, gains);
  for (float& gain : gains) gain *= static_cast<float>(request.sign);
  Scan scan(context, ring_filtered(context, field.spectrum, gains, field.ctf), templates.turned.shape(),
            Keeps::likelihood);
  scan.add(templates.turned, &terms);
  const ScanMaps maps = scan.maps();

  const Placement& placement = field.placement;
  const double diameter = templates.diameter / templates.factor;
  const Image scores = pooled_likelihood(
      context, *maps.likelihood, placement.shape, static_cast<float>(std::max(place_sigma * diameter, 0.4)),
      1 / expected_score, -std::log(static_cast<float>(templates.turned.size())) / expected_score);
  const Int3 size = to_int3(placement.shape);
  const int margin = std::min(static_cast<int>(edge_margin * diameter), std::min(size.x, size.y) / 4);
  std::vector<Summit> summits = find_summits(context, scores, *maps.likelihood, maps.which,
                                             {margin, margin, size.x - margin, size.y - margin},
                                             request.min_distance / placement.factor / 2);
  std::erase_if(summits, [&](const Summit& at) {
    return field.blocked.nearest(field.cell_of(at.x), field.cell_of(at.y)) != 0;
  });
  for (Summit& summit : summits) {
    summit.height = static_cast<float>(request.sign) *
                    field.heights.nearest(field.cell_of(summit.x), field.cell_of(summit.y));
    // What is denser than the usual object may be a crystal too faint to mask, and should not lead the list.
    if (field.likely_height > 0 && summit.height > field.likely_height)
      summit.score *= std::max(std::pow(field.likely_height / summit.height, 2.0), 0.5);
    summit.x = placement.original_x(summit.x);
    summit.y = placement.original_y(summit.y);
  }
  Scored scored{spaced(summits, request.min_distance)};
  const double across = templates.diameter * request.scale;
  drop_echoes(scored.summits, scored.summits, 2 * expected_score, 2 * across,
              [&](const Summit& source, const Summit& at, double distance) {
                // A part of a template fits a part of a strong object.
                const double part = templates.blobs ? 0 : std::exp(-1.25 * std::pow(distance / across, 2));
                // Whitening makes it ring. Unlike a faint neighbour, a ring has no height to go with its
                // score.
                const bool is_flat = source.height > field.clear_height &&
                                     at.height * source.score < 0.2 * source.height * at.score;
                return std::max(part, is_flat ? 0.4 : 0);
              });
  if (request.map) scored.map = unplaced(context, scores, placement, original);
  return scored;
}

}  // namespace imgcache::detail
