#include "classify/class_images.hpp"

#include "common/batches.hpp"
#include "common/operand.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "particles/centred_images.hpp"
#include "particles/levels.hpp"

namespace imgcache::detail {
namespace {

IMGCACHE_INLINE float ring_at(int x, int y, Int3 shape) {
  const auto longest = static_cast<float>(std::max(shape.x, shape.y));
  return longest * std::sqrt(squared({static_cast<float>(x) / static_cast<float>(shape.x),
                                      static_cast<float>(y) / static_cast<float>(shape.y)}));
}

struct ApplyMask {
  const float* images;
  Int3 shape;
  Mask mask;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 from_centre{site.x - shape.x / 2, site.y - shape.y / 2};
    to[site.flat] =
        images[site.flat] * mask(static_cast<float>(from_centre.x), static_cast<float>(from_centre.y));
  }
};

struct CompareRing {
  const Complex* first;
  const Complex* second;
  Int3 shape;
  RingAgreement* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int columns = shape.x / 2 + 1;
    const auto ring = static_cast<float>(site.x);
    const float rings_per_column = ring_at(1, 0, shape);
    RingAgreement sums;
    for (int row = 0; row < shape.y; ++row) {
      const int y = signed_index(row, shape.y);
      const float height = ring_at(0, y, shape);
      const float inner = std::max(ring - 0.5F, height);
      for (auto x = static_cast<int>(std::sqrt(inner * inner - height * height) / rings_per_column);
           x < columns; ++x) {
        const float at = ring_at(x, y, shape);
        if (at >= ring + 0.5F) break;
        if (at < ring - 0.5F) continue;
        const std::int64_t bin = (site.image * shape.y + row) * columns + x;
        sums = sums +
               RingAgreement{(first[bin] * conj(second[bin])).re, squared(first[bin]), squared(second[bin])};
      }
    }
    to[site.flat] = sums;
  }
};

struct FilterRings {
  const float* gains;
  int rings;
  Int3 shape;
  Complex* spectra;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const float ring = ring_at(site.x, signed_index(site.y, shape.y), shape);
    const auto below = static_cast<int>(ring);
    const float* const near = gains + site.image * rings + below;
    const float gain =
        below + 1 < rings ? near[0] + (ring - static_cast<float>(below)) * (near[1] - near[0]) : 0.0F;
    spectra[site.flat] = spectra[site.flat] * (gain / static_cast<float>(shape.size()));
  }
};

struct FindCentre {
  const float* images;
  Int3 shape;
  Mask mask;
  const Level* levels;
  Complex* centres;

  struct Moments {
    Complex first{0, 0};
    float mass = 0;

    IMGCACHE_PORTABLE Moments operator+(const Moments& other) const {
      return {first + other.first, mass + other.mass};
    }
  };

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Int3 centre{shape.x / 2, shape.y / 2};
    const auto visit = [&](auto use) {
      share_sites(team, shape.x, shape.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
        const Complex at{static_cast<float>(x - centre.x), static_cast<float>(y - centre.y)};
        use(at, mask(at.re, at.im) * levels[image].normalised(images[image * shape.size() + within]));
      });
    };
    float skew = 0;
    visit([&](Complex /*at*/, float value) { skew += value * value * value; });
    const float sign = team.reduce(skew, Plus()) < 0 ? -1.0F : 1.0F;
    Moments sums;
    visit([&](Complex at, float value) {
      const float mass = std::max(sign * value, 0.0F);
      sums = sums + Moments{at * mass, mass};
    });
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) centres[image] = sums.first * (sums.mass > 0 ? 1 / sums.mass : 0.0F);
  }
};

/// Calls `use(step, batch, pixels, levels, scratch)` for each batch. The scratch is a Complex for each image.
template <class Use>
void with_levels(Context& context, const Stack& images, std::span<const ParticleTerms> terms, Mask mask,
                 Zero zero, Use use) {
  for_each_batch(context, images, nullptr, batch_limit(context, sizeof(Level) + sizeof(Complex)),
                 [&](const Batch& batch) {
                   const std::int64_t count = batch.images.count;
                   Step step(context);
                   const CentredImages operand(step, batch.images, terms.subspan(batch.position, count));
                   const auto levels = step.scratch<Level>(count);
                   const auto scratch = step.scratch<Complex>(count);
                   step.begin();
                   const Pixels pixels = operand.fetch();
                   find_levels(step.executor(), pixels, count, mask, zero, levels.get());
                   use(step, batch, pixels, levels.get(), scratch.get());
                 });
}

}  // namespace

