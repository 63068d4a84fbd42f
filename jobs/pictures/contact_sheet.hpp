#pragma once

#include <string>
#include <vector>

#include "pictures/canvas.hpp"

namespace imgcache::jobs {

struct Tile {
  Canvas picture;
  std::string label;  ///< below it
  std::string count;  ///< after the label
  bool framed = false;
};

/// One tile or more, all of one size, in rows below the lines of a title.
Canvas contact_sheet(const std::vector<std::string>& title, const std::vector<Tile>& tiles);

}  // namespace imgcache::jobs
