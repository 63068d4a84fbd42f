#include "particles/noise.hpp"

#include <algorithm>
#include <numeric>

#include "common/batches.hpp"
#include "core/interruption.hpp"
#include "fft/plans.hpp"
#include "image/stack_state.hpp"
#include "particles/centred_images.hpp"
#include "particles/levels.hpp"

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
                               const Mask& mask, Isolation::Keeps keeps) {
  const Shape shape = sample.shape();
  const Shape bins = spectrum_shape(shape);
  std::vector<double> power(bins.size());
  for_each_batch(context, sample, nullptr, batch_limit(context, 3 * spectrum_bytes(shape)),
                 [&](const Batch& batch) {
                   const std::int64_t count = batch.images.count;
                   Step step(context);
                   const CentredImages images(step, batch.images, terms.subspan(batch.position, count));
                   const auto levels = step.scratch<Level>(count);
                   const auto masked = step.scratch<float>(count * shape.size());
                   const auto spectra = step.scratch<Complex>(count * bins.size());
                   const ForwardFft forward(step, shape, count);
                   step.begin();
                   const Pixels pixels = images.fetch();
                   find_levels(step.executor(), pixels, count, mask, Zero::rim, levels.get());
                   isolate(step.executor(), pixels, count, levels.get(), {mask, shape, keeps}, masked.get());
                   forward(masked.get(), spectra.get());
                   const std::vector<Complex> values = step.download(spectra.get(), count * bins.size());
                   for (std::int64_t image = 0; image < count; ++image) {
                     for (std::int64_t bin = 0; bin < bins.size(); ++bin)
                       power[bin] += squared(values[image * bins.size() + bin]);
                   }
                 });

  const Int3 n = to_int3(shape);
  double area = 0;
  std::vector<double> sums(ring_count(shape));
  std::vector<double> counts(sums.size());
  for (int y = 0; y < n.y; ++y) {
    for (int x = 0; x < n.x; ++x) {
      const double outside =
          1 - mask(static_cast<float>(signed_index(x, n.x)), static_cast<float>(signed_index(y, n.y)));
      area += keeps == Isolation::Keeps::outside ? outside * outside : 1;
      const double frequency = std::hypot(1.0 * x / n.x, 1.0 * signed_index(y, n.y) / n.y);
      const auto ring = static_cast<std::size_t>(std::lround(frequency / ring_width(shape)));
      if (x >= bins.nx || ring >= sums.size()) continue;
      sums[ring] += power[y * bins.nx + x];
      counts[ring] += 1;
    }
  }
  for (std::size_t ring = 0; ring < sums.size(); ++ring) sums[ring] /= std::max(counts[ring] * area, 1.0);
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

NoiseModel estimate_noise(Context& context, const Stack& particles, const Treatment& treatment) {
  const Shape shape = treatment.shape;
  const std::int64_t rings = ring_count(shape);
  NoiseModel model{std::vector<double>(rings, 1), std::vector<double>(rings, 1)};
  if (treatment.ctf_mode == CtfMode::none || particles.empty()) return model;

  constexpr std::int64_t most = 256;
  std::vector<std::int64_t> positions(std::min(most, particles.size()));
  std::vector<ParticleTerms> terms;
  std::vector<double> transfer(rings);
  std::vector<double> imprint(rings);  // what premultiplying has done to the noise
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    positions[i] = i * particles.size() / std::ssize(positions);
    const CtfTerms ctf =
        terms.emplace_back(treatment.terms(particles.slice(positions[i], positions[i] + 1))[0]).ctf;
    for (std::int64_t ring = 0; ring < rings; ++ring) {
      const double square = mean_square(ctf, static_cast<double>(ring) * ring_width(shape));
      transfer[ring] += square / static_cast<double>(positions.size());
      imprint[ring] += (ctf.correction == CtfCorrection::premultiplied ? square : 1) /
                       static_cast<double>(positions.size());
    }
  }
  if (treatment.ctf_mode == CtfMode::weight) model.transfer = transfer;

  const Stack sample = take_sample(context, particles, positions);
  const std::vector<double> outside =
      ring_power(context, sample, terms, treatment.mask, Isolation::Keeps::outside);
  const std::vector<double> whole = ring_power(context, sample, terms, treatment.mask, Isolation::Keeps::all);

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
