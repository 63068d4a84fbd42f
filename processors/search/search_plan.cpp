// Both the threshold and the screening follow from how a template's correlation with itself falls as it is
// moved, turned or defocused. That is worked out ring by ring, from its power and its radius of gyration.

#include "search/search_plan.hpp"

#include <fmt/format.h>

#include <imgcache/core/error.hpp>
#include <numeric>

#include "match/scan.hpp"

namespace imgcache::detail {
namespace {

constexpr double degree = std::numbers::pi / 180;

double upper_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

/// Where a function that falls from 0 to 20 passes a value.
template <class Falling>
double crossing(const Falling& falling, double value) {
  double at = 10;
  for (int halvings = 1; halvings < 16; ++halvings)
    at += std::ldexp(falling(at) > value ? 10 : -10, -halvings);
  return at;
}

/// How one trial differs from another.
struct Mismatch {
  double shift = 0;
  double tilt = 0;  ///< degrees out of the plane
  double turn = 0;  ///< and in it
  double defocus = 0;
};

/// A template's power in a few bands, for its correlations.
class TemplateBands {
 public:
  TemplateBands(const WhitenedImage& image, const SearchModel& model, const RadialCurve& gain)
      : gyration_(model.gyration * image.voxel), turns_an_angstrom_(image.ctf.turns_an_angstrom) {
    const RadialCurve powers = product(image.shares, product(gain, gain));
    const double total = std::reduce(powers.begin(), powers.end(), 0.0);
    const auto last = static_cast<int>(band_of(powers, 0.9999) / curve_frequency(1));
    const int together = last / 40 + 1;
    for (int step = 0; step < last; step += together) {
      const auto first = powers.begin() + step;
      frequencies.push_back(curve_frequency(step) + curve_frequency(together - 1) / 2);
      shares.push_back(std::reduce(first, first + std::min(together, last - step), 0.0) / total);
    }
  }

  double agreement(const Mismatch& by, double frequency) const {
    const double angles = (by.turn * by.turn / 2 + by.tilt * by.tilt / 4) * std::pow(degree * gyration_, 2);
    const double radians = 2 * std::numbers::pi * frequency;
    return std::exp(-radians * radians * (by.shift * by.shift / 4 + angles)) *
           std::cos(radians * frequency * by.defocus * turns_an_angstrom_);
  }

  double correlation(const Mismatch& by) const {
    double sum = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) sum += shares[i] * agreement(by, frequencies[i]);
    return sum;
  }

  double peak_width() const {
    constexpr double widest = 60;
    return widest / 20 *
           crossing([&](double part) { return correlation({.turn = widest / 20 * part}); }, 0.8);
  }

  std::vector<double> frequencies;
  std::vector<double> shares;

 private:
  double gyration_;
  double turns_an_angstrom_;
};

/// A grid before its orientations are listed.
struct Spacing {
  PixelGrid sampling;
  double between_directions;
  double between_turns;
  int defoci;
};

/// The trials in the exact grid are not independent, so this counts the noise's local maxima: along each
/// axis, a high trial beats its neighbours with a chance that follows from their correlation.
double one_false_positive(const TemplateBands& bands, const SearchGrid& grid, double pixels) {
  // Views that are far apart still share the molecule's outline, so maxima come in clusters. Measured on
  // noise.
  constexpr double maxima_a_pick = 2.5;
  const OrientationGrid& angles = grid.orientations;
  std::vector<std::pair<Mismatch, double>> axes;
  axes.emplace_back(Mismatch{.turn = angles.turn()}, angles.turns);
  axes.emplace_back(Mismatch{.defocus = defocus_step}, grid.defoci.size());
  for (const double pixel : {grid.sampling.x, grid.sampling.y}) {
    axes.emplace_back(Mismatch{.shift = pixel}, std::sqrt(pixels));
    axes.emplace_back(Mismatch{.tilt = angles.step}, std::sqrt(angles.directions.size()));
  }
  return crossing(
      [&](double z) {
        double maxima = upper_tail(z);
        for (const auto& [step, length] : axes) {
          const double alike = std::clamp(bands.correlation(step), 0.0, 1.0);
          maxima *= 1 + (length - 1) * std::erf(z * std::sqrt((1 - alike) / (1 + alike) / 2));
        }
        return maxima;
      },
      maxima_a_pick);
}

/// How peaks of the exact grid fare on a coarser one.
class Screening {
 public:
  Screening(const TemplateBands& bands, const Spacing& exact, const Spacing& screen)
      : bands_(bands), nyquist_(screen.sampling.nyquist()) {
    const bool same_pixels = screen.sampling.shape == exact.sampling.shape;
    const bool same_angles =
        screen.between_turns == exact.between_turns && screen.between_directions == exact.between_directions;
    const double defoci_apart =
        screen.defoci == exact.defoci ? 0 : defocus_step * exact.defoci / screen.defoci;
    for (int sample = 1; sample <= 96; ++sample) {
      // Multiples of roots fill the cell of a trial evenly.
      const auto part = [&](double prime) { return std::remainder(sample * std::sqrt(prime), 1.0); };
      offsets_.push_back(
          {same_pixels ? 0 : std::hypot(part(2) * screen.sampling.x, part(3) * screen.sampling.y),
           same_angles ? 0 : std::hypot(part(5), part(7)) * screen.between_directions,
           same_angles ? 0 : part(11) * screen.between_turns, part(13) * defoci_apart});
    }
  }