std::vector<RingAgreement> compare_rings(Context& context, const Stack& first, const Stack& second,
                                         Mask mask) {
  const Shape shape = first.shape();
  const std::int64_t rings = ring_count(shape);
  const std::int64_t bins = spectrum_shape(shape).size();
  std::vector<RingAgreement> all(first.size() * rings);
  for_each_batch(
      context, first, &second, batch_limit(context, 5 * spectrum_bytes(shape)), [&](const Batch& batch) {
        const std::int64_t count = batch.images.count;
        Step step(context);
        const auto ones = step.read(batch.images);
        const auto others = step.read(batch.partners);
        const auto masked = step.scratch<float>(2 * count * shape.size());
        const auto spectra = step.scratch<Complex>(2 * count * bins);
        const auto sums = step.scratch<RingAgreement>(count * rings);
        const ForwardFft forward(step, shape, 2 * count);
        step.begin();
        for_each(step.executor(), shape, count, ApplyMask{ones.get(), to_int3(shape), mask, masked.get()});
        for_each(step.executor(), shape, count,
                 ApplyMask{others.get(), to_int3(shape), mask, masked.get() + count * shape.size()});
        forward(masked.get(), spectra.get());
        for_each(step.executor(), {rings}, count,
                 CompareRing{spectra.get(), spectra.get() + count * bins, to_int3(shape), sums.get()});
        const std::vector<RingAgreement> found = step.download(sums.get(), count * rings);
        std::copy(found.begin(), found.end(), all.begin() + batch.position * rings);
      });
  return all;
}

Stack filter_rings(Context& context, const Stack& images, const std::vector<float>& gains) {
  const Shape shape = images.shape();
  const std::int64_t rings = ring_count(shape);
  const Output output{.shape = shape, .scratch_bytes = 3 * spectrum_bytes(shape)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const LinearOperand operand(step, batch.images, false);
    const auto table = step.scratch<float>(count * rings);
    const auto spectra = step.scratch<Complex>(count * spectrum_shape(shape).size());
    const ForwardFft forward(step, shape, count);
    const InverseFft inverse(step, shape, count);
    step.begin();
    const auto own = gains.begin() + batch.position * rings;
    step.upload(table.get(), std::vector(own, own + count * rings));
    forward(operand.fetch(), spectra.get());
    for_each(step.executor(), spectrum_shape(shape), count,
             FilterRings{table.get(), static_cast<int>(rings), to_int3(shape), spectra.get()});
    inverse(spectra.get(), out.get());
  });
}

std::vector<Complex> centres_of_mass(Context& context, const Stack& images, Mask mask) {
  std::vector<Complex> all(images.size());
  with_levels(
      context, images, std::vector<ParticleTerms>(images.size()), mask, Zero::rim,
      [&](const Step& step, const Batch& batch, const Pixels& pixels, const Level* levels, Complex* centres) {
        for_each_team(step.executor(), batch.images.count, 4 * pixels.shape.size(),
                      FindCentre{pixels.data, pixels.shape, mask, levels, centres});
        const std::vector<Complex> found = step.download(centres, batch.images.count);
        std::copy(found.begin(), found.end(), all.begin() + batch.position);
      });
  return all;
}

std::vector<Status> statuses_of(Context& context, const Stack& images, std::span<const ParticleTerms> terms,
                                Mask mask) {
  std::vector<Status> all(images.size());
  with_levels(context, images, terms, mask, Zero::inside,
              [&](const Step& step, const Batch& batch, const Pixels& /*pixels*/, const Level* levels,
                  Complex* /*scratch*/) {
                std::int64_t position = batch.position;
                for (const Level& level : step.download(levels, batch.images.count))
                  all[position++] = level.status;
              });
  return all;
}

}  // namespace imgcache::detail
