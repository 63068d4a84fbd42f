#pragma once

#include <memory>

#include "interop/graphics_api.hpp"

namespace imgcache::detail {

/// The objects of the current OpenGL context and of those that share them. They are queried by name, so no
/// binding changes and no OpenGL error is raised or cleared. Throws InvalidArgument without OpenGL 4.5.
std::unique_ptr<GraphicsObjects> make_gl_objects();

}  // namespace imgcache::detail
