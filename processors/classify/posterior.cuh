#pragma once

#include "classify/expansion.cuh"
#include "classify/pose_weights.hpp"
#include "common/highest.cuh"

// Kernels that turn likelihoods into weights. Few of a particle's pairs of shift and template
// matter, so some are drawn at even steps through their probabilities. Each then keeps its weights at all
// angles.

namespace imgcache::detail {

constexpr int draws_a_particle = 16;

struct DrawnPose {
  int shift;
  int of_template;
  float weight;  ///< 0 where it repeats the draw before it
};

/// What a stage has found of some particles.
struct Likelihoods {
  const float* sums;   ///< [particle][shift][template], over the angles
  const float* norms;  ///< [particle][template]
  Templates templates;
  ShiftWindow window;
  float sharpness;

  IMGCACHE_INLINE float sum(std::int64_t particle, int shift, int of_template) const {
    return sums[(particle * window.count + shift) * templates.count + of_template];
  }
  /// The part of a log probability that is the same for all poses.
  IMGCACHE_INLINE float bias(std::int64_t particle, int of_template) const {
    return templates.log_priors[of_template - (of_template < templates.classes ? 0 : templates.classes)] -
           sharpness / 2 * norms[particle * templates.count + of_template];
  }
};

/// log(sum(exp(term(i))))
template <class Term>
IMGCACHE_INLINE float log_of_sum(int count, Term term) {
  constexpr float negligible = -16;
  float top = term(0);
  for (int i = 1; i < count; ++i) top = std::max(top, term(i));
  float sum = 0;
  for (int i = 0; i < count; ++i) {
    if (const float below = term(i) - top; below > negligible) sum += std::exp(below);
  }
  return top + std::log(sum);
}

/// Writes [particle][shift].
struct ShiftPriors {
  ShiftWindow window;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = window.log_prior(window.at(site.image, site.x));
  }
};

/// Adds the log probability over all templates to each shift's prior.
struct ShiftMasses {
  Likelihoods likelihoods;
  float* masses;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    masses[site.flat] += log_of_sum(likelihoods.templates.used, [&](int t) {
      return likelihoods.sum(site.image, site.x, t) + likelihoods.bias(site.image, t);
    });
  }
};

/// The mean of the likeliest shift and its neighbours.
struct LocateCentres {
  ShiftWindow window;
  int stride;
  const float* masses;
  GridPoint* centres;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle) const {
    const float* const own = masses + particle * window.count;
    Highest best{own[0], 0};
    for (int shift = team.rank(); shift < window.count; shift += Team::size) best.offer(own[shift], shift);
    best = team.reduce(best, Highest::Combine());
    const GridPoint peak = window.offsets[best.index];
    Complex moment{0, 0};
    float total = 0;
    for (int shift = team.rank(); shift < window.count; shift += Team::size) {
      const GridPoint at = window.offsets[shift];
      if (std::abs(at.x - peak.x) > stride || std::abs(at.y - peak.y) > stride) continue;
      const float mass = std::exp(own[shift] - best.value);
      moment = moment + Complex{static_cast<float>(at.x), static_cast<float>(at.y)} * mass;
      total += mass;
    }
    moment = team.reduce(moment, Plus());
    total = team.reduce(total, Plus());
    if (team.rank() != 0) return;
    centres[particle] = total > 0 ? GridPoint{static_cast<int>(std::rint(moment.re / total)),
                                              static_cast<int>(std::rint(moment.im / total))}
                                  : GridPoint();
  }
};

/// Writes [particle][template]: the log likelihood over all shifts and angles, without the bias.
struct TemplateMasses {
  Likelihoods likelihoods;
  const float* priors;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int shifts = likelihoods.window.count;
    to[site.flat] = log_of_sum(shifts, [&](int shift) {
      return likelihoods.sum(site.image, shift, site.x) + priors[site.image * shifts + shift];
    });
  }
};

