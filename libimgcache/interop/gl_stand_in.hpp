#pragma once

#include <memory>

#include "interop/graphics_api.hpp"

namespace imgcache::detail {

/// A texture for a texture or a renderbuffer, and a buffer for a buffer.
std::unique_ptr<StandIn> make_gl_stand_in(GraphicsObjects& objects, GraphicsResource original,
                                          const GraphicsStorage& storage);

/// Whether an existing texture or buffer is the stand-in of any cache.
bool is_gl_stand_in(GraphicsResource resource);

}  // namespace imgcache::detail
