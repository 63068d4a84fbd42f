#include "align/refine.hpp"

#include "align/climb.cuh"
#include "common/highest.cuh"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// Takes a particle's seeds from the best down, until they are too far behind its `top` best references.
struct Shortlist {
  const Levels* levels;
  const Candidate* seeds;
  int seed_count;
  int top;
  Margin margin;
  Candidate* candidates;
  int room;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle) const {
    const Candidate* const from = seeds + particle * seed_count;
    Candidate* const to = candidates + particle * room;
    int taken = 0;
    if (levels[particle].status == Status::ok)
      taken = room == seed_count ? take_all(team, from, to) : take_best(team, from, to);
    for (int i = taken + team.rank(); i < room; i += Team::size) to[i] = {-1, 0, 0, 0, 0, dropped};
  }

  template <class Team>
  IMGCACHE_PORTABLE int take_all(Team team, const Candidate* from, Candidate* to) const {
    for (int i = team.rank(); i < room; i += Team::size) to[i] = from[i];
    return room;
  }

  template <class Team>
  IMGCACHE_PORTABLE int take_best(Team team, const Candidate* from, Candidate* to) const {
    Highest last{-dropped, -1};
    float floor = dropped;
    int references = 0;
    int taken = 0;
    for (; taken < room; ++taken) {
      Highest next;
      for (int i = team.rank(); i < seed_count; i += Team::size) {
        const float value = from[i].value;
        if (value < last.value || (value == last.value && i > last.index)) next.offer(value, i);
      }
      last = team.reduce(next, Highest::Combine());
      if (last.index < 0 || last.value < floor) break;
      if (last.index % seeds_per_reference == 0 && ++references == top) floor = margin.below(last.value);
      if (team.rank() == 0) to[taken] = from[last.index];
    }
    return taken;
  }
};

/// The value that a candidate must reach to stay.
struct FindFloors {
  const Candidate* candidates;
  int count;
  int top;
  Margin margin;
  float* floors;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Candidate* const all = candidates + site.image * count;
    float own = dropped;
    float best = dropped;
    for (int i = 0; i < count; ++i) {
      best = std::max(best, all[i].value);
      if (all[i].reference == all[site.x].reference) own = std::max(own, all[i].value);
    }
    // With several references wanted, the shortlist has chosen them, and each only sheds its worse poses.
    floors[site.flat] = margin.below(top == 1 ? best : own);
  }
};

struct Refine {
  Climb climb;
  const Complex* spectra;
  const float* weights;
  std::int64_t pitch;
  SpectrumTable table;
  int first_reference;
  int references;
  const float* floors;  ///< null: all stay
  Candidate* candidates;
  std::int64_t per_particle;
  std::int64_t first_item = 0;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    item += first_item;
    Candidate candidate = candidates[item];
    const int reference = candidate.reference - first_reference;
    if (reference < 0 || reference >= references || candidate.value == dropped) return;
    if (floors != nullptr && candidate.value < floors[item]) {
      team.synchronize();
      candidate.value = dropped;
    } else {
      const std::int64_t particle = item / per_particle;
      candidate =
          climb(team, spectra + particle * pitch, weights + particle * pitch, table.of(reference), candidate);
    }
    if (team.rank() == 0) candidates[item] = candidate;
  }
};

/// A score is a share of the value that the particle's own pixels would reach as a reference, masked at the
/// best pose.
struct ToScores {
  const float* pixels;
  Int3 shape;
  Mask mask;
  Mask reach;
  float particle_power;
  Candidate* candidates;
  int count;

  struct Sums {
    float all = 0;
    float reach_area = 0;
    float area = 0;
    float sum = 0;
    float squares = 0;
    float rim_area = 0;
    float rim_sum = 0;

    IMGCACHE_PORTABLE Sums operator+(const Sums& o) const {
      return {all + o.all,         reach_area + o.reach_area, area + o.area,      sum + o.sum,
              squares + o.squares, rim_area + o.rim_area,     rim_sum + o.rim_sum};
    }
  };

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t particle) const {
    Candidate* const own = candidates + particle * count;
    Highest highest;
    for (int i = team.rank(); i < count; i += Team::size) highest.offer(own[i].value, i);
    highest = team.reduce(highest, Highest::Combine());
    if (highest.index < 0) return;
    const float centre_x = own[highest.index].x;
    const float centre_y = own[highest.index].y;
    const auto distance = [](int index, int length, float centre) {
      const float direct = std::abs(static_cast<float>(signed_index(index, length)) - centre);
      return std::min(direct, static_cast<float>(length) - direct);
    };
    Sums sums;
    share_sites(team, shape.x, shape.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
      const float value = pixels[particle * shape.size() + within];
      const Complex at{distance(x, shape.x, centre_x), distance(y, shape.y, centre_y)};
      const float weight = mask(at.re, at.im);
      const float reached = reach(distance(x, shape.x, 0), distance(y, shape.y, 0));
      const float rim = mask.rim(at.re, at.im) * reached;
      sums = sums + Sums{value * value,          reached,       weight,     weight * value,
                         weight * value * value, rim * reached, rim * value};
    });
    sums = team.reduce(sums, Plus());
    const float background = sums.rim_area > 0 ? sums.rim_sum / sums.rim_area : 0.0F;
    const float mass = sums.sum - background * sums.area;
    const float power = sums.squares - background * (sums.sum + mass);
    // The particle has lost its mean within the reach, and a reference its mean over the box.
    const float product = power - mass * mass / sums.reach_area;
    const float norm = power - mass * mass / static_cast<float>(shape.size());
    const float share = product > 0 ? std::max(product / norm * product / sums.all, 1e-6F) : 1.0F;
    const float factor = 1 / std::sqrt(share * particle_power);
    for (int i = team.rank(); i < count; i += Team::size) own[i].value *= factor;
  }
};

