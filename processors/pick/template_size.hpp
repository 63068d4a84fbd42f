#pragma once

#include <imgcache/image/stack.hpp>
#include <span>

#include "pick/grid.hpp"

namespace imgcache::detail {

/// Templates on the host, each less the median of its outermost pixels. A blank one is all zeros. Throws
/// InvalidArgument if a pixel is not finite.
std::vector<Grid<float>> grounded_templates(const Stack& templates);

bool is_blank(const Grid<float>& pixels);

bool show_dark_objects(std::span<const Grid<float>> templates);

/// Of the circle about the centre pixel that holds the objects of most templates, in their pixels.
double measure_diameter(std::span<const Grid<float>> grounded);
inline double measure_diameter(const Stack& templates) {
  return measure_diameter(grounded_templates(templates));
}

}  // namespace imgcache::detail
