#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/fft.hpp>
#include <optional>

#include "correlation/conditioned_maps.hpp"
#include "correlation/correlator.hpp"
#include "correlation/precision_guard.hpp"
#include "fft/spectra.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Whether one real reference would be extended.
bool extends_reference(Context& context, const Stack& images) {
  return choose_kernels(state_of(context).executor,
                        {images.shape(), images.domain(), images.size(), 1, Domain::real})
      .extends();
}

/// Without references, the autocorrelation.
Stack correlate(Context& context, const Stack& images, const Stack* references, const CcfOptions& options,
                const PrecisionGuard& guard) {
  const Shape shape = images.shape();

  const bool real_references = references != nullptr && references->domain() == Domain::real;
  const bool extends = real_references && extends_reference(context, images);
  const std::int64_t buffers =
      (extends ? 5 : 2) + int{options.centred} + int{options.texture} + int{real_references};

  const Output output{.shape = shape, .scratch_bytes = buffers * spectrum_bytes(shape)};
  Stack maps =
      map_stack(context, images, references, output, [&](Step& step, const Batch& batch, const auto& out) {
        guard.inspect(batch);
        const std::int64_t count = batch.images.count;
        const LinearOperand first(step, batch.images, options.texture);
        std::optional<LinearOperand> second;
        if (references != nullptr) second.emplace(step, batch.partners, options.texture);

        const Correlator correlator(step, {shape, images.domain(), count, batch.partners.count,
                                           real_references ? Domain::real : Domain::fourier});
        const bool rolls = options.centred && !correlator.can_centre();
        const auto unrolled = step.scratch<float>(rolls ? count * shape.size() : 0);
        step.begin();

        correlator.run(first.fetch(), second ? second->fetch() : nullptr, options.centred && !rolls,
                       rolls ? unrolled.get() : out.get());
        if (rolls)
          copy_rolled(step.executor(), {unrolled.get(), to_int3(shape)}, centre_of(shape), out.get(), count);
      });
  guard.finish();
  return maps;
}

}  // namespace
}  // namespace detail

Stack ccf(Context& context, const Stack& images, const Stack& references, const CcfOptions& options) {
  detail::require_partners("ccf", images, references);
  if (detail::needs_conditioning(options))
    return detail::conditioned_maps(context, images, &references, options);
  Stack fitted = references;
  if (fitted.shape() != images.shape()) {
    fitted = clip(context, fitted.domain() == Domain::real ? fitted : ifft(context, fitted), images.shape());
  }
  const detail::PrecisionGuard guard(context, "ccf", images, &fitted);
  if (fitted.size() < images.size() && fitted.domain() == Domain::real &&
      !detail::extends_reference(context, images)) {
    fitted = detail::forward(context, fitted, options.texture);  // once, not for each batch
  }
  return detail::correlate(context, images, &fitted, options, guard);
}

Stack ccf(Context& context, const Stack& images, const CcfOptions& options) {
  if (detail::needs_conditioning(options)) return detail::conditioned_maps(context, images, nullptr, options);
  return detail::correlate(context, images, nullptr, options, {context, "ccf", images, nullptr});
}

Image ccf(Context& context, const Image& image, const Image& reference, const CcfOptions& options) {
  return detail::only_image(ccf(context, Stack(image), Stack(reference), options));
}

Image ccf(Context& context, const Image& image, const CcfOptions& options) {
  return detail::only_image(ccf(context, Stack(image), options));
}

}  // namespace imgcache
