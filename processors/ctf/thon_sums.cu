#include "ctf/thon_sums.hpp"

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct AddThonSums {
  IMGCACHE_INLINE ThonSums operator()(ThonSums a, const ThonSums& b) const {
    a.sectors += b.sectors;
    a.wave += b.wave;
    a.wave_wave += b.wave_wave;
    a.wave_excess += b.wave_excess;
    a.excess_excess += b.excess_excess;
    for (int i = 0; i < 3; ++i) {
      a.slope[i] += b.slope[i];
      a.slope_wave[i] += b.slope_wave[i];
      a.slope_excess[i] += b.slope_excess[i];
      for (int j = 0; j < 3; ++j) a.slope_slope[i][j] += b.slope_slope[i][j];
    }
    return a;
  }
};

struct FindThonSums {
  const PolarBin* bins;
  CtfTerms ctf;
  ThonSums* rings;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t ring) const {
    ThonSums sums;
    for (int sector = team.rank(); sector < ctf_sectors; sector += Team::size) {
      const PolarBin bin = bins[ring * ctf_sectors + sector];
      if (bin.count == 0) continue;
      const Complex turn = unit_turn(2 * ctf.phase(bin.x, bin.y));
      const float wave = -turn.re;
      const float inverse = 1 / (bin.x * bin.x + bin.y * bin.y);
      const float slopes[3] = {turn.im, turn.im * (bin.x * bin.x - bin.y * bin.y) * inverse,
                               turn.im * 2 * bin.x * bin.y * inverse};
      sums.sectors += 1;
      sums.wave += bin.count * wave;
      sums.wave_wave += bin.count * wave * wave;
      sums.wave_excess += bin.count * wave * bin.excess;
      sums.excess_excess += bin.count * bin.excess * bin.excess;
      for (int i = 0; i < 3; ++i) {
        const float slope = bin.count * slopes[i];
        sums.slope[i] += slope;
        sums.slope_wave[i] += slope * wave;
        sums.slope_excess[i] += slope * bin.excess;
        for (int j = 0; j < 3; ++j) sums.slope_slope[i][j] += slope * slopes[j];
      }
    }
    sums = team.reduce(sums, AddThonSums());
    if (team.rank() == 0) rings[ring] = sums;
  }
};

}  // namespace

ThonComparer::ThonComparer(Step& step, const PolarSpectrum& spectrum, std::int64_t most)
    : step_(step), spectrum_(spectrum), products_(step.scratch<ThonSums>(most * spectrum.rings())) {}

std::vector<ThonSums> ThonComparer::compare(const std::vector<CtfTerms>& ctfs) const {
  ThonSums* to = products_.get();
  for (const CtfTerms& ctf : ctfs) {
    for_each_team<32>(step_.executor(), spectrum_.rings(), 16 * ctf_sectors,
                      FindThonSums{spectrum_.bins(), ctf, to});
    to += spectrum_.rings();
  }
  return step_.download(products_.get(), to - products_.get());
}

}  // namespace imgcache::detail
