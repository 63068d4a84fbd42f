// The defoci are cut into octaves, each with a background that suits its rings. The best CTF of each octave
// is refined a little, and the one with the most evidence to the end. docs/ctf.md has the definitions.

#include <algorithm>
#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/estimate_ctf.hpp>
#include <numbers>

#include "ctf/defocus_search.hpp"
#include "ctf/picture.hpp"
#include "ctf/spectrum_pixels.hpp"
#include "ctf/thon_fit.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

// In angstroms. Astigmatism is half the difference of the defoci.
constexpr double least_searched_defocus = 250;
constexpr double most_searched_defocus = 1e6;
constexpr double most_searched_astigmatism = 3000;
constexpr double usual_astigmatism = 1000;

/// The best of a search through noise reaches about 4, and more the more CTFs it can tell apart: with many
/// rings, or a free phase.
double least_significance(const ThonEvidence& evidence, bool phase_shift) {
  return (evidence.half_rings < many_half_rings ? 5.5 : 6) + (phase_shift ? 0.7 : 0);
}

void check_ctf_options(const CtfOptions& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw InvalidArgument(std::string("estimate_ctf: ") + rule);
  };
  require(options.voltage >= 1 && options.voltage <= 1e4, "the voltage must be from 1 to 10,000 kV");
  require(std::abs(options.spherical_aberration) <= 100, "the spherical aberration must be within 100 mm");
  require(std::abs(options.amplitude_contrast) <= 1, "the amplitude contrast must be from -1 to 1");
  require(options.min_defocus >= 0 && options.min_defocus <= options.max_defocus,
          "the least defocus must be from 0 to the most");
  require(options.max_defocus >= least_searched_defocus && options.max_defocus <= most_searched_defocus,
          "the most defocus must be from 250 to 1,000,000 angstroms");
}

/// Converts between angstroms and the terms of a CTF's phase.
class Microscope {
 public:
  Microscope(const CtfOptions& options, double pixel_size)
      : focused_{.voltage = options.voltage,
                 .spherical_aberration = options.spherical_aberration,
                 .amplitude_contrast = options.amplitude_contrast},
        pixel_size_(pixel_size) {}

  CtfTerms at_defocus(double angstroms) const {
    Ctf ctf = focused_;
    ctf.defocus_u = ctf.defocus_v = angstroms;
    return ctf_polynomial<float>(ctf, pixel_size_);
  }

  double term(double angstroms) const { return at_defocus(angstroms).xx; }

  Ctf ctf_of(const CtfTerms& terms) const {
    const double mean = (double{terms.xx} + terms.yy) / 2 / term(1);
    const double astigmatism = std::hypot(terms.xx - terms.yy, terms.xy) / 2 / term(1);
    Ctf ctf = focused_;
    ctf.defocus_u = mean + astigmatism;
    ctf.defocus_v = mean - astigmatism;
    ctf.defocus_angle =
        std::fmod(std::atan2(terms.xy, terms.xx - terms.yy) * 90 / std::numbers::pi + 180, 180);
    // The rings repeat every 180 degrees, but the contrast does not: a shift near 0 must stay there.
    const double shift = 360.0 * (terms.constant - at_defocus(0).constant);
    ctf.phase_shift = shift - 180 * std::floor((shift + 10) / 180);
    return ctf;
  }

 private:
  Ctf focused_;
  double pixel_size_;
};

/// A fit may leave the range a little, as the truth may lie on its edge.
bool is_searched(const Ctf& ctf, const CtfOptions& options) {
  const double mean = (ctf.defocus_u + ctf.defocus_v) / 2;
  return mean > 0.85 * options.min_defocus && mean < 1.15 * options.max_defocus && ctf.defocus_v > mean / 4;
}

/// The defoci of one octave, and the grids that search them.
struct Octave {
  double middle;  ///< angstroms
  std::size_t first_grid;
  std::size_t end_grid;
};

struct DefocusPlan {
  std::vector<Octave> octaves;
  std::vector<DefocusGrid> grids;
};

/// How far the rings reach is not known, so each octave is searched with few of them and with many.
DefocusPlan plan_search(const Microscope& microscope, const CtfOptions& options, double highest_frequency) {
  const double least = std::max(options.min_defocus, least_searched_defocus);
  const int count = std::max(static_cast<int>(std::ceil(std::log2(options.max_defocus / least))), 1);
  const double ratio = std::pow(options.max_defocus / least, 1.0 / count);
  const double widest = highest_frequency * highest_frequency;
  DefocusPlan plan;
  for (int octave = 0; octave < count; ++octave) {
    const double low = least * std::pow(ratio, octave), middle = low * std::sqrt(ratio);
    const std::size_t first_grid = plan.grids.size();
    for (const double rings : {4.0, 12.0, 36.0}) {
      const double band = std::min(rings / (2 * microscope.term(middle)), widest);
      const double step = 1 / (14 * band);  // moves the rings that weigh most by a twelfth of their period
      const auto steps = [&](double angstroms) {
        return static_cast<int>(std::ceil(microscope.term(angstroms) / step));
      };
      plan.grids.push_back({microscope.term(low), step, steps(low * (ratio - 1)) + 1,
                            steps(std::min(most_searched_astigmatism, 0.6 * middle)),
                            microscope.term(usual_astigmatism) / step, band});
      if (band == widest) break;
    }
    plan.octaves.push_back({middle, first_grid, plan.grids.size()});
  }
  return plan;
}

