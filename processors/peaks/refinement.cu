// Only each image's winner is refined, from the spectra that the search has made. A step of the climb reads
// both once, and one or two steps are usual.

#include "peaks/refinement.hpp"

#include "peaks/climb.cuh"

namespace imgcache::detail {
namespace {

/// One frequency of one axis.
struct alignas(16) Wave {
  Complex phase;  ///< at the shift, times the band's gain
  float rate;     ///< in radians a pixel
  int index;      ///< in the spectrum
};

/// The correlation of two half spectra, at any shift.
struct CrossSpectrum {
  const Complex* image;
  const Complex* reference;
  Int3 shape;
  PeakBand band;

  /// An even axis has its Nyquist frequency with both signs.
  static constexpr int frequencies(int length) { return length / 2 * 2 + 1; }

  IMGCACHE_INLINE Wave wave(int k, int length, float shift) const {
    if (length == 1) return {{1, 0}, 0, 0};
    const double frequency = static_cast<double>(k) / length;
    const double turns = frequency * shift;
    const auto rest = static_cast<float>(turns - static_cast<double>(static_cast<int>(turns)));
    return {unit_turn(rest) * band.gain(static_cast<float>(frequency)),
            two_pi * static_cast<float>(frequency), wrap(k, length)};
  }

  template <class Team>
  IMGCACHE_INLINE Local at(Team team, const Vector& shift) const {
    constexpr int most_rows = 288;
    IMGCACHE_TEAM_SHARED Wave rows[most_rows];
    // A member sums columns: one on a GPU, and on the CPU a run that the compiler makes vectors of.
    constexpr int run = Team::size > 1 ? 1 : 72;
    const int runs = static_cast<int>(divide_up(shape.x / 2 + 1, run));
    const int parts = std::max(Team::size / runs, 1);
    Local sum;
    for (int first = 0; first < frequencies(shape.y); first += most_rows) {
      const int count = std::min(frequencies(shape.y) - first, int{most_rows});
      for (int i = team.rank(); i < count; i += Team::size)
        rows[i] = wave(first + i - shape.y / 2, shape.y, shift[1]);
      team.synchronize();
      for (int kz = -(shape.z / 2); kz <= shape.z / 2; ++kz) {
        const Wave slice = wave(kz, shape.z, shift[2]);
        for (int item = team.rank(); item < runs * parts; item += Team::size) {
          const int part = item / runs;
          add_columns<run>((item - part * runs) * run, rows + count * part / parts,
                           rows + count * (part + 1) / parts, slice, shift[0], sum);
        }
      }
      team.synchronize();
    }
    return team.reduce(sum, Plus());
  }

  template <int Run>
  IMGCACHE_INLINE void add_columns(int first, const Wave* row, const Wave* end, const Wave& z, float shift,
                                   Local& sum) const {
    const int columns = shape.x / 2 + 1;
    const int count = Run == 1 ? 1 : std::min(columns - first, int{Run});
    // Weighted by the powers 0, 1 and 2 of the rate along y.
    float re[3][Run] = {};
    float im[3][Run] = {};
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (; row < end; ++row) {
      const Wave y = *row;
      const std::int64_t start = (std::int64_t{z.index} * shape.y + y.index) * columns + first;
      for (int i = 0; i < count; ++i) {
        const Complex term = image[start + i] * conj(reference[start + i]) * y.phase;
        re[0][i] += term.re;
        im[0][i] += term.im;
        re[1][i] += term.re * y.rate;
        im[1][i] += term.im * y.rate;
        re[2][i] += term.re * (y.rate * y.rate);
        im[2][i] += term.im * (y.rate * y.rate);
      }
    }
    for (int i = 0; i < count; ++i) {
      const Wave x = wave(first + i, shape.x, shift);
      const Complex phase = x.phase * z.phase * (first + i == 0 ? 1.0F : 2.0F);  // for the other half too
      const Complex plain = Complex{re[0][i], im[0][i]} * phase;
      const Complex once = Complex{re[1][i], im[1][i]} * phase;
      const Complex twice = Complex{re[2][i], im[2][i]} * phase;
      sum = sum + Local{plain.re,
                        {-x.rate * plain.im, -once.im, -z.rate * plain.im},
                        {-x.rate * x.rate * plain.re, -twice.re, -z.rate * z.rate * plain.re},
                        {-z.rate * once.re, -x.rate * z.rate * plain.re, -x.rate * once.re}};
    }
  }
};

struct Sums {
  float values;
  float squares;
};

struct RunningSums {
  Pixels padded;
  Int3 box;
  float factor;
  Sums* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    Sums* const sums = to + image * box.size();
    share_sites(team, box.x, box.y, box.z, [&](int x, int y, int z, std::int64_t within) {
      const float value = padded(image, x, y, z) * factor;
      sums[within] = {value, value * value};
    });
    std::int64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= along(box, axis++)) {
      const int length = along(box, axis);
      team.synchronize();
      for (std::int64_t line = team.rank(); length > 1 && line < box.size() / length; line += Team::size) {
        Sums* at = sums + line / stride * stride * length + line % stride;
        double values = 0;
        double squares = 0;
        for (int i = 0; i < length; ++i, at += stride)
          *at = {static_cast<float>(values += at->values), static_cast<float>(squares += at->squares)};
      }
    }
  }
};

