#include <bit>
#include <numeric>
#include <utility>

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "drift/comparison.hpp"
#include "drift/groups.hpp"
#include "fft/plans.hpp"
#include "peaks/maxima.hpp"

namespace imgcache::detail {
namespace {

/// Of one window of one frame.
struct alignas(16) BandPlace {
  Vector turns;  ///< of the phase at frequency 1
  float member;  ///< 1 or 0
};

/// Of one coefficient, over the members. Comparisons read only the first half.
struct alignas(16) MovedSums {
  Complex specimen;
  Complex phases;
};

struct alignas(16) UnmovedSums {
  Complex values;
  float power;
};

/// How kernels read a group's bands.
struct GroupBands {
  const FrameSlot* slots;
  const Coefficient* coefficients;
  const BandPlace* places;
  const float* survivals;  ///< may be null
  int rings;
  int windows;
  std::int64_t size;  ///< of a band

  IMGCACHE_INLINE const Complex* of(int frame, int window) const {
    return static_cast<const Complex*>(slots[frame].from) + window * size;
  }
  IMGCACHE_INLINE BandPlace place(int frame, int window) const {
    return places[std::int64_t{frame} * windows + window];
  }
  IMGCACHE_INLINE float survival(int frame, Coefficient k) const {
    return survivals != nullptr ? survivals[frame * rings + k.ring] : 1;
  }
};

std::vector<BandPlace> places_in(const FrameGroup& group, const FrequencyBand& band,
                                 const PlacedBands& frames, const std::vector<Point>& positions) {
  const std::int64_t windows = frames.windows();
  const Point per_box{1 / static_cast<double>(band.box.nx), 1 / static_cast<double>(band.box.ny),
                      1 / static_cast<double>(band.box.nz)};
  std::vector<BandPlace> all(group.count * windows);
  auto place = all.begin();
  for (std::int64_t frame = group.first; frame < group.first + group.count; ++frame) {
    for (std::int64_t window = 0; window < windows; ++window, ++place) {
      const Point& at = positions[frame * windows + window];
      for (int axis = 0; axis < 3; ++axis) place->turns[axis] = static_cast<float>(at[axis] * per_box[axis]);
      place->member = frames.members[frame] ? 1 : 0;
    }
  }
  return all;
}

/// Declares a GroupBands in a group.
class BandOperands {
 public:
  BandOperands(FrameGroup& group, const FrequencyBand& band, const PlacedBands& frames)
      : group_(group),
        band_(band),
        frames_(frames),
        list_(group.step.read(band.coefficients)),
        places_(group.table(places_in(group, band, frames, frames.positions))),
        survivals_(group.rows(frames.survival, frames.survival.empty() ? 0 : band.rings())) {}

  GroupBands get() const {
    return {group_.slots(),
            reinterpret_cast<const Coefficient*>(list_.get()),
            places_.get(),
            frames_.survival.empty() ? nullptr : survivals_.get(),
            band_.rings(),
            static_cast<int>(frames_.windows()),
            frames_.bands.shape().nx / 2};
  }

