#include "correlation/conditioning.hpp"

#include <limits>

#include "core/checks.hpp"
#include "correlation/phases.hpp"
#include "image/image_moments.cuh"

namespace imgcache::detail {
namespace {

/// A bound on the relative error of a flat image that was transformed there and back.
constexpr double ripple_error = 0x1p-20;

/// The first even length from `least` on that transforms quickly.
std::int64_t quick_length(std::int64_t least) {
  for (std::int64_t length = least + least % 2;; length += 2) {
    std::int64_t rest = length;
    for (const int prime : {2, 3, 5}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return length;
  }
}

/// A shape in which no shift within the limit wraps around, nor the neighbours that refine it.
Shape padded_shape(Shape box, bool whitens, std::optional<std::int64_t> max_shift) {
  constexpr std::int64_t neighbours = 6;
  const auto pad = [&](std::int64_t length) {
    // Whitened values depend on the padding, so there it is always the map's own size.
    if (whitens || length == 1) return 2 * length - 1;
    if (max_shift.value_or(length) >= length) return 2 * length;
    return std::min(2 * length, quick_length(length + *max_shift + neighbours));
  };
  const Shape padded{pad(box.nx), pad(box.ny), pad(box.nz)};
  check_shape(padded);
  return padded;
}

struct OnEdge {
  Int3 shape;

  IMGCACHE_INLINE bool operator()(const PixelPosition& at) const {
    const auto ends = [](int index, int length) { return length > 1 && (index == 0 || index == length - 1); };
    return ends(at.x, shape.x) || ends(at.y, shape.y) || ends(at.z, shape.z) || shape.size() == 1;
  }
};

struct ToNorm {
  const Moments* moments;
  const Moments* baselines;
  double norm;
  double ripple;
  Levels* levels;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    levels[site.flat] = levels_of(moments[site.flat], baselines[site.flat].mean(), norm * norm, ripple);
  }
};

struct Embed {
  Pixels kept;
  Int3 corner;
  const Levels* levels;  ///< null: the values stay
  float not_finite;
  float* to;

  IMGCACHE_PORTABLE float value(Site site) const {
    const Int3 at{site.x - corner.x, site.y - corner.y, site.z - corner.z};
    if (!kept.shape.contains(at.x, at.y, at.z)) return 0;
    const float pixel = kept(site.image, at.x, at.y, at.z);
    if (levels == nullptr) return pixel;
    return levels[site.image].status == Status::not_finite ? not_finite
                                                           : levels[site.image].normalised(pixel);
  }

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = value(site); }
};

}  // namespace

Conditioning Conditioning::for_maps(Shape images, const CcfOptions& options) {
  return {.box = images,
          .padded = options.linear ? padded_shape(images, options.phase, std::nullopt) : images,
          .normalises = options.normalise || options.phase,
          .whitens = options.phase,
          .not_finite = std::numeric_limits<float>::quiet_NaN()};
}

Conditioning Conditioning::for_search(Shape images, const MatchOptions& options) {
  const Shape padded = options.linear ? padded_shape(images, options.phase, options.max_shift) : images;
  // A ShiftSearch does not divide by the size.
  return {.box = images,
          .padded = padded,
          .whitens = options.phase,
          .norm = 1 / std::sqrt(static_cast<double>(padded.size()))};
}

ConditionedOperand::ConditionedOperand(Step& step, const Piece& piece, const Conditioning& conditioning,
                                       Domain result, bool texture)
    : step_(step),
      conditioning_(conditioning),
      shape_(piece.shape()),
      kept_{std::min(shape_.nx, conditioning.box.nx), std::min(shape_.ny, conditioning.box.ny),
            std::min(shape_.nz, conditioning.box.nz)},
      count_(piece.count),
      copies_(kept_ != shape_ || (texture && piece.domain() == Domain::real)),
      copy_(step.scratch<float>(copies_ ? count_ * kept_.size() : 0)),
      moments_(step, kept_, count_),
      levels_(step.scratch<Levels>(count_)) {
  // Whitening would make a step between the image and its padding as loud as the image, so there the baseline
  // is the mean of the edge.
  if (conditioning.whitens) edge_moments_.emplace(step, kept_, count_);
  if (piece.domain() == Domain::real) {
    real_.emplace(step, piece, texture);
  } else {
    fourier_.emplace(step, piece, texture);
    inverse_.emplace(step, shape_, count_);
    spectra_ = step.scratch<Complex>(count_ * spectrum_shape(shape_).size());
    restored_ = step.scratch<float>(count_ * shape_.size());
  }
  if (result == Domain::fourier) {
    forward_.emplace(step, conditioning.padded, count_);
    padded_ = step.scratch<float>(count_ * conditioning.padded.size());
  }
}

std::int64_t ConditionedOperand::bytes_per_image(const Stack& images, const Conditioning& conditioning) {
  return 2 * spectrum_bytes(conditioning.padded) +
         (images.domain() == Domain::fourier ? 3 * spectrum_bytes(images.shape()) : 0);
}

Pixels ConditionedOperand::real_pixels() const {
  if (real_) return real_->pixels();
  copy_scaled(step_.executor(), reinterpret_cast<const Complex*>(fourier_->fetch()),
              1.0F / static_cast<float>(shape_.size()), spectra_.get(), spectrum_shape(shape_), count_);
  (*inverse_)(spectra_.get(), restored_.get());
  return {restored_.get(), to_int3(shape_)};
}

const float* ConditionedOperand::kept_pixels() const {
  const Pixels pixels = real_pixels();
  if (!copies_) return pixels.data;
  copy_region(step_.executor(), pixels, centred_corner(shape_, kept_), copy_.get(), kept_, count_);
  return copy_.get();
}

void ConditionedOperand::write(float* to, Complex* faded) const {
  const Executor& executor = step_.executor();
  const Conditioning& how = conditioning_;
  const float* const kept = kept_pixels();
  Levels* const levels = how.normalises ? levels_.get() : nullptr;
  if (how.normalises) {
    const Moments* moments = moments_.find(kept);
    const Moments* baselines = edge_moments_ ? edge_moments_->find(kept, OnEdge{to_int3(kept_)}) : moments;
    for_each(executor, {count_}, 1,
             ToNorm{moments, baselines, how.norm, fourier_ ? ripple_error : 0, levels});
  }
  float* const pixels = forward_ ? padded_.get() : to;
  if (how.normalises && kept_ == how.padded) {
    write_normalised(executor, kept, kept_, count_, levels, how.not_finite, pixels);
  } else {
    for_each(executor, how.padded, count_,
             Embed{{kept, to_int3(kept_)}, centred_corner(how.box, kept_), levels, how.not_finite, pixels});
  }
  if (!forward_) return;
  auto* const spectra = reinterpret_cast<Complex*>(to);
  (*forward_)(padded_.get(), spectra);
  if (how.whitens) keep_phases(executor, spectra, how.padded, count_, how.norm, levels, faded);
}

}  // namespace imgcache::detail
