#include <imgcache/processors/fft.hpp>

#include "fft/spectra.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {

Stack forward(Context& context, const Stack& images, bool texture) {
  require_real("fft", images);
  const Output output{images.shape(), Domain::fourier, Output::Keeps::header, spectrum_bytes(images.shape())};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const LinearOperand operand(step, batch.images, texture);
    const ForwardFft transform(step, images.shape(), batch.images.count);
    step.begin();
    transform(operand.fetch(), reinterpret_cast<Complex*>(out.get()));
  });
}

}  // namespace detail

Stack fft(Context& context, const Stack& images) { return detail::forward(context, images, false); }

Stack ifft(Context& context, const Stack& spectra) {
  using namespace detail;
  require_domain("ifft", spectra, Domain::fourier);
  const Shape shape = spectra.shape();
  const Output output{shape, Domain::real, Output::Keeps::header, 2 * spectrum_bytes(shape)};
  return map_stack(context, spectra, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const auto in = step.read(batch.images);
    const auto copy = step.scratch<Complex>(count * spectrum_shape(shape).size());
    const InverseFft inverse(step, shape, count);
    step.begin();
    copy_scaled(step.executor(), reinterpret_cast<const Complex*>(in.get()),
                1.0F / static_cast<float>(shape.size()), copy.get(), spectrum_shape(shape), count);
    inverse(copy.get(), out.get());
  });
}

Image fft(Context& context, const Image& image) { return detail::only_image(fft(context, Stack(image))); }

Image ifft(Context& context, const Image& spectrum) {
  return detail::only_image(ifft(context, Stack(spectrum)));
}

}  // namespace imgcache
