#include <cmath>

#include "fft/plans.hpp"
#include "pick/grid.hpp"
#include "pick/noise_rings.hpp"
#include "pick/planes.cuh"

namespace imgcache::detail {
namespace {

struct RingTotals {
  float count;
  float power;
  float transfer;

  IMGCACHE_INLINE RingTotals operator+(const RingTotals& other) const {
    return {count + other.count, power + other.power, transfer + other.transfer};
  }
};

struct OptionalCtf {
  explicit OptionalCtf(const std::optional<CtfTerms>& ctf)
      : terms(ctf.value_or(CtfTerms())), applies(ctf && ctf->correction != CtfCorrection::corrected) {}

  CtfTerms terms;
  bool applies;

  /// What the image holds of an object's frequency.
  IMGCACHE_INLINE float operator()(float x, float y) const {
    if (!applies) return 1;
    const float value = unit_turn(terms.phase(x, y)).im;
    return terms.correction == CtfCorrection::none            ? value
           : terms.correction == CtfCorrection::phase_flipped ? std::abs(value)
                                                              : value * value;
  }
};

struct TotalRing {
  const Complex* spectrum;
  Int3 shape;
  OptionalCtf ctf;
  RingTotals* totals;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto ring = static_cast<float>(item);
    const auto width = static_cast<float>(shape.x);
    const float scale = 1 / std::sqrt(static_cast<float>(shape.size()));
    RingTotals sums{0, 0, 0};
    for (int row = team.rank(); row < shape.y; row += Team::size) {
      const float y = static_cast<float>(signed_index(row, shape.y)) / static_cast<float>(shape.y);
      const auto first_beyond = [&](float rings) {
        const float radius = std::max(rings, 0.0F) / rings_a_cycle;
        return static_cast<int>(std::ceil(width * std::sqrt(std::max(radius * radius - y * y, 0.0F))));
      };
      const int end = std::min(first_beyond(ring + 0.5F), shape.x / 2 + 1);
      for (int x = first_beyond(ring - 0.5F); x < end; ++x) {
        const float times = x == 0 || 2 * x == shape.x ? 1.0F : 2.0F;  // only half is stored
        const float transfer = ctf(static_cast<float>(x) / width, y);
        const float power = squared(spectrum[std::int64_t{row} * (shape.x / 2 + 1) + x] * scale);
        sums = sums + RingTotals{times, times * power, times * transfer * transfer};
      }
    }
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) totals[item] = sums;
  }
};

std::vector<RingTotals> ring_totals(Context& context, const Image& spectrum,
                                    const std::optional<CtfTerms>& ctf) {
  const Shape shape = spectrum.shape();
  Step step(context);
  const auto from = step.read(piece_of(spectrum, 0));
  const auto totals = step.scratch<RingTotals>(noise_ring_count);
  step.begin();
  for_each_team(step.executor(), noise_ring_count, shape.size() / noise_ring_count,
                TotalRing{reinterpret_cast<const Complex*>(from.get()), to_int3(shape), OptionalCtf(ctf),
                          totals.get()});
  return step.download(totals.get(), noise_ring_count);
}

struct GainByRing {
  const Complex* spectrum;
  Int3 shape;
  OptionalCtf ctf;
  const float* gains;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const float x = static_cast<float>(site.x) / static_cast<float>(shape.x);
    const float y = static_cast<float>(signed_index(site.y, shape.y)) / static_cast<float>(shape.y);
    const float gain = Plane{gains, noise_ring_count, 1}.between(std::sqrt(x * x + y * y) * rings_a_cycle, 0);
    to[site.flat] = spectrum[site.flat] * (gain * ctf(x, y) / static_cast<float>(shape.size()));
  }
};

}  // namespace

NoiseRings noise_rings(Context& context, const Image& spectrum, double pixels,
                       const std::optional<CtfTerms>& ctf) {
  const std::vector<RingTotals> totals = ring_totals(context, spectrum, ctf);
  const auto share = static_cast<float>(std::max(pixels, 1.0) / static_cast<double>(spectrum.shape().size()));
  constexpr float enough = 150;  // independent frequencies, for an error of about a tenth
  NoiseRings noise;
  for (int ring = 0; ring < noise_ring_count; ++ring) {
    RingTotals sums = totals[ring];
    float transfer = sums.count > 0 ? sums.transfer / sums.count : -1;
    for (int reach = 1; reach < noise_ring_count && sums.count * share < enough; ++reach) {
      if (ring >= reach) sums = sums + totals[ring - reach];
      if (ring + reach < noise_ring_count) sums = sums + totals[ring + reach];
      if (transfer < 0 && sums.count > 0) transfer = sums.transfer / sums.count;
    }
    // What is left of an uneven background lies in the first few, and must not be thinned out.
    const float own = ring < 8 && totals[ring].count > 0 ? totals[ring].power / totals[ring].count : 0;
    noise.power.push_back(std::max(own, sums.power / sums.count) / share);
    noise.transfer.push_back(transfer);
  }
  return noise;
}

std::vector<float> ring_energies(Context& context, const Image& spectrum) {
  std::vector<float> energies;
  for (const RingTotals& totals : ring_totals(context, spectrum, {})) energies.push_back(totals.power);
  return energies;
}

Image ring_filtered(Context& context, const Image& spectrum, const std::vector<float>& gains,
                    const std::optional<CtfTerms>& ctf) {
  const Shape shape = spectrum.shape();
  const Piece result = new_piece(state_of(context).store, shape, Domain::real, 1);
  Step step(context);
  const auto from = step.read(piece_of(spectrum, 0));
  const auto to = step.overwrite(result);
  const auto table = step.scratch<float>(noise_ring_count);
  const auto product = step.scratch<Complex>(spectrum_shape(shape).size());
  const InverseFft inverse(step, shape, 1);
  step.begin();
  step.upload(table.get(), gains);
  for_each(step.executor(), spectrum_shape(shape), 1,
           GainByRing{reinterpret_cast<const Complex*>(from.get()), to_int3(shape), OptionalCtf(ctf),
                      table.get(), product.get()});
  inverse(product.get(), to.get());
  return make_image(result);
}

}  // namespace imgcache::detail
