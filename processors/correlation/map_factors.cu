// Prepares references for the tuned kernels.

#include "correlation/tuned_maps.hpp"

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct ArrangeFactors {
  const Complex* spectra;
  Split x;
  Split y;
  Split z;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int kx = x.frequency_at(x.position_of(site.x));
    const int ky = y.frequency_at(site.y);
    const int kz = z.frequency_at(site.z);
    const Complex* const spectrum = spectra + (site.flat - site.within);
    const Complex conjugate =
        2 * kx <= x.length()
            ? conj(spectrum[(kz * y.length() + ky) * x.columns() + kx])
            : spectrum[(wrap(-kz, z.length()) * y.length() + wrap(-ky, y.length())) * x.columns() +
                       x.length() - kx];
    to[site.flat] = conjugate * (0.5F / static_cast<float>(x.length() * y.length() * z.length()));
  }
};

struct ExtendReference {
  const float* reference;
  Int3 shape;
  Int3 extended;
  Int3 moved;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int x = site.x < shape.x ? site.x : site.x - extended.x;
    const int y = site.y < shape.y ? site.y : site.y - extended.y;
    const bool needed = x > -shape.x && y > -shape.y;
    to[site.flat] =
        needed ? reference[wrap(y + moved.y, shape.y) * shape.x + wrap(x + moved.x, shape.x)] : 0.0F;
  }
};

}  // namespace

void extend_reference(const Executor& executor, const MapProblem& problem, const float* reference,
                      bool centred, float* to) {
  const Int3 n = problem.image_shape;
  const Int3 moved{centred ? n.x / 2 : 0, centred ? n.y / 2 : 0, 0};
  for_each(executor, {problem.nx(), problem.ny()}, 1,
           ExtendReference{reference, n, {problem.nx(), problem.ny(), 1}, moved, to});
}

void arrange_factors(const Executor& executor, const MapProblem& problem, Split z, const Complex* spectra,
                     std::int64_t count, Complex* to) {
  for_each(executor, {problem.x.columns(), problem.ny(), z.length()}, count,
           ArrangeFactors{spectra, problem.x, problem.y, z, to});
}

}  // namespace imgcache::detail
