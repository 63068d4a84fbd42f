// The tile kernels of boxes in common use.

#include "correlation/image_tiles.cuh"

namespace imgcache::detail {

bool launch_common_tiles(const Executor& executor, const Tiles& tiles, const TileMarks& marks) {
  return launch_tiles<Box<224>, Box<240>, Box<256>, Box<280>, Box<288>, Box<300>, Box<320>, Box<336>,
                      Box<350>, Box<360>, Box<384>, Box<392>, Box<400>, Box<420>, Box<432>, Box<440>,
                      Box<448>, Box<480>, Box<512>, Box<1024>, PlaneBox<256>>(executor, tiles, marks);
}

}  // namespace imgcache::detail