struct DrawPoses {
  Likelihoods likelihoods;
  const float* priors;
  const float* masses;
  const int* favoured;
  const float* draws;
  float* probabilities;  ///< scratch, as large as the masses
  DrawnPose* drawn;
  DrawnPose* likeliest;  ///< its weight is that of its whole class

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle) const {
    const int used = likelihoods.templates.used;
    const int classes = likelihoods.templates.classes;
    const int shifts = likelihoods.window.count;
    const float* const mass = masses + particle * used;
    float* const probability = probabilities + particle * used;
    Highest top;
    for (int t = team.rank(); t < used; t += Team::size)
      top.offer(mass[t] + likelihoods.bias(particle, t), t);
    top = team.reduce(top, Highest::Combine());
    float total = 0;
    for (int t = team.rank(); t < used; t += Team::size) {
      probability[t] = std::exp(mass[t] + likelihoods.bias(particle, t) - top.value);
      total += probability[t];
    }
    total = team.reduce(total, Plus());
    team.synchronize();

    const auto log_share = [&](int shift, int t) {
      return likelihoods.sum(particle, shift, t) + priors[particle * shifts + shift] - mass[t];
    };
    DrawnPose* const own = drawn + particle * draws_a_particle;
    for (int draw = team.rank(); draw < draws_a_particle; draw += Team::size) {
      // Short of the end, which rounding could otherwise pass.
      constexpr float nearly_all = 0.999F;
      float rest = (static_cast<float>(draw) + draws[particle]) / draws_a_particle * total * nearly_all;
      int t = 0;
      for (; t + 1 < used && rest >= probability[t]; ++t) rest -= probability[t];
      rest *= nearly_all / probability[t];
      int shift = 0;
      for (int next = 0; next < shifts && rest >= 0; ++next) {
        const float share = std::exp(log_share(next, t));
        if (share > 0) shift = next;
        rest -= share;
      }
      own[draw] = {shift, t, 0};
    }
    team.synchronize();
    for (int draw = team.rank(); draw < draws_a_particle; draw += Team::size) {
      const auto repeats = [&](int other) {
        return own[other].shift == own[draw].shift && own[other].of_template == own[draw].of_template;
      };
      if (draw > 0 && repeats(draw - 1)) continue;
      int end = draw + 1;
      while (end < draws_a_particle && repeats(end)) ++end;
      own[draw].weight = static_cast<float>(end - draw) / draws_a_particle;
    }

    const auto of_class = [&](int c) {
      return probability[c] + (used > classes ? probability[classes + c] : 0);
    };
    float of_favoured = 0;
    for (int c = team.rank(); c < classes; c += Team::size) of_favoured += favoured[c] != 0 ? of_class(c) : 0;
    constexpr float enough = 0.3F;  // to lose a molecule is worse than to keep some junk
    const bool takes_favoured = team.reduce(of_favoured, Plus()) > enough * total;
    Highest best{0, 0};
    for (int c = team.rank(); c < classes; c += Team::size) {
      if (favoured[c] != 0 || !takes_favoured) best.offer(of_class(c), c);
    }
    best = team.reduce(best, Highest::Combine());
    const auto c = static_cast<int>(best.index);
    const int t = used > classes && probability[classes + c] > probability[c] ? classes + c : c;
    Highest place{log_share(0, t), 0};
    for (int shift = team.rank(); shift < shifts; shift += Team::size)
      place.offer(log_share(shift, t), shift);
    place = team.reduce(place, Highest::Combine());
    if (team.rank() == 0) likeliest[particle] = {static_cast<int>(place.index), t, best.value / total};
  }
};

/// A stage's series, with what is needed to sum one of them.
template <class Number>
struct SeriesReader {
  LikelihoodSeries series;
  int shifts;
  const float* by_term;
  const float* by_angle;

