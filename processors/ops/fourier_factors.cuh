#pragma once

#include <imgcache/image/select.hpp>
#include <vector>

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "ops/fourier_factors.hpp"

namespace imgcache::detail {

/// `Gain` gives the Complex factor of a frequency in cycles a pixel: `gain(x, y, z, the image's curve)`.
template <class Gain>
struct WriteFactors {
  Gain one;
  const Gain* each;  ///< null if one serves all
  const float* curves;
  std::int64_t curve_stride;
  Int3 shape;
  double step_x;
  double step_y;
  double step_z;
  bool conjugates;
  const Complex* spectra;  ///< if given, their products with the factors are written
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Gain gain = each != nullptr ? each[site.image] : one;
    const float* const curve = curves + site.image * curve_stride;
    const double x = signed_index(site.x, shape.x) * step_x;
    const double y = signed_index(site.y, shape.y) * step_y;
    const double z = signed_index(site.z, shape.z) * step_z;
    Complex factor = gain(x, y, z, curve);
    // A Nyquist frequency has both signs, and only the mean of their gains leaves the image real.
    const bool last_x = 2 * site.x == shape.x;
    const bool last_y = 2 * site.y == shape.y;
    const bool last_z = 2 * site.z == shape.z;
    if (last_x || last_y || last_z)
      factor = (factor + gain(last_x ? -x : x, last_y ? -y : y, last_z ? -z : z, curve)) * 0.5F;
    if (spectra != nullptr) factor = factor * spectra[site.flat];
    to[site.flat] = conjugates ? conj(factor) : factor;
  }
};

/// Multiplies each frequency of a batch by a gain. There is one of `gains` for all images or one for each,
/// and likewise of `curves`, if there are any.
template <class Gain>
Stack apply_gains(Context& context, const Stack& images, const std::vector<Gain>& gains,
                  const Stack* curves = nullptr) {
  const Shape shape = images.shape();
  const bool shared = gains.size() == 1 && (curves == nullptr || curves->size() == 1);
  const Stack served = shared && !images.empty() ? images.slice(0, 1) : images;
  const bool multiplies = !shared && images.domain() == Domain::fourier;
  const Output output{shape, Domain::fourier, Output::Keeps::header, sizeof(Gain)};
  const auto write = [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const auto table = step.scratch<Gain>(gains.size() > 1 ? count : 0);
    const auto points = curves != nullptr ? step.read(batch.partners) : Step::Ref<const float>();
    const auto spectra = multiplies ? step.read(batch.images) : Step::Ref<const float>();
    step.begin();
    if (gains.size() > 1) step.copy_and_wait(table.get(), &gains[batch.position], bytes_of<Gain>(count));
    const auto per = [](std::int64_t side) { return 1 / static_cast<double>(side); };
    for_each(step.executor(), spectrum_shape(shape), count,
             WriteFactors<Gain>{gains.front(), gains.size() > 1 ? table.get() : nullptr,
                                curves != nullptr ? points.get() : nullptr,
                                batch.partners.count > 1 ? curves->shape().nx : 0, to_int3(shape),
                                per(shape.nx), per(shape.ny), per(shape.nz), images.domain() == Domain::real,
                                multiplies ? reinterpret_cast<const Complex*>(spectra.get()) : nullptr,
                                reinterpret_cast<Complex*>(out.get())});
  };
  const Stack written = map_stack(context, served, curves, output, write);
  return multiplies ? written : apply_factors(context, images, written);
}

}  // namespace imgcache::detail
