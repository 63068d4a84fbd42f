#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>

#include "interop/graphics_api.hpp"

namespace imgcache::detail {

/// Registers a resource with CUDA, given cudaGraphicsRegisterFlags. The only step that depends on the
/// graphics API.
using RegisterCall = std::function<cudaError_t(cudaGraphicsResource_t*, GraphicsResource,
                                               const GraphicsStorage&, unsigned flags)>;

/// `stream` is on a CUDA device.
std::unique_ptr<GraphicsBridge> make_cuda_bridge(const Stream& stream, RegisterCall call);

}  // namespace imgcache::detail
