#include "classify/class_images.hpp"

#include "common/highest.cuh"
#include "common/matrix_product.hpp"
#include "common/pixels.hpp"
#include "common/zeros.cuh"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// A Gaussian blur along one axis, of the squares if it is the first.
struct BlurPower {
  const float* from;
  Int3 shape;
  bool along_x;
  float sigma;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int reach = static_cast<int>(2.5F * sigma) + 1;
    const int at = along_x ? site.x : site.y;
    const int last = std::min(reach, (along_x ? shape.x : shape.y) - 1 - at);
    // Each weight is the one before times a ratio, and so is each ratio.
    const float bend = std::exp(-1 / (sigma * sigma));
    int step = -std::min(reach, at);
    float weight = std::exp(-static_cast<float>(step * step) / (2 * sigma * sigma));
    float ratio = std::exp(-static_cast<float>(2 * step + 1) / (2 * sigma * sigma));
    float sum = 0;
    for (; step <= last; ++step, weight *= ratio, ratio *= bend) {
      const float value = from[site.flat + std::int64_t{step} * (along_x ? 1 : shape.x)];
      sum += weight * (along_x ? value * value : value);
    }
    to[site.flat] = sum;
  }
};

struct FadeWherePowerIsLow {
  const float* from;
  const float* powers;
  std::int64_t size;
  float* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const std::int64_t first = image * size;
    Highest top;
    for (std::int64_t i = first + team.rank(); i < first + size; i += Team::size) top.offer(powers[i], i);
    constexpr float half_way = 0.02F;  // as a share of the image's highest power
    const float level = half_way * team.reduce(top, Highest::Combine()).value;
    for (std::int64_t i = first + team.rank(); i < first + size; i += Team::size)
      to[i] = powers[i] > 0 ? from[i] * powers[i] / (powers[i] + level) : 0;
  }
};

/// `scratch` is for twice the images.
void fade_images(const Executor& executor, const float* images, Shape shape, std::int64_t count,
                 double diameter, float* scratch, float* to) {
  const auto sigma = static_cast<float>(std::max(0.07 * diameter, 0.5));
  float* const powers = scratch + count * shape.size();
  for_each(executor, shape, count, BlurPower{images, to_int3(shape), true, sigma, scratch});
  for_each(executor, shape, count, BlurPower{scratch, to_int3(shape), false, sigma, powers});
  for_each_team(executor, count, shape.size(), FadeWherePowerIsLow{images, powers, shape.size(), to});
}

/// Between the basis's order of functions and the band's.
struct OrderCoefficients {
  BandTables band;
  int functions;
  bool to_band;
  Complex* of_basis;
  Complex* of_band;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    if (to_band) {
      const int function = band.holders[site.x];
      of_band[site.flat] = function >= 0 ? of_basis[site.image * functions + function] : Complex{0, 0};
    } else {
      const int place = site.x < band.size ? band.places[site.x] : -1;
      of_basis[site.flat] = place >= 0 ? of_band[site.image * band.columns() + place] : Complex{0, 0};
    }
  }
};

/// Between squares and their even and odd parts.
struct FoldSquares {
  const GridPoint* grid;
  int points;  ///< without padding
  int side;
  bool folds;
  float* squares;
  float* even;
  float* odd;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    float* const centre = squares + (site.image * side + side / 2) * side + side / 2;
    const int step = grid[site.x].y * side + grid[site.x].x;
    if (folds) {
      const float opposite = step == 0 ? 0 : centre[-step];
      even[site.flat] = centre[step] + opposite;
      odd[site.flat] = centre[step] - opposite;
    } else if (site.x < points) {
      centre[-step] = even[site.flat] - odd[site.flat];
      centre[step] = even[site.flat] + odd[site.flat];
    }
  }
};

/// Some images in both forms, for one step.
class DiscImages {
 public:
  DiscImages(Context& context, const DiscBasis& basis, const DiscBand& band, std::int64_t count)
      : basis_(basis),
        count_(count),
        square_{basis.side(), basis.side()},
        step_(context),
        coefficients_(step_.scratch<Complex>(count * basis.size())),
        ordered_(step_.scratch<Complex>(count * band.sizes().columns())),
        parts_(step_.scratch<float>(2 * count * band.sizes().points)),
        squares_(step_.scratch<float>(3 * count * square_.size())) {
    const auto block = step_.read(band.memory());
    step_.begin();
    band_ = band.in(block);
  }

  void draw(const Complex* coefficients) {
    step_.copy_and_wait(coefficients_.get(), coefficients, bytes_of<Complex>(count_ * basis_.size()));
    order(true);
    multiply(step_, {.rows = count_,
                     .columns = band_.points,
                     .depth = band_.columns(),
                     .count = 2,
                     .left = ordered(),
                     .right = matrix(),
                     .result = parts(),
                     .right_as_it_is = true,
                     .rows_together = together});
    for_each(step_.executor(), square_, count_, WriteZeros<float>{squares_.get()});
    fold(false);
  }