  IMGCACHE_INLINE float term(std::int64_t particle, int shift, int of_template, int number) const {
    const std::int64_t row = particle * shifts + shift;
    return series.scale *
           static_cast<float>(static_cast<const Number*>(
               series.terms)[(row * 2 * series.orders + number) * series.templates + of_template]);
  }

  /// Gives the log likelihood at each angle. `terms` is scratch.
  template <class Team>
  IMGCACHE_INLINE void sum(Team team, std::int64_t particle, DrawnPose pose, float* terms,
                           float* sums) const {
    const int count = 2 * series.orders;
    for (int i = team.rank(); i < count; i += team.members())
      terms[i] = term(particle, pose.shift, pose.of_template, i);
    team.synchronize();
    combine_rows(team, terms, count, by_term, series.angles, sums);
  }

  /// The CPU goes along the rows, which it can vectorise, and a GPU's thread down a column.
  template <class Team>
  static IMGCACHE_INLINE void combine_rows(Team team, const float* factors, int rows, const float* matrix,
                                           int columns, float* to) {
    if constexpr (std::is_same_v<Team, SoloTeam>) {
      std::fill_n(to, columns, 0.0F);
      for (int row = 0; row < rows; ++row) {
        const float factor = factors[row];
        for (int i = 0; i < columns && factor != 0; ++i) to[i] += factor * matrix[row * columns + i];
      }
    } else {
      for (int i = team.rank(); i < columns; i += team.members()) {
        float sum = 0;
        for (int row = 0; row < rows; ++row) sum += factors[row] * matrix[row * columns + i];
        to[i] = sum;
      }
      team.synchronize();
    }
  }

  /// The floats that a team needs for sum().
  static constexpr int shared_size = 2 * most_orders + 2 * BandTables{0, 0, most_orders, 0, 0}.angles();
};

/// Writes, for each draw, the mean of exp(i m angle) under its weights, at the place of each order m.
template <class Number>
struct WeighAngles {
  SeriesReader<Number> reader;
  const DrawnPose* drawn;
  float* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t draw, float* shared) const {
    if (drawn[draw].weight == 0) return;
    const int angles = reader.series.angles;
    const int terms = 2 * reader.series.orders;
    float* const sums = shared + terms;
    float* const weights = sums + angles;
    reader.sum(team, draw / draws_a_particle, drawn[draw], shared, sums);
    float top = sums[0];
    for (int angle = 1; angle < angles; ++angle) top = std::max(top, sums[angle]);
    constexpr float negligible = -10;
    for (int angle = team.rank(); angle < angles; angle += team.members())
      weights[angle] = sums[angle] - top > negligible ? std::exp(sums[angle] - top) : 0;
    team.synchronize();
    reader.combine_rows(team, weights, angles, reader.by_angle, terms, shared);
    // Order 0 is first, and so its cosine is the sum of the weights.
    for (int i = team.rank(); i < terms; i += team.members())
      to[draw * terms + i] = shared[0] > 0 ? shared[i] / shared[0] : 0;
  }
};

/// Gives particles their classes as they lie.
struct JoinClasses {
  const int* classes;
  DrawnPose* drawn;
  Complex* turns;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    turns[site.flat] = {1, 0};
    if (site.x == 0)
      drawn[site.image * draws_a_particle + site.y] = {0, classes[site.image], site.y == 0 ? 1.0F : 0.0F};
  }
};

/// A stage's coefficients of some particles.
template <class Number>
struct Coefficients {
  const Number* values;
  BandTables band;
  int shifts;
  const float* weights;
  int weight_pitch;

  IMGCACHE_INLINE Complex at(std::int64_t particle, int shift, int place) const {
    const Number* const pair = values + ((particle * shifts + shift) * band.columns() + place) * 2;
    return {static_cast<float>(pair[0]), static_cast<float>(pair[1])};
  }
  IMGCACHE_INLINE float weight(std::int64_t particle, int shell) const {
    return weights[particle * weight_pitch + shell];
  }
};

}  // namespace imgcache::detail
