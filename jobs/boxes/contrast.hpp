#pragma once

#include "boxes/box_places.hpp"

namespace imgcache::jobs {

/// Bright only if some of the boxes show that clearly, as molecules are dark in recorded micrographs.
Contrast measure_contrast(const std::shared_ptr<const BoxPlaces>& places, std::int64_t box);

}  // namespace imgcache::jobs
