#include "fft/full_spectra.hpp"

#include "common/pixels.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

IMGCACHE_PORTABLE std::int64_t index_of(Int3 shape, std::int64_t image, int x, int y, int z) {
  return ((image * shape.z + z) * shape.y + y) * shape.x + x;
}

struct Widen {
  const void* from;
  bool real;
  Complex* to;
  Int3 whole;
  Int3 half;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto* bins = static_cast<const Complex*>(from);
    if (real) {
      to[site.flat] = {static_cast<const float*>(from)[site.flat], 0};
    } else if (site.x < half.x) {
      to[site.flat] = bins[index_of(half, site.image, site.x, site.y, site.z)];
    } else {
      to[site.flat] = conj(
          bins[index_of(half, site.image, whole.x - site.x, wrap(-site.y, whole.y), wrap(-site.z, whole.z))]);
    }
  }
};

struct Narrow {
  const Complex* from;
  void* to;
  bool real;
  Int3 whole;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    if (real) {
      static_cast<float*>(to)[site.flat] = from[site.flat].re;
    } else {
      static_cast<Complex*>(to)[site.flat] = from[index_of(whole, site.image, site.x, site.y, site.z)];
    }
  }
};

}  // namespace

void widen(const Executor& executor, const void* from, Domain domain, Complex* to, Shape shape,
           std::int64_t count) {
  for_each(executor, shape, count,
           Widen{from, domain == Domain::real, to, to_int3(shape), to_int3(spectrum_shape(shape))});
}

void narrow(const Executor& executor, const Complex* from, void* to, Domain domain, Shape shape,
            std::int64_t count) {
  const bool real = domain == Domain::real;
  for_each(executor, real ? shape : spectrum_shape(shape), count, Narrow{from, to, real, to_int3(shape)});
}

}  // namespace imgcache::detail
