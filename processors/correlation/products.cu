#include "correlation/products.hpp"

#include "common/pixels.hpp"
#include "common/turns.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct MultiplyCentred {
  const Complex* images;
  Factor factor;
  Complex* to;
  float scale;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex reference = factor.references[factor.one_reference ? site.within : site.flat];
    to[site.flat] =
        images[site.flat] * conj(reference * ((site.x + site.y + site.z) % 2 != 0 ? -scale : scale));
  }
};

constexpr std::int64_t part_bins = 4096;

template <bool Measures>
struct Multiply {
  const Complex* images;
  Factor factor;
  Complex* to;
  float scale;
  std::int64_t bins;
  std::int64_t items;
  Powers* powers;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t order) const {
    // A GPU goes backwards, from what the last FFT left in its cache to what the next reads first.
    const std::int64_t item = Team::size > 1 ? items - 1 - order : order;
    const std::int64_t parts = divide_up(bins, part_bins);
    const std::int64_t within = item % parts * part_bins;
    const std::int64_t first = item / parts * bins + within;
    const auto count = static_cast<int>(std::min(std::int64_t{part_bins}, bins - within));
    const Complex* const own = images + first;
    const Complex* const reference = factor.references + (factor.one_reference ? within : first);
    // And it has several loads under way before the first store, which might overwrite them.
    constexpr int run = Team::size > 1 ? 4 : 1;
    Complex sums{0, 0};
    for (int start = team.rank(); start < count; start += run * Team::size) {
      Complex before[run];
      Complex by[run];
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) {
        const int bin = start + i * Team::size;
        before[i] = i == 0 || bin < count ? own[bin] : Complex{0, 0};
        by[i] = i == 0 || bin < count ? reference[bin] : Complex{0, 0};
      }
      IMGCACHE_UNROLL
      for (int i = 0; i < run; ++i) {
        if (start + i * Team::size >= count) break;
        const Complex after = before[i] * conj(by[i] * scale);
        to[first + start + i * Team::size] = after;
        if (Measures) sums = sums + Complex{squared(before[i]), squared(after)};
      }
    }
    if constexpr (Measures) {
      sums = team.reduce(sums, Plus());
      if (team.rank() == 0) powers[item] = {sums.re, sums.im};
    }
  }
};

}  // namespace

std::int64_t measured_parts(Shape shape) { return divide_up(spectrum_shape(shape).size(), part_bins); }

void multiply_spectra(const Executor& executor, const Complex* images, const Factor& factor, Complex* to,
                      Shape shape, std::int64_t count, Powers* powers) {
  const Factor given = factor.references != nullptr ? factor : Factor{images, false, factor.centred};
  const float scale = 1.0F / static_cast<float>(shape.size());
  if (factor.centred)
    return for_each(executor, spectrum_shape(shape), count, MultiplyCentred{images, given, to, scale});
  const std::int64_t bins = spectrum_shape(shape).size();
  const std::int64_t items = count * measured_parts(shape);
  const std::int64_t work = std::min(bins, part_bins);
  if (powers != nullptr)
    return for_each_team<128>(executor, items, work,
                              Multiply<true>{images, given, to, scale, bins, items, powers});
  for_each_team<128>(executor, items, work, Multiply<false>{images, given, to, scale, bins, items, nullptr});
}

}  // namespace imgcache::detail