void make_shortlist(Context& context, const SearchPlan& plan, const ParticleBlock& particles, int top) {
  const auto seeds = static_cast<int>(particles.sizes.references * seeds_per_reference);
  const auto room = static_cast<int>(particles.sizes.candidates);
  Step step(context);
  const auto own = step.modify(particles.memory());
  step.begin();
  const std::int64_t work = std::int64_t{seeds} * room;
  in_slices(step.executor(), particles.count, 2 * work, [&](std::int64_t first, std::int64_t count) {
    for_each_team<64>(
        step.executor(), count, work,
        Shortlist{particles.levels.in(own) + first, particles.seeds.in(own) + first * seeds, seeds, top,
                  plan.bands.front().margin, particles.candidates.in(own) + first * room, room});
  });
}

void find_floors(Context& context, const ParticleBlock& particles, int top, Margin margin) {
  const std::int64_t count = particles.sizes.candidates;
  Step step(context);
  const auto own = step.modify(particles.memory());
  step.begin();
  in_slices(step.executor(), particles.count, 2 * count * count, [&](std::int64_t first, std::int64_t some) {
    for_each(step.executor(), {count}, some,
             FindFloors{particles.candidates.in(own) + first * count, static_cast<int>(count), top, margin,
                        particles.floors.in(own) + first * count});
  });
}

void refine_band(Context& context, const SearchPlan& plan, const Band& band, const ParticleBlock& particles,
                 const ReferenceBlock& references) {
  Step step(context);
  const auto own = step.modify(particles.memory());
  const auto theirs = step.read(references.memory());
  const auto tables = step.read(plan.memory());
  step.begin();
  const Climb climb{plan.frequencies(tables),
                    band.frequencies,
                    band.tolerance,
                    plan.max_shift,
                    two_pi / static_cast<float>(plan.angles),
                    0.2F / plan.typical_frequency,
                    plan.typical_frequency};
  Refine body{climb,
              particles.spectra.in(own),
              particles.weights.in(own),
              particles.sizes.frequencies,
              references.table(theirs),
              static_cast<int>(references.first),
              static_cast<int>(references.count),
              plan.exact ? nullptr : particles.floors.in(own),
              particles.candidates.in(own),
              particles.sizes.candidates};
  const std::int64_t total = particles.count * particles.sizes.candidates;
  in_slices(step.executor(), total, std::int64_t{50} * band.frequencies,
            [&](std::int64_t first, std::int64_t count) {
              body.first_item = first;
              if (band.frequencies <= 1024) {
                for_each_team<32>(step.executor(), count, 8 * band.frequencies, body);
              } else {
                for_each_team<128>(step.executor(), count, 8 * band.frequencies, body);
              }
            });
}

}  // namespace

std::int64_t candidates_for(const SearchPlan& plan, std::int64_t references, std::int64_t top) {
  constexpr std::int64_t spare = 16;
  const std::int64_t all = references * seeds_per_reference;
  return plan.exact ? all : std::min(all, spare + seeds_per_reference * std::min(top, references));
}

Refined refine(Context& context, const SearchPlan& plan, const Mask& mask, const ParticleBlock& particles,
               std::span<const ReferenceBlock> references, std::int64_t top) {
  const auto wanted = static_cast<int>(std::min(top, particles.sizes.references));
  make_shortlist(context, plan, particles, wanted);
  for (const Band& band : plan.bands) {
    if (!plan.exact) find_floors(context, particles, wanted, band.margin);
    for (const ReferenceBlock& block : references) refine_band(context, plan, band, particles, block);
  }

  const Shape shape = particles.sizes.shape;
  Step step(context);
  const auto own = step.modify(particles.memory());
  step.begin();
  const std::int64_t each = particles.sizes.candidates;
  in_slices(step.executor(), particles.count, 30 * shape.size(), [&](std::int64_t first, std::int64_t count) {
    for_each_team(
        step.executor(), count, 2 * shape.size(),
        ToScores{particles.pixels.in(own) + first * shape.size(), to_int3(shape), mask, reach_of(mask, plan),
                 plan.particle_power, particles.candidates.in(own) + first * each, static_cast<int>(each)});
  });
  return {step.download(particles.levels.in(own), particles.count),
          step.download(particles.candidates.in(own), particles.count * particles.sizes.candidates)};
}

}  // namespace imgcache::detail
