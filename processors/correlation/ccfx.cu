#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/correlation.hpp>
#include <string>

#include "common/operand.hpp"
#include "correlation/conditioned_maps.hpp"
#include "correlation/precision_guard.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

/// The spectra of a range of rows of each image.
class RowSpectra {
 public:
  RowSpectra(Step& step, const Piece& piece, Shape rows)
      : step_(step),
        shape_(rows),
        count_(piece.count),
        operand_(step, piece, false),
        rows_(step.scratch<float>(count_ * rows.size())),
        spectra_(step.scratch<Complex>(count_ * spectrum_shape(rows).size())),
        forward_(step, {rows.nx}, count_ * rows.ny) {}

  const Complex* fetch(std::int64_t first_row) const {
    copy_region(step_.executor(), operand_.pixels(), {0, static_cast<int>(first_row), 0}, rows_.get(), shape_,
                count_);
    forward_(rows_.get(), spectra_.get());
    return spectra_.get();
  }

 private:
  const Step& step_;
  Shape shape_;
  std::int64_t count_;
  Operand operand_;
  Step::Ref<float> rows_;
  Step::Ref<Complex> spectra_;
  ForwardFft forward_;
};

/// Each row of the result sums `summed` rows of products: all of them, or one.
struct RowProducts {
  const Complex* images;
  const Complex* references;
  std::int64_t image_stride;
  std::int64_t reference_stride;
  int columns;
  int summed;
  float scale;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex* a = images + site.image * image_stride + site.within;
    const Complex* b = references + site.image * reference_stride + site.within;
    Complex sum{0, 0};
    for (int row = 0; row < summed; ++row, a += columns, b += columns) sum = sum + *a * conj(*b * scale);
    to[site.flat] = sum;
  }
};

}  // namespace
}  // namespace detail

using namespace detail;

Stack ccfx(Context& context, const Stack& images, const Stack& references, const CcfxOptions& options) {
  require_real("ccfx", images, 1, 2);
  require_real("ccfx", references, 1, 2);
  require_alike("ccfx", images, references);
  require_partners("ccfx", images, references);
  const std::int64_t ny = images.shape().ny;
  const std::int64_t y1 = options.y1.value_or(ny);
  if (options.y0 < 0 || options.y0 >= y1 || y1 > ny) {
    throw InvalidArgument("ccfx cannot take rows " + std::to_string(options.y0) + ":" + std::to_string(y1) +
                          " of images with " + std::to_string(ny));
  }
  if (options.normalise) {
    const Stack partners = references.size() == 1 ? normalised(context, references) : references;
    return map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
      const Stack own =
          references.size() == 1 ? partners : normalised(context, partners_of(batch, position, partners));
      return ccfx(context, normalised(context, batch), own, {options.y0, y1, options.sum});
    });
  }
  const PrecisionGuard guard(context, "ccfx", images, &references);
  const Shape rows{images.shape().nx, y1 - options.y0};
  const Shape shape{rows.nx, options.sum ? 1 : rows.ny};
  const Shape spectra = spectrum_shape(rows);

  const Output output{.shape = shape, .scratch_bytes = 6 * spectrum_bytes(rows)};
  Stack maps =
      map_stack(context, images, &references, output, [&](Step& step, const Batch& batch, const auto& out) {
        guard.inspect(batch);
        const std::int64_t count = batch.images.count;
        const RowSpectra first(step, batch.images, rows);
        const RowSpectra second(step, batch.partners, rows);
        const auto products = step.scratch<Complex>(count * spectrum_shape(shape).size());
        const InverseFft inverse(step, {rows.nx}, count * shape.ny);
        step.begin();
        for_each(step.executor(), spectrum_shape(shape), count,
                 RowProducts{first.fetch(options.y0), second.fetch(options.y0), spectra.size(),
                             batch.partners.count == 1 ? 0 : spectra.size(), static_cast<int>(spectra.nx),
                             static_cast<int>(options.sum ? rows.ny : 1), 1.0F / static_cast<float>(rows.nx),
                             products.get()});
        inverse(products.get(), out.get());
      });
  guard.finish();
  return maps;
}

Image ccfx(Context& context, const Image& image, const Image& reference, const CcfxOptions& options) {
  return detail::only_image(ccfx(context, Stack(image), Stack(reference), options));
}

}  // namespace imgcache