 private:
  FrameGroup& group_;
  const FrequencyBand& band_;
  const PlacedBands& frames_;
  Step::Ref<const float> list_;
  FrameGroup::Table<BandPlace> places_;
  FrameGroup::Table<float> survivals_;
};

struct AddBands {
  GroupBands bands;
  int frames;
  bool starts;
  MovedSums* moved;
  UnmovedSums* unmoved;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr int together = 8;  // loads in flight
    const Coefficient k = bands.coefficients[site.x];
    MovedSums sums = starts ? MovedSums{} : moved[site.flat];
    UnmovedSums plain = starts ? UnmovedSums{} : unmoved[site.flat];
    for (int first = 0; first < frames; first += together) {
      Complex values[together];
      BandPlace places[together];
      IMGCACHE_UNROLL
      for (int i = 0; i < together; ++i) {
        const int frame = std::min(first + i, frames - 1);
        values[i] = bands.of(frame, site.y)[site.x];
        places[i] = bands.place(frame, site.y);
      }
      IMGCACHE_UNROLL
      for (int i = 0; i < together; ++i) {
        if (first + i >= frames) continue;
        const BandPlace place = places[i];
        const Complex phase =
            unit_turn(dot(frequency_of(k), place.turns)) * (bands.survival(first + i, k) * place.member);
        sums = {sums.specimen + values[i] * phase, sums.phases + phase};
        plain = {plain.values + values[i] * place.member, plain.power + squared(values[i]) * place.member};
      }
    }
    moved[site.flat] = sums;
    unmoved[site.flat] = plain;
  }
};

IMGCACHE_INLINE RingMoments add_moments(const RingMoments& a, const RingMoments& b) {
  return {a.power + b.power,
          a.aligned + b.aligned,
          a.still + b.still,
          a.residual + b.residual,
          a.fixed + b.fixed,
          a.spread + b.spread,
          a.spread_squared + b.spread_squared};
}

struct RingRange {
  std::int64_t first;
  std::int64_t end;
  float squares;
};

struct SumRingMoments {
  const MovedSums* moved;
  const UnmovedSums* unmoved;
  const RingRange* ranges;
  int rings;
  float members;
  RingMoments* moments;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const RingRange range = ranges[item % rings];
    const std::int64_t start = item / rings * ranges[rings - 1].end;
    const float per_square = 1 / range.squares;
    RingMoments sum;
    for (std::int64_t i = start + range.first + team.rank(); i < start + range.end; i += Team::size) {
      const auto [specimen, phases] = moved[i];
      const auto [values, power] = unmoved[i];
      const float spread = members - squared(phases) * per_square;
      sum =
          add_moments(sum, {power, squared(specimen), squared(phases), power - squared(specimen) * per_square,
                            squared(values - conj(phases) * specimen * per_square), spread, spread * spread});
    }
    sum = team.reduce(sum, [](const RingMoments& a, const RingMoments& b) { return add_moments(a, b); });
    if (team.rank() == 0) moments[item] = sum;
  }
};

/// One coefficient of a frame against the sum of the others.
struct BandProduct {
  IMGCACHE_INLINE BandProduct(Complex value, MovedSums sums, Complex own_phase, float pattern)
      : others(sums.specimen - value * own_phase),
        product(value * conj(others) - conj(sums.phases - own_phase) * pattern) {}

  Complex others;
  Complex product;  ///< less what the pattern gives it, and not yet turned by the position
};

struct MeasureSlopes {
  GroupBands bands;
  const BandPlace* trials;  ///< may be null
  const MovedSums* sums;
  std::int64_t sum_size;
  const float* weights;
  float pattern;
  int used;
  int parts;
  PeakSlope* slopes;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto part = static_cast<int>(item % parts);
    const auto window = static_cast<int>(item / parts % bands.windows);
    const auto frame = static_cast<int>(item / parts / bands.windows);
    const BandPlace place = bands.place(frame, window);
    const Vector trial = trials != nullptr ? trials[item / parts].turns : Vector{};
    const Complex* const values = bands.of(frame, window);
    const MovedSums* const own_sums = sums + window * sum_size;
    const auto length = static_cast<int>(divide_up(used, parts));
    const int end = std::min((part + 1) * length, used);
    PeakSlope slope;
#ifdef __CUDA_ARCH__
#pragma unroll 2
#endif
    for (int i = part * length + team.rank(); i < end; i += Team::size) {
      const Coefficient k = bands.coefficients[i];
      const Complex value = values[i];
      const Vector f = frequency_of(k);
      const Complex phase = unit_turn(dot(f, place.turns));
      const float survival = bands.survival(frame, k);
      const float weight = weights[k.ring] * survival;
      const BandProduct pair(value, own_sums[i], phase * (survival * place.member), pattern);
      const Complex term = pair.product * (trials != nullptr ? unit_turn(dot(f, trial)) : phase) * weight;
      const float own_power = weight * squared(value);
      const float others_power = weight * squared(pair.others);
      slope.value += term.re;
      IMGCACHE_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        slope.gradient[axis] -= term.im * f[axis];
        slope.curvature[axis] += term.re * f[axis] * f[axis];
      }
      slope.curvature[3] += term.re * f[0] * f[1];
      slope.curvature[4] += term.re * f[0] * f[2];
      slope.curvature[5] += term.re * f[1] * f[2];
      slope.variance += 0.5F * own_power * others_power;
      slope.own_power += own_power;
      slope.others_power += others_power;
    }
    slope = team.reduce(slope, Plus());
    if (team.rank() == 0) slopes[item] = slope;
  }
};

