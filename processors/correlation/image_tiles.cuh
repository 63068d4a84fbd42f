#pragma once

// For images that no block can hold, and for so few images that each must be spread over many
// multiprocessors. Three passes take tiles of rows, of columns and of rows again through shared memory.
// Between them the complex rows are stored transposed, so every access to memory is a run.
//
// All passes are one launch. Each follows the one before by a few images, so that what it reads is still in
// the L2 cache. A tile waits for its image's tiles of the pass before, which have lower numbers and so have
// started.

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {

/// Three blocks of 16 longer lines would not fit a multiprocessor.
constexpr int lines_for(int length) { return length > 576 ? 8 : 16; }

enum class Pass { rows, columns, rows_back };

struct Tiles {
  MapProblem problem;
  Complex* scratch;  ///< [image, then partner][position along x][complex row]
  int lines;         ///< complex rows, or columns, in a tile
  int operands;
  /// A plane takes the scratch of the one this far before it, which is then never written out of the cache.
  int ring = INT32_MAX;

  constexpr int rows() const { return problem.complex_rows(); }

  constexpr int row_tiles() const { return static_cast<int>(divide_up(rows(), lines)); }
  constexpr int column_tiles() const {
    return static_cast<int>(divide_up(problem.x.columns(), lines / operands));
  }
  /// For one image.
  constexpr int count(Pass of) const {
    if (problem.part == (of == Pass::rows ? MapProblem::Part::from_spectra : MapProblem::Part::to_spectra) &&
        of != Pass::columns)
      return 0;
    return of == Pass::columns ? column_tiles() : of == Pass::rows ? operands * row_tiles() : row_tiles();
  }
  constexpr int count() const { return count(Pass::rows) + count(Pass::columns) + count(Pass::rows_back); }
  constexpr int shared_size() const { return (lines + 1) * (std::max(problem.nx(), problem.ny()) + 1); }
  constexpr bool has_planes() const { return problem.part != MapProblem::Part::whole; }
  constexpr Complex* stored(int image) const {
    return scratch + std::int64_t{has_planes() ? image % ring : image} * rows() * problem.nx();
  }

  /// `wait()` returns when the image's earlier tiles are done, and synchronises the team.
  template <class Size, class Team, class Wait>
  IMGCACHE_INLINE void run(Team team, Pass pass, int image, int tile, Complex* shared,
                           const Wait& wait) const {
    const Split split = pass == Pass::columns ? problem.y : problem.x;
    fill_round_phases(team, split, shared);
    wait();
    Complex* const work = shared + split.length();
    if (pass == Pass::rows)
      forward_rows<Size>(team, operands == 1 || tile < row_tiles() ? image : image + problem.count, tile,
                         shared, work);
    if (pass == Pass::columns) columns<Size>(team, image, tile, shared, work);
    if (pass == Pass::rows_back) inverse_rows<Size>(team, image, tile, shared, work);
  }

  template <class Size, class Team>
  IMGCACHE_INLINE void forward_rows(Team team, int image, int tile, const Complex* phases,
                                    Complex* work) const {
    const Split x = problem.x;
    const int first = tile % row_tiles() * lines;
    const int own = std::min(lines, rows() - first);
    const int pitch = problem.nx() | 1;
    const float* const pixels = operands == 1 || image < problem.count
                                    ? problem.images + image * problem.image_shape.size()
                                    : problem.partners + (image - problem.count) * problem.image_shape.size();
    with_radix<largest_radix>(x.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, x.b, [&](int row, int lane) IMGCACHE_FUSED {
        begin_row<Size, decltype(a)::value>(problem, pixels, first + row, lane, work + row * pitch);
      });
    });
    team.synchronize();
    with_radix<largest_radix>(x.b, typename Size::Second(), [&](auto b) IMGCACHE_FUSED {
      share_items(team, x.a, own, [&](int k, int row) IMGCACHE_FUSED {
        transform_row_run<-1, decltype(b)::value>({work + row * pitch + k * b, 1},
                                                  {stored(image) + k * b * rows() + first + row, rows()},
                                                  phases + k * b);
      });
    });
  }

  template <class Size, class Team>
  IMGCACHE_INLINE void columns(Team team, int image, int tile, Complex* phases, Complex* work) const {
    const Split y = problem.y;
    const int first = tile * (lines / operands);
    const int own = std::min(lines / operands, problem.x.columns() - first);
    const auto at_work = [&](int line) {
      Complex* const start = work + line * (problem.ny() | 1);
      return ColumnPlaces{{start, 1}, {start + problem.half_height(), 1}};
    };
    // The partner's columns follow the image's.
    const auto in_memory = [&](int line) {
      const bool partner = operands > 1 && line >= own;
      const int position = problem.x.position_of(first + (partner ? line - own : line));
      Complex* const start = stored(partner ? image + problem.count : image);
      return ColumnPlaces{{start + position * rows(), 1}, {start + problem.x.opposite(position) * rows(), 1}};
    };
    with_radix<largest_radix>(y.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      if (problem.part == MapProblem::Part::from_spectra) return;
      share_items(team, own * operands, y.b, [&](int line, int lane) IMGCACHE_FUSED {
        begin_column<Size, decltype(a)::value>(lane_of(in_memory(line), lane, y.b),
                                               lane_of(at_work(line), lane, y.b), {phases + lane, y.b});
      });
    });
    team.synchronize();
    with_radix<largest_radix>(y.b, typename Size::Second(), [&](auto b) IMGCACHE_FUSED {
      constexpr int length = decltype(b)::value;
      share_items(team, y.a, own, [&](int k, int line) IMGCACHE_FUSED {
        if (problem.part != MapProblem::Part::whole)
          return transform_plane_run<Size, length>(run_of(at_work(line), y, k), problem, image, first + line,
                                                   k);
        const Strided partner = run_of(at_work(problem.partners != nullptr ? own + line : line), y, k);
        if (problem.partners != nullptr) transform_run<-1, length>(partner, partner);
        multiply_run<length>(run_of(at_work(line), y, k), [&](auto& values) IMGCACHE_FUSED {
          if (problem.partners != nullptr) return multiply_by_partner(values, partner.first, problem);
          multiply_values(values, problem, image, first + line, k);
        });
      });
    });
    if (problem.part == MapProblem::Part::to_spectra) return;
    team.synchronize();
    with_radix<largest_radix>(y.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, y.b, [&](int line, int lane) IMGCACHE_FUSED {
        end_column<Size, decltype(a)::value>(lane_of(at_work(line), lane, y.b),
                                             lane_of(in_memory(line), lane, y.b), {phases + lane, y.b});
      });
    });
  }

  template <class Size, class Team>
  IMGCACHE_INLINE void inverse_rows(Team team, int image, int tile, const Complex* phases,
                                    Complex* work) const {
    const Split x = problem.x;
    const int first = tile * lines;
    const int own = std::min(lines, rows() - first);
    const int pitch = problem.nx() | 1;
    with_radix<largest_radix>(x.b, typename Size::Second(), [&](auto b) IMGCACHE_FUSED {
      share_items(team, x.a, own, [&](int k, int row) IMGCACHE_FUSED {
        transform_row_run<1, decltype(b)::value>({stored(image) + k * b * rows() + first + row, rows()},
                                                 {work + row * pitch + k * b, 1}, phases + k * b);
      });
    });
    team.synchronize();
    with_radix<largest_radix>(x.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, x.b, [&](int row, int lane) IMGCACHE_FUSED {
        end_row<Size, decltype(a)::value>(problem, work + row * pitch, lane,
                                          MapRows<Size::form>(problem, image, first + row));
      });
    });
  }
};