/// A linear correlation falls as the overlap shrinks, which draws its peak towards zero. The correlation
/// coefficient of the overlap alone does not.
struct Overlap {
  const Sums* image;
  const Sums* reference;
  Int3 box;

  /// Of the pixels that stay in the box when they are moved back by `shift`.
  IMGCACHE_INLINE Sums kept(const Sums* running, Int3 shift) const {
    const auto ends = [](int by, int length) { return std::array{length - 1 + std::min(by, 0), by - 1}; };
    const std::array<int, 2> xs = ends(shift.x, box.x), ys = ends(shift.y, box.y), zs = ends(shift.z, box.z);
    Sums sum{0, 0};
    IMGCACHE_UNROLL
    for (int corner = 0; corner < 8; ++corner) {
      const int i = corner % 2, j = corner / 2 % 2, k = corner / 4;
      if (xs[i] < 0 || ys[j] < 0 || zs[k] < 0) continue;
      const Sums part = running[(std::int64_t{zs[k]} * box.y + ys[j]) * box.x + xs[i]];
      const float sign = (i + j + k) % 2 == 0 ? 1 : -1;
      sum = {sum.values + sign * part.values, sum.squares + sign * part.squares};
    }
    return sum;
  }

  /// What the overlap's means add to the correlation, and the product of its norms without them.
  IMGCACHE_INLINE std::array<float, 2> terms(Int3 shift) const {
    const Int3 extent{box.x - std::abs(shift.x), box.y - std::abs(shift.y), box.z - std::abs(shift.z)};
    if (extent.x <= 0 || extent.y <= 0 || extent.z <= 0) return {0, 0};
    const float share = 1 / static_cast<float>(extent.size());
    const Sums a = kept(image, shift);
    const Sums b = kept(reference, {-shift.x, -shift.y, -shift.z});
    const auto power = [&](Sums of) { return std::max(of.squares - of.values * of.values * share, 0.0F); };
    return {a.values * b.values * share, std::sqrt(power(a) * power(b))};
  }

