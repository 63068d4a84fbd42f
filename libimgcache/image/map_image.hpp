#pragma once

#include "image/batches.hpp"

namespace imgcache::detail {

/// map_stack() for one image and its partner, with a real result of the image's shape. Making stacks of them
/// would cost as much as launching a kernel.
Image map_image(Context& context, const Image& image, const Image& partner,
                const std::function<void(Step&, const Batch&, const Step::Ref<float>&)>& body);

}  // namespace imgcache::detail
