#include "ctf/defocus_search.hpp"

#include <cmath>
#include <limits>

#include "device/launch.cuh"

namespace imgcache::detail {

/// Among the astigmatisms of one mean defocus.
struct DefocusSearch::Best {
  Complex sum{};
  float value = -std::numeric_limits<float>::infinity();
  int along = 0;  ///< the steps of the terms in cos 2a and sin 2a
  int across = 0;

  struct Combine {
    IMGCACHE_INLINE Best operator()(const Best& a, const Best& b) const {
      const bool earlier = b.across < a.across || (b.across == a.across && b.along < a.along);
      return b.value > a.value || (b.value == a.value && earlier) ? b : a;
    }
  };
};

namespace {

/// The correlations of a sector with consecutive defoci, each of whose phases follows from the last by a
/// product.
struct DefocusRun {
  static constexpr int length = 16;
  Complex sums[length]{};

  IMGCACHE_INLINE DefocusRun operator+(DefocusRun other) const {
    for (int i = 0; i < length; ++i) other.sums[i] = other.sums[i] + sums[i];
    return other;
  }
};

/// A sector's defoci reach beyond the means by the astigmatism.
constexpr int runs_a_sector(const DefocusGrid& grid) {
  return static_cast<int>(divide_up(grid.count + 2 * grid.astigmatism, DefocusRun::length));
}

struct CorrelateSectors {
  const PolarBin* bins;
  const RingWeight* weights;
  int first_ring;
  int end_ring;
  CtfTerms focused;
  float first;
  float step;
  int runs;
  DefocusRun* table;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto sector = static_cast<int>(item) / runs;
    CtfTerms ctf = focused;
    ctf.xx = ctf.yy = first + step * static_cast<float>(static_cast<int>(item) % runs * DefocusRun::length);
    DefocusRun run;
    for (int ring = first_ring + team.rank(); ring < end_ring; ring += Team::size) {
      const PolarBin bin = bins[ring * ctf_sectors + sector];
      if (bin.count == 0) continue;
      const Complex turn = unit_turn(2 * step * (bin.x * bin.x + bin.y * bin.y));
      Complex term = unit_turn(2 * ctf.phase(bin.x, bin.y)) *
                     (weights[ring].weight * bin.count * (bin.excess + weights[ring].offset));
      for (Complex& sum : run.sums) {
        sum = sum + term;
        term = term * turn;
      }
    }
    run = team.reduce(run, Plus());
    if (team.rank() == 0) table[item] = run;
  }
};

struct TryAstigmatisms {
  const Complex* table;
  int width;
  int most;
  float usual;
  bool phase_shift;
  Complex doubled[ctf_sectors];  ///< exp(2ia) of each sector
  DefocusSearch::Best* results;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t mean) const {
    // An error of astigmatism is felt in only some sectors, so it takes every second step.
    const int side = most / 2 * 2 + 1;
    DefocusSearch::Best best;
    for (int at = team.rank(); at < side * side; at += Team::size) {
      const int along = 2 * (at % side - most / 2), across = 2 * (at / side - most / 2);
      if (along * along + across * across > most * most) continue;
      const float middle = static_cast<float>(mean + most) + 0.5F;
      Complex sum{};
      for (int sector = 0; sector < ctf_sectors; ++sector) {
        const float defocus = middle + static_cast<float>(along) * doubled[sector].re +
                              static_cast<float>(across) * doubled[sector].im;
        sum = sum + table[sector * width + static_cast<int>(defocus)];
      }
      const float value =
          (phase_shift ? std::sqrt(squared(sum)) : -sum.re) *
          astigmatism_discount(static_cast<float>(along * along + across * across) / (usual * usual));
      if (value > best.value) best = {sum, value, along, across};
    }
    best = team.reduce(best, DefocusSearch::Best::Combine());
    if (team.rank() == 0) results[mean] = best;
  }
};

}  // namespace

DefocusSearch::DefocusSearch(Step& step, const PolarSpectrum& spectrum, std::vector<DefocusGrid> grids)
    : step_(step), spectrum_(spectrum), grids_(std::move(grids)) {
  std::int64_t widest = 0, means = 0;
  for (const DefocusGrid& grid : grids_) {
    widest = std::max<std::int64_t>(widest, runs_a_sector(grid) * DefocusRun::length);
    means += grid.count;
  }
  weights_ = step.scratch<RingWeight>(std::ssize(grids_) * spectrum.rings());
  table_ = step.scratch<Complex>(widest * ctf_sectors);
  best_ = step.scratch<Best>(means);
}

std::vector<FoundDefocus> DefocusSearch::run(const std::vector<RingWeight>& weights, const CtfTerms& focused,
                                             bool phase_shift) const {
  step_.upload(weights_.get(), weights);
  TryAstigmatisms tries{table_.get(), 0, 0, 0, phase_shift, {}, best_.get()};
  for (int sector = 0; sector < ctf_sectors; ++sector) {
    const Complex direction = sector_direction(static_cast<float>(sector) + 0.5F);
    tries.doubled[sector] = direction * direction;
  }
  for (std::int64_t offset = 0; const DefocusGrid& grid : grids_) {
    int first = 0, end = spectrum_.rings();
    while (first < end && weights[offset + first].weight == 0) ++first;
    while (first < end && weights[offset + end - 1].weight == 0) --end;
    const int runs = runs_a_sector(grid);
    tries.width = runs * DefocusRun::length;
    tries.most = grid.astigmatism;
    tries.usual = static_cast<float>(grid.usual_astigmatism);
    for_each_team<32>(
        step_.executor(), std::int64_t{runs} * ctf_sectors, 32 * (end - first),
        CorrelateSectors{spectrum_.bins(), weights_.get() + offset, first, end, focused,
                         static_cast<float>(grid.first - grid.astigmatism * grid.step),
                         static_cast<float>(grid.step), runs, reinterpret_cast<DefocusRun*>(table_.get())});
    for_each_team(step_.executor(), grid.count, std::int64_t{tries.most} * tries.most * ctf_sectors, tries);
    tries.results += grid.count;
    offset += spectrum_.rings();
  }

  const std::vector<Best> all = step_.download(best_.get(), tries.results - best_.get());
  std::vector<FoundDefocus> found;
  for (auto begin = all.begin(); const DefocusGrid& grid : grids_) {
    const auto best = std::max_element(begin, begin + grid.count,
                                       [](const Best& a, const Best& b) { return a.value < b.value; });
    const double mean = grid.first + grid.step * static_cast<double>(best - begin);
    CtfTerms ctf = focused;
    ctf.xx = static_cast<float>(mean + grid.step * best->along);
    ctf.yy = static_cast<float>(mean - grid.step * best->along);
    ctf.xy = static_cast<float>(2 * grid.step * best->across);
    if (phase_shift) ctf.constant += std::atan2(best->sum.im, -best->sum.re) / (2 * two_pi);
    found.push_back({ctf, best->value});
    begin += grid.count;
  }
  return found;
}

}  // namespace imgcache::detail