  void expand(Complex* coefficients) {
    fold(true);
    multiply(step_, {.rows = count_,
                     .columns = band_.columns(),
                     .depth = band_.points,
                     .count = 2,
                     .left = parts(),
                     .right = matrix(),
                     .result = ordered(),
                     .rows_together = together});
    order(false);
    step_.copy_and_wait(coefficients, coefficients_.get(), bytes_of<Complex>(count_ * basis_.size()));
  }

  void fade() {
    fade_images(step_.executor(), squares_.get(), square_, count_, 2 * basis_.radius,
                squares_.get() + count_ * square_.size(), squares_.get());
  }

  void write(const float* pixels) { step_.copy_and_wait(squares_.get(), pixels, bytes()); }
  void read(float* pixels) { step_.copy_and_wait(pixels, squares_.get(), bytes()); }

  /// Batches are multiples of this, so that no budget changes how the CPU rounds.
  static constexpr std::int64_t together = 16;

 private:
  std::int64_t bytes() const { return bytes_of<float>(count_ * square_.size()); }
  Matrices ordered() const { return {ordered_.get(), std::int64_t{2} * band_.columns(), band_.columns()}; }
  Matrices matrix() const {
    return {band_.matrix, band_.points, std::int64_t{band_.columns()} * band_.points};
  }
  Matrices parts() const { return {parts_.get(), band_.points, count_ * band_.points}; }

  void order(bool to_band) {
    for_each(step_.executor(), {to_band ? band_.columns() : basis_.size()}, count_,
             OrderCoefficients{band_, basis_.size(), to_band, coefficients_.get(), ordered_.get()});
  }

  void fold(bool folds) {
    for_each(step_.executor(), {band_.points}, count_,
             FoldSquares{band_.grid, static_cast<int>(basis_.points.size()), basis_.side(), folds,
                         squares_.get(), parts_.get(), parts_.get() + count_ * band_.points});
  }

  const DiscBasis& basis_;
  std::int64_t count_;
  Shape square_;
  BandTables band_{};
  Step step_;
  Step::Ref<Complex> coefficients_, ordered_;
  Step::Ref<float> parts_, squares_;
};

std::int64_t area_of(const DiscBasis& basis) { return std::int64_t{basis.side()} * basis.side(); }

/// Calls `use(images, number of the first)` for each batch.
void for_disc_images(Context& context, const DiscBasis& basis, const DiscBand& band, std::int64_t count,
                     const std::function<void(DiscImages&, std::int64_t)>& use) {
  constexpr std::int64_t together = DiscImages::together;
  in_batches(context, divide_up(count, together),
             batch_limit(context, bytes_of<float>(5 * together * area_of(basis))),
             [&](std::int64_t first, std::int64_t groups) {
               DiscImages images(context, basis, band, std::min(groups * together, count - first * together));
               use(images, first * together);
             });
}

}  // namespace

std::vector<float> to_pixels(Context& context, const DiscBasis& basis, const DiscBand& band,
                             const std::vector<Complex>& coefficients) {
  const std::int64_t count = std::ssize(coefficients) / basis.size();
  std::vector<float> pixels(count * area_of(basis));
  for_disc_images(context, basis, band, count, [&](DiscImages& images, std::int64_t first) {
    images.draw(&coefficients[first * basis.size()]);
    images.read(&pixels[first * area_of(basis)]);
  });
  return pixels;
}

std::vector<Complex> to_coefficients(Context& context, const DiscBasis& basis, const DiscBand& band,
                                     const std::vector<float>& pixels) {
  const std::int64_t count = std::ssize(pixels) / area_of(basis);
  std::vector<Complex> coefficients(count * basis.size());
  for_disc_images(context, basis, band, count, [&](DiscImages& images, std::int64_t first) {
    images.write(&pixels[first * area_of(basis)]);
    images.expand(&coefficients[first * basis.size()]);
  });
  return coefficients;
}

std::vector<Complex> fade_solvent(Context& context, const DiscBasis& basis, const DiscBand& band,
                                  const std::vector<Complex>& coefficients) {
  std::vector<Complex> faded(coefficients.size());
  for_disc_images(context, basis, band, std::ssize(coefficients) / basis.size(),
                  [&](DiscImages& images, std::int64_t first) {
                    images.draw(&coefficients[first * basis.size()]);
                    images.fade();
                    images.expand(&faded[first * basis.size()]);
                  });
  return faded;
}

Stack fade_solvent(Context& context, const Stack& images, double diameter) {
  const Shape shape = images.shape();
  const Output output{
      .shape = shape, .keeps = Output::Keeps::header, .scratch_bytes = bytes_of<float>(2 * shape.size())};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const auto from = step.read(batch.images);
    const auto scratch = step.scratch<float>(2 * batch.images.size());
    step.begin();
    fade_images(step.executor(), from.get(), shape, batch.images.count, diameter, scratch.get(), out.get());
  });
}

}  // namespace imgcache::detail
