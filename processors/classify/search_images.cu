#include "classify/search_images.hpp"

#include <bit>

#include "cache/widen.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

/// A function's frequencies spread over about this many shells to each side.
constexpr int shell_spread = 2;

struct ShellGains {
  const float* gains;
  int shells;

  /// At a place among the shells, of which number 0 goes from 0 to 1.
  IMGCACHE_INLINE float operator()(float place) const {
    const float beyond = place - static_cast<float>(shells + shell_spread);
    const float at = std::min(std::max(place - 0.5F, 0.0F), static_cast<float>(shells - 1));
    const int below = std::min(static_cast<int>(at), shells - 2);
    return (gains[below] + (at - static_cast<float>(below)) * (gains[below + 1] - gains[below])) *
           smooth_step(1 - beyond);
  }
};

IMGCACHE_INLINE CtfTerms::Weights transfer_at(const CtfTerms& ctf, CtfMode mode, Complex frequency) {
  return mode == CtfMode::none ? CtfTerms::Weights{1, 1} : ctf.weights(mode, frequency.re, frequency.im);
}

struct FilterSpectra {
  const Complex* spectra;
  const ParticleTerms* terms;
  std::int64_t count;
  CtfMode mode;
  ShellGains gains;
  Int3 box;
  Int3 kept;
  int rows;
  float shells_a_frequency;
  float scale;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int y = signed_index(site.y, rows);
    Complex value{0, 0};
    if (site.image < count && 2 * site.x < kept.x && 2 * std::abs(y) < std::min(kept.y, rows)) {
      const ParticleTerms& own = terms[site.image];
      const Complex at{static_cast<float>(site.x) / static_cast<float>(box.x),
                       static_cast<float>(y) / static_cast<float>(box.y)};
      const float gain =
          gains(std::sqrt(squared(at)) * shells_a_frequency / static_cast<float>(own.pixel_ratio));
      if (gain > 0) {
        value = spectra[(site.image * kept.y + wrap(y, kept.y)) * (kept.x / 2 + 1) + site.x] *
                (gain * scale * transfer_at(own.ctf, mode, at).particle);
      }
    }
    to[site.flat] = value;
  }
};

/// The samples have the centre first, and repeat beyond the box.
struct ReadGrid {
  const float* samples;
  const ParticleTerms* terms;
  Int3 shape;
  Complex stretch;  ///< the samples in a step of the grid
  int half_side;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const float shrink = 1 / static_cast<float>(terms[site.image].pixel_ratio);
    const float x = static_cast<float>(site.x - half_side) * stretch.re * shrink;
    const float y = static_cast<float>(site.y - half_side) * stretch.im * shrink;
    const float u = x - std::floor(x);
    const float v = y - std::floor(y);
    const int left = wrap(static_cast<int>(std::floor(x)) % shape.x, shape.x);
    const int top = wrap(static_cast<int>(std::floor(y)) % shape.y, shape.y);
    const auto along = [&](int row) {
      const float* const line = samples + (site.image * shape.y + row) * shape.x;
      return u == 0 ? line[left] : (1 - u) * line[left] + u * line[wrap(left + 1, shape.x)];
    };
    const float value = v == 0 ? along(top) : (1 - v) * along(top) + v * along(wrap(top + 1, shape.y));
    constexpr float most = 500;  // so that no sum overflows float16
    to[site.flat] = std::min(std::max(value, -most), most);
  }
};

struct ShellWeights {
  const ParticleTerms* terms;
  CtfMode mode;
  ShellGains gains;
  float shells_a_frequency;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    constexpr int directions = 4;
    const ParticleTerms& own = terms[site.image];
    float sum = 0;
    for (int near = -1; near <= 1; ++near) {
      const float place = std::abs(static_cast<float>(site.x + near) + 0.5F);
      const float frequency = place / shells_a_frequency * static_cast<float>(own.pixel_ratio);
      for (int i = 0; i < directions && frequency < 0.5F; ++i) {
        const Complex at = unit_turn(0.5F * static_cast<float>(i) / directions) * frequency;
        sum += (near == 0 ? 0.5F : 0.25F) * gains(place) * transfer_at(own.ctf, mode, at).model;
      }
    }
    to[site.flat] = sum / directions;
  }
};

