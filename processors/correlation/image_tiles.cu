// For images that no block can hold, and for so few images that each must be spread over many
// multiprocessors. Three passes take tiles of rows, of columns and of rows again through shared memory.
// Between them the complex rows are stored transposed, so every access to memory is a run. With few tiles the
// passes are one launch, as launches would cost more than the work.

#ifdef __CUDACC__
#include <cooperative_groups.h>
#endif

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {
namespace {

constexpr int largest_radix = 32;
constexpr int tile_threads = 256;

enum class Pass { rows, columns, rows_back };

struct Tiles {
  MapProblem problem;
  Complex* scratch;  ///< [image, then partner][position along x][complex row]
  int lines;         ///< complex rows, or columns, in a tile
  Pass pass;

  constexpr int rows() const { return problem.ny() / 2; }
  constexpr int operands() const { return problem.partners != nullptr ? 2 : 1; }
  constexpr int row_tiles() const { return static_cast<int>(divide_up(rows(), lines)); }
  constexpr int column_tiles() const {
    return static_cast<int>(divide_up(problem.x.columns(), lines / operands()));
  }
  constexpr int count(Pass of) const {
    return problem.count * (of == Pass::columns ? column_tiles()
                            : of == Pass::rows  ? operands() * row_tiles()
                                                : row_tiles());
  }
  constexpr int shared_size() const { return (lines + 1) * (std::max(problem.nx(), problem.ny()) + 1); }
  constexpr Complex* stored(std::int64_t image) const { return scratch + image * rows() * problem.nx(); }

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t tile, Complex* shared) const {
    run(team, pass, static_cast<int>(tile), shared);
  }

  template <class Team>
  IMGCACHE_INLINE void run(Team team, Pass which, int tile, Complex* shared) const {
    const Split split = which == Pass::columns ? problem.y : problem.x;
    fill_round_phases(team, split, shared);
    team.synchronize();
    if (which == Pass::rows) forward_rows(team, tile, shared, shared + split.length());
    // Backwards, so that each pass begins with what the one before has left in the cache.
    if (which == Pass::columns) columns(team, count(which) - 1 - tile, shared, shared + split.length());
    if (which == Pass::rows_back) inverse_rows(team, tile, shared, shared + split.length());
  }

  template <class Team>
  IMGCACHE_INLINE void forward_rows(Team team, int tile, const Complex* phases, Complex* work) const {
    const Split x = problem.x;
    const int image = tile / row_tiles();
    const int first = tile % row_tiles() * lines;
    const int own = std::min(lines, rows() - first);
    const int pitch = problem.nx() + 1;
    const float* const pixels = image < problem.count
                                    ? problem.images + image * problem.image_shape.size()
                                    : problem.partners + (image - problem.count) * problem.image_shape.size();
    with_radix<largest_radix>(x.a, FirstRadices(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, x.b, [&](int row, int lane) IMGCACHE_FUSED {
        begin_row<decltype(a)::value>(pixels, problem.image_shape, first + row, rows(), lane, x.b, phases,
                                      work + row * pitch);
      });
    });
    team.synchronize();
    with_radix<largest_radix>(x.b, SecondRadices(), [&](auto b) IMGCACHE_FUSED {
      share_items(team, x.a, own, [&](int k, int row) IMGCACHE_FUSED {
        transform_run<-1, decltype(b)::value>({work + row * pitch + k * b, 1},
                                              {stored(image) + k * b * rows() + first + row, rows()});
      });
    });
  }

  template <class Team>
  IMGCACHE_INLINE void columns(Team team, int tile, const Complex* phases, Complex* work) const {
    const Split y = problem.y;
    const int image = tile / column_tiles();
    const int first = tile % column_tiles() * (lines / operands());
    const int own = std::min(lines / operands(), problem.x.columns() - first);
    const auto at_work = [&](int line) {
      Complex* const start = work + line * (problem.ny() + 1);
      return ColumnPlaces{{start, 1}, {start + rows(), 1}};
    };
    // The partner's columns follow the image's.
    const auto in_memory = [&](int line) {
      const int position = problem.x.position_of(first + (line < own ? line : line - own));
      Complex* const start = stored(line < own ? image : image + problem.count);
      return ColumnPlaces{{start + position * rows(), 1}, {start + problem.x.opposite(position) * rows(), 1}};
    };
    with_radix<largest_radix>(y.a, FirstRadices(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own * operands(), y.b, [&](int line, int lane) IMGCACHE_FUSED {
        begin_column<decltype(a)::value>(in_memory(line), at_work(line), lane, y.b, phases);
      });
    });
    team.synchronize();
    with_radix<largest_radix>(y.b, SecondRadices(), [&](auto b) IMGCACHE_FUSED {
      constexpr int length = decltype(b)::value;
      share_items(team, y.a, own, [&](int k, int line) IMGCACHE_FUSED {
        const Strided partner = run_of(at_work(problem.partners != nullptr ? own + line : line), y, k);
        if (problem.partners != nullptr) transform_run<-1, length>(partner, partner);
        multiply_run<length>(run_of(at_work(line), y, k), [&](auto& values) IMGCACHE_FUSED {
          if (problem.partners == nullptr) return multiply_values(values, problem, image, first + line, k);
          const float scale = 0.25F / static_cast<float>(problem.nx() * problem.ny());
          unrolled<length>([&](auto l) { values[l] = values[l] * conj(partner[l] * scale); });
        });
      });
    });
    team.synchronize();
    with_radix<largest_radix>(y.a, FirstRadices(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, y.b, [&](int line, int lane) IMGCACHE_FUSED {
        end_column<decltype(a)::value>(at_work(line), in_memory(line), lane, y.b, phases);
      });
    });
  }

  template <class Team>
  IMGCACHE_INLINE void inverse_rows(Team team, int tile, const Complex* phases, Complex* work) const {
    const Split x = problem.x;
    const int image = tile / row_tiles();
    const int first = tile % row_tiles() * lines;
    const int own = std::min(lines, rows() - first);
    const int pitch = problem.nx() + 1;
    with_radix<largest_radix>(x.b, SecondRadices(), [&](auto b) IMGCACHE_FUSED {
      share_items(team, x.a, own, [&](int k, int row) IMGCACHE_FUSED {
        transform_run<1, decltype(b)::value>({stored(image) + k * b * rows() + first + row, rows()},
                                             {work + row * pitch + k * b, 1});
      });
    });
    team.synchronize();
    with_radix<largest_radix>(x.a, FirstRadices(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, own, x.b, [&](int row, int lane) IMGCACHE_FUSED {
        end_row<decltype(a)::value>(work + row * pitch, lane, x.b, phases, problem.centred,
                                    MapRows(problem, image, first + row));
      });
    });
  }
};

