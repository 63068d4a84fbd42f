#pragma once

#include "boxes/box_places.hpp"

namespace imgcache::jobs {

/// A Reader, and CutImages, of these boxes. `star` is BoxList's.
std::shared_ptr<const detail::Reader> make_box_reader(std::shared_ptr<const BoxPlaces> places,
                                                      const ExtractOptions& cutting, detail::TextFile star,
                                                      std::vector<std::string> notes,
                                                      std::vector<std::string> skipped);

}  // namespace imgcache::jobs
