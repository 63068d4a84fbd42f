#pragma once

#include "correlation/conditioning.hpp"

namespace imgcache::detail {

/// Keeps only the phases of spectra whose images have the Euclidean norm `norm`, and leaves them that norm.
/// The zeroth frequency and those that hold only rounding errors become zero. If that is all of them, the
/// image's levels are marked blank. `faded`, which may be null, gets a copy in which faint
/// frequencies are weaker: their phases are often those of an alias or of the image's edges.
void keep_phases(const Executor& executor, Complex* spectra, Shape shape, std::int64_t count, double norm,
                 Levels* levels, Complex* faded);

}  // namespace imgcache::detail