#ifdef __CUDACC__
/// From the tiles' pass to the `last`. For more than one, all blocks must be resident.
__global__ void __launch_bounds__(tile_threads, 3)
    tiles_kernel(const __grid_constant__ Tiles tiles, Pass last) {
  extern __shared__ Complex tile_memory[];
#pragma unroll 1
  for (Pass pass = tiles.pass;; pass = static_cast<Pass>(static_cast<int>(pass) + 1)) {
    if (blockIdx.x < tiles.count(pass)) tiles.run(WholeBlock(), pass, blockIdx.x, tile_memory);
    if (pass == last) break;
    cooperative_groups::this_grid().sync();
  }
}

void launch_tiles(const Executor& executor, Tiles tiles) {
  constexpr int fewest_lines = 4;
  Tiles spread = tiles;
  spread.lines = getenv("T_LINES") ? atoi(getenv("T_LINES")) : fewest_lines;
  const int blocks = std::max(spread.count(Pass::rows), spread.count(Pass::columns));
  if (executor.device().cooperates && blocks <= executor.device().multiprocessors) {
    return launch_together(executor, tiles_kernel, blocks, tile_threads,
                           bytes_of<Complex>(spread.shared_size()), spread, Pass::rows_back);
  }
  for (const Pass pass : {Pass::rows, Pass::columns, Pass::rows_back}) {
    tiles.pass = pass;
    launch(executor, tiles_kernel, tiles.count(pass), tile_threads, bytes_of<Complex>(tiles.shared_size()),
           tiles, pass);
  }
}
#endif

}  // namespace

std::optional<MapProblem> tuned_problem(const Executor& executor, Shape shape) {
  if (executor.kind() == DeviceKind::cpu || shape.rank() != 2) return std::nullopt;
  const int largest = executor.kind() == DeviceKind::cuda ? largest_radix : largest_simulated_radix;
  const std::optional<Split> x = find_split(shape.nx, largest);
  const std::optional<Split> y = find_split(shape.ny, largest);
  if (!x || !y) return std::nullopt;
  return MapProblem{.x = *x, .y = *y, .image_shape = to_int3(shape)};
}

void correlate_in_tiles(const Executor& executor, const MapProblem& problem, Complex* scratch) {
  Tiles tiles{problem, scratch, 16, Pass::rows};
  if (bytes_of<Complex>(tiles.shared_size()) > executor.device().block_shared_bytes) tiles.lines /= 2;
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) return launch_tiles(executor, tiles);
#endif
  for (const Pass pass : {Pass::rows, Pass::columns, Pass::rows_back}) {
    tiles.pass = pass;
    for_each_block_on_host<Complex>(executor, tiles.count(pass), tiles.shared_size(), tiles);
  }
}

}  // namespace imgcache::detail
