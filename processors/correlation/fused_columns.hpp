#pragma once

#include "correlation/products.hpp"

namespace imgcache::detail {

bool can_fuse_columns(DeviceKind kind, Shape shape);

/// Takes 2D images that are transformed along x alone, and leaves in their place their correlation maps in
/// the same form, scaled for the inverse along x. The references are whole spectra.
void correlate_columns(const Executor& executor, Complex* images, const Factor& factor, Shape shape,
                       std::int64_t count);

}  // namespace imgcache::detail
