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

/// Long lines take their frequencies in order, two columns at a time. They are moved in squares of 16, so
/// that the reads and the writes are both runs.
struct ArrangeColumnPairs {
  const Complex* spectra;
  int columns;
  int height;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int column = site.y * 16 + site.x % 16;
    const int row = site.z * 16 + site.x / 16;
    if (column >= columns || row >= height) return;
    const float scale = 0.25F / static_cast<float>((columns - 1) * height);
    to[(site.image * (columns + columns % 2) + column - column % 2) * height + 2 * row + column % 2] =
        conj(spectra[(site.image * height + row) * columns + column]) * scale;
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

Shape factor_shape(const MapProblem& problem, Split z) {
  const int columns = problem.x.columns();
  return {problem.has_long_lines() ? columns + columns % 2 : columns, problem.ny(), z.length()};
}

void arrange_factors(const Executor& executor, const MapProblem& problem, Split z, const Complex* spectra,
                     std::int64_t count, Complex* to) {
  if (const int columns = problem.x.columns(); problem.has_long_lines()) {
    return for_each(executor, {256, divide_up(columns, 16), divide_up(problem.ny(), 16)}, count,
                    ArrangeColumnPairs{spectra, columns, problem.ny(), to});
  }
  for_each(executor, factor_shape(problem, z), count, ArrangeFactors{spectra, problem.x, problem.y, z, to});
}

}  // namespace imgcache::detail