/// The best of each octave that has rings enough.
std::vector<CtfTerms> search_octaves(const DefocusSearch& search, const DefocusPlan& plan,
                                     const RingProfile& profile, const Microscope& microscope,
                                     bool phase_shift) {
  std::vector<RingWeight> weights(plan.grids.size() * profile.rings.size());
  std::vector<double> variances(plan.grids.size());
  for (const Octave& octave : plan.octaves) {
    ThonModel model(profile, microscope.at_defocus(octave.middle));
    model.fit();
    for (std::size_t grid = octave.first_grid; grid < octave.end_grid; ++grid) {
      for (const ThonModel::Ring& ring : model.rings()) {
        const double share = ring.square / plan.grids[grid].band;
        if (share >= 1) break;
        const double taper = 1 - share * share;
        weights[grid * profile.rings.size() + ring.index] = {static_cast<float>(taper * ring.weight),
                                                             static_cast<float>(ring.offset())};
        variances[grid] += taper * taper * ring.weight * ring.count;
      }
    }
  }

  const std::vector<FoundDefocus> found = search.run(weights, microscope.at_defocus(0), phase_shift);
  std::vector<CtfTerms> starts;
  for (const Octave& octave : plan.octaves) {
    const CtfTerms* best = nullptr;
    double highest = 0;
    for (std::size_t grid = octave.first_grid; grid < octave.end_grid; ++grid) {
      if (!(found[grid].value > highest * std::sqrt(variances[grid]))) continue;
      highest = found[grid].value / std::sqrt(variances[grid]);
      best = &found[grid].ctf;
    }
    if (best != nullptr) starts.push_back(*best);
  }
  return starts;
}

void refine_fits(const ThonComparer& comparer, std::vector<ThonFit>& fits, int most_steps) {
  for (bool moves = true; moves && most_steps > 0; --most_steps) {
    std::vector<CtfTerms> ctfs;
    for (const ThonFit& fit : fits) ctfs.push_back(fit.ctf());
    const std::vector<ThonSums> products = comparer.compare(ctfs);
    const std::size_t rings = products.size() / fits.size();
    moves = false;
    for (std::size_t i = 0; i < fits.size(); ++i)
      moves = fits[i].improve(std::span(products).subspan(i * rings, rings)) || moves;
  }
}

CtfEstimate fit_ctf(Context& context, const Piece& image, const CtfOptions& options, double pixel_size) {
  // Coarse pixels have few rings, so the spectrum's corners are used too.
  const double highest_frequency = std::min(0.5 * pixel_size / finest_ctf_pixel, 0.66);
  const Microscope microscope(options, pixel_size);
  const DefocusPlan plan = plan_search(microscope, options, highest_frequency);
  Step step(context);
  const PolarSpectrum spectrum(step, image, options.spectrum, highest_frequency);
  const DefocusSearch search(step, spectrum, plan.grids);
  const ThonComparer comparer(step, spectrum, std::ssize(plan.octaves));
  step.begin();

  const Moments moments = spectrum.moments();
  if (!moments.is_finite()) return {.ctf = {}, .status = Status::not_finite};
  if (moments.is_flat()) return {.ctf = {}, .status = Status::blank};
  const IceBand ice{pixel_size / 4.0, pixel_size / 3.35};
  const RingProfile profile = spectrum.measure(std::sqrt(moments.variance()), ice);

  const ThonFitOptions fit_options{options.phase_shift, microscope.term(usual_astigmatism), ice};
  const auto significance = [&](const ThonFit& fit) {
    const Ctf ctf = microscope.ctf_of(fit.ctf());
    const auto astigmatism = static_cast<float>((ctf.defocus_u - ctf.defocus_v) / 2 / usual_astigmatism);
    return is_searched(ctf, options)
               ? fit.evidence().significance * astigmatism_discount(astigmatism * astigmatism)
               : 0;
  };
  std::vector<ThonFit> fits;
  for (const CtfTerms& start : search_octaves(search, plan, profile, microscope, options.phase_shift))
    fits.emplace_back(profile, start, fit_options);
  if (fits.empty()) return {};
  refine_fits(comparer, fits, 3);
  const auto best = std::ranges::max_element(fits, {}, significance);
  fits = {ThonFit(profile, best->ctf(), fit_options)};
  refine_fits(comparer, fits, 16);

  const ThonEvidence& evidence = fits[0].evidence();
  if (!(significance(fits[0]) >= least_significance(evidence, options.phase_shift))) return {};
  if (fits[0].is_mimicked(profile, comparer)) return {};
  return {microscope.ctf_of(fits[0].ctf()), evidence.correlation,
          pixel_size / std::min(evidence.highest_frequency, nyquist_frequency)};
}

}  // namespace
}  // namespace detail

using namespace detail;

CtfEstimate estimate_ctf(Context& context, const Image& micrograph, const CtfOptions& options) {
  require_real("estimate_ctf", micrograph, 2, 2);
  check_ctf_options(options);
  const double pixel_size = given_pixel_size("estimate_ctf", micrograph, options.pixel_size);
  CtfEstimate estimate;
  for_each_batch(context, micrograph, nullptr, 1,
                 [&](const Batch& batch) { estimate = fit_ctf(context, batch.images, options, pixel_size); });
  if (!options.picture) return estimate;

  const Image spectrum = options.spectrum ? micrograph : power_spectrum(context, micrograph, {pixel_size});
  const double spectrum_pixel =
      options.spectrum ? pixel_size : spectrum.header().pixel_size().value_or(pixel_size);
  std::optional<CtfTerms> terms;
  if (estimate.ctf) terms = ctf_polynomial<float>(*estimate.ctf, spectrum_pixel);
  estimate.picture = ctf_picture(context, spectrum, terms);
  estimate.picture->header().set_pixel_size(spectrum_pixel);
  return estimate;
}

}  // namespace imgcache
