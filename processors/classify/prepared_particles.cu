#include "classify/prepared_particles.hpp"

#include <cstring>
#include <imgcache/image/select.hpp>

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "particles/centred_images.hpp"
#include "particles/masked_images.hpp"

namespace imgcache::detail {
namespace {

constexpr Encoding plain_halves{PixelType::float16};

/// What is too large becomes the largest float16, and what is too small for a normal one becomes 0.
IMGCACHE_INLINE std::uint32_t half_bits_of(float value) {
  const float size = std::min(std::abs(value), 65504.0F);
  std::uint32_t bits = 0;
  memcpy(&bits, &size, sizeof bits);
  return (value < 0 ? 0x8000U : 0U) | (size >= 0x1p-14F ? (bits - (112U << 23U) + 0x1000U) >> 13U : 0U);
}

struct KeepLowFrequencies {
  const Complex* spectra;
  Int3 box;
  int kept_rows;
  float scale;
  std::uint32_t* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int row = wrap(signed_index(site.y, kept_rows), box.y);
    const Complex value = spectra[(site.image * box.y + row) * (box.x / 2 + 1) + site.x] * scale;
    to[site.flat] = half_bits_of(value.re) | half_bits_of(value.im) << 16U;
  }
};

struct RestoreSpectrum {
  const Complex* from;
  Int3 kept;
  Int3 box;
  float scale;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int y = signed_index(site.y, box.y);
    const int width = kept.x / 2 + 1;
    if (site.x >= width || 2 * y >= kept.y || -2 * y > kept.y) {
      to[site.flat] = {0, 0};
      return;
    }
    const float turns = static_cast<float>(site.x * (box.x / 2) % box.x) / static_cast<float>(box.x) +
                        static_cast<float>(y * (box.y / 2) % box.y) / static_cast<float>(box.y);
    to[site.flat] =
        from[(site.image * kept.y + wrap(y, kept.y)) * width + site.x] * unit_turn(-turns) * scale;
  }
};

/// Where opposite edges of a box meet in a step, whitening would raise a frame that all particles share.
Mask border_of(Shape box) {
  const auto side = static_cast<float>(longest_side(box));
  const float edge = std::max(side / 12, 1.0F);
  return {edge, edge, side / 2 - edge};
}

/// With it, white noise has the same variance in its spectrum as in its pixels.
float unitary_scale(Shape box) { return 1 / std::sqrt(static_cast<float>(box.size())); }

}  // namespace

PreparedParticles prepare_particles(Context& context, const Stack& particles,
                                    const Preprocessor& preprocessor, std::vector<ParticleTerms> terms,
                                    double highest, std::int64_t first, std::int64_t run) {
  const Shape box = preprocessor.shape;
  // An odd side has no Nyquist frequency, which cropping would have to share out.
  const auto keep = [&](std::int64_t side) {
    return std::min(side, 2 * static_cast<std::int64_t>(highest * static_cast<double>(side)) + 1);
  };
  const Shape kept{keep(box.nx), keep(box.ny)};
  const Shape record = stored_shape(kept, Domain::fourier);
  const auto& store = state_of(context).store;
  const auto state =
      std::make_shared<StackState>(store, record, Domain::real, particles.size(), plain_halves);
  std::vector<Status> statuses(particles.size());

  constexpr std::int64_t most_runs = 32;
  const std::int64_t limit = std::min(roomy_batch_limit(context, 3 * spectrum_bytes(box)), most_runs * run);
  for_each_batch(context, particles, nullptr, limit, [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    Step step(context);
    const CentredImages operand(step, batch.images, std::span(terms).subspan(batch.position, count));
    std::vector<std::pair<Piece, Step::Ref<std::byte>>> chunks;
    for (std::int64_t done = 0; done < count; done += chunks.back().first.count) {
      const std::int64_t size = std::min(count - done, run - (first + batch.position + done) % run);
      const Piece piece = new_piece(store, record, Domain::real, size, plain_halves);
      keep_resident(context, piece);
      chunks.emplace_back(piece, step.encoded(piece, Access::overwrite));
    }
    const auto levels = step.scratch<Levels>(count);
    const auto pixels = step.scratch<float>(count * box.size());
    const auto spectra = step.scratch<Complex>(count * spectrum_shape(box).size());
    const ForwardFft forward(step, box, count);
    step.begin();

    const Executor& executor = step.executor();
    const Pixels centred = operand.fetch();
    find_levels(executor, centred, count, preprocessor.mask, Zero::rim, levels.get());
    write_masked(executor, centred, count, levels.get(),
                 {border_of(box), box, Masking::Keeps::inside, true, preprocessor.sign()}, pixels.get());
    forward(pixels.get(), spectra.get());
    std::int64_t done = 0;
    for (const auto& [piece, memory] : chunks) {
      for_each(executor, spectrum_shape(kept), piece.count,
               KeepLowFrequencies{spectra.get() + done * spectrum_shape(box).size(), to_int3(box),
                                  static_cast<int>(kept.ny), unitary_scale(box),
                                  reinterpret_cast<std::uint32_t*>(memory.get())});
      state->place(batch.position + done, piece);
      done += piece.count;
    }
    std::ranges::transform(step.download(levels.get(), count), statuses.begin() + batch.position,
                           &Levels::status);
  });
  particles.hint(Hint::will_not_need);
  return {box, kept, Internals::make<Stack>(state), std::move(terms), std::move(statuses)};
}

PreparedParticles PreparedParticles::some(Context& context,
                                          const std::vector<std::int64_t>& positions) const {
  PreparedParticles chosen{box, kept, select(context, spectra, positions), {}, {}};
  chosen.spectra.hint(Hint::keep_resident);
  for (const std::int64_t position : positions) {
    chosen.terms.push_back(terms[position]);
    chosen.statuses.push_back(statuses[position]);
  }
  return chosen;
}

void PreparedParticles::restore(Context& context, std::int64_t count,
                                const std::function<void(const Stack&, std::int64_t)>& use) const {
  const auto& store = state_of(context).store;
  const std::int64_t limit = roomy_batch_limit(context, 4 * spectrum_bytes(box));
  // Chunk by chunk, so that the batches are alike and share their FFT plans.
  for (std::int64_t first = 0, some = 0; first < count; first += some) {
    some = std::min({limit, run_length(spectra, first), count - first});
    const auto images = std::make_shared<StackState>(store, box, Domain::real, some);
    for_each_batch(context, spectra.slice(first, first + some), nullptr, some, [&](const Batch& batch) {
      const Piece piece = new_piece(store, box, Domain::real, batch.images.count);
      Step step(context);
      const auto from = step.read(batch.images);
      const auto to = step.overwrite(piece);
      const auto whole = step.scratch<Complex>(piece.count * spectrum_shape(box).size());
      const InverseFft inverse(step, box, piece.count);
      step.begin();
      for_each(step.executor(), spectrum_shape(box), piece.count,
               RestoreSpectrum{reinterpret_cast<const Complex*>(from.get()), to_int3(kept), to_int3(box),
                               unitary_scale(box), whole.get()});
      inverse(whole.get(), to.get());
      images->place(batch.position, piece);
    });
    use(Internals::make<Stack>(images), first);
  }
}

}  // namespace imgcache::detail
