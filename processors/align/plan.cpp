#include "align/plan.hpp"

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <numbers>
#include <numeric>

namespace imgcache::detail {
namespace {

struct GridSettings {
  double share;          ///< of the power that tells angles apart, which the grid's band holds
  double fewest_cycles;  ///< across the mask, in the grid's band
  double most_cycles;
  double harmonics;  ///< as a multiple of their root mean square
  std::int64_t most_harmonics;
  double shift_step;  ///< in wavelengths of the root mean square frequency
};

constexpr GridSettings usual{0.97, 6, 24, 2.6, most_harmonics_in_half, 0.18};
constexpr GridSettings finest{0.995, 12, 40, 4, 128, 0.1};

/// What the references give to the score in each ring, each reference counting alike.
struct Signal {
  std::vector<double> power;
  std::vector<double> turning;
  std::vector<double> angular;  ///< about the part of the power that changes with the angle
  std::vector<double> sharp;    ///< the power times the squared frequency, which decides a pose's precision

  Signal(const Preprocessor& preprocessor, const NoiseModel& noise,
         std::span<const ReferenceBlock> references)
      : power(noise.transfer.size()), turning(power), angular(power), sharp(power) {
    const std::size_t rings = power.size();
    std::vector<double> weights(rings);
    for (std::size_t ring = 0; ring < rings; ++ring) {
      const auto radius = static_cast<double>(ring);
      const double gain =
          preprocessor.filter(radius * ring_width(preprocessor.shape)) * noise.whitening[ring];
      weights[ring] = radius * gain * gain * noise.transfer[ring];
    }
    for (const ReferenceBlock& block : references) {
      for (std::int64_t reference = 0; reference < block.count; ++reference) {
        const RingPower* own = block.ring_powers.data() + reference * rings;
        double total = 0;
        for (std::size_t ring = 0; ring < rings; ++ring) total += weights[ring] * own[ring].power;
        for (std::size_t ring = 0; ring < rings && total > 0; ++ring) {
          power[ring] += weights[ring] / total * own[ring].power;
          turning[ring] += weights[ring] / total * own[ring].turning;
          angular[ring] += weights[ring] / total * std::min(own[ring].power, own[ring].turning);
        }
      }
    }
    for (std::size_t ring = 0; ring < rings; ++ring) {
      angular[ring] += 1e-3 * power[ring];  // references may be round
      sharp[ring] = power[ring] * static_cast<double>(ring * ring);
    }
  }
};

/// The sum of the rings up to `last`.
double within(const std::vector<double>& rings, double last) {
  const auto count = std::min<std::int64_t>(std::ssize(rings), std::lround(std::floor(last)) + 1);
  return std::accumulate(rings.begin(), rings.begin() + count, 0.0);
}

/// The outer edge of the first rings that hold a share of the whole.
double edge_of(const std::vector<double>& rings, double share) {
  double wanted = share * std::accumulate(rings.begin(), rings.end(), 0.0);
  std::size_t ring = 0;
  while (ring + 1 < rings.size() && (wanted -= rings[ring]) > 0) ++ring;
  return static_cast<double>(ring) + 0.5;
}

double root_mean_square_ring(const std::vector<double>& rings, double last) {
  std::vector<double> weighted = rings;
  for (std::size_t ring = 0; ring < rings.size(); ++ring) weighted[ring] *= static_cast<double>(ring * ring);
  return std::sqrt(within(weighted, last) / within(rings, last));
}

ShiftGrid shift_grid(double limit, double step) {
  constexpr double longest_side = (1 << (shift_bits / 2)) - 1;
  // Each point is the middle of its share of the window, and an odd number has one at no shift.
  const double side = std::min(2 * std::ceil((2 * limit / step - 1) / 2) + 1, longest_side);
  return {static_cast<int>(side), static_cast<float>(2 * limit / side)};
}

}  // namespace

SearchPlan::SearchPlan(Context& context, const Preprocessor& preprocessor, const NoiseModel& noise,
                       std::span<const ReferenceBlock> references, std::int64_t shift_limit, bool mirror,
                       bool is_exact)
    : mirrors(mirror ? 2 : 1),
      max_shift(static_cast<float>(
          std::min(shift_limit, std::max(preprocessor.shape.nx, preprocessor.shape.ny) / 2))),
      exact(is_exact) {
  const GridSettings& fineness = exact ? finest : usual;
  const Signal signal(preprocessor, noise, references);
  const double width = ring_width(preprocessor.shape);
  const double top = preprocessor.highest_frequency() / width;
  const double total = within(signal.power, top);
  if (!(total > 0)) throw InvalidArgument("the references have nothing that the filters pass");

  // Frequencies are in rings here.
  const double rings_per_cycle = 1 / (2 * preprocessor.mask.radius * width);
  // A highpass can leave the usual band empty.
  const double widest = std::max(fineness.most_cycles * rings_per_cycle, edge_of(signal.power, 0.02));
  const double first = std::min(top, std::clamp(edge_of(signal.angular, fineness.share),
                                                fineness.fewest_cycles * rings_per_cycle, widest));
  const double last =
      exact ? top
            : std::clamp(std::max(edge_of(signal.power, 0.9999), edge_of(signal.sharp, 0.995)), first, top);

  radii = static_cast<int>(round_up(std::lround(std::ceil(first / rings_per_cycle)), 4));
  radius_step = preprocessor.mask.radius / static_cast<float>(radii);
  const double typical_harmonic = std::sqrt(within(signal.turning, first) / within(signal.angular, first));
  harmonics = static_cast<int>(std::clamp<std::int64_t>(
      round_up(std::lround(fineness.harmonics * typical_harmonic), 8), 16, fineness.most_harmonics));
  angles = static_cast<int>(round_up(3 * std::int64_t{harmonics}, 32));
  typical_frequency = static_cast<float>(root_mean_square_ring(signal.angular, first) * width);
  shifts = shift_grid(max_shift, fineness.shift_step / typical_frequency);

  // Each band is at most about twice the one before, so that a pose starts within reach of its peak.
  std::vector<double> limits = {first};
  while (limits.back() * 2.5 < last) limits.push_back(2 * limits.back());
  limits.push_back(last);
  Margin margin{2.5F, 0.1F};  // what the grid's steps and its few harmonics can cost
  for (double& limit : limits) {
    bands.push_back({.margin = margin, .tolerance = &limit == &limits.back() ? 1e-5F : 2e-3F});
    // The rest of the spectrum adds noise of this variance to each of two candidates.
    const double rest = std::max(1 - within(signal.power, limit) / total, 0.0);
    margin = {static_cast<float>(0.1 + 2.5 * std::sqrt(2 * rest)), static_cast<float>(0.005 + rest / 4)};
    limit *= width;
  }
  list_frequencies(context, preprocessor, noise, limits);
}

void SearchPlan::list_frequencies(Context& context, const Preprocessor& preprocessor, const NoiseModel& noise,
                                  const std::vector<double>& limits) {
  const Int3 n = to_int3(preprocessor.shape);
  const int columns = n.x / 2 + 1;
  std::vector<std::vector<Frequency>> by_band(limits.size() + 1);
  double power = 0;
  // In strips of a few rows, so that frequencies that are read together lie together.
  constexpr int strip = 4;
  for (int top = -(n.y / 2); top <= n.y / 2; top += strip) {
    for (int x = 0; x < columns; ++x) {
      for (int y = top; y < top + strip; ++y) {
        const double along_x = 1.0 * x / n.x;
        const double along_y = 1.0 * y / n.y;
        const double frequency = std::sqrt(along_x * along_x + along_y * along_y);
        const double filter = preprocessor.filter(frequency);
        if (filter == 0 || (x == 0 && y <= 0)) continue;
        const double ring = frequency / ring_width(preprocessor.shape);
        const auto below = static_cast<std::size_t>(ring);
        const double whitening =
            std::lerp(noise.whitening[below], noise.whitening[below + 1], ring - std::floor(ring));
        by_band[std::lower_bound(limits.begin(), limits.end(), frequency) - limits.begin()].push_back(
            {static_cast<float>(along_x), static_cast<float>(along_y), static_cast<float>(filter * whitening),
             wrap(y, n.y) * columns + x});
        power += 2 * filter * filter;
      }
    }
  }
  std::vector<Frequency> all;
  for (std::size_t band = 0; band < by_band.size(); ++band) {
    all.insert(all.end(), by_band[band].begin(), by_band[band].end());
    if (band < bands.size()) bands[band].frequencies = static_cast<int>(all.size());
  }
  if (bands.front().frequencies == 0) throw InvalidArgument("the filters pass too little to align by");
  frequency_count = static_cast<int>(all.size());
  particle_power = static_cast<float>(power);

  frequencies_ = arrays_.add<Frequency>(frequency_count);
  arrays_.create(context);
  Step step(context);
  const auto block = step.overwrite(memory());
  step.begin();
  step.upload(frequencies_.in(block), all);
}

}  // namespace imgcache::detail
