// The power of an image's rounding errors is bounded, but not their place: they spread over all frequencies
// of a smooth image, and gather in a few of a periodic one. So no fixed floor fits both. Instead the weakest
// frequencies are dropped, as many as stay within that bound together.

#include "correlation/phases.hpp"

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

// Bounds on the relative root-mean-square error that float32 leaves, each a few times the usual one.
constexpr double storage_error = 0x1p-23;
constexpr double transform_error = 0x1p-19;

constexpr int floors = 16;
constexpr float floor_ratio = 4;
/// As a share of the average.
constexpr double faint_power = 1e-4;

/// The power below each of the floors 1, 4, 16 and so on.
struct PowerBelow {
  float sums[floors] = {};  // a plain array, as it must become registers

  IMGCACHE_PORTABLE void add(float power, float copies) {
    float floor = 1;
    IMGCACHE_UNROLL
    for (int i = 0; i < floors; ++i, floor *= floor_ratio) sums[i] += power < floor ? copies * power : 0;
  }

  IMGCACHE_PORTABLE PowerBelow operator+(PowerBelow other) const {
    IMGCACHE_UNROLL
    for (int i = 0; i < floors; ++i) other.sums[i] += sums[i];
    return other;
  }

  /// The highest floor with no more than `bound` below it.
  IMGCACHE_PORTABLE float floor_within(float bound) const {
    float floor = 1;
    IMGCACHE_UNROLL
    for (int i = 1; i < floors; ++i) floor *= sums[i] <= bound ? floor_ratio : 1;
    return std::min(floor, bound);
  }
};

struct KeepPhases {
  Complex* spectra;
  Int3 shape;
  Int3 bins;
  double norm;
  Levels* levels;
  Complex* faded;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    if (levels[image].status != Status::ok) return;
    Complex* const spectrum = spectra + image * bins.size();
    // Powers are in units of the rounding errors' average, so that their bound is the number of frequencies.
    const double rounding =
        storage_error * storage_error * levels[image].offset_power + transform_error * transform_error;
    const auto unit = static_cast<float>(norm * norm * rounding);
    const auto bound = static_cast<float>(shape.size());
    const auto each_bin = [&](auto visit) {
      share_sites(team, bins.x, bins.y, bins.z, [&](int x, int /*y*/, int /*z*/, std::int64_t within) {
        Complex& bin = spectrum[within];
        const float power = within == 0 ? 0 : (bin.re * bin.re + bin.im * bin.im) / unit;
        visit(bin, power, x == 0 || 2 * x == shape.x ? 1 : 2);  // the other half of the spectrum counts too
      });
    };

    PowerBelow below;
    each_bin([&](Complex& /*bin*/, float power, int copies) {
      if (power < bound) below.add(power, static_cast<float>(copies));
    });
    const float floor = team.reduce(below, Plus()).floor_within(bound);

    std::int64_t kept = 0;
    each_bin([&](Complex& /*bin*/, float power, int copies) { kept += power >= floor ? copies : 0; });
    kept = team.reduce(kept, Plus());
    if (kept == 0 && team.rank() == 0) levels[image].status = Status::blank;

    const auto amplitude = static_cast<float>(
        norm * std::sqrt(bound / static_cast<double>(std::max<std::int64_t>(kept, 1)) / unit));
    const auto per_faint = static_cast<float>(rounding / faint_power);
    each_bin([&](Complex& bin, float power, int /*copies*/) {
      bin = power >= floor ? bin * (amplitude / std::sqrt(power)) : Complex{0, 0};
      if (faded != nullptr) faded[&bin - spectra] = bin * std::min(power * per_faint, 1.0F);
    });
  }
};

}  // namespace

void keep_phases(const Executor& executor, Complex* spectra, Shape shape, std::int64_t count, double norm,
                 Levels* levels, Complex* faded) {
  const Shape bins = spectrum_shape(shape);
  for_each_team<512>(executor, count, 3 * bins.size(),
                     KeepPhases{spectra, to_int3(shape), to_int3(bins), norm, levels, faded});
}

}  // namespace imgcache::detail
