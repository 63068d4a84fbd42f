#pragma once

#include "pick/grid.hpp"

// What must not be searched, on the grid of cells (pick/cells.hpp).

namespace imgcache::detail {

/// Of the flat cells, those that are missing data, and not saturated objects or a background without noise.
Marks blank_cells(const Grid<float>& flat);

struct Carbon {
  Marks marks;            ///< steps in the background, and the regions that they cut off
  bool terraced = false;  ///< whether regions on both sides of a step remain
};

/// `levels` is the background without its trend. Steps are higher than `least`. `sign` is that of dense
/// matter; with 0, only the largest region is kept.
Carbon find_carbon(const Grid<float>& levels, float least, int sign);

/// The cells at such steps where nothing is higher than what the step itself leaves.
Marks bare_steps(const Grid<float>& levels, const Grid<float>& heights, float least);

/// The cells that are further than `least` from 0.
Marks cells_beyond(const Grid<float>& heights, float least);

Marks either(Marks first, const Marks& second);

}  // namespace imgcache::detail
