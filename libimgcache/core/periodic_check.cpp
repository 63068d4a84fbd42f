#include <imgcache/core/periodic_check.hpp>

#include <utility>

namespace imgcache {

PeriodicCheck::PeriodicCheck(std::function<void()> call, Clock::duration interval,
                             std::function<void(const std::string&)> on_wait) {
  if (!call) return;
  interruption_.emplace(
      [this, call = std::move(call), interval] {
        if (Clock::now() < due_) return;
        due_ = Clock::time_point::max();
        call();
        due_ = Clock::now() + interval;
      },
      std::move(on_wait));
}

}  // namespace imgcache