struct WriteBandProducts {
  GroupBands bands;
  const MovedSums* sums;
  const float* weights;
  float pattern;
  Int3 half;  ///< the shape of a map's spectrum
  Complex* spectra;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto frame = static_cast<int>(site.image);
    const Coefficient k = bands.coefficients[site.x];
    const BandPlace place = bands.place(frame, 0);
    const Complex own_phase = unit_turn(dot(frequency_of(k), place.turns)) * place.member;
    const BandProduct pair(bands.of(frame, 0)[site.x], sums[site.x], own_phase, pattern);
    spectra[((site.image * half.z + wrap(k.z, half.z)) * half.y + wrap(k.y, half.y)) * half.x + k.x] =
        pair.product * weights[k.ring];
  }
};

/// The memory of a BandSum has all of the first, and then all of the second.
template <class Float>
auto halves_of(Float* values, std::int64_t count) {
  constexpr bool is_const = std::is_const_v<Float>;
  const auto moved = reinterpret_cast<std::conditional_t<is_const, const MovedSums, MovedSums>*>(values);
  return std::pair(
      moved, reinterpret_cast<std::conditional_t<is_const, const UnmovedSums, UnmovedSums>*>(moved + count));
}

/// For frequencies up to this many cycles. There are few such sides, so there are few FFT plans.
std::int64_t map_side(double cycles) {
  const std::uint64_t least = 2 * static_cast<std::uint64_t>(cycles) + 1;
  const auto power = static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(least, 8)));
  return std::cmp_less_equal(least, power / 4 * 3) ? power / 4 * 3 : power;
}

}  // namespace

BandSum sum_bands(Context& context, const FrequencyBand& band, const PlacedBands& frames, int rings) {
  constexpr std::int64_t floats_each = (sizeof(MovedSums) + sizeof(UnmovedSums)) / sizeof(float);
  const Shape used{band.starts[rings], frames.windows()};
  BandSum sum{new_piece(state_of(context).store, {floats_each * used.nx, used.ny}, Domain::real, 1), rings};
  for_each_group(context, frames.bands, 0, [&](FrameGroup& group) {
    const bool starts = group.first == 0;
    const BandOperands bands(group, band, frames);
    const auto to = starts ? group.step.overwrite(sum.values) : group.step.modify(sum.values);
    group.begin();
    const auto [moved, unmoved] = halves_of(to.get(), used.size());
    for_each(group.executor(), used, 1,
             AddBands{bands.get(), static_cast<int>(group.count), starts, moved, unmoved});
  });
  return sum;
}

std::vector<RingMoments> ring_moments(Context& context, const FrequencyBand& band, const BandSum& sum,
                                      std::int64_t members, const std::vector<float>& squares) {
  const std::int64_t windows = sum.values.shape().ny;
  std::vector<RingRange> ranges(sum.rings);
  for (int ring = 0; ring < sum.rings; ++ring)
    ranges[ring] = {band.starts[ring], band.starts[ring + 1], squares[ring]};
  Step step(context);
  const auto values = step.read(sum.values);
  const auto table = step.scratch<RingRange>(sum.rings);
  const auto each = step.scratch<RingMoments>(windows * sum.rings);
  step.begin();
  step.upload(table.get(), ranges);
  const auto [moved, unmoved] = halves_of(values.get(), windows * ranges.back().end);
  for_each_team<128>(
      step.executor(), windows * sum.rings, ranges.back().end / sum.rings,
      SumRingMoments{moved, unmoved, table.get(), sum.rings, static_cast<float>(members), each.get()});
  std::vector<RingMoments> moments(sum.rings);
  for (int ring = 0; const RingMoments& own : step.download(each.get(), windows * sum.rings)) {
    moments[ring] = add_moments(moments[ring], own);
    ring = (ring + 1) % sum.rings;
  }
  return moments;
}

