#pragma once

#include <imgcache/image/context.hpp>
#include <vector>

// InvalidArgument is thrown for Fourier images. Threads may call these at once, each with its own context.

namespace imgcache {

struct ColumnSumOptions {
  bool texture = false;  ///< reads the image through its cached texture
};

/// The sum over y of a 1D or 2D image: one row.
Image column_sum(Context& context, const Image& image, const ColumnSumOptions& options = {});
Stack column_sum(Context& context, const Stack& images, const ColumnSumOptions& options = {});

/// The mean of the two ends (1D), of the four sides with corners twice (2D), or of the surface voxels (3D).
float edge_mean(Context& context, const Image& image);
std::vector<float> edge_mean(Context& context, const Stack& images);

}  // namespace imgcache
