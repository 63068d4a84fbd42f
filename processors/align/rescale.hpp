#pragma once

#include <imgcache/image/context.hpp>
#include <string>
#include <vector>

#include "particles/treatment.hpp"

namespace imgcache::detail {

/// What brings the references to the first particle's pixel size. Adds a note if they need any change.
double fitting_magnification(const Stack& references, const Treatment& particles,
                             std::vector<std::string>& notes);

/// The images magnified about their centre, in a box of `shape`; the same stack if that changes nothing.
Stack rescale(Context& context, const Stack& images, Shape shape, double magnification);

}  // namespace imgcache::detail