std::vector<PeakSlope> slopes_of(Context& context, const FrequencyBand& band, const PlacedBands& frames,
                                 const BandSum& sum, const RingWeights& weights,
                                 const std::vector<Point>* trials) {
  constexpr std::int64_t largest_part = 4096;
  const std::int64_t used = band.starts[weights.of_ring.size()];
  const std::int64_t parts = divide_up(used, largest_part);
  const std::int64_t windows = frames.windows();
  std::vector<PeakSlope> slopes;
  slopes.reserve(frames.positions.size());
  for_each_group(context, frames.bands, 0, [&](FrameGroup& group) {
    const std::int64_t items = group.count * windows * parts;
    const BandOperands bands(group, band, frames);
    const auto table = group.table(weights.of_ring);
    const auto sums = group.step.read(sum.values);
    const auto tried =
        group.table(trials != nullptr ? places_in(group, band, frames, *trials) : std::vector<BandPlace>());
    const auto each = group.step.scratch<PeakSlope>(items);
    group.begin();
    for_each_team<64>(
        group.executor(), items, 4 * used / parts,
        MeasureSlopes{bands.get(), trials != nullptr ? tried.get() : nullptr, halves_of(sums.get(), 0).first,
                      band.starts[sum.rings], table.get(), weights.pattern, static_cast<int>(used),
                      static_cast<int>(parts), each.get()});
    const auto found = group.step.download(each.get(), items);
    for (auto first = found.begin(); first != found.end(); first += parts)
      slopes.push_back(std::accumulate(first + 1, first + parts, *first));
  });

  Vector radians{};
  for (int axis = 0; axis < 3; ++axis) radians[axis] = two_pi / static_cast<float>(side_of(band.box, axis));
  const auto [x, y, z] = radians;
  const std::array squares{x * x, y * y, z * z, x * y, x * z, y * z};
  for (PeakSlope& slope : slopes) {
    for (int i = 0; i < 3; ++i) slope.gradient[i] *= radians[i];
    for (int i = 0; i < 6; ++i) slope.curvature[i] *= squares[i];
  }
  return slopes;
}

std::vector<Point> best_positions(Context& context, const FrequencyBand& band, const PlacedBands& frames,
                                  const BandSum& sum, const RingWeights& weights) {
  // The maps have the fewest pixels that hold the rings.
  const auto rings = static_cast<int>(weights.of_ring.size());
  const double reach = band.edges[rings - 1];
  const auto side = [&](std::int64_t box) {
    return box == 1 ? 1 : map_side(reach * static_cast<double>(box));
  };
  const Shape map{side(band.box.nx), side(band.box.ny), side(band.box.nz)};
  const Shape half = spectrum_shape(map);
  std::vector<Point> positions;
  for_each_group(context, frames.bands, 3 * spectrum_bytes(map), [&](FrameGroup& group) {
    const BandOperands bands(group, band, frames);
    const auto table = group.table(weights.of_ring);
    const auto sums = group.step.read(sum.values);
    const auto spectra = group.step.scratch<Complex>(group.count * half.size());
    const auto maps = group.step.scratch<float>(group.count * map.size());
    const auto maxima = group.step.scratch<Maximum>(group.count);
    const InverseFft inverse(group.step, map, group.count);
    group.begin();
    group.executor().queue->clear(spectra.get(), bytes_of<Complex>(group.count * half.size()));
    for_each(group.executor(), {band.starts[rings]}, group.count,
             WriteBandProducts{bands.get(), halves_of(sums.get(), 0).first, table.get(), weights.pattern,
                               to_int3(half), spectra.get()});
    inverse(spectra.get(), maps.get());
    find_maxima(group.executor(), maps.get(), map, group.count, {}, maxima.get());
    for (const Maximum& top : group.step.download(maxima.get(), group.count)) {
      Point& at = positions.emplace_back();
      for (int axis = 0; axis < 3; ++axis) {
        at[axis] = top.shift()[axis] * static_cast<double>(side_of(band.box, axis)) /
                   static_cast<double>(side_of(map, axis));
      }
    }
  });
  return positions;
}

}  // namespace imgcache::detail
