#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/fft.hpp>
#include <optional>

#include "common/operand.hpp"
#include "correlation/conditioned_maps.hpp"
#include "correlation/correlator.hpp"
#include "correlation/precision_guard.hpp"
#include "image/map_image.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

/// Without partners, the autocorrelation.
void correlate_batch(Step& step, const Batch& batch, ReferenceForm form, const CcfOptions& options,
                     const Step::Ref<float>& out) {
  const Shape shape = batch.images.shape();
  const std::int64_t count = batch.images.count;
  const LinearOperand first(step, batch.images, options.texture);
  std::optional<LinearOperand> second;
  if (batch.partners.entry)
    second.emplace(step, batch.partners, options.texture && form != ReferenceForm::factors);

  const Correlator correlator(step, {shape, batch.images.domain(), count, batch.partners.count, form});
  const bool rolls = options.centred && !correlator.can_centre();
  const auto unrolled = rolls ? step.scratch<float>(count * shape.size()) : out;
  step.begin();

  correlator.run(first.fetch(), second ? second->fetch() : nullptr, options.centred && !rolls,
                 unrolled.get());
  if (rolls)
    copy_rolled(step.executor(), {unrolled.get(), to_int3(shape)}, centre_of(shape), out.get(), count);
}

Stack correlate(Context& context, const Stack& images, const References* references,
                const CcfOptions& options, const PrecisionGuard& guard) {
  const Shape shape = images.shape();
  const ReferenceForm form = references != nullptr ? references->form : ReferenceForm::spectra;
  // At most two for the maps, and the references' factors and spectra.
  const std::int64_t buffers =
      (form == ReferenceForm::pixels ? 4 : 3) + int{options.centred} + int{options.texture};

  const Output output{.shape = shape, .scratch_bytes = buffers * spectrum_bytes(shape)};
  const auto write = [&](Step& step, const Batch& batch, const auto& out) {
    guard.inspect(batch);
    correlate_batch(step, batch, form, options, out);
  };
  Stack maps =
      map_stack(context, images, references != nullptr ? &references->stack : nullptr, output, write);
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
  const detail::References prepared = detail::prepare_references(
      context, {images.shape(), images.domain(), images.size()}, fitted, options.centred, options.texture);
  return detail::correlate(context, images, &prepared, options, guard);
}

Stack ccf(Context& context, const Stack& images, const CcfOptions& options) {
  if (detail::needs_conditioning(options)) return detail::conditioned_maps(context, images, nullptr, options);
  return detail::correlate(context, images, nullptr, options, {context, "ccf", images, nullptr});
}

Image ccf(Context& context, const Image& image, const Image& reference, const CcfOptions& options) {
  if (detail::needs_conditioning(options) || image.shape() != reference.shape())
    return detail::only_image(ccf(context, Stack(image), Stack(reference), options));
  return detail::map_image(context, image, reference, [&](auto& step, const auto& pair, const auto& out) {
    detail::require_precision(context, "ccf", pair.images, pair.partners);
    detail::correlate_batch(step, pair, detail::form_of(reference.domain()), options, out);
  });
}

Image ccf(Context& context, const Image& image, const CcfOptions& options) {
  return detail::only_image(ccf(context, Stack(image), options));
}

}  // namespace imgcache
