#pragma once

#include <algorithm>
#include <imgcache/image/context.hpp>
#include <vector>

namespace imgcache::detail {

/// A small 2D array on the host.
template <class T>
struct Grid {
  Grid() = default;
  explicit Grid(Shape shape, T value = {})
      : nx(static_cast<int>(shape.nx)), ny(static_cast<int>(shape.ny)), values(shape.nx * shape.ny, value) {}

  int nx = 0;
  int ny = 0;
  std::vector<T> values;

  Shape shape() const { return {nx, ny}; }
  T& operator()(int x, int y) { return values[static_cast<std::size_t>(y) * nx + x]; }
  const T& operator()(int x, int y) const { return values[static_cast<std::size_t>(y) * nx + x]; }
  const T& nearest(int x, int y) const { return (*this)(std::clamp(x, 0, nx - 1), std::clamp(y, 0, ny - 1)); }

  template <class Visit>
  void each(Visit visit) const {
    for (int y = 0; y < ny; ++y) {
      for (int x = 0; x < nx; ++x) visit(x, y);
    }
  }
};

/// Of 0 and 1.
using Marks = Grid<unsigned char>;

/// The marks with their neighbours, so many times over. They grow as octagons.
Marks grown(Marks marks, int times);
/// Numbers the connected regions of the marks from 1. The rest is 0.
Grid<int> regions_of(const Marks& marks);
std::int64_t count_of(const Marks& marks);

/// The value that this share of them lies below; 0 of none.
float quantile_of(std::vector<float> values, double share);

/// A grid for each slice along z.
std::vector<Grid<float>> to_grids(Context& context, const Image& image);
Image to_image(Context& context, const Grid<float>& grid);
/// 0 at the marks, and 1 elsewhere.
Image weights_without(Context& context, const Marks& marks);

}  // namespace imgcache::detail
