#include "ctf/polar_spectrum.hpp"

#include <cmath>

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

/// Leaves the mean power in each bin's `excess`.
struct GatherPolarBins {
  const Complex* spectrum;
  const float* amplitudes;  ///< if there is no spectrum
  Int3 shape;
  float scale;
  float ring_width;
  PolarBin* bins;

  IMGCACHE_INLINE float power(int x, int y) const {
    if (spectrum != nullptr)
      return squared(spectrum[std::int64_t{wrap(y, shape.y)} * (shape.x / 2 + 1) + x] * scale);
    const float amplitude = amplitudes[std::int64_t{y + shape.y / 2} * shape.x + x + shape.x / 2] * scale;
    return amplitude > 0 ? amplitude * amplitude : 0;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto nx = static_cast<float>(shape.x), ny = static_cast<float>(shape.y);
    const float inner = static_cast<float>(site.y) * ring_width;
    const float outer = static_cast<float>(site.y + 1) * ring_width;
    const Complex from = sector_direction(static_cast<float>(site.x));
    const Complex to = sector_direction(static_cast<float>(site.x + 1));
    // The axes hold the detector's stripes and the image's edges, which a stored spectrum has spread.
    const int off_axis = spectrum != nullptr ? 1 : 2;
    const int last_x = (shape.x - 1) / 2, last_y = (shape.y - 1) / 2;
    const int top = std::max(static_cast<int>(std::min(inner * from.im, outer * from.im) * ny) - 1, -last_y);
    const int bottom = std::min(static_cast<int>(std::max(inner * to.im, outer * to.im) * ny) + 1, last_y);
    const int left = std::max(static_cast<int>(inner * std::min(from.re, to.re) * nx), off_axis);
    const int right = std::min(static_cast<int>(outer * std::max(from.re, to.re) * nx) + 1, last_x);

    float count = 0, powers = 0, squares = 0;
    for (int y = top; y <= bottom; ++y) {
      if (std::abs(y) < off_axis) continue;
      const float ky = static_cast<float>(y) / ny;
      const auto column_at = [&](float radius) {
        return static_cast<int>(std::sqrt(std::max(radius * radius - ky * ky, 0.0F)) * nx);
      };
      const int last = std::min(column_at(outer) + 1, right);
      for (int x = std::max(column_at(inner), left); x <= last; ++x) {
        const float kx = static_cast<float>(x) / nx;
        const float square = kx * kx + ky * ky;
        if (square < inner * inner || square >= outer * outer || from.re * ky < from.im * kx ||
            to.re * ky >= to.im * kx)
          continue;
        count += 1;
        powers += power(x, y);
        squares += square;
      }
    }
    const Complex middle =
        sector_direction(static_cast<float>(site.x) + 0.5F) * (count > 0 ? std::sqrt(squares / count) : 0.0F);
    bins[site.flat] = powers > 0 ? PolarBin{count, powers / count, middle.re, middle.im} : PolarBin{};
  }
};

IMGCACHE_INLINE float median_of_three(float a, float b, float c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

IMGCACHE_INLINE float median_of_five(float a, float b, float c, float d, float e) {
  return median_of_three(std::max(std::min(a, b), std::min(c, d)), std::min(std::max(a, b), std::max(c, d)),
                         e);
}

/// Clips the bins of a ring that stand far above their neighbours, and then measures it.
struct LevelPolarRings {
  PolarBin* bins;
  PolarRing* rings;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    PolarBin* const ring = bins + site.flat * ctf_sectors;
    float powers[ctf_sectors];
    float counts[ctf_sectors];
    int filled = 0;
    for (int sector = 0; sector < ctf_sectors; ++sector) {
      if (ring[sector].count == 0) continue;
      powers[filled] = ring[sector].excess;
      counts[filled++] = ring[sector].count;
    }
    rings[site.flat] = {};
    if (filled == 0) return;

    const auto power_at = [&](int at) { return powers[(at + 2 * filled) % filled]; };
    const auto pair_count = [&](int at) { return 1 / (1 / counts[at] + 1 / counts[(at + 1) % filled]); };
    float logarithms = 0, steps = 0;
    for (int at = 0; at < filled; ++at) {
      logarithms += std::log(powers[at]);
      steps += std::abs(std::log(powers[at] / power_at(at + 1))) * std::sqrt(pair_count(at));
    }
    const float typical = std::exp(logarithms / static_cast<float>(filled));
    const float sigma = 1.25F * steps / static_cast<float>(filled);

    float count = 0, total = 0, squares = 0;
    for (int sector = 0, at = 0; sector < ctf_sectors; ++sector) {
      PolarBin& bin = ring[sector];
      if (bin.count == 0) continue;
      const float near =
          median_of_five(power_at(at - 2), power_at(at - 1), powers[at], power_at(at + 1), power_at(at + 2));
      const float margin = 1 + 2 * sigma / std::sqrt(bin.count);
      bin.excess = std::min(bin.excess, std::max(near, typical) * margin * margin);
      count += bin.count;
      total += bin.count * bin.excess;
      squares += bin.count * (bin.x * bin.x + bin.y * bin.y);
      ++at;
    }
    for (int sector = 0; sector < ctf_sectors; ++sector) {
      if (ring[sector].count > 0) ring[sector].excess = ring[sector].excess * (count / total) - 1;
    }
    rings[site.flat] = {count, std::log(total / count), squares / count};
  }
};

