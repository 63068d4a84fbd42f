#pragma once

// Two templates are the parts of one complex image, whose correlation has a map in each part. Once the few
// rows of such a pair are transformed, its maps cross the device's memory once:
//
// 1. correlate_columns() transforms columns of the pair and keeps them in registers. For each tile, it
//    multiplies them with the image's, transforms back, and writes the rows that are kept.
// 2. tally_rows() takes one row through all pairs of a batch. It transforms back, and the scores go into
//    tallies that stay in registers.

#include "match/cuda/line_fft.cuh"
#include "match/scan_method.hpp"

namespace imgcache::detail {

template <int Length>
using RowFft = LineFft < Length,
      Length<1024 ? 1024 / Length : 1>;
/// As many columns as 256 threads hold, so that they write long runs of each row.
template <int Length>
using ColumnFft = LineFft<Length, 4096 / Length>;

__device__ __forceinline__ Complex load_past_l1(const Complex* from) {
  const float2 value = __ldcg(reinterpret_cast<const float2*>(from));
  return {value.x, value.y};
}

/// Pads rows of `width` with zeros.
template <int Length>
__global__ void __launch_bounds__(RowFft<Length>::threads)
    transform_rows(const Complex* rows, int width, std::int64_t count, const Complex* phases,
                   Complex* spectra) {
  using Fft = RowFft<Length>;
  __shared__ Complex shared[Fft::shared_values];
  const std::int64_t row = std::int64_t{blockIdx.x} * (Fft::threads / Fft::members) + Fft::line();
  typename Fft::Values values;
  unrolled<line_values>([&](auto m) {
    const int x = Fft::member() + Fft::members * m;
    values[m] = row < count && x < width ? rows[row * width + x] : Complex{0, 0};
  });
  Fft{shared, phases}.forward(values);
  if (row < count)
    unrolled<line_values>(
        [&](auto m) { spectra[row * Length + Fft::member() + Fft::members * m] = values[m]; });
}

/// A block's columns of `height` rows of `pitch`, padded with zeros.
template <class Fft>
__device__ __forceinline__ void load_columns(const Complex* first, int pitch, int height,
                                             typename Fft::Values& values) {
  const Complex* const own = first + Fft::member() * pitch + Fft::line();
  unrolled<line_values>([&](auto m) {
    values[m] = Fft::member() + Fft::members * m < height ? load_past_l1(own + Fft::members * m * pitch)
                                                          : Complex{0, 0};
  });
}

/// Finishes the tiles' spectra. Each block's columns lie together, in the order of its threads.
template <int Length>
__global__ void __launch_bounds__(256)
    transform_columns(const Complex* rows, int pitch, const Complex* phases, Complex* spectra) {
  using Fft = ColumnFft<Length>;
  __shared__ Complex shared[Fft::shared_values];
  const int groups = pitch / (Fft::threads / Fft::members);
  const std::int64_t tile = blockIdx.x / groups;
  typename Fft::Values values;
  load_columns<Fft>(rows + tile * Length * pitch + blockIdx.x % groups * (Fft::threads / Fft::members), pitch,
                    Length, values);
  Fft{shared, phases}.forward(values);
  Complex* const own = spectra + std::int64_t{blockIdx.x} * (Fft::threads * line_values) + threadIdx.x;
  unrolled<line_values>([&](auto m) { own[m * Fft::threads] = values[m]; });
}

struct ColumnPass {
  ScanLayout layout;
  const Complex* image;
  const Complex* pairs;  ///< with their rows transformed
  const Complex* phases;
  Complex* lines;  ///< a plane of the layout for each pair
};

/// The grid's axes are neighbouring groups of columns, pairs, and runs of such groups. So the blocks that run
/// together share the image's columns in the cache, and there their short writes join.
template <int Length>
__global__ void __launch_bounds__(256, 2) correlate_columns(const __grid_constant__ ColumnPass pass) {
  using Fft = ColumnFft<Length>;
  __shared__ Complex shared[Fft::shared_values];
  const Fft fft{shared, pass.phases};
  const ScanLayout& layout = pass.layout;
  const int pitch = layout.x.length;
  const int group = static_cast<int>(blockIdx.z * gridDim.x + blockIdx.x);
  const int column = group * (Fft::threads / Fft::members);
  const std::int64_t pair = blockIdx.y;

  typename Fft::Values kernel;
  load_columns<Fft>(pass.pairs + pair * layout.y.width * pitch + column, pitch, layout.y.width, kernel);
  fft.forward(kernel);

  const Complex* image = pass.image + group * (Fft::threads * line_values) + threadIdx.x;
  Complex* out = pass.lines + pair * layout.plane() + Fft::member() * pitch + column + Fft::line();
  for (int across = 0; across < layout.x.count; ++across) {
    for (int down = 0; down < layout.y.count; ++down, image += Length * pitch) {
      typename Fft::Values values;
      unrolled<line_values>(
          [&](auto m) { values[m] = load_past_l1(image + m * Fft::threads) * conj(kernel[m]); });
      fft.inverse(values);
      const int rows = layout.y.kept_of(down);
      unrolled<line_values>([&](auto m) {
        if (Fft::member() + Fft::members * m < rows) out[Fft::members * m * pitch] = values[m];
      });
      out += rows * pitch;
    }
  }
}

struct RowPass {
  std::int64_t rows;
  const Complex* lines;
  const Complex* phases;
  const float* terms;  ///< may be null
  int first;           ///< the number of the batch's first template
  int count;
  float* tallies;
};

template <int Length, Keeps Kept>
__global__ void __launch_bounds__(RowFft<Length>::threads, 512 / RowFft<Length>::threads)
    tally_rows(const __grid_constant__ RowPass pass) {
  using Fft = RowFft<Length>;
  __shared__ Complex shared[Fft::shared_values];
  const Fft fft{shared, pass.phases};
  const std::int64_t row = std::int64_t{blockIdx.x} * (Fft::threads / Fft::members) + Fft::line();
  const std::int64_t plane = pass.rows * Length;
  // Threads beyond the last row take part in the barriers, on that row's values.
  const std::int64_t start = (row < pass.rows ? row : pass.rows - 1) * Length + Fft::member();

  PixelTally<Kept> tallies[line_values];
  if (pass.first > 0) {
    unrolled<line_values>(
        [&](auto m) { tallies[m] = PixelTally<Kept>::load(pass.tallies + start + Fft::members * m, plane); });
  }
  const auto terms_of = [&](int one) {
    return MapTerms(pass.first + one,
                    Kept == Keeps::likelihood && pass.terms != nullptr ? pass.terms[2 * one + 1] : 0);
  };
  const Complex* line = pass.lines + start;
  for (int one = 0; one < pass.count; one += 2, line += plane) {
    typename Fft::Values values;
    unrolled<line_values>([&](auto m) { values[m] = load_past_l1(line + Fft::members * m); });
    if (one + 2 < pass.count)
      asm("prefetch.global.L2 [%0];" ::"l"(line + plane + Fft::member() * (line_values - 1)));
    fft.inverse(values);
    const MapTerms first = terms_of(one);
    unrolled<line_values>([&](auto m) { tallies[m].add(values[m].re, first); });
    if (one + 1 == pass.count) break;
    const MapTerms second = terms_of(one + 1);
    unrolled<line_values>([&](auto m) { tallies[m].add(values[m].im, second); });
  }
  if (row < pass.rows)
    unrolled<line_values>([&](auto m) { tallies[m].store(pass.tallies + start + Fft::members * m, plane); });
}

}  // namespace imgcache::detail
