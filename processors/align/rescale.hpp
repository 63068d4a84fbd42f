#pragma once

#include <imgcache/image/context.hpp>
#include <span>
#include <string>
#include <vector>

#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// What brings each reference to the preprocessor's pixel size. Adds notes if they need any change.
std::vector<double> fitting_magnifications(const Stack& references, const Preprocessor& particles,
                                           std::vector<std::string>& notes);

/// The images, each magnified about its centre, in a box of `shape`; the same stack if that changes nothing.
Stack rescale(Context& context, const Stack& images, Shape shape, std::span<const double> magnifications);

}  // namespace imgcache::detail
