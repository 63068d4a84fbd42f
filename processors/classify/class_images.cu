#include "classify/class_images.hpp"

#include <imgcache/image/select.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/mask.hpp>

#include "common/operand.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "particles/centred_images.hpp"
#include "particles/masked_images.hpp"

namespace imgcache::detail {
namespace {

struct FindCentre {
  const float* images;
  Int3 shape;
  Mask mask;
  const Levels* levels;
  Complex* centres;

  struct Mass {
    Complex first{0, 0};
    float mass = 0;

    IMGCACHE_PORTABLE Mass operator+(const Mass& other) const {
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
    Mass sums;
    visit([&](Complex at, float value) {
      const float mass = std::max(sign * value, 0.0F);
      sums = sums + Mass{at * mass, mass};
    });
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) centres[image] = sums.first * (sums.mass > 0 ? 1 / sums.mass : 0.0F);
  }
};

/// Calls `use(step, batch, pixels, levels, scratch)` for each batch. The scratch is a Complex for each image.
template <class Use>
void with_levels(Context& context, const Stack& images, std::span<const ParticleTerms> terms, Mask mask,
                 Zero zero, Use use) {
  for_each_batch(context, images, nullptr, batch_limit(context, sizeof(Levels) + sizeof(Complex)),
                 [&](const Batch& batch) {
                   const std::int64_t count = batch.images.count;
                   Step step(context);
                   const CentredImages operand(step, batch.images, terms.subspan(batch.position, count));
                   const auto levels = step.scratch<Levels>(count);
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
  const auto spectra = [&](const Stack& images) {
    return fft(context, imgcache::mask(context, images, {2 * mask.radius, mask.edge}));
  };
  return download_as<RingAgreement>(
      context, map_batches(context, first, [&](const Stack& batch, std::int64_t position) {
        return ring_agreements(context, spectra(batch), spectra(partners_of(batch, position, second)),
                               ring_count(first.shape()));
      }));
}

Stack filter_rings(Context& context, const Stack& images, std::vector<float> gains) {
  const std::int64_t rings = ring_count(images.shape());
  for (std::int64_t last = rings - 1; last < std::ssize(gains); last += rings) gains[last] = 0;
  Stack filtered = filter_by_curves(context, images, stack_of_rows(context, gains, rings));
  derive_headers(filtered, images, basic_header);
  return filtered;
}

std::vector<Complex> centres_of_mass(Context& context, const Stack& images, Mask mask) {
  std::vector<Complex> all(images.size());
  with_levels(context, images, std::vector<ParticleTerms>(images.size()), mask, Zero::rim,
              [&](const Step& step, const Batch& batch, const Pixels& pixels, const Levels* levels,
                  Complex* centres) {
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
              [&](const Step& step, const Batch& batch, const Pixels& /*pixels*/, const Levels* levels,
                  Complex* /*scratch*/) {
                std::int64_t position = batch.position;
                for (const Levels& level : step.download(levels, batch.images.count))
                  all[position++] = level.status;
              });
  return all;
}

}  // namespace imgcache::detail
