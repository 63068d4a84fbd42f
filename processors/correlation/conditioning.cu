#include "correlation/conditioning.hpp"

#include <limits>

#include "core/checks.hpp"
#include "correlation/phases.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

// Bounds on the relative root-mean-square error that float32 leaves, each a few times the usual one.
constexpr double storage_error = 0x1p-23;
constexpr double transform_error = 0x1p-19;
/// Of a flat image that was transformed there and back.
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

/// The part of each image that a centred clip keeps.
struct Kept {
  Kept(const Pixels& all, Shape box) : images(all) {
    const Shape whole{all.shape.x, all.shape.y, all.shape.z};
    const Shape part{std::min(whole.nx, box.nx), std::min(whole.ny, box.ny), std::min(whole.nz, box.nz)};
    shape = to_int3(part);
    in_image = centred_corner(whole, part);
    in_box = centred_corner(box, part);
  }

  IMGCACHE_PORTABLE float operator()(std::int64_t image, int x, int y, int z) const {
    return images(image, x + in_image.x, y + in_image.y, z + in_image.z);
  }

  IMGCACHE_PORTABLE bool on_edge(int x, int y, int z) const {
    const auto ends = [](int at, int length) { return length > 1 && (at == 0 || at == length - 1); };
    return ends(x, shape.x) || ends(y, shape.y) || ends(z, shape.z) || shape.size() == 1;
  }

  Pixels images;
  Int3 shape;
  Int3 in_image;
  Int3 in_box;
};

struct Totals {
  double sum = 0;  ///< of the pixels that set the baseline
  double count = 0;
  double squares = 0;
  float minimum = INFINITY;
  float maximum = -INFINITY;

  IMGCACHE_PORTABLE Totals operator+(const Totals& other) const {
    return {sum + other.sum, count + other.count, squares + other.squares, std::min(minimum, other.minimum),
            std::max(maximum, other.maximum)};
  }
};

/// Sums are doubles, so that neither a large mean nor an extreme scale costs digits.
struct Measure {
  Kept kept;
  /// Whitening would make a step between the image and its padding as loud as the image, so there the
  /// baseline is the mean of the edge.
  bool by_edge;
  double ripple;
  double norm;
  Levels* levels;
  Best* best;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Int3 n = kept.shape;
    Totals totals;
    share_sites(team, n.x, n.y, n.z, [&](int x, int y, int z, std::int64_t /*within*/) {
      const float value = kept(image, x, y, z);
      const double weight = !by_edge || kept.on_edge(x, y, z) ? 1 : 0;
      totals = totals + Totals{weight * value, weight, double{value} * value, value, value};
    });
    totals = team.reduce(totals, Plus());
    const double baseline = totals.sum / totals.count;

    double power = 0;
    share_sites(team, n.x, n.y, n.z, [&](int x, int y, int z, std::int64_t /*within*/) {
      const double value = kept(image, x, y, z) - baseline;
      power += value * value;
    });
    power = team.reduce(power, Plus());
    if (team.rank() != 0) return;

    const bool blank = totals.minimum == totals.maximum || power <= ripple * ripple * totals.squares;
    const Status status = !std::isfinite(totals.squares) ? Status::not_finite
                          : blank                        ? Status::blank
                                                         : Status::ok;
    levels[image] = {
        status, baseline, norm / std::sqrt(power),
        storage_error * storage_error * totals.squares / power + transform_error * transform_error};
    if (best != nullptr) best[image] = {status, -1, {0, 0, 0, -INFINITY}};
  }
};

struct Embed {
  Kept kept;
  const Levels* levels;  ///< null: the values stay
  float not_finite;
  float* to;

  IMGCACHE_PORTABLE float value(Site site) const {
    const Int3 at{site.x - kept.in_box.x, site.y - kept.in_box.y, site.z - kept.in_box.z};
    if (!kept.shape.contains(at.x, at.y, at.z)) return 0;
    const float pixel = kept(site.image, at.x, at.y, at.z);
    if (levels == nullptr) return pixel;
    const Levels& own = levels[site.image];
    if (own.status != Status::ok) return own.status == Status::blank ? 0 : not_finite;
    return static_cast<float>((pixel - own.baseline) * own.factor);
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
      count_(piece.count),
      levels_(step.scratch<Levels>(count_)) {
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

void ConditionedOperand::write(float* to, Best* best, Complex* faded) const {
  const Executor& executor = step_.executor();
  const Conditioning& how = conditioning_;
  const Kept kept(real_pixels(), how.box);
  Levels* const levels = how.normalises ? levels_.get() : nullptr;
  if (how.normalises) {
    for_each_team<512>(executor, count_, 2 * kept.shape.size(),
                       Measure{kept, how.whitens, fourier_ ? ripple_error : 0, how.norm, levels, best});
  }
  for_each(executor, how.padded, count_, Embed{kept, levels, how.not_finite, forward_ ? padded_.get() : to});
  if (!forward_) return;
  auto* const spectra = reinterpret_cast<Complex*>(to);
  (*forward_)(padded_.get(), spectra);
  if (how.whitens) keep_phases(executor, spectra, how.padded, count_, how.norm, levels, best, faded);
}

}  // namespace imgcache::detail
