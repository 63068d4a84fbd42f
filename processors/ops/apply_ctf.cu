#include <imgcache/core/error.hpp>
#include <imgcache/processors/apply_ctf.hpp>

#include "ops/ctf_terms.hpp"
#include "ops/fourier_factors.cuh"
#include "ops/optics.hpp"

namespace imgcache {
namespace detail {
namespace {

struct CtfGain {
  CtfPolynomial<double> ctf;
  CtfMode mode;

  IMGCACHE_INLINE Complex operator()(double x, double y, double /*z*/, const float* /*curve*/) const {
    return {ctf.weights(mode, x, y).particle, 0};
  }
};

std::vector<CtfGain> ctf_gains(const Stack& batch, CtfOperation operation) {
  std::vector<CtfGain> gains(batch.size());
  for_each_optics_at_once(
      batch, WithCtf::yes, std::nullopt, [&](std::int64_t position, const Optics& optics) {
        const auto refuse = [&](const char* cause) {
          return InvalidArgument("apply_ctf: image " + std::to_string(batch.index(position)) + cause);
        };
        if (!optics.ctf) throw refuse(" has no CTF parameters");
        auto ctf =
            ctf_polynomial<double>(*optics.ctf, required_pixel_size("apply_ctf", optics, batch, position));
        if (!ctf.is_finite()) throw refuse(" has CTF parameters that are not those of a microscope");
        const bool multiplies = operation == CtfOperation::multiply;
        if (multiplies && ctf.correction == CtfCorrection::corrected) ctf.correction = CtfCorrection::none;
        gains[position] = {ctf, multiplies ? CtfMode::weight : CtfMode::flip};
      });
  return gains;
}

CtfCorrection after(CtfOperation operation, CtfCorrection before) {
  if (operation == CtfOperation::flip)
    return before == CtfCorrection::none ? CtfCorrection::phase_flipped : before;
  return before == CtfCorrection::corrected ? CtfCorrection::none : CtfCorrection::premultiplied;
}

}  // namespace
}  // namespace detail

using namespace detail;

Stack apply_ctf(Context& context, const Stack& images, CtfOperation operation) {
  if (images.shape().rank() != 2)
    throw InvalidArgument("apply_ctf needs 2D images, not " + to_string(images.shape()));
  Stack result = map_batches(context, images, [&](const Stack& batch, std::int64_t /*position*/) {
    return apply_gains(context, batch, ctf_gains(batch, operation));
  });
  derive_headers(result, images, [operation](Header header) {
    if (std::optional<Ctf> ctf = header.ctf()) {
      ctf->correction = after(operation, ctf->correction);
      header.set_ctf(*ctf);
    }
    return header;
  });
  return result;
}

Image apply_ctf(Context& context, const Image& image, CtfOperation operation) {
  return detail::only_image(apply_ctf(context, Stack(image), operation));
}

}  // namespace imgcache
