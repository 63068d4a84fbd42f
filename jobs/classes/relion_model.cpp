#include "classes/relion_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/header_keys.hpp"
#include "io/lists/star_tables.hpp"
#include "tables/star_columns.hpp"

namespace imgcache::jobs {
namespace {

using detail::star_cell;

/// RELION's mark for a resolution or an accuracy that it does not have. Its class ranker then works the
/// accuracy out itself.
constexpr double relion_unknown = 999;

using LabelledValues = std::vector<std::pair<std::string_view, std::string>>;

std::string model_block(std::string_view name) {
  return fmt::format("\n# version 30001\n\ndata_{}\n\n", name);
}

std::string model_values(std::string_view name, const LabelledValues& values) {
  std::string text = model_block(name);
  for (const auto& [label, value] : values) text += fmt::format("_{:<32} {:>11}\n", label, value);
  return text;
}

/// The averages' box, and their rings of frequencies.
struct ModelBox {
  explicit ModelBox(const Stack& averages)
      : side(averages.shape().nx),
        pixel_size(averages.header(0).pixel_size().value_or(detail::placeholder_pixel_size)) {}

  double frequency(std::size_t ring) const {
    return static_cast<double>(ring) / (static_cast<double>(side) * pixel_size);
  }

  std::int64_t side;
  double pixel_size;
};

/// RELION refuses a model without any of these. What we do not measure has the value that it starts with.
std::string model_general(const Classification& result, const ModelBox& box, std::int64_t assigned,
                          std::size_t groups) {
  double probabilities = 0;
  for (std::size_t i = 0; i < result.poses.size(); ++i)
    probabilities += result.poses[i].status == Status::ok ? result.probabilities[i] : 0;
  const double limit = std::max(result.search_limit, 2.0);
  const std::int64_t searched_side =
      std::min<std::int64_t>(2 * std::llround(static_cast<double>(box.side) / limit), box.side);
  return model_values("model_general",
                      {{"rlnReferenceDimensionality", "2"},
                       {"rlnDataDimensionality", "2"},
                       {"rlnOriginalImageSize", std::to_string(box.side)},
                       {"rlnCurrentResolution", star_cell(limit * box.pixel_size)},
                       {"rlnCurrentImageSize", std::to_string(searched_side)},
                       {"rlnPaddingFactor", star_cell(2)},
                       {"rlnIsHelix", "0"},
                       {"rlnFourierSpaceInterpolator", "1"},
                       {"rlnMinRadiusNnInterpolation", "10"},
                       {"rlnPixelSize", star_cell(box.pixel_size)},
                       {"rlnNrClasses", std::to_string(result.classes.size())},
                       {"rlnNrBodies", "1"},
                       {"rlnNrGroups", std::to_string(groups)},
                       {"rlnTau2FudgeFactor", star_cell(1)},
                       {"rlnNormCorrectionAverage", star_cell(1)},
                       {"rlnSigmaOffsetsAngst", star_cell(result.shift_spread * box.pixel_size)},
                       {"rlnOrientationalPriorMode", "0"},
                       {"rlnSigmaPriorRotAngle", star_cell(0)},
                       {"rlnSigmaPriorTiltAngle", star_cell(0)},
                       {"rlnSigmaPriorPsiAngle", star_cell(0)},
                       {"rlnLogLikelihood", star_cell(0)},
                       {"rlnAveragePmax", star_cell(probabilities / static_cast<double>(assigned))}});
}

std::string model_classes(const Classification& result, std::int64_t assigned, const std::string& averages) {
  std::string text =
      model_block("model_classes") +
      detail::star_loop_header({"rlnReferenceImage", "rlnClassDistribution", "rlnAccuracyRotations",
                                "rlnAccuracyTranslationsAngst", "rlnEstimatedResolution",
                                "rlnClassPriorOffsetX", "rlnClassPriorOffsetY"});
  for (std::int64_t number = 0; const ClassSummary& summary : result.classes) {
    text += fmt::format("{0} {1} {2} {2} {3} {4} {4}\n", detail::star_image_name(averages, number++),
                        star_cell(static_cast<double>(summary.size) / static_cast<double>(assigned)),
                        star_cell(relion_unknown), star_cell(summary.resolution.value_or(relion_unknown)),
                        star_cell(0));
  }
  return text;
}

std::string model_class(std::size_t number, const ClassSummary& summary, const ModelBox& box) {
  std::string text =
      model_block(fmt::format("model_class_{}", number)) +
      detail::star_loop_header({"rlnSpectralIndex", "rlnResolution", "rlnAngstromResolution", "rlnSsnrMap",
                                "rlnGoldStandardFsc", "rlnReferenceSigma2", "rlnReferenceTau2"});
  for (std::size_t ring = 0; ring < summary.ring_correlation.size(); ++ring) {
    const double correlation = summary.ring_correlation[ring];
    const double bounded = std::clamp(correlation, 0.0, 0.999);
    const double signal_to_noise = 2 * bounded / (1 - bounded);  // of both halves together
    text += fmt::format("{0:4} {1} {2} {3} {4} {5} {5}\n", ring, star_cell(box.frequency(ring)),
                        star_cell(ring > 0 ? 1 / box.frequency(ring) : relion_unknown),
                        star_cell(signal_to_noise), star_cell(correlation), star_cell(0));
  }
  return text;
}

std::string model_groups(std::span<const std::int64_t> sizes) {
  std::string text = model_block("model_groups") +
                     detail::star_loop_header({"rlnGroupNumber", "rlnGroupName", "rlnGroupNrParticles",
                                               "rlnGroupScaleCorrection"});
  for (std::size_t number = 1; const std::int64_t size : sizes)
    text += fmt::format("{0:4} group_{0} {1:6} {2}\n", number++, size, star_cell(1));
  return text;
}

/// A group's table, which is the same for all.
std::string model_noise(std::span<const float> noise, const ModelBox& box) {
  std::string text = detail::star_loop_header({"rlnSpectralIndex", "rlnResolution", "rlnSigma2Noise"});
  // RELION's transform divides by the count of pixels, and this is the variance of its real part.
  const double unit = 0.5 / static_cast<double>(box.side * box.side);
  for (std::size_t ring = 0; ring < noise.size(); ++ring)
    text += fmt::format("{:4} {} {:.6e}\n", ring, star_cell(box.frequency(ring)), noise[ring] * unit);
  return text;
}

}  // namespace

std::string relion_model(const Classification& result, std::span<const ListedParticle> particles,
                         const std::string& averages) {
  const ModelBox box(result.averages);
  std::vector<std::int64_t> groups(std::ranges::max(particles, {}, &ListedParticle::group).group);
  for (std::size_t i = 0; i < particles.size(); ++i) {
    if (result.poses[i].status == Status::ok) ++groups[particles[i].group - 1];
  }
  const std::int64_t assigned =
      std::max<std::int64_t>(std::ranges::count(result.poses, Status::ok, &Alignment::status), 1);
  std::string text =
      model_general(result, box, assigned, groups.size()) + model_classes(result, assigned, averages);
  for (std::size_t number = 1; const ClassSummary& summary : result.classes)
    text += model_class(number++, summary, box);
  text += model_groups(groups);
  const std::string noise = model_noise(result.noise, box);
  for (std::size_t number = 1; number <= groups.size(); ++number)
    text += model_block(fmt::format("model_group_{}", number)) + noise;
  return text;
}

std::string relion_optimiser(const Classification& result, const Preprocessing& preprocessing,
                             const std::optional<Ctf>& ctf, const std::string& model,
                             const std::string& data) {
  const auto flag = [](bool value) { return value ? "1" : "0"; };
  const bool flipped =
      preprocessing.phase_flipped || (ctf && ctf->correction == CtfCorrection::phase_flipped);
  return model_values(
      "optimiser_general",
      {{"rlnModelStarFile", detail::star_value(model, model)},
       {"rlnExperimentalDataStarFile", detail::star_value(data, data)},
       {"rlnParticleDiameter", star_cell(result.diameter * ModelBox(result.averages).pixel_size)},
       {"rlnDoCorrectCtf", flag(ctf && preprocessing.ctf != CtfMode::none)},
       {"rlnDoIgnoreCtfUntilFirstPeak", "0"},
       {"rlnCtfDataArePhaseFlipped", flag(flipped)},
       {"rlnDoOnlyFlipCtfPhases", flag(preprocessing.ctf == CtfMode::flip)}});
}

}  // namespace imgcache::jobs
