#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/resample.hpp>

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "core/checks.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "ops/moved_headers.hpp"

namespace imgcache {
namespace detail {
namespace {

/// One axis, of `from` pixels that become `to`.
struct AxisChange {
  AxisChange(std::int64_t old_length, std::int64_t new_length)
      : from(static_cast<int>(old_length)),
        to(static_cast<int>(new_length)),
        ramp(first_pixel_shift(old_length, new_length) / static_cast<double>(old_length)) {}

  int from;
  int to;
  double ramp;  ///< in turns a frequency, which keeps the centre pixel of an odd axis in its place

  /// A new Nyquist frequency takes both of its signs.
  IMGCACHE_INLINE int signs(int frequency) const { return -2 * frequency == to ? 2 : 1; }
  /// An old Nyquist frequency is shared between both of its signs.
  IMGCACHE_INLINE float share(int frequency) const {
    const int twice = 2 * std::abs(frequency);
    return twice < from ? 1.0F : twice == from ? 0.5F : 0.0F;
  }
};

struct CropOrPad {
  const Complex* spectra;
  AxisChange along_x;
  AxisChange along_y;
  AxisChange along_z;
  bool turns;
  float scale;
  Complex* to;

  IMGCACHE_INLINE Complex read(std::int64_t image, int x, int y, int z) const {
    const int sign = x < 0 ? -1 : 1;  // only half is stored
    const std::int64_t row =
        (image * along_z.from + wrap(sign * z, along_z.from)) * along_y.from + wrap(sign * y, along_y.from);
    Complex value = spectra[row * (along_x.from / 2 + 1) + std::abs(x)];
    if (x < 0) value = conj(value);
    return turns ? value * unit_turn(x * along_x.ramp + y * along_y.ramp + z * along_z.ramp) : value;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int x = signed_index(site.x, along_x.to);
    const int y = signed_index(site.y, along_y.to);
    const int z = signed_index(site.z, along_z.to);
    const float share = along_x.share(x) * along_y.share(y) * along_z.share(z);
    Complex sum{0, 0};
    for (int k = 0; k < along_z.signs(z) && share > 0; ++k) {
      for (int j = 0; j < along_y.signs(y); ++j) {
        for (int i = 0; i < along_x.signs(x); ++i)
          sum = sum + read(site.image, i == 0 ? x : -x, j == 0 ? y : -y, k == 0 ? z : -z);
      }
    }
    to[site.flat] = sum * (share * scale);
  }
};

void crop_or_pad(const Executor& executor, const Complex* spectra, Shape from, Shape shape,
                 std::int64_t count, double scale, Complex* to) {
  const AxisChange x(from.nx, shape.nx);
  const AxisChange y(from.ny, shape.ny);
  const AxisChange z(from.nz, shape.nz);
  for_each(executor, spectrum_shape(shape), count,
           CropOrPad{spectra, x, y, z, x.ramp != 0 || y.ramp != 0 || z.ramp != 0,
                     static_cast<float>(scale / static_cast<double>(from.size())), to});
}

}  // namespace
}  // namespace detail

using namespace detail;

Stack resample(Context& context, const Stack& images, Shape shape) {
  check_shape(shape);
  const Shape from = images.shape();
  if (shape.rank() != from.rank())
    throw InvalidArgument("resample cannot make images of " + to_string(from) + " into " + to_string(shape));
  const Output output{.shape = shape,
                      .domain = images.domain(),
                      .scratch_bytes = 2 * std::max(spectrum_bytes(from), spectrum_bytes(shape))};
  Stack result =
      map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
        const std::int64_t count = batch.images.count;
        const LinearOperand operand(step, batch.images, false);
        if (images.domain() == Domain::fourier) {
          step.begin();
          return crop_or_pad(step.executor(), reinterpret_cast<const Complex*>(operand.fetch()), from, shape,
                             count, static_cast<double>(shape.size()), reinterpret_cast<Complex*>(out.get()));
        }
        const auto spectra = step.scratch<Complex>(count * spectrum_shape(from).size());
        const auto resized = step.scratch<Complex>(count * spectrum_shape(shape).size());
        const ForwardFft forward(step, from, count);
        const InverseFft inverse(step, shape, count);
        step.begin();
        forward(operand.fetch(), spectra.get());
        crop_or_pad(step.executor(), spectra.get(), from, shape, count, 1, resized.get());
        inverse(resized.get(), out.get());
      });
  derive_headers(result, images,
                 [from, shape](Header header) { return resampled_header(std::move(header), from, shape); });
  return result;
}

Stack bin(Context& context, const Stack& images, std::int64_t factor) {
  detail::require_real("bin", images);
  detail::require_positive("bin", "the factor", static_cast<double>(factor));
  const Shape from = images.shape();
  const auto binned = [&](std::int64_t side) {
    if (side == 1 || side / factor >= 2) return side == 1 ? 1 : side / factor;
    throw InvalidArgument("bin: a factor of " + std::to_string(factor) + " leaves too little of " +
                          to_string(from));
  };
  const Shape shape{binned(from.nx), binned(from.ny), binned(from.nz)};
  const Shape whole{std::min(shape.nx * factor, from.nx), std::min(shape.ny * factor, from.ny),
                    std::min(shape.nz * factor, from.nz)};
  if (whole == from) return resample(context, images, shape);
  return map_batches(context, images, [&](const Stack& batch, std::int64_t /*position*/) {
    return resample(context, clip(context, batch, whole), shape);
  });
}

Image resample(Context& context, const Image& image, Shape shape) {
  return detail::only_image(resample(context, Stack(image), shape));
}

Image bin(Context& context, const Image& image, std::int64_t factor) {
  return detail::only_image(bin(context, Stack(image), factor));
}

}  // namespace imgcache
