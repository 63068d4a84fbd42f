#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

// The background is studied on a coarse grid of square cells, about four to an object's diameter.

namespace imgcache::detail {

/// Three layers: the cells' means; their grain, which is the variance that neighbouring pixels show; and 1
/// where nothing changes along an axis. The last pixels of a side may fill no cell.
Image cell_statistics(Context& context, const Image& image, int cell);

/// At each cell, the height of the plane that fits the weighted first layer under a Gaussian. With
/// a `base`, the planes fit what that leaves, and are added to it.
Image local_planes(Context& context, const Image& cells, const Image& weights, float sigma,
                   const std::optional<Image>& base = {});

/// The first layer of `cells` less `trend`, smoothed to about half a diameter. It is 0 where weights are.
Image cell_residuals(Context& context, const Image& cells, const Image& trend, const Image& weights);

/// A layer's medians along x and then y, over about four diameters. They keep steps and drop objects. If
/// the cells are mirrored at the edges, a step is kept up to there, but so is an object in a corner.
Image running_medians(Context& context, const Image& cells, int layer = 0, bool mirrored = false);

/// The first layers of three images as the layers of one.
Image layered(Context& context, const Image& first, const Image& second, const Image& third);

/// The image less the cells' background and times their weights, in the corner of zeros of a larger shape.
Image levelled(Context& context, const Image& image, int cell, const Image& background, const Image& weights,
               Shape padded);

}  // namespace imgcache::detail
