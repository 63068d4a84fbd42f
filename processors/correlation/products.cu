#include "correlation/products.hpp"

#include "common/pixels.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

template <bool Centred>
struct Multiply {
  Products products;
  Complex* to;
  float scale;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex reference = products.references[products.one_reference ? site.within : site.flat];
    const bool negates = Centred && (site.x + site.y + site.z) % 2 != 0;
    to[site.flat] = products.images[site.flat] * conj(reference * (negates ? -scale : scale));
  }
};

}  // namespace

void multiply_spectra(const Executor& executor, const Products& products, Complex* to, Shape shape,
                      std::int64_t count) {
  const float scale = 1.0F / static_cast<float>(shape.size());
  if (products.centred) {
    for_each(executor, spectrum_shape(shape), count, Multiply<true>{products, to, scale});
  } else {
    for_each(executor, spectrum_shape(shape), count, Multiply<false>{products, to, scale});
  }
}

}  // namespace imgcache::detail
