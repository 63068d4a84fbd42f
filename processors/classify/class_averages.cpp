#include "classify/class_averages.hpp"

#include <algorithm>
#include <cmath>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/mask.hpp>

#include "average/class_sums.hpp"
#include "classify/class_images.hpp"
#include "image/batches.hpp"
#include "ops/ring_sums.hpp"

namespace imgcache::detail {
namespace {

constexpr double resolution_threshold = 0.143;
/// The middle of the lowest shells that are held out.
constexpr double first_shell = 6;

/// Sum 2c and 2c + 1 are the halves of class c.
ClassSums sum_halves(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                     std::vector<Alignment> poses, std::int64_t classes) {
  std::vector<std::int64_t> members(classes);
  for (Alignment& each : poses) {
    if (each.status == Status::ok) each.reference = 2 * each.reference + members[each.reference]++ % 2;
  }
  std::vector<ParticleTerms> terms = cohort.own.terms;
  for (ParticleTerms& own : terms) own.offset = {};
  ClassSums sums(context, preprocessor.without_inversion(), classes, 2);
  cohort.own.restore(context, cohort.own.size(), [&](const Stack& images, std::int64_t first) {
    sums.add(images, std::span(terms).subspan(first, images.size()),
             std::span(poses).subspan(cohort.share.first() + first, images.size()));
  });
  sums.combine(cohort.share.ranks());
  return sums;
}

Stack masked(Context& context, const Stack& images, Mask mask) {
  return imgcache::mask(context, images, {2 * mask.radius, mask.edge});
}

/// ring_count() rings for each class.
std::vector<RingAgreement> compare_halves(Context& context, const ClassSums& sums, Mask mask) {
  const Stack first = sums.averages(0);
  const Stack second = sums.averages(1);
  return download_as<RingAgreement>(
      context, map_batches(context, first, [&](const Stack& batch, std::int64_t position) {
        return ring_agreements(context, fft(context, masked(context, batch, mask)),
                               fft(context, masked(context, partners_of(batch, position, second), mask)),
                               ring_count(first.shape()));
      }));
}

/// Of two halves of a class of this size, about a place among the shells. One shell holds few numbers.
double held_out_correlation(const WeightedSums& held_out, std::int64_t c, double place, double size) {
  constexpr double reach = 3.5;
  // Shells are capped, or a strong one would lend its signal to all around it.
  constexpr double strong = 3;
  double sum = 0;
  double capped = 0;
  double numbers = 0;
  for (int shell = 0; shell < held_out.basis().shells; ++shell) {
    const double weight = reach - std::abs(shell + 0.5 - place);
    const WeightedSums::Powers powers = weight > 0 ? held_out.powers(c, shell) : WeightedSums::Powers();
    if (powers.chance <= 0) continue;
    const double snr = powers.common / powers.chance * size / std::max(held_out.count(c), 1.0);
    sum += weight * powers.numbers * snr;
    capped += weight * powers.numbers * std::min(snr, strong);
    numbers += weight * powers.numbers;
  }
  if (numbers == 0) return 0;
  const double snr = (capped > 0.8 * strong * numbers ? sum : capped) / numbers;
  return snr / (std::abs(snr) + 2);
}

/// With its neighbours, as one ring of a small image holds few values.
double correlation_of_halves(std::span<const RingAgreement> rings, std::int64_t ring, std::int64_t last) {
  double sum = 0;
  for (const std::int64_t near : {ring - 1, ring, std::min(ring + 1, last)}) {
    const double norm = std::sqrt(static_cast<double>(rings[near].first) * rings[near].second);
    sum += norm > 0 ? rings[near].cross / norm : 0;
  }
  return sum / 3;
}

/// In rings. Nothing is measured before the `first`.
std::optional<double> crossing(const std::vector<float>& correlation, double first, std::int64_t last) {
  auto ring = std::min(static_cast<std::int64_t>(first), last);
  if (correlation[ring] < resolution_threshold) return std::nullopt;
  while (ring < last && correlation[ring + 1] >= resolution_threshold) ++ring;
  if (ring == last) return last;
  return static_cast<double>(ring) +
         (correlation[ring] - resolution_threshold) / (correlation[ring] - correlation[ring + 1]);
}

/// Wiener's filter, made to fall steadily. It lets a little through where nothing was found, and leans to
/// the signal, which the held-out sums underrate as their particles were aligned with less.
void append_gains(const std::vector<float>& correlation, std::int64_t rings, std::vector<float>& gains) {
  constexpr double trust = 4;
  constexpr float least = 0.05F;
  gains.resize(gains.size() + rings);
  float gain = least;
  for (std::int64_t ring = std::ssize(correlation) - 1; ring >= 0; --ring) {
    const double snr = 2 * std::max<double>(correlation[ring], 0) / (1.001 - correlation[ring]);
    gain = std::max(gain, static_cast<float>(trust * snr / (1 + trust * snr)));
    gains[gains.size() - rings + ring] = gain;
  }
}

/// Whether a class's particles share more than noise would, and at least this signal-to-noise ratio each.
/// Orders are not quite independent where shifts are searched, and a class of noise keeps a trace of each
/// member, so chance alone is too low a bar.
bool shows_signal(const WeightedSums& held_out, std::int64_t c, double least_snr) {
  constexpr double least_significance = 5;  // in standard deviations
  constexpr double traces = 1.5;            // times the power that chance gives
  double power = 0;
  double numbers = 0;
  double snr = 0;
  // A molecule shows most at low frequencies, which the many high ones would dilute.
  for (int shell = 0; shell < held_out.basis().shells; ++shell) {
    const WeightedSums::Powers powers = held_out.powers(c, shell);
    if (powers.chance <= 0) continue;
    power += powers.numbers * (powers.common / powers.chance + 1) / traces;
    numbers += powers.numbers;
    snr += held_out.snr(c, shell);
    // Wilson and Hilferty's cube root makes a chi-square normal.
    const double variance = 2 / (9 * numbers);
    if (snr > least_snr &&
        std::cbrt(power / numbers) - 1 + variance > least_significance * std::sqrt(variance))
      return true;
  }
  return false;
}

}  // namespace

Stack average_classes(Context& context, const Cohort& cohort, const Preprocessor& preprocessor,
                      const std::vector<Alignment>& poses, const WeightedSums& held_out, bool has_mean,
                      std::vector<ClassSummary>& classes) {
  const Shape box = preprocessor.shape;
  const std::int64_t rings = ring_count(box);
  const double diameter = 2 * preprocessor.mask.radius;
  const double shells_a_ring = ring_width(box) * diameter * shells_a_cycle;
  const std::int64_t last = longest_side(cohort.own.kept) / 2;
  const ClassSums sums = sum_halves(context, cohort, preprocessor, poses, std::ssize(classes));
  const std::vector<RingAgreement> halves = compare_halves(context, sums, preprocessor.mask);
  const std::vector<std::int64_t> sizes = sums.counts();

  // A faint class is believed only beside a clear one.
  constexpr double faint = 0.1;
  constexpr double clear = 0.5;
  bool has_clear_class = false;
  for (std::int64_t c = 0; c < std::ssize(classes); ++c) has_clear_class |= shows_signal(held_out, c, clear);

  std::vector<float> gains;
  for (std::int64_t c = 0; c < std::ssize(classes); ++c) {
    ClassSummary& summary = classes[c];
    summary.size = sizes[c];
    summary.ring_correlation.assign(last + 1, 0);
    for (std::int64_t ring = 0; ring <= last; ++ring) {
      const double place = static_cast<double>(ring) * shells_a_ring;
      // The mask spreads what was aligned over a few shells beyond, where the last held-out ones stand in.
      constexpr int spread = 3;
      if (place < held_out.basis().shells + spread) {
        summary.ring_correlation[ring] = static_cast<float>(held_out_correlation(
            held_out, c, std::min<double>(std::max(place, first_shell), held_out.basis().shells),
            static_cast<double>(sizes[c])));
      } else {
        summary.ring_correlation[ring] = static_cast<float>(
            correlation_of_halves(std::span(halves).subspan(c * rings, rings), ring, last));
      }
    }
    append_gains(summary.ring_correlation, rings, gains);
    if (const auto ring = crossing(summary.ring_correlation, first_shell / shells_a_ring, last);
        ring && has_mean && has_clear_class && shows_signal(held_out, c, faint))
      summary.resolution = preprocessor.pixel_size.value_or(1) / (*ring * ring_width(box));
    summary.ring_correlation.resize(rings - 1);
  }

  const Stack plain = sums.averages();
  const Stack filtered = filter_by_curves(context, plain, stack_of_rows(context, gains, rings));
  Stack averages = fade_solvent(context, masked(context, filtered, preprocessor.mask), diameter);
  keep_headers(averages, plain);
  return averages;
}

std::vector<float> noise_by_ring(Context& context, const Cohort& cohort, const DiscGrid& grid,
                                 const std::vector<float>& of_shells) {
  const Shape box = cohort.own.box;
  const std::int64_t rings = ring_count(box);
  // The sample is the same however the ranks share it.
  const std::int64_t count = std::min<std::int64_t>(cohort.size(), 256);
  std::vector<float> powers;
  cohort.own.restore(context, std::clamp<std::int64_t>(count - cohort.share.first(), 0, cohort.own.size()),
                     [&](const Stack& images, std::int64_t /*first*/) {
                       std::ranges::copy(
                           download_as<float>(context, ring_means(context, fft(context, images), rings)),
                           std::back_inserter(powers));
                     });
  powers = cohort.share.all_gather(std::move(powers));
  const auto usable = std::count(cohort.statuses.begin(), cohort.statuses.begin() + count, Status::ok);
  std::vector<float> noise(rings - 1);
  for (std::int64_t ring = 0; ring < std::ssize(noise); ++ring) {
    const auto shell =
        static_cast<std::size_t>(static_cast<double>(ring) * ring_width(box) / grid.frequency(1));
    for (std::int64_t i = 0; i < count && usable > 0; ++i)
      noise[ring] += powers[i * rings + ring] / static_cast<float>(box.size() * usable);
    if (shell < of_shells.size()) noise[ring] = of_shells[shell];
  }
  return noise;
}

}  // namespace imgcache::detail
