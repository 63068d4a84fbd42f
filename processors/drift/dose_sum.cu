// The weights of all frames at all frequencies are nearly a sum of a few products, each of a curve over the
// frames and one over the frequencies. So a few weighted sums are transformed, and not every frame.

#include <imgcache/processors/clip.hpp>
#include <numeric>

#include "common/pixels.hpp"
#include "common/turns.hpp"
#include "device/launch.cuh"
#include "drift/dose_sum.hpp"
#include "fft/plans.hpp"
#include "fft/split.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

/// Curves are sampled evenly in the root of the frequency, up to the spectrum's corner.
constexpr int dose_samples = 256;
constexpr float highest_root = 0.841F;

struct DoseTerms {
  std::vector<FrameWeights> over_frames;
  std::vector<float> over_frequencies;  ///< one after another
};

/// By Gram and Schmidt, each time from the frequency that is least explained.
DoseTerms factorise_weights(std::int64_t frames, const Wear& wear) {
  constexpr double tolerance = 2e-3;
  using Curve = std::vector<double>;
  const auto dot = [](const Curve& a, const Curve& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const auto normalise = [&](Curve curve) {
    const double length = std::sqrt(dot(curve, curve));
    for (double& value : curve) value /= length;
    return curve;
  };
  std::vector<Curve> rest;
  for (int sample = 0; sample <= dose_samples; ++sample) {
    const double root = double{highest_root} * sample / dose_samples;
    const double decay = wear.survival(1, root * root);
    Curve curve(frames, 1);
    for (std::int64_t frame = 1; frame < frames; ++frame) curve[frame] = curve[frame - 1] * decay;
    rest.push_back(normalise(std::move(curve)));
  }

  // The first is the plain sum, so that no other holds the frames' mean.
  DoseTerms terms;
  for (auto worst = rest.begin(); dot(*worst, *worst) > tolerance * tolerance;
       worst = std::ranges::max_element(rest, {}, [&](const Curve& curve) { return dot(curve, curve); })) {
    const Curve direction = normalise(*worst);
    terms.over_frames.emplace_back(direction.begin(), direction.end());
    for (Curve& curve : rest) {
      const double share = dot(curve, direction);
      terms.over_frequencies.push_back(static_cast<float>(share));
      for (std::int64_t frame = 0; frame < frames; ++frame) curve[frame] -= share * direction[frame];
    }
  }
  return terms;
}

struct AddWeightedSpectrum {
  const Complex* spectrum;
  const float* curve;
  Int3 shape;
  float scale;
  bool starts;
  Complex* total;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex frequency{static_cast<float>(site.x) / static_cast<float>(shape.x),
                            static_cast<float>(signed_index(site.y, shape.y)) / static_cast<float>(shape.y)};
    const float place = std::sqrt(std::sqrt(squared(frequency))) * (dose_samples / highest_root);
    const auto below = static_cast<int>(place);
    const float weight =
        curve[below] + (curve[below + 1] - curve[below]) * (place - static_cast<float>(below));
    total[site.flat] = (starts ? Complex{} : total[site.flat]) + spectrum[site.flat] * (weight * scale);
  }
};

}  // namespace

Image plain_sum(Context& context, const Stack& frames, const Correction& correction,
                std::span<const Drift> drift) {
  const FrameWeights ones(frames.size(), 1);
  return make_image(warped_sums(context, frames, correction, drift, {&ones, 1}, frames.shape()).front(),
                    false, {});
}

Image weighted_sum(Context& context, const Stack& frames, const Correction& correction,
                   std::span<const Drift> drift, const Wear& wear) {
  const Shape shape{fast_length(frames.shape().nx), fast_length(frames.shape().ny)};
  const auto& store = state_of(context).store;
  const DoseTerms terms = factorise_weights(frames.size(), wear);
  const std::int64_t count = std::ssize(terms.over_frames);
  const std::int64_t at_once = std::clamp<std::int64_t>(
      items_within(context, Share::tables, bytes_of<float>(shape.size())), 1, most_warped_sums);

  const Stack curves = stack_of_rows(context, terms.over_frequencies, dose_samples + 1);
  const Piece total = new_piece(store, shape, Domain::fourier, 1);
  for (std::int64_t term = 0; term < count;) {
    const auto weights = std::span(terms.over_frames).subspan(term, std::min(at_once, count - term));
    for (Piece& sum : warped_sums(context, frames, correction, drift, weights, shape)) {
      Step step(context);
      const auto from = step.read(sum);
      const auto to = term == 0 ? step.overwrite(total) : step.modify(total);
      const auto spectrum = step.scratch<Complex>(spectrum_shape(shape).size());
      const auto curve = step.read(piece_of(curves, term, 1));
      const ForwardFft transform(step, shape, 1);
      step.begin();
      transform(from.get(), spectrum.get());
      for_each(step.executor(), spectrum_shape(shape), 1,
               AddWeightedSpectrum{spectrum.get(), curve.get(), to_int3(shape),
                                   1 / static_cast<float>(shape.size()), term == 0,
                                   reinterpret_cast<Complex*>(to.get())});
      sum = {};
      ++term;
    }
  }

  const Piece padded = new_piece(store, shape, Domain::real, 1);
  {
    Step step(context);
    const auto from = step.modify(total);
    const auto to = step.overwrite(padded);
    const InverseFft inverse(step, shape, 1);
    step.begin();
    inverse(reinterpret_cast<Complex*>(from.get()), to.get());
  }
  const Image sum = make_image(padded, false, {});
  return shape == frames.shape() ? sum : clip(context, sum, frames.shape(), {});
}

}  // namespace imgcache::detail