  /// The coefficient, given the correlation at the same shift.
  template <class Team>
  IMGCACHE_INLINE Local coefficient(Team team, const Local& correlation, PeakBand band,
                                    const Vector& shift) const {
    // A period in which the kernel meets no shift twice.
    const auto period = [](int length) { return length == 1 ? 1 : 2 * (length + PeakBand::most_taps); };
    const Int3 n{period(box.x), period(box.y), period(box.z)};
    const auto read = [&](int x, int y, int z) {
      return terms({signed_index(x, n.x), signed_index(y, n.y), signed_index(z, n.z)});
    };
    // The terms are smooth, however sharp the peak is.
    const PeakBand smooth = PeakBand::below_nyquist(PeakBand::narrowest);
    const std::array<Local, 2> both =
        interpolate<2>(team, read, n, band.cutoff < smooth.cutoff ? band : smooth, shift);
    const Local& means = both[0];
    const Local& norms = both[1];
    Local result{(correlation.value - means.value) / norms.value};
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i)
      result.slope[i] = (correlation.slope[i] - means.slope[i] - result.value * norms.slope[i]) / norms.value;
    const auto second = [&](int i, int j) {
      return (correlation.second(i, j) - means.second(i, j) - result.value * norms.second(i, j) -
              result.slope[i] * norms.slope[j] - result.slope[j] * norms.slope[i]) /
             norms.value;
    };
    result.bend = {second(0, 0), second(1, 1), second(2, 2)};
    result.twist = {second(1, 2), second(0, 2), second(0, 1)};
    return result;
  }

  /// A small overlap may match well by chance, so at least half of the maximum's stays on each axis.
  IMGCACHE_INLINE Bounds narrowed(Bounds bounds, const Vector& maximum) const {
    IMGCACHE_UNROLL
    for (int i = 0; i < 3; ++i) {
      const float reach = (static_cast<float>(along(box, i) - 1) + std::abs(maximum[i])) / 2;
      bounds.low[i] = std::max(bounds.low[i], -reach);
      bounds.high[i] = std::min(bounds.high[i], reach);
    }
    return bounds;
  }
};

template <bool Linear>
struct RefineShift {
  Prepared::Arrays<float, Complex, Best> images;
  Prepared::Arrays<const float, const Complex, const Best> references;
  std::int64_t first_reference;
  std::int64_t reference_count;
  Int3 shape;
  Int3 box;
  Bounds bounds;
  bool has_own_spectra;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    Best& best = images.best[image];
    const std::int64_t reference = best.reference - first_reference;
    if (best.status != Status::ok || reference < 0 || reference >= reference_count) return;
    const Maximum& maximum = best.maximum;
    const std::int64_t bins = Int3{shape.x / 2 + 1, shape.y, shape.z}.size();
    const Complex* const own =
        has_own_spectra ? reinterpret_cast<const Complex*>(images.extra) : images.spectra;
    const Complex* const others =
        has_own_spectra ? reinterpret_cast<const Complex*>(references.extra) : references.spectra;
    const CrossSpectrum spectrum{own + image * bins, others + reference * bins, shape, PeakBand::of(maximum)};
    Top top;
    if constexpr (Linear) {
      const Overlap overlap{reinterpret_cast<const Sums*>(images.extra) + image * box.size(),
                            reinterpret_cast<const Sums*>(references.extra) + reference * box.size(), box};
      const auto surface = [&](const Vector& shift) {
        return overlap.coefficient(team, spectrum.at(team, shift), spectrum.band, shift);
      };
      top = climb_highest(surface, maximum, shape, overlap.narrowed(bounds, maximum.shift()));
    } else {
      top = climb_highest([&](const Vector& shift) { return spectrum.at(team, shift); }, maximum, shape,
                          bounds);
    }
    if (team.rank() == 0) best.shift = top.shift;
  }
};

}  // namespace

void refine_shifts(Context& context, const Refinement& refinement, const Prepared& images,
                   const Prepared& references) {
  Step step(context);
  const auto image_memory = step.modify(images.memory);
  const auto reference_memory = step.read(references.memory);
  step.begin();
  const Shape shape = refinement.shape;
  const auto body = [&]<bool Linear>(std::bool_constant<Linear> /*linear*/) {
    return RefineShift<Linear>{images.at(image_memory.get()),
                               references.at(reference_memory.get()),
                               references.position,
                               references.count,
                               to_int3(shape),
                               to_int3(refinement.box.value_or(shape)),
                               Bounds::within(shape, refinement.max_shift),
                               refinement.has_own_spectra};
  };
  const Executor& executor = step.executor();
  if (refinement.box) return for_each_team<256>(executor, images.count, shape.size(), body(std::true_type()));
  if (shape.size() <= 160 * 160)
    return for_each_team<128>(executor, images.count, shape.size(), body(std::false_type()));
  for_each_team<512>(executor, images.count, shape.size(), body(std::false_type()));
}

void write_running_sums(const Executor& executor, const Pixels& padded, Shape box, float factor,
                        std::int64_t count, float* to) {
  for_each_team(executor, count, 3 * box.size(),
                RunningSums{padded, to_int3(box), factor, reinterpret_cast<Sums*>(to)});
}

}  // namespace imgcache::detail
