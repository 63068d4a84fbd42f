#include "ops/fourier_factors.hpp"

#include <imgcache/image/arithmetic.hpp>

#include "common/operand.hpp"
#include "correlation/correlator.hpp"

namespace imgcache::detail {

Stack apply_factors(Context& context, const Stack& images, const Stack& factors) {
  if (images.domain() == Domain::fourier) return times(context, images, factors);
  const Shape shape = images.shape();
  const Output output{shape, Domain::real, Output::Keeps::header, 3 * spectrum_bytes(shape)};
  const References prepared = prepare_references(context, {shape, Domain::real, images.size()}, factors);
  return map_stack(
      context, images, &prepared.stack, output, [&](Step& step, const Batch& batch, const auto& out) {
        const LinearOperand pixels(step, batch.images, false);
        const auto spectra = step.read(batch.partners);
        const Correlator correlator(
            step, {shape, Domain::real, batch.images.count, batch.partners.count, prepared.form});
        step.begin();
        correlator.run(pixels.fetch(), spectra.get(), false, out.get());
      });
}

}  // namespace imgcache::detail
