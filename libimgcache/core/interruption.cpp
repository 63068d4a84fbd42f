#include "core/interruption.hpp"

#include <utility>

namespace imgcache {
namespace {

thread_local const Interruption* latest_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> check, std::function<void(const std::string&)> on_wait)
    : check_(std::move(check)),
      on_wait_(std::move(on_wait)),
      earlier_(std::exchange(latest_interruption, this)) {}

Interruption::~Interruption() { latest_interruption = earlier_; }

bool detail::Waits::are_interruptible() { return latest_interruption != nullptr; }

void Interruption::check() {
  if (latest_interruption != nullptr) latest_interruption->check_();
}

void detail::Waits::explain(const std::string& line) {
  if (latest_interruption != nullptr && latest_interruption->on_wait_) latest_interruption->on_wait_(line);
}

}  // namespace imgcache
