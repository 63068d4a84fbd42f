#pragma once

#include "core/portable.hpp"
#include "device/executor.hpp"

// Real transforms by way of complex ones.

namespace imgcache::detail {

/// Makes complex images of real ones, or whole spectra of half ones.
void widen(const Executor& executor, const void* from, Domain domain, Complex* to, Shape shape,
           std::int64_t count);
/// Undoes widen().
void narrow(const Executor& executor, const Complex* from, void* to, Domain domain, Shape shape,
            std::int64_t count);

}  // namespace imgcache::detail