  double gain(double frequency) const {
    double sum = 0;
    for (const Mismatch& offset : offsets_) sum += bands_.agreement(offset, frequency);
    return frequency < nyquist_ ? std::max(sum, 0.0) / static_cast<double>(offsets_.size()) : 0;
  }

  RadialCurve gains() const {
    RadialCurve curve;
    for (int step = 0; step <= curve_steps; ++step)
      curve.push_back(static_cast<float>(gain(curve_frequency(step))));
    return curve;
  }

  /// The score on the screen that 95% of the peaks of this height reach, if each has only the nearest trial.
  /// They have its neighbours too, and a molecule's lose less than the noise's, so in fact over 99% do.
  double threshold_for(double height) const {
    std::vector<double> correlations(offsets_.size());
    double norm = 0;
    for (std::size_t band = 0; band < bands_.shares.size(); ++band) {
      const double weight = gain(bands_.frequencies[band]);
      norm += bands_.shares[band] * weight * weight;
      for (std::size_t i = 0; weight > 0 && i < offsets_.size(); ++i)
        correlations[i] +=
            bands_.shares[band] * weight * bands_.agreement(offsets_[i], bands_.frequencies[band]);
    }
    if (!(norm > 0)) return 0;
    // Even the same grid's scores differ a little, as a map's templates have a smaller box.
    for (double& correlation : correlations) correlation = std::min(correlation / std::sqrt(norm), 0.998);
    return crossing(
        [&](double z) {
          double found = 0;
          for (const double alike : correlations)
            found += upper_tail((z - alike * height) / std::sqrt(1 - alike * alike));
          return found / static_cast<double>(correlations.size());
        },
        0.95);
  }

 private:
  const TemplateBands& bands_;
  double nyquist_;
  std::vector<Mismatch> offsets_;
};

/// In pixels of maps.
double scan_cost(const Spacing& screen, const Spacing& exact, const SearchGrid& grid) {
  const auto overlap = [](std::int64_t side) {
    return std::has_single_bit(static_cast<std::uint64_t>(side)) ? 1 : 1.2;
  };
  const Shape shape = screen.sampling.shape;
  return static_cast<double>(grid.orientations.size() * shape.size()) * overlap(shape.nx) *
         overlap(shape.ny) * screen.defoci *
         std::pow(exact.between_directions / screen.between_directions, 2) * exact.between_turns /
         screen.between_turns;
}

/// Ever coarser, each with at most a few times fewer trials than the one before.
std::vector<PixelGrid> coarser_samplings(const WhitenedImage& image, double diameter) {
  std::vector<PixelGrid> samplings = {image.fine};
  for (int third = 1; image.fine.x * std::exp2(third / 3.0) < diameter / 12; ++third) {
    const auto side = [&](std::int64_t length) {
      return std::min(scan_length(std::lround(static_cast<double>(length) / std::exp2(third / 3.0))), length);
    };
    samplings.emplace_back(image.field, Shape{side(image.fine.shape.nx), side(image.fine.shape.ny)});
  }
  return samplings;
}

Spacing cheapest_screen(const WhitenedImage& image, const TemplateBands& bands, const Spacing& exact,
                        const SearchGrid& grid, double diameter, double height) {
  // Following up one peak costs as much as so many pixels of maps.
  const double follow_up = 40 * std::pow(diameter / image.fine.x, 2);
  Spacing best = exact;
  double least = scan_cost(exact, exact, grid);
  for (const PixelGrid& sampling : coarser_samplings(image, diameter)) {
    for (int defoci = exact.defoci; defoci > 0; defoci -= std::max(defoci / 4, 1)) {
      for (int quarter = 0; quarter == 0 || exact.between_turns * std::exp2(quarter / 4.0) < 30; ++quarter) {
        // A tilt moves detail across the view only half of the time.
        const double turn = exact.between_turns * std::exp2(quarter / 4.0);
        const Spacing screen{sampling,
                             std::max(exact.between_directions, quarter > 0 ? std::numbers::sqrt2 * turn : 0),
                             turn, defoci};
        const double scan = scan_cost(screen, exact, grid);
        if (scan >= least) continue;
        const double peaks = scan * upper_tail(Screening(bands, exact, screen).threshold_for(height));
        // A pixel keeps only its best trial, so the noise's peaks must be sparse, or they would hide others.
        if (peaks > 0.2 * static_cast<double>(sampling.shape.size())) break;
        if (scan + peaks * follow_up < least)
          std::tie(best, least) = std::pair(screen, scan + peaks * follow_up);
      }
    }
  }
  return best;
}

SearchGrid grid_of(const Spacing& spacing, double defocus_span, std::string_view symmetry) {
  SearchGrid grid{spacing.sampling, {spacing.between_directions, spacing.between_turns, symmetry}, {}};
  for (int i = 0; i < spacing.defoci; ++i)
    grid.defoci.push_back(defocus_span * ((i + 0.5) / spacing.defoci - 0.5));
  return grid;
}

}  // namespace

