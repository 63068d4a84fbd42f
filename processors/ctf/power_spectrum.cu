#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/estimate_ctf.hpp>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "ctf/spectrum_pixels.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"
#include "ops/optics.hpp"

namespace imgcache {
namespace detail {
namespace {

/// The frequencies of an image that one pixel of the result covers, along an axis.
struct Covered {
  IMGCACHE_INLINE Covered(int pixel, float frequencies_a_pixel) {
    // At least one wide, which interpolates where the result is the finer.
    const float half = std::max(frequencies_a_pixel, 1.0F) / 2;
    low = static_cast<float>(pixel) * frequencies_a_pixel - half + 0.5F;
    high = low + 2 * half;
  }

  float low;
  float high;

  IMGCACHE_INLINE int first() const { return static_cast<int>(std::floor(low)); }
  IMGCACHE_INLINE int end() const { return static_cast<int>(std::ceil(high)); }
  IMGCACHE_INLINE float share(int frequency) const {
    const auto at = static_cast<float>(frequency);
    return (std::min(high, at + 1) - std::max(low, at)) / (high - low);
  }
};

struct AddAmplitudes {
  const Complex* spectra;
  Int3 shape;
  int count;
  int size;
  float step_x;
  float step_y;
  float scale;
  float weight;
  float* sums;

  IMGCACHE_INLINE float amplitude(const Complex* spectrum, int x, int y) const {
    if (x == 0 && y == 0) x = 1;  // the mean would outshine all else
    x = signed_index(wrap(x, shape.x), shape.x);
    const std::int64_t row = wrap(x < 0 ? -y : y, shape.y);
    return std::sqrt(squared(spectrum[row * (shape.x / 2 + 1) + std::abs(x)] * scale));
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Covered columns(site.x - size / 2, step_x);
    const Covered rows(site.y - size / 2, step_y);
    float total = sums[site.flat];
    for (int image = 0; image < count; ++image) {
      const Complex* spectrum = spectra + std::int64_t{image} * shape.y * (shape.x / 2 + 1);
      float sum = 0;
      for (int y = rows.first(); y < rows.end(); ++y) {
        for (int x = columns.first(); x < columns.end(); ++x)
          sum += rows.share(y) * columns.share(x) * amplitude(spectrum, x, y);
      }
      total += weight * sum;
    }
    sums[site.flat] = total;
  }
};

/// RELION's choice, for which an even number of the shorter side's frequencies is kept.
double spectrum_pixel_size(Shape shape, double pixel_size) {
  if (pixel_size >= finest_ctf_pixel) return pixel_size;
  const auto side = static_cast<double>(shortest_side(shape));
  const double kept = 2 * std::ceil(side * pixel_size / finest_ctf_pixel / 2);
  return pixel_size * std::max(side / kept, 1.0);
}

}  // namespace

double given_pixel_size(std::string_view operation, const Stack& images, std::optional<double> given) {
  require_positive(operation, "the pixel size", given);
  return given ? *given : pixel_sizes(operation, images.slice(0, 1)).front();
}

}  // namespace detail

using namespace detail;

Image power_spectrum(Context& context, const Stack& images, const SpectrumOptions& options) {
  require_real("power_spectrum", images, 2, 2);
  if (images.empty()) throw InvalidArgument("power_spectrum needs at least one image");
  if (options.size < 2 || options.size > 16384)
    throw InvalidArgument("power_spectrum: the size must be from 2 to 16384, not " +
                          std::to_string(options.size));
  const Shape shape = images.shape();
  const Shape square{options.size, options.size};
  const double pixel_size = given_pixel_size("power_spectrum", images, options.pixel_size);
  const double cut_pixel_size = spectrum_pixel_size(shape, pixel_size);
  const auto step_of = [&](std::int64_t side) {
    return static_cast<float>(static_cast<double>(side) * pixel_size / cut_pixel_size /
                              static_cast<double>(options.size));
  };

  const Piece result = new_piece(state_of(context).store, square, Domain::real, 1);
  const std::int64_t limit = batch_limit(context, 3 * spectrum_bytes(shape));
  for_each_batch(context, images, nullptr, limit, [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    Step step(context);
    const auto sums = step.modify(result);
    const LinearOperand operand(step, batch.images, false);
    const auto spectra = step.scratch<Complex>(count * spectrum_shape(shape).size());
    const ForwardFft transform(step, shape, count);
    step.begin();
    transform(operand.fetch(), spectra.get());
    for_each(
        step.executor(), square, 1,
        AddAmplitudes{spectra.get(), to_int3(shape), static_cast<int>(count), static_cast<int>(options.size),
                      step_of(shape.nx), step_of(shape.ny), 1 / static_cast<float>(shape.size()),
                      1 / static_cast<float>(images.size()), sums.get()});
  });

  Image spectrum = make_image(result);
  spectrum.header() = basic_header(images.header(0));
  spectrum.header().set_pixel_size(cut_pixel_size);
  return spectrum;
}

}  // namespace imgcache