/// A GPU needs a plan for each count, so it is given few.
std::int64_t transforms_for(const Step& step, std::size_t count) {
  if (step.executor().kind() != DeviceKind::cuda) return static_cast<std::int64_t>(count);
  return round_up(static_cast<std::int64_t>(count),
                  divide_up(static_cast<std::int64_t>(std::bit_ceil(count)), 4));
}

}  // namespace

SearchImages::SearchImages(Context& context, const PreparedParticles& particles,
                           std::span<const std::int64_t> positions, const DiscGrid& grid, CtfMode mode,
                           const std::vector<float>& gains) {
  const std::int64_t count = std::ssize(positions);
  const Shape box = particles.box;
  const Shape square{grid.side(), grid.side()};
  pixels = arrays.add<float>(count * square.size());
  weights = arrays.add<float>(count * grid.basis.shells);
  arrays.create(context);
  keep_resident(context, arrays.memory());

  Step step(context);
  std::vector<std::pair<Piece, Step::Ref<std::byte>>> pieces;
  for (std::int64_t done = 0; done < count; done += pieces.back().first.count) {
    std::int64_t run = 1;
    while (done + run < count && positions[done + run] == positions[done] + run) ++run;
    const Piece piece = fitting(piece_of(particles.spectra, positions[done], run));
    pieces.emplace_back(piece, step.encoded(piece, Access::read));
  }
  const std::int64_t transforms = transforms_for(step, positions.size());
  const auto block = step.overwrite(arrays.memory());
  const auto term_table = step.scratch<ParticleTerms>(count);
  const auto gain_table = step.scratch<float>(grid.basis.shells);
  // The spectra are done with before the samples are made.
  const auto spectra = step.scratch<float>(
      std::max(count * particles.spectra.shape().size(), transforms * grid.samples.size()));
  const auto& samples = spectra;
  const auto filtered = step.scratch<Complex>(transforms * spectrum_shape(grid.samples).size());
  const InverseFft inverse(step, grid.samples, transforms);
  step.begin();

  const Executor& executor = step.executor();
  std::vector<ParticleTerms> terms;
  for (const std::int64_t position : positions) terms.push_back(particles.terms[position]);
  step.upload(term_table.get(), terms);
  step.upload(gain_table.get(), gains);
  for (float* to = spectra.get(); const auto& [piece, memory] : pieces) {
    widen_images(executor, piece.encoding(), memory.get(), piece.shape().size(), piece.count, to);
    to += piece.size();
  }

  const ShellGains shell_gains{gain_table.get(), grid.basis.shells};
  const auto shells_a_frequency = static_cast<float>(1 / grid.frequency(1));
  // Sums over the grid then equal sums over pixels.
  const auto scale = static_cast<float>(grid.spacing / std::sqrt(static_cast<double>(box.size())));
  for_each(executor, spectrum_shape(grid.samples), transforms,
           FilterSpectra{reinterpret_cast<const Complex*>(spectra.get()), term_table.get(), count, mode,
                         shell_gains, to_int3(box), to_int3(particles.kept),
                         static_cast<int>(grid.samples.ny), shells_a_frequency, scale, filtered.get()});
  inverse(filtered.get(), samples.get());
  const auto stretch = [&](std::int64_t sampled, std::int64_t side) {
    return static_cast<float>(grid.spacing * static_cast<double>(sampled) / static_cast<double>(side));
  };
  for_each(executor, square, count,
           ReadGrid{samples.get(),
                    term_table.get(),
                    to_int3(grid.samples),
                    {stretch(grid.samples.nx, box.nx), stretch(grid.samples.ny, box.ny)},
                    grid.side() / 2,
                    pixels.in(block)});
  for_each(executor, {grid.basis.shells}, count,
           ShellWeights{term_table.get(), mode, shell_gains, shells_a_frequency, weights.in(block)});
}

std::int64_t SearchImages::bytes_each(const PreparedParticles& particles, const DiscGrid& grid) {
  return std::max(spectrum_bytes(particles.kept), spectrum_bytes(grid.samples)) +
         2 * spectrum_bytes(grid.samples) + bytes_of<float>(std::int64_t{grid.side()} * grid.side());
}

}  // namespace imgcache::detail
