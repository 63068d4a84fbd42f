#include "common/periodic_check.hpp"

#include <utility>

namespace imgcache::detail {

PeriodicCheck::PeriodicCheck(std::function<void()> call, Clock::duration interval) {
  if (!call) return;
  interruption_.emplace([this, call = std::move(call), interval] {
    if (Clock::now() < due_) return;
    due_ = Clock::time_point::max();
    call();
    due_ = Clock::now() + interval;
  });
}

}  // namespace imgcache::detail
