#pragma once

#include <imgcache/image/context.hpp>

// What the camera adds to an image, and a search would take for objects.

namespace imgcache::detail {

/// Replaces single pixels that are far beyond all of their neighbours.
Image without_spikes(Context& context, const Image& image);

/// Replaces spots, tracks, rows and columns up to three pixels wide that stand out. In an electron
/// micrograph only X-rays and a faulty camera make those, but elsewhere they may be the objects.
Image without_defects(Context& context, const Image& image);

}  // namespace imgcache::detail
