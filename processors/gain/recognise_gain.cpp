// Each use of the gain is judged by how much of the frames' fine contrast it removes. Two uses are compared
// line by line, and one wins if its lead is large beside the scatter among the lines.

#include <algorithm>
#include <cmath>
#include <functional>
#include <imgcache/core/error.hpp>
#include <imgcache/core/interruption.hpp>
#include <imgcache/processors/mean.hpp>
#include <numeric>

#include "gain/gain_view.hpp"
#include "gain/patterns.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

// In standard errors. The first is higher, as the best of 16 wrong uses has a lead by chance.
constexpr double lead_over_no_gain = 4;
constexpr double lead_over_rival = 3;
/// Of the logarithm: a pattern of 0.1%.
constexpr double flat_gain_variance = 1e-6;
/// Two uses give nearly the same gain if their ratio has this share of its variance.
constexpr double same_gain_share = 0.2;

/// The different turns and flips that the options and the shapes allow, the plainest first.
std::vector<GainUse> possible_orientations(Shape frames, Shape gain, const GainOptions& options) {
  constexpr GainUse all[] = {{0, 0}, {0, 1}, {0, 2}, {2, 0}, {1, 0}, {3, 0},
                             {1, 1}, {1, 2}, {2, 1}, {2, 2}, {3, 1}, {3, 2}};
  std::vector<GainUse> uses;
  for (const GainUse& use : all) {
    const GainView view(nullptr, gain, use);
    if (options.rotation.value_or(use.rotation) == use.rotation &&
        options.flip.value_or(use.flip) == use.flip && view.shape() == frames &&
        std::ranges::none_of(uses,
                             [&](const GainUse& seen) { return GainView(nullptr, gain, seen) == view; }))
      uses.push_back(use);
  }
  if (!uses.empty()) return uses;
  throw InvalidArgument("the gain is " + to_string(gain) + " and the frames are " + to_string(frames) +
                        (options.rotation ? ", which a rotation of " + std::to_string(*options.rotation) +
                                                " does not make alike"
                                          : ""));
}

struct GainTrial {
  GainUse use;
  /// For each line of each band, how far the use lowers the squared contrast, in the band's variances.
  std::vector<std::vector<double>> removed;
  double total = 0;
};

GainTrial try_gain(const GainUse& use, const std::vector<ContrastBand>& bands) {
  GainTrial trial{use, {}};
  for (const ContrastBand& band : bands) {
    const ContrastSums all = std::accumulate(band.begin(), band.end(), ContrastSums());
    // A slope across the whole frame may as well be the illumination's, so the means are left out.
    const double cells = std::max(all.cells, 1.0F);
    const double f = all.f / cells;
    const double g = all.g / cells;
    const double variance = std::max(all.ff / cells - f * f, flat_gain_variance / 4);
    std::vector<double>& removed = trial.removed.emplace_back();
    for (const ContrastSums& line : band) {
      const double product = line.fg - f * line.g - g * line.f + f * g * line.cells;
      const double square = line.gg - 2 * g * line.g + g * g * line.cells;
      removed.push_back(((use.divides ? 2 : -2) * product - square) / variance);
      trial.total += removed.back();
    }
  }
  return trial;
}

/// In standard errors. With no rival, it is the lead over using no gain.
double lead_of(const GainTrial& trial, const GainTrial* rival) {
  double lead = 0;
  double variance = 0;
  for (std::size_t band = 0; band < trial.removed.size(); ++band) {
    std::vector<double> differences = trial.removed[band];
    if (rival) std::ranges::transform(differences, rival->removed[band], differences.begin(), std::minus());
    // A few lines, such as dead columns, must neither decide nor hide the others.
    const auto typical = differences.begin() + std::ssize(differences) * 9 / 10 - 1;
    std::ranges::nth_element(differences, typical, {}, [](double value) { return std::abs(value); });
    const double limit = 1.5 * std::abs(*typical);
    const auto lines = static_cast<double>(differences.size());
    double sum = 0;
    double squares = 0;
    for (const double whole : differences) {
      const double difference = std::clamp(whole, -limit, limit);
      sum += difference;
      squares += difference * difference;
    }
    lead += sum;
    variance += (squares - sum * sum / lines) * lines / (lines - 1);
  }
  return lead / std::sqrt(std::max(variance, 0.0) + 1);
}

}  // namespace
}  // namespace detail

using namespace detail;

GainFinding recognise_gain(Context& context, const Stack& frames, const Image& gain,
                           const GainOptions& options) {
  require_real("recognise_gain", frames, 1, 2);
  require_real("recognise_gain", gain, 1, 2);
  require_gain_use("recognise_gain", {options.rotation.value_or(0), options.flip.value_or(0)});
  if (frames.empty()) throw InvalidArgument("recognise_gain needs at least one frame");
  const std::vector<GainUse> orientations = possible_orientations(frames.shape(), gain.shape(), options);

  const std::optional<double> pattern = log_variance(context, gain, {});
  if (!pattern) throw InvalidArgument("the gain has no pixel above 0");
  const bool flat = *pattern < flat_gain_variance;
  if (flat || (orientations.size() == 1 && options.divides))
    return {GainUse{orientations[0].rotation, orientations[0].flip, options.divides.value_or(false)}, flat};

  const Image counts = sum(context, frames);
  std::vector<GainTrial> trials;
  for (const GainUse& orientation : orientations) {
    Interruption::check();
    const std::vector<ContrastBand> bands = compare_patterns(context, counts, gain, orientation);
    for (const bool divides : {false, true}) {
      if (options.divides.value_or(divides) == divides)
        trials.push_back(try_gain({orientation.rotation, orientation.flip, divides}, bands));
    }
  }

  const GainTrial* best = &trials.front();
  for (const GainTrial& trial : trials) {
    if (trial.total > best->total + 1) best = &trial;  // of equals, the plainest stays
  }
  if (!(lead_of(*best, nullptr) >= lead_over_no_gain)) return {};
  for (const GainTrial& rival : trials) {
    if (&rival != best && lead_of(*best, &rival) < lead_over_rival &&
        log_variance(context, gain, best->use, rival.use).value_or(0) > same_gain_share * *pattern)
      return {};
  }
  return {best->use};
}

}  // namespace imgcache
