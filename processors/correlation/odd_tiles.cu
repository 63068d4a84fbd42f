// The tile kernels of odd boxes.

#include "correlation/image_tiles.cuh"

namespace imgcache::detail {

bool launch_odd_tiles(const Executor& executor, const Tiles& tiles, const TileMarks& marks) {
  return launch_tiles<OddBox, ExtendedBox>(executor, tiles, marks);
}

}  // namespace imgcache::detail