#ifdef __CUDACC__
/// A thread for each run of a round, and as many blocks as its radix leaves registers for.
template <class Size>
struct TileBlocks {
  static constexpr int radix = Size::length == 0 ? largest_radix : std::max(Size::split.a, Size::split.b);
  static constexpr int lines = lines_for(Size::length);
  static constexpr int threads = radix > 16 && radix <= 20 ? 320 : Size::split.b == 18 ? 288 : 256;
  static constexpr int blocks = radix <= 16 ? 4 : Size::split.b > 20 ? 2 : 3;
};

/// A tile that is done writes the launch's token to its mark, so marks need no clearing.
struct TileMarks {
  std::uint64_t* marks;
  std::uint64_t token;
};

template <class Size>
__global__ void __launch_bounds__(TileBlocks<Size>::threads, TileBlocks<Size>::blocks)
    tiles_kernel(const __grid_constant__ Tiles given, int lag, std::uint64_t* marks, std::uint64_t token) {
  extern __shared__ Complex tile_memory[];
  const Tiles tiles{Size::known(given.problem), given.scratch,
                    Size::length == 0 ? given.lines : TileBlocks<Size>::lines,
                    Size::length == 0 ? given.operands : 1, given.ring};
  const int place = blockIdx.x % tiles.count();
  const int rows = tiles.count(Pass::rows);
  const int columns = tiles.count(Pass::columns);
  const Pass pass = place < rows ? Pass::rows : place < rows + columns ? Pass::columns : Pass::rows_back;
  const int first = pass == Pass::rows ? 0 : pass == Pass::columns ? rows : rows + columns;
  const int image = blockIdx.x / tiles.count() - static_cast<int>(pass) * lag;
  if (image < 0 || image >= tiles.problem.count) return;
  volatile std::uint64_t* const own = marks + std::int64_t{image} * tiles.count();
  tiles.run<Size>(WholeBlock(), pass, image, place - first, tile_memory, [&] {
    const bool takes_over = tiles.has_planes() && first == 0 && image >= tiles.ring;
    const volatile std::uint64_t* const awaited = takes_over ? own - tiles.ring * tiles.count() : own;
    for (int earlier = (pass == Pass::rows_back ? rows : 0) + threadIdx.x;
         earlier < (takes_over ? tiles.count() : first); earlier += TileBlocks<Size>::threads) {
      while (awaited[earlier] != token) continue;
      __threadfence();
    }
    __syncthreads();
  });
  if (pass == Pass::rows_back && !tiles.has_planes()) return;
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  own[place] = token;
}

