#include "correlation/products.hpp"

#include "common/pixels.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

template <bool Centred>
struct Multiply {
  const Complex* images;
  Factor factor;
  Complex* to;
  float scale;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex reference = factor.references[factor.one_reference ? site.within : site.flat];
    const bool negates = Centred && (site.x + site.y + site.z) % 2 != 0;
    to[site.flat] = images[site.flat] * conj(reference * (negates ? -scale : scale));
  }
};

}  // namespace

void multiply_spectra(const Executor& executor, const Complex* images, const Factor& factor, Complex* to,
                      Shape shape, std::int64_t count) {
  const Factor given = factor.references != nullptr ? factor : Factor{images, false, factor.centred};
  const float scale = 1.0F / static_cast<float>(shape.size());
  if (factor.centred) {
    for_each(executor, spectrum_shape(shape), count, Multiply<true>{images, given, to, scale});
  } else {
    for_each(executor, spectrum_shape(shape), count, Multiply<false>{images, given, to, scale});
  }
}

}  // namespace imgcache::detail
