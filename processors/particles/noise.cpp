#include "particles/noise.hpp"

#include <algorithm>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/fft.hpp>
#include <numeric>

#include "core/interruption.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "ops/ring_sums.hpp"
#include "particles/centred_images.hpp"
#include "particles/masked_images.hpp"

namespace imgcache::detail {
namespace {

/// Evenly spaced particles. Those that are not in memory are read alone, not with their chunks.
Stack take_sample(Context& context, const Stack& particles, const std::vector<std::int64_t>& positions) {
  auto sample = Internals::make<Stack>(std::make_shared<StackState>(
      state_of(context).store, particles.shape(), Domain::real, std::ssize(positions)));
  for (std::int64_t i = 0; i < sample.size(); ++i) {
    Interruption::check();
    copy_piece(piece_of(sample, i, 1), fitting(piece_of(particles, positions[i], 1)));
  }
  return sample;
}

/// The mean power in each ring of the part of the images that `keeps` names, for each unit of its area.
std::vector<double> ring_power(Context& context, const Stack& sample, std::span<const ParticleTerms> terms,
                               const Mask& mask, Masking::Keeps keeps) {
  const Shape shape = sample.shape();
  const std::int64_t rings = ring_count(shape);
  const auto measure = [&](const Stack& some, std::int64_t first) {
    const Output output{.shape = shape, .scratch_bytes = bytes_of<float>(shape.size())};
    const Stack masked =
        map_stack(context, some, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
          const std::int64_t count = batch.images.count;
          const CentredImages images(step, batch.images, terms.subspan(first + batch.position, count));
          const auto levels = step.scratch<Levels>(count);
          step.begin();
          const Pixels pixels = images.fetch();
          find_levels(step.executor(), pixels, count, mask, Zero::rim, levels.get());
          write_masked(step.executor(), pixels, count, levels.get(), {mask, shape, keeps}, out.get());
        });
    return ring_means(context, fft(context, masked), rings);
  };
  const std::vector<float> powers = download_as<float>(context, map_batches(context, sample, measure));

  const Int3 n = to_int3(shape);
  double area = 0;
  for (int y = 0; y < n.y; ++y) {
    for (int x = 0; x < n.x; ++x) {
      const double outside =
          1 - mask(static_cast<float>(signed_index(x, n.x)), static_cast<float>(signed_index(y, n.y)));
      area += keeps == Masking::Keeps::outside ? outside * outside : 1;
    }
  }
  std::vector<double> sums(rings);
  for (std::int64_t i = 0; i < std::ssize(powers); ++i) sums[i % rings] += powers[i] / std::max(area, 1.0);
  return sums;
}

double mean_square(const CtfTerms& ctf, double frequency) {
  constexpr int directions = 16;
  double sum = 0;
  for (int i = 0; i < directions; ++i) {
    const Complex at = unit_turn(0.5F * static_cast<float>(i) / directions) * static_cast<float>(frequency);
    sum += ctf.weights(CtfMode::weight, at.re, at.im).model;
  }
  return sum / directions;
}

}  // namespace

NoiseModel estimate_noise(Context& context, const Stack& particles, const Preprocessor& preprocessor) {
  const Shape shape = preprocessor.shape;
  const std::int64_t rings = ring_count(shape);
  NoiseModel model{std::vector<double>(rings, 1), std::vector<double>(rings, 1)};
  if (preprocessor.ctf_mode == CtfMode::none || particles.empty()) return model;

  constexpr std::int64_t most = 256;
  std::vector<std::int64_t> positions(std::min(most, particles.size()));
  std::vector<ParticleTerms> terms;
  std::vector<double> transfer(rings);
  std::vector<double> imprint(rings);  // what premultiplying has done to the noise
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    positions[i] = i * particles.size() / std::ssize(positions);
    const CtfTerms ctf =
        terms.emplace_back(preprocessor.terms(particles.slice(positions[i], positions[i] + 1))[0]).ctf;
    for (std::int64_t ring = 0; ring < rings; ++ring) {
      const double square = mean_square(ctf, static_cast<double>(ring) * ring_width(shape));
      transfer[ring] += square / static_cast<double>(positions.size());
      imprint[ring] += (ctf.correction == CtfCorrection::premultiplied ? square : 1) /
                       static_cast<double>(positions.size());
    }
  }
  if (preprocessor.ctf_mode == CtfMode::weight) model.transfer = transfer;

  const Stack sample = take_sample(context, particles, positions);
  const std::vector<double> outside =
      ring_power(context, sample, terms, preprocessor.mask, Masking::Keeps::outside);
  const std::vector<double> whole =
      ring_power(context, sample, terms, preprocessor.mask, Masking::Keeps::all);

  std::vector<double> noise(rings);
  for (std::int64_t ring = 0; ring < rings; ++ring) {
    // Particles that were masked have nothing outside.
    noise[ring] = std::max(outside[ring], 0.1 * whole[ring]) / std::max(imprint[ring], 1e-3);
  }
  noise[0] = noise[1];
  // Where a filter has left nothing, rounding errors must not be raised to the level of the rest.
  const double floor = 0.01 * std::accumulate(noise.begin(), noise.end(), 0.0) / static_cast<double>(rings);
  if (!(floor > 0 && std::isfinite(floor))) return model;
  const double least = std::max(floor, *std::min_element(noise.begin(), noise.end()));
  for (std::int64_t ring = 0; ring < rings; ++ring)
    model.whitening[ring] = std::sqrt(least / std::max(noise[ring], floor));
  return model;
}

}  // namespace imgcache::detail