/// False if none of the sizes takes the problem.
template <class... Sizes>
bool launch_tiles(const Executor& executor, Tiles tiles, const TileMarks& marks) {
  return with_box<Sizes...>(tiles.problem, [&]<class Size>(Size /*size*/) {
    using Blocks = TileBlocks<Size>;
    if (Size::length != 0 && (tiles.lines != Blocks::lines || tiles.operands > 1)) return false;
    const std::int64_t bytes = bytes_of<Complex>(tiles.shared_size());
    const int resident = resident_blocks(executor, bytes, Blocks::blocks) * executor.device().multiprocessors;
    // A longer lag means less waiting, until the images between the passes overflow the cache.
    const int halves = std::max(tiles.problem.nx(), tiles.problem.ny()) <= 400 ? 3 : 2;
    const int all = tiles.problem.count * tiles.count();
    const int lag = all <= resident ? 0 : static_cast<int>(divide_up(halves * resident, 2 * tiles.count()));
    if (lag > 0) tiles.ring = 2 * lag + 1;
    launch(executor, tiles_kernel<Size>, all + 2 * lag * tiles.count(), Blocks::threads, bytes, tiles, lag,
           marks.marks, marks.token);
    return true;
  });
}

// These are in files of their own, which compile side by side.
bool launch_common_tiles(const Executor& executor, const Tiles& tiles, const TileMarks& marks);
bool launch_odd_tiles(const Executor& executor, const Tiles& tiles, const TileMarks& marks);
#endif

}  // namespace imgcache::detail
