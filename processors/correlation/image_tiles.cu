#include "correlation/image_tiles.cuh"

#include <atomic>
#include <random>

namespace imgcache::detail {
namespace {

Tiles choose_tiles(const Executor& executor, const MapProblem& problem, int operands, Complex* scratch) {
  Tiles tiles{problem, scratch, lines_for(std::max(problem.nx(), problem.ny())), operands};
  // All parts have the tiles of the whole, which the scratch was sized for.
  tiles.problem.part = MapProblem::Part::whole;
  if (bytes_of<Complex>(tiles.shared_size()) > executor.device().block_shared_bytes) tiles.lines /= 2;
  constexpr int fewest_lines = 8;
  while (tiles.lines > fewest_lines && 2 * problem.count * tiles.count() <= executor.device().multiprocessors)
    tiles.lines /= 2;
  tiles.problem.part = problem.part;
  return tiles;
}

}  // namespace

std::int64_t tile_scratch(const Executor& executor, const MapProblem& problem, bool partners) {
  const Tiles tiles = choose_tiles(executor, problem, partners ? 2 : 1, nullptr);
  return std::int64_t{problem.count} * (tiles.operands * tiles.rows() * problem.nx() + tiles.count());
}

void correlate_in_tiles(const Executor& executor, const MapProblem& problem, Complex* scratch) {
  const Tiles tiles = choose_tiles(executor, problem, problem.partners != nullptr ? 2 : 1, scratch);
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    static std::atomic<std::uint64_t> tokens = std::uint64_t{std::random_device()()} << 32 | 1;
    const TileMarks marks{reinterpret_cast<std::uint64_t*>(tiles.stored(tiles.operands * problem.count)),
                          tokens++};
    if (launch_common_tiles(executor, tiles, marks) || launch_odd_tiles(executor, tiles, marks)) return;
    launch_tiles<Box<0>, PlaneBox<0>>(executor, tiles, marks);
    return;
  }
#endif
  with_box<Box<0>, PlaneBox<0>, OddBox, ExtendedBox>(problem, [&]<class Size>(Size /*size*/) {
    for (const Pass pass : {Pass::rows, Pass::columns, Pass::rows_back}) {
      for_each_block_on_host<Complex>(executor, problem.count * tiles.count(pass), tiles.shared_size(),
                                      [tiles, pass](SoloTeam team, std::int64_t item, Complex* shared) {
                                        const auto tile = static_cast<int>(item);
                                        tiles.run<Size>(team, pass, tile / tiles.count(pass),
                                                        tile % tiles.count(pass), shared, [] {});
                                      });
    }
    return true;
  });
}

}  // namespace imgcache::detail
