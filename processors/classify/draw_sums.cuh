#pragma once

#include <atomic>

#include "classify/posterior.cuh"

namespace imgcache::detail {

IMGCACHE_INLINE void add_to_sum(std::int64_t& sum, float value) {
  constexpr float most = 1e8F;
  const auto whole = static_cast<std::int64_t>(std::min(std::max(-most, value), most) * sum_unit);
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(&sum), static_cast<unsigned long long>(whole));
#else
  std::atomic_ref(sum).fetch_add(whole, std::memory_order_relaxed);
#endif
}

/// A site is one of a particle's functions, or one of its shells, or last the particle itself.
template <class Number>
struct AddDraws {
  Coefficients<Number> coefficients;
  ShiftWindow window;
  const DrawnPose* drawn;
  const Complex* turns;
  int classes;
  SumLayout layout;
  std::int64_t* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const BandTables& band = coefficients.band;
    const bool is_function = site.x < band.size;
    const int place = is_function ? band.places[site.x] : 0;
    if (place < 0) return;
    const int order = is_function ? band.functions[site.x].order : 0;
    const int order_place = place / (band.width / 2) * 2 + (2 * order < band.orders ? 0 : 1);
    const DrawnPose* const own = drawn + site.image * draws_a_particle;
    for (int draw = 0; draw < draws_a_particle && own[draw].weight > 0;) {
      const int of_template = own[draw].of_template;
      Complex term{0, 0};
      float power = 0;
      float weight = 0;
      for (; draw < draws_a_particle && own[draw].of_template == of_template; ++draw) {
        if (own[draw].weight == 0) continue;
        weight += own[draw].weight;
        if (is_function) {
          const Complex value = coefficients.at(site.image, own[draw].shift, place);
          const Complex turn = turns[(site.image * draws_a_particle + draw) * band.orders + order_place];
          term = term + value * conj(turn) * own[draw].weight;
          power += squared(value) * own[draw].weight;
        } else {
          const GridPoint shift = window.at(site.image, own[draw].shift);
          power += static_cast<float>(shift.x * shift.x + shift.y * shift.y) * own[draw].weight;
        }
      }

      std::int64_t* const to = sums + std::int64_t{of_template % classes} * layout.size();
      if (is_function) {
        if (of_template >= classes) term = mirrored(term, order);
        add_to_sum(to[layout.at(SumLayout::cosine, site.x)], term.re);
        add_to_sum(to[layout.at(SumLayout::sine, site.x)], term.im);
        add_to_sum(to[layout.at(SumLayout::power, site.x)], power);
        add_to_sum(to[layout.at(SumLayout::term_power, site.x)], squared(term));
      } else if (const int shell = site.x - band.size; shell < band.shells) {
        const float own_weight = coefficients.weight(site.image, shell);
        add_to_sum(to[layout.at(SumLayout::weight, shell)], weight * own_weight);
        add_to_sum(to[layout.at(SumLayout::squared_weight, shell)], weight * own_weight * own_weight);
      } else {
        add_to_sum(to[layout.at(SumLayout::count)], weight);
        add_to_sum(to[layout.at(SumLayout::squared_shift)], power);
      }
    }
  }
};

}  // namespace imgcache::detail
