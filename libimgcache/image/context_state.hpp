#pragma once

#include <imgcache/image/context.hpp>
#include <memory>

#include "core/internals.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

class BlasHandle;
class FftPlans;

struct ContextState {
  std::shared_ptr<Store> store;
  Stream stream;
  Stream executors_stream;  ///< the same, or a wrapper of it
  Executor executor;
  /// Made by the processors on first use.
  std::shared_ptr<FftPlans> plans;
  std::shared_ptr<BlasHandle> blas;
};

inline ContextState& state_of(Context& context) { return *Internals::state(context); }

}  // namespace imgcache::detail