OrientationGrid::OrientationGrid(double between_directions, double between_turns, std::string_view symmetry)
    : step(between_directions),
      directions(even_directions(step, symmetry)),
      turns(static_cast<int>(std::ceil(360 / between_turns - 1e-9))) {}

Orientation OrientationGrid::operator[](std::int64_t number) const {
  Orientation orientation = directions[number / turns];
  orientation.psi = std::remainder(turn() * static_cast<double>(number % turns), 360);
  return orientation;
}

MapSearchPlan::MapSearchPlan(const WhitenedImage& image, const SearchModel& model,
                             const MapSearchOptions& options, AngularSteps steps) {
  const Spacing finest{image.fine, steps.between_directions, steps.between_turns,
                       1 + 2 * static_cast<int>(std::ceil(options.defocus_range / defocus_step))};
  const double defocus_span = defocus_step * finest.defoci;
  exact = grid_of(finest, defocus_span, options.symmetry);
  for (double& defocus : exact.defoci) defocus = defocus_step * std::round(defocus / defocus_step);
  if (exact.size() > UINT32_MAX) {
    throw InvalidArgument(
        fmt::format("the steps give {} orientations and defoci, and a search takes at most {}", exact.size(),
                    UINT32_MAX));
  }

  const TemplateBands sharp(image, model, RadialCurve(curve_steps + 1, 1));
  const auto beyond = [](double step, double standard) {
    return std::sqrt(std::max(step * step - standard * standard, 0.0));
  };
  const Spacing excess{image.fine, beyond(steps.between_directions, standard_steps.between_directions),
                       beyond(steps.between_turns, standard_steps.between_turns), 1};
  exact_gain = Screening(sharp, {image.fine, 0, 0, 1}, excess).gains();
  const TemplateBands bands(image, model, exact_gain);
  const double diameter = model.diameter * image.voxel;
  const auto inner = [&](std::int64_t side, double pixel) {
    return std::max((static_cast<double>(side) - 2 * nearest_to_edge(diameter)) / pixel, 1.0);
  };
  one_false = one_false_positive(
      bands, exact, inner(image.live.shape.nx, image.fine.x) * inner(image.live.shape.ny, image.fine.y));
  threshold = options.threshold.value_or(one_false);
  peak_width = bands.peak_width();
  sharp_width = sharp.peak_width();

  // Well below the noise's highest peak, there are too many for any screen to keep.
  const double height = std::clamp(threshold, one_false - 0.5, one_false);
  const Spacing spacing =
      options.exact ? finest : cheapest_screen(image, bands, finest, exact, diameter, height);
  screen = grid_of(spacing, defocus_span, options.symmetry);
  const Screening screening(bands, finest, spacing);
  screen_gain = product(exact_gain, screening.gains());
  screen_threshold = screening.threshold_for(height);
}

}  // namespace imgcache::detail