/// Turns each bin back into a power, less what its sector has over a long stretch of the radius, as drift and
/// edges cause. A little of that is left, because wide astigmatic rings look the same.
struct EvenPolarSectors {
  const PolarBin* bins;
  const PolarRing* rings;
  int ring_count;
  PolarBin* evened;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr float left_alone = 0.1F;
    PolarBin bin = bins[site.flat];
    if (bin.count > 0) {
      const int reach = std::min(site.y / 2, ring_count / 8) + 4;
      float weights = 0, sum = 0;
      for (int ring = std::max(site.y - reach, 0); ring < std::min(site.y + reach, ring_count); ++ring) {
        const PolarBin near = bins[ring * ctf_sectors + site.x];
        const float weight = near.count * static_cast<float>(reach - std::abs(ring - site.y));
        weights += weight;
        sum += weight * (1 + near.excess);
      }
      const float lasting = std::log(std::max(sum / weights, 1e-6F));
      const float allowed = left_alone + std::sqrt(static_cast<float>(reach) / weights);
      const float removed = lasting - std::min(std::max(lasting, -allowed), allowed);
      bin.excess = std::max(1 + bin.excess, 1e-6F) * std::exp(rings[site.y].level - removed);
    }
    evened[site.flat] = bin;
  }
};

/// From the differences between sectors. A few rings are taken together, as neighbouring frequencies of a
/// stored spectrum, or of an image that is partly empty, are not independent.
struct MeasurePolarNoise {
  const PolarBin* bins;
  int ring_count;
  PolarRing* rings;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr int reach = 4;
    float last_count = 0, last_mean = 0, squares = 0, pairs = 0;
    for (int sector = 0; sector < ctf_sectors; ++sector) {
      float count = 0, sum = 0;
      for (int ring = std::max(site.x - reach, 0); ring < std::min(site.x + reach, ring_count); ++ring) {
        const PolarBin bin = bins[ring * ctf_sectors + sector];
        count += bin.count;
        sum += bin.count * bin.excess;
      }
      if (count == 0) continue;
      const float mean = sum / count;
      if (last_count > 0) {
        squares += (mean - last_mean) * (mean - last_mean) / (1 / count + 1 / last_count);
        pairs += 1;
      }
      last_count = count;
      last_mean = mean;
    }
    rings[site.x].noise = pairs > 0 ? squares / pairs : 0;
  }
};

/// Two to a frequency, so that they blur nothing, up to as many as the closest Thon rings need.
int count_rings(Shape shape, double highest_frequency) {
  return static_cast<int>(
      std::clamp(2 * highest_frequency * static_cast<double>(shortest_side(shape)), 1.0, 768.0));
}

}  // namespace

PolarSpectrum::PolarSpectrum(Step& step, const Piece& image, bool stored, double highest_frequency)
    : step_(step),
      shape_(image.shape()),
      rings_(count_rings(shape_, highest_frequency)),
      ring_width_(highest_frequency / rings_),
      image_(step, image, false),
      moments_(step, shape_, 1),
      uneven_(step.scratch<PolarBin>(std::int64_t{rings_} * ctf_sectors)),
      bins_(step.scratch<PolarBin>(std::int64_t{rings_} * ctf_sectors)),
      profile_(step.scratch<PolarRing>(rings_)) {
  if (stored) return;
  transform_.emplace(step, shape_, 1);
  spectrum_ = step.scratch<Complex>(spectrum_shape(shape_).size());
}

Moments PolarSpectrum::moments() const {
  pixels_ = image_.fetch();
  return step_.download(moments_.find(pixels_), 1).front();
}

RingProfile PolarSpectrum::measure(double scale, IceBand ice) const {
  if (transform_) {
    (*transform_)(pixels_, spectrum_.get());
    scale *= std::sqrt(static_cast<double>(shape_.size()));
  }
  for_each(step_.executor(), {ctf_sectors, rings_}, 1,
           GatherPolarBins{transform_ ? spectrum_.get() : nullptr, pixels_, to_int3(shape_),
                           static_cast<float>(1 / scale), static_cast<float>(ring_width_), uneven_.get()});
  for_each(step_.executor(), {rings_}, 1, LevelPolarRings{uneven_.get(), profile_.get()});
  for_each(step_.executor(), {ctf_sectors, rings_}, 1,
           EvenPolarSectors{uneven_.get(), profile_.get(), rings_, bins_.get()});
  for_each(step_.executor(), {rings_}, 1, LevelPolarRings{bins_.get(), profile_.get()});
  for_each(step_.executor(), {rings_}, 1, MeasurePolarNoise{bins_.get(), rings_, profile_.get()});
  return ring_profile(step_.download(profile_.get(), rings_), ring_width_,
                      1 / static_cast<double>(shortest_side(shape_)), ice);
}

}  // namespace imgcache::detail
