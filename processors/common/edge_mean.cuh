#pragma once

#include "common/pixels.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {

/// For for_each_team(): each image's edge mean, as EMAN2 defines it.
template <class Reader>
struct EdgeMean {
  Reader reader;
  float* means;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const Int3 n = reader.shape;
    double sum = 0;
    double count = 0;
    const auto add = [&](Int3 first, Int3 extent) {
      if (extent.x <= 0 || extent.y <= 0 || extent.z <= 0) return;
      share_sites(team, extent.x, extent.y, extent.z, [&](int x, int y, int z, std::int64_t /*within*/) {
        sum += reader(image, first.x + x, first.y + y, first.z + z);
      });
      count += static_cast<double>(extent.size());
    };
    if (n.z > 1) {  // each surface voxel once
      for (int z = 0; z < n.z; z += n.z - 1) add({0, 0, z}, {n.x, n.y, 1});
      for (int y = 0; y < n.y; y += std::max(n.y - 1, 1)) add({0, y, 1}, {n.x, 1, n.z - 2});
      for (int x = 0; x < n.x; x += std::max(n.x - 1, 1)) add({x, 1, 1}, {1, n.y - 2, n.z - 2});
    } else {  // corners twice
      for (int side = 0; side < 2; ++side) {
        if (n.y > 1) add({0, side * (n.y - 1), 0}, {n.x, 1, 1});
        add({side * (n.x - 1), 0, 0}, {1, n.y, 1});
      }
    }
    sum = team.reduce(sum, Plus());
    if (team.rank() == 0) means[image] = static_cast<float>(sum / count);
  }
};

}  // namespace imgcache::detail
